//! Turning one system's readings into observations: whose they are, and which are worth keeping.

use std::collections::HashMap;
use std::num::NonZeroU32;

use super::roster::Roster;
use super::{Alias, Dialect, Reading, Weight};
use crate::leadership::{Evidence, Fact, NodeId, Observation, Term};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::version::Version;

/// How much of the observed lines' text is kept, for quoting.
const TEXT_BYTES: usize = 2 << 20;
const QUOTE_CHARS: usize = 600;
/// A complaint that repeats is kept once in this time.
const CHATTER: Nanos = 10 * SECOND;

/// What the logs say of one system.
pub(super) struct Collector {
    pub dialect: &'static Dialect,
    pub roster: Roster,
    /// The oldest seen, since a log may span an upgrade.
    pub version: Option<Version>,
    writers: Vec<Writer>,
    evidence: Evidence,
    text_bytes: usize,
}

/// One server's run of lines.
struct Writer {
    node: NodeId,
    /// Its node is known for certain, whatever its lines say.
    pinned: bool,
    time: Nanos,
    /// Where time ran backwards, which is where one file was joined to another. The lines from
    /// there on belong to the node that next names itself.
    seam: Option<usize>,
    /// Its latest observation.
    latest: Option<usize>,
    has_raft_lines: bool,
    leading: bool,
    won: Nanos,
    campaign: Option<Term>,
    chatter: HashMap<(Fact, Option<NodeId>), Nanos>,
}

/// Where a reading came from.
pub(super) struct Line<'a> {
    pub time: Option<Nanos>,
    pub whole_seconds: bool,
    pub file: u16,
    pub number: u32,
    pub text: &'a str,
}

impl Collector {
    pub fn new(dialect: &'static Dialect) -> Collector {
        Collector {
            dialect,
            roster: Roster::default(),
            version: None,
            writers: Vec::new(),
            evidence: Evidence::default(),
            text_bytes: 0,
        }
    }

    pub fn add_writer(&mut self, node: NodeId, pinned: bool) -> usize {
        let (time, won, chatter) = (0, 0, HashMap::new());
        self.writers.push(Writer {
            node,
            pinned,
            time,
            seam: None,
            latest: None,
            has_raft_lines: false,
            leading: false,
            won,
            campaign: None,
            chatter,
        });
        self.writers.len() - 1
    }

    pub fn take(&mut self, writer: usize, reading: &Reading, line: &Line) {
        let time = line.time.map(|time| self.advance(writer, time, line.whole_seconds));
        self.version = self.version.into_iter().chain(reading.version).min();
        self.identify(writer, &reading.own);
        for other in &reading.others {
            self.roster.resolve(other);
        }
        let (Some(fact), Some(time)) = (reading.fact, time) else { return };
        self.evidence.has_whole_seconds |= line.whole_seconds;
        let &Writer { node, won, .. } = &self.writers[writer];
        // The winner hears of its own election, which may be all that gives its name away.
        if fact == Fact::HeardElected
            && time - won < SECOND / 2
            && !self.roster.is_named(node)
            && !self.roster.contradicts(node, &reading.peer)
        {
            self.roster.learn(node, &reading.peer);
        }
        let peer = self.roster.resolve(&reading.peer);
        if peer == Some(self.roster.root(node))
            && matches!(fact, Fact::HeardElected | Fact::RegainedContact)
        {
            return;
        }
        let seen = Observation {
            peer,
            term: reading.term,
            file: line.file,
            line: NonZeroU32::new(line.number),
            ..Observation::new(time, node, fact)
        };
        if let Some(seen) = self.writers[writer].sift(seen, reading.weight) {
            self.keep(writer, seen, line.text);
        }
    }

    fn advance(&mut self, writer: usize, time: Nanos, whole_seconds: bool) -> Nanos {
        let writer = &mut self.writers[writer];
        match writer.time - time {
            // Another line of the same second had a finer time.
            0..SECOND if whole_seconds => {}
            back if back > 2 * SECOND => {
                (writer.time, writer.seam) = (time, Some(self.evidence.observations.len()));
                writer.forget();
            }
            _ => writer.time = time,
        }
        writer.time
    }

    fn identify(&mut self, writer: usize, own: &Alias) {
        let writer = &mut self.writers[writer];
        if own.known() == 0 {
            return;
        }
        let seam = writer.seam.take();
        if writer.pinned || !self.roster.contradicts(writer.node, own) {
            self.roster.learn(writer.node, own);
            return;
        }
        let Some(node) = self.roster.resolve(own) else { return };
        match seam {
            Some(seam) => self.evidence.observations[seam..]
                .iter_mut()
                .filter(|seen| seen.node == writer.node)
                .for_each(|seen| seen.node = node),
            None => writer.forget(),
        }
        writer.node = node;
    }

    /// Folds a step-down into its cause, and a campaign into its win.
    fn keep(&mut self, writer: usize, seen: Observation, text: &str) {
        let (writer, observations) = (&mut self.writers[writer], &mut self.evidence.observations);
        let latest =
            writer.latest.map(|at| &mut observations[at]).filter(|latest| !latest.stepped_down);
        match latest {
            Some(cause)
                if seen.fact == Fact::Followed
                    && cause.fact.explains_step_down()
                    && seen.time - cause.time <= SECOND + MILLISECOND =>
            {
                (cause.stepped_down, cause.term) = (true, seen.term.or(cause.term));
                return;
            }
            Some(campaign)
                if seen.fact == Fact::Won
                    && campaign.fact == Fact::Campaigned
                    && campaign.term == seen.term =>
            {
                *campaign = seen
            }
            _ => {
                // Chatter may come between a cause and its step-down.
                if !matches!(
                    seen.fact,
                    Fact::LostContact | Fact::RegainedContact | Fact::RefusedNonvoter
                ) {
                    writer.latest = Some(observations.len());
                }
                observations.push(seen);
            }
        }
        if let Some(number) = seen.line.filter(|_| self.text_bytes < TEXT_BYTES) {
            let quote: Box<str> = text.trim().chars().take(QUOTE_CHARS).collect();
            self.text_bytes += quote.len();
            self.evidence.lines.insert((seen.file, number), quote);
        }
    }

    pub fn first_time(&self) -> Option<Nanos> {
        self.evidence.observations.iter().map(|seen| seen.time).min()
    }

    /// The first `fixed` nodes, if given, are the cluster. Otherwise it is all that were observed.
    pub fn finish(self, origin: Nanos, files: &[String], fixed: Option<usize>) -> Evidence {
        let Collector { roster, mut evidence, .. } = self;
        let mut wanted: Vec<bool> =
            (0..roster.len()).map(|entry| fixed.is_some_and(|fixed| entry < fixed)).collect();
        for seen in evidence.observations.iter().filter(|_| fixed.is_none()) {
            for node in [seen.node].into_iter().chain(seen.peer) {
                wanted[roster.root(node).index()] = true;
            }
        }
        let mut members: Vec<NodeId> =
            (0..roster.len()).filter(|&entry| wanted[entry]).filter_map(NodeId::new).collect();
        if fixed.is_none() {
            members.sort_by_cached_key(|&entry| roster.node(entry).name);
        }
        let places: HashMap<NodeId, Option<NodeId>> =
            members.iter().enumerate().map(|(at, &entry)| (entry, NodeId::new(at))).collect();
        let place: Vec<Option<NodeId>> = (0..roster.len())
            .map(|entry| *places.get(&roster.root(NodeId::new(entry)?))?)
            .collect();
        for seen in &mut evidence.observations {
            seen.node = place[seen.node.index()].unwrap_or(seen.node);
            seen.peer = seen.peer.and_then(|peer| place[peer.index()]);
            seen.time -= origin;
        }
        evidence.nodes = members.iter().map(|&entry| roster.node(entry)).collect();
        let mut uses = HashMap::<String, usize>::new();
        for node in &evidence.nodes {
            *uses.entry(node.name.clone()).or_default() += 1;
        }
        for (node, &entry) in
            evidence.nodes.iter_mut().zip(&members).filter(|(node, _)| uses[&node.name] > 1)
        {
            node.name = roster
                .distinction(entry)
                .map_or_else(|| format!("{} #{}", node.name, entry.index() + 1), String::from);
        }
        Evidence { files: files.to_vec(), ..evidence }
    }
}

impl Writer {
    fn forget(&mut self) {
        (self.latest, self.leading, self.won, self.campaign) = (None, false, 0, None);
        self.chatter.clear();
    }

    /// Drops what says nothing new, and fills in what the line left to an earlier one.
    fn sift(&mut self, mut seen: Observation, weight: Weight) -> Option<Observation> {
        if (weight == Weight::Fallback && self.has_raft_lines)
            || (weight == Weight::Repeat && self.leading)
        {
            return None;
        }
        match seen.fact {
            // With pre-vote, hashicorp/raft announces the same term again and again without entering it.
            Fact::Campaigned if seen.term.is_some() && seen.term == self.campaign => {
                seen.fact = Fact::Canvassed
            }
            Fact::Campaigned => self.campaign = seen.term,
            Fact::Won => {
                seen.term = seen.term.or(self.campaign.take());
                self.won = seen.time;
                self.chatter.retain(|(fact, _), _| *fact != Fact::LostContact);
            }
            Fact::Followed | Fact::Started => self.campaign = None,
            Fact::LostContact | Fact::RefusedNonvoter => {
                let last = self.chatter.entry((seen.fact, seen.peer)).or_default();
                return (seen.time - *last > CHATTER).then(|| *last = seen.time).map(|()| seen);
            }
            _ => return Some(seen),
        }
        self.leading = seen.fact == Fact::Won;
        self.has_raft_lines |= weight != Weight::Fallback;
        Some(seen)
    }
}
