//! Working out which server wrote each line of a stretch.
//!
//! Usually a stretch is one server's, and every name that it gives itself is that server's. But
//! logs may have been joined or merged with nothing to say whose each line is. Then only the lines
//! that name their own server are certain.

use super::matched_line::MatchedLine;
use super::reading::{NameKind, NodeNames};
use super::roster::Roster;
use super::sources::Source;
use crate::ids::NodeId;
use crate::leadership::Fact;
use crate::time::SECOND;

/// How many lines that name their server are considered, on each side of one that does not.
const NEIGHBOURS: usize = 8;

/// Consecutive lines whose own names do not contradict each other.
struct Segment {
    start: usize,
    names: NodeNames,
}

/// Sets the `author` of each line. Returns whether servers took turns, so that some were guessed.
pub(super) fn assign(lines: &mut [MatchedLine], source: &mut Source, roster: &mut Roster) -> bool {
    let segments = segments(lines);
    let format = lines[0].format;
    if let Some(node) = source.node_of_run {
        for segment in &segments {
            roster.learn(node, &segment.names);
        }
        lines.iter_mut().for_each(|line| line.author = Some(node));
        return false;
    }
    let is_merged = takes_turns(&segments);
    if is_merged {
        for line in lines.iter_mut() {
            line.author = roster.resolve(&line.reading.own);
        }
    } else {
        let ends = segments.iter().skip(1).map(|next| next.start).chain([lines.len()]);
        for (segment, end) in segments.iter().zip(ends) {
            let node = match source.nodes[format].or_else(|| roster.add(Some(&source.label))) {
                Some(node) if !roster.contradicts(node, &segment.names) => {
                    Some(roster.learn(node, &segment.names))
                }
                Some(_) | None => roster.resolve(&segment.names),
            };
            source.nodes[format] = node;
            let is_certain =
                |line: &MatchedLine| segments.len() == 1 || !line.reading.own.is_empty();
            for line in lines[segment.start..end].iter_mut().filter(|line| is_certain(line)) {
                line.author = node;
            }
        }
    }
    segments.len() > 1 && guess_the_rest(lines, roster) && is_merged
}

fn segments(lines: &[MatchedLine]) -> Vec<Segment> {
    let mut finished = Vec::new();
    let mut open = Segment { start: 0, names: NodeNames::default() };
    for (start, line) in lines.iter().enumerate() {
        let own = &line.reading.own;
        if NameKind::ALL.into_iter().any(|kind| open.names.differs_from(own, kind)) {
            finished.push(std::mem::replace(&mut open, Segment { start, names: own.clone() }));
        }
        own.iter().for_each(|(kind, name)| open.names.fill(kind, name));
    }
    finished.push(open);
    finished
}

/// Whether a server's lines come back after another's.
fn takes_turns(segments: &[Segment]) -> bool {
    NameKind::ALL.into_iter().any(|kind| {
        let mut names: Vec<&str> =
            segments.iter().filter_map(|segment| segment.names.get(kind)).collect();
        names.dedup();
        names.sort_unstable();
        names.windows(2).any(|pair| pair[0] == pair[1])
    })
}

/// Gives each event with no author to a neighbour's. Returns whether there was such an event.
fn guess_the_rest(lines: &mut [MatchedLine], roster: &Roster) -> bool {
    let is_certain = |index: &usize| lines[*index].is_event && lines[*index].author.is_some();
    let mut certain: Vec<usize> = (0..lines.len()).filter(is_certain).collect();
    if certain.is_empty() {
        certain = (0..lines.len()).filter(|&index| lines[index].author.is_some()).collect();
    }
    let mut has_guessed = false;
    for index in 0..lines.len() {
        if lines[index].is_event && lines[index].author.is_none() {
            lines[index].author = likeliest_author(lines, index, &certain, roster);
            has_guessed = true;
        }
    }
    has_guessed
}

fn likeliest_author(
    lines: &[MatchedLine],
    index: usize,
    certain: &[usize],
    roster: &Roster,
) -> Option<NodeId> {
    let line = &lines[index];
    let (before, after) = certain.split_at(certain.partition_point(|&other| other < index));
    let before = before.iter().rev().take(NEIGHBOURS).map(|&other| &lines[other]);
    let after = after.iter().take(NEIGHBOURS).map(|&other| &lines[other]);
    let root = |entry: Option<NodeId>| entry.map(|entry| roster.root(entry));
    let is_not_its_peer = |other: &&MatchedLine| {
        line.reading.fact == Some(Fact::HeardElected) || root(other.author) != root(line.peer)
    };
    // A server names itself in the line that takes up a role, just after the line that says why.
    let sequel = line.reading.fact.and_then(|fact| match fact {
        Fact::Won => Some(Fact::Won),
        Fact::Started => Some(Fact::Followed),
        _ => fact.explains_step_down().then_some(Fact::Followed),
    });
    let is_sequel = |other: &&MatchedLine| {
        sequel.is_some() && other.reading.fact == sequel && other.time - line.time <= SECOND
    };
    let by_sequel = after.clone().filter(is_not_its_peer).find(is_sequel);
    let distance = |other: &&MatchedLine| (!is_not_its_peer(other), (other.time - line.time).abs());
    by_sequel.or_else(|| after.chain(before).min_by_key(distance))?.author
}
