//! A timeline as series over time: each node's role, term and vote, and the gaps between leaders.

use std::ops::Range;

use serde::Serialize;

use super::loss::{self, Standing};
use super::observation::{Fact, Observation};
use super::timeline::Timeline;
use crate::ids::NodeId;
use crate::time::Nanos;

/// What a node is while it does not lead. Tenures say when it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NonLeaderRole {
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

/// The role that an observation shows. Silence says nothing new of a node that `is_down`.
fn role_shown(seen: &Observation, is_down: bool) -> Option<NonLeaderRole> {
    match seen.fact {
        Fact::Campaigned | Fact::Canvassed | Fact::ProbedCandidate => {
            Some(NonLeaderRole::Candidate)
        }
        Fact::Stopping | Fact::Exited => Some(NonLeaderRole::Down),
        Fact::ProbedSilent => (!is_down).then_some(NonLeaderRole::Unobserved),
        Fact::Won
        | Fact::Started
        | Fact::HeardElected
        | Fact::ProbedLeader
        | Fact::ProbedFollower => Some(NonLeaderRole::Follower),
        Fact::Followed
        | Fact::FoundLeading
        | Fact::Outranked
        | Fact::OutrankedByNonvoter
        | Fact::SawNewerTerm
        | Fact::SawNewerLeader
        | Fact::LostQuorum
        | Fact::RefusedNonvoter
        | Fact::LostContact
        | Fact::RegainedContact
        | Fact::Removed
        | Fact::AddedNonvoter
        | Fact::Promoted
        | Fact::Transferring
        | Fact::Signal => seen.stepped_down.then_some(NonLeaderRole::Follower),
    }
}

impl Timeline {
    fn observations_of(&self, node: NodeId) -> impl Iterator<Item = &Observation> {
        self.evidence.observations.iter().filter(move |seen| seen.node == node)
    }

    pub fn roles(&self, node: NodeId) -> impl Iterator<Item = (Nanos, NonLeaderRole)> {
        let mut is_down = false;
        changes(self.observations_of(node).filter_map(move |seen| {
            let role = role_shown(seen, is_down)?;
            is_down = role == NonLeaderRole::Down;
            Some((seen.time, role))
        }))
    }

    /// A node's own term, which never falls while its server runs.
    pub fn terms(&self, node: NodeId) -> impl Iterator<Item = (Nanos, u32)> {
        let mut highest = 0;
        changes(self.observations_of(node).filter_map(move |seen| {
            if seen.fact == Fact::Started {
                highest = 0;
            }
            let term = seen.term.filter(|_| seen.fact != Fact::Canvassed)?;
            highest = highest.max(term.get());
            Some((seen.time, highest))
        }))
    }

    /// Changes of a node's standing. It starts as a voter.
    pub fn standings(&self, node: NodeId) -> impl Iterator<Item = (Nanos, Standing)> {
        let about_node =
            self.evidence.observations.iter().filter(move |seen| seen.peer == Some(node));
        let logged = about_node.filter_map(|seen| Some((seen.time, loss::standing(seen.fact)?)));
        changes([(Nanos::MIN, Standing::Voter)].into_iter().chain(logged)).skip(1)
    }

    /// The spans with no known leader, from the first leader's loss on.
    pub fn leaderless(&self) -> impl Iterator<Item = Range<Nanos>> {
        let mut led_until = None;
        let spans =
            self.tenures.iter().map(|tenure| (tenure.start, tenure.end.unwrap_or(Nanos::MAX)));
        // A tenure that begins at the end of the timeline closes the last gap.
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
