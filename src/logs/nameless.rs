//! Some servers, such as NATS, give their own name only when they start. In an excerpt of their
//! logs, the writer of a log and the leader that the others name would then be two nodes.

use super::reading::{NameKind, NodeNames};
use super::roster::Roster;
use crate::ids::NodeId;
use crate::leadership::{Fact, Observation};
use crate::time::{Nanos, SECOND};

/// The first news of a leader within this time of a win is about the winner.
const FIRST_NEWS_WITHIN: Nanos = SECOND;

/// Gives each log that has no name the one by which other logs call its writer: its host's or its
/// file's, or else the one in the news of its first win.
pub(super) fn find_names(observations: &[Observation], roster: &mut Roster) {
    let mut writers: Vec<NodeId> = Vec::new();
    for seen in observations {
        if !writers.contains(&seen.node) {
            writers.push(seen.node);
        }
    }
    for &writer in &writers {
        if !roster.is_anonymous(writer) {
            continue;
        }
        let has_no_log = |other: &NodeId| {
            !writers.iter().any(|&writer| roster.root(writer) == roster.root(*other))
        };
        let by_label = roster.namesake_of_label(writer).filter(has_no_log);
        let same = by_label.or_else(|| named_after_win(observations, writer).filter(has_no_log));
        if let Some(same) = same.filter(|&same| roster.is_named(same)) {
            let mut names = NodeNames::default();
            names.fill(NameKind::Name, &roster.describe(same).name);
            roster.learn(writer, &names);
        }
    }
}

/// The node that others heard to be elected right after `writer` first won, if nobody else won.
fn named_after_win(observations: &[Observation], writer: NodeId) -> Option<NodeId> {
    let win = observations.iter().find(|seen| seen.node == writer && seen.fact == Fact::Won)?;
    let soon = win.time..=win.time + FIRST_NEWS_WITHIN;
    let of_others = observations.iter().filter(|seen| seen.node != writer);
    let next = of_others
        .filter(|seen| soon.contains(&seen.time))
        .filter(|seen| matches!(seen.fact, Fact::Won | Fact::HeardElected))
        .min_by_key(|seen| seen.time)?;
    next.peer.filter(|_| next.fact == Fact::HeardElected)
}
