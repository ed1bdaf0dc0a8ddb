//! A timeline as series over time: each node's role, term and standing, and the gaps between leaders.

use std::ops::Range;

use serde::Serialize;

use super::loss::{self, Standing};
use super::{Fact, NodeId, Timeline};
use crate::time::Nanos;

/// What a node is while it does not lead. Tenures say when it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Follower,
    Candidate,
    Unobserved,
    Down,
}

/// Keeps the points at which a series changes.
fn changes<T: PartialEq + Copy>(
    points: impl Iterator<Item = (Nanos, T)>,
) -> impl Iterator<Item = (Nanos, T)> {
    let mut last = None;
    points.filter(move |&(_, value)| last.replace(value) != Some(value))
}

impl Timeline {
    pub fn roles(&self, node: NodeId) -> impl Iterator<Item = (Nanos, Role)> {
        let mut down = false;
        changes(self.evidence.observations.iter().filter(move |seen| seen.node == node).filter_map(
            move |seen| {
                let role = match seen.fact {
                    Fact::Campaigned | Fact::Canvassed | Fact::ProbedCandidate => Role::Candidate,
                    Fact::Stopping | Fact::Exited => Role::Down,
                    Fact::ProbedSilent if !down => Role::Unobserved,
                    Fact::Won
                    | Fact::Started
                    | Fact::HeardElected
                    | Fact::ProbedLeader
                    | Fact::ProbedFollower => Role::Follower,
                    _ if seen.stepped_down => Role::Follower,
                    _ => return None,
                };
                down = role == Role::Down;
                Some((seen.time, role))
            },
        ))
    }

    /// A node's own term, which never falls while it runs.
    pub fn terms(&self, node: NodeId) -> impl Iterator<Item = (Nanos, u32)> {
        let mut highest = 0;
        changes(self.evidence.observations.iter().filter(move |seen| seen.node == node).filter_map(
            move |seen| {
                if seen.fact == Fact::Started {
                    highest = 0;
                }
                highest = highest.max(seen.term.filter(|_| seen.fact != Fact::Canvassed)?.get());
                Some((seen.time, highest))
            },
        ))
    }

    /// Changes of a node's standing. It starts as a voter.
    pub fn standings(&self, node: NodeId) -> impl Iterator<Item = (Nanos, Standing)> {
        let about = self.evidence.observations.iter().filter(move |seen| seen.peer == Some(node));
        let logged = about.filter_map(|seen| Some((seen.time, loss::standing(seen.fact)?)));
        changes([(Nanos::MIN, Standing::Voter)].into_iter().chain(logged)).skip(1)
    }

    /// The spans with no known leader, from the first one's loss on.
    pub fn leaderless(&self) -> impl Iterator<Item = Range<Nanos>> {
        let mut led_until = None;
        let spans =
            self.tenures.iter().map(|tenure| (tenure.start, tenure.end.unwrap_or(Nanos::MAX)));
        spans.chain([(Some(self.span.end), Nanos::MAX)]).filter_map(move |(start, end)| {
            let gap = led_until.zip(start).map(|(from, to)| from..to).filter(|gap| !gap.is_empty());
            led_until = led_until.max(Some(end));
            gap
        })
    }

    /// Whether one tenure covers all of `span`.
    pub fn kept_one_leader(&self, span: Range<Nanos>) -> bool {
        self.tenures.iter().any(|tenure| {
            tenure.start <= Some(span.start) && tenure.end.is_none_or(|end| end >= span.end)
        })
    }

    pub fn time_without_leader(&self) -> Nanos {
        self.leaderless().map(|gap| gap.end - gap.start).sum()
    }
}
