//! What probes and logs say about nodes, in one form for every system.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::Serialize;

use crate::ids::{NodeId, PerNode};
use crate::time::{Nanos, SECOND};
use crate::version::Version;
use crate::words::format_duration;

/// How many observations of one instant are searched for a duplicate.
const DUPLICATE_REACH: usize = 16;

pub(crate) type Term = NonZeroU32;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ObservedNode {
    pub name: String,
    pub address: Option<String>,
}

/// One fact about one node at one time.
///
/// It is kept to 24 bytes, since a gigabyte of logs can hold millions. The few that carry a
/// magnitude or a signal's name have it in [`Evidence::detail`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Observation {
    pub time: Nanos,
    /// The node that wrote the line, or that was probed.
    pub node: NodeId,
    pub fact: Fact,
    /// The other node that the fact names.
    pub peer: Option<NodeId>,
    pub term: Option<Term>,
    /// The node became a follower, by this line or by a later one that this fact explains.
    pub stepped_down: bool,
    /// The log's place in [`Evidence::files`].
    pub file: u16,
    /// None for what the controller saw.
    pub line: Option<NonZeroU32>,
}

/// The order of the variants only breaks ties when observations are sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Fact {
    Started,
    Campaigned,
    /// Asked for pre-votes, which leaves the term alone.
    Canvassed,
    Won,
    /// Was already leading when the run attached to its cluster.
    FoundLeading,
    /// As leader, met a newer term at the peer.
    Outranked,
    /// As leader, met a newer term at a peer that was not a voter.
    OutrankedByNonvoter,
    /// In any role, got a message with a newer term from the peer.
    SawNewerTerm,
    /// Got a message with a newer term from the peer, of a kind that only a leader sends.
    SawNewerLeader,
    LostQuorum,
    Followed,
    /// Heard that the peer was elected.
    HeardElected,
    /// Refused the peer a vote because the peer is not a voter.
    RefusedNonvoter,
    LostContact,
    RegainedContact,
    /// Removed the peer from the cluster.
    Removed,
    /// Added the peer to the cluster, without a vote.
    AddedNonvoter,
    /// Made the peer a voter.
    Promoted,
    Transferring,
    Stopping,
    /// Logged a sign of trouble that changes no role, such as a slow sync. Its [`Detail`] names it.
    Signal,
    Exited,
    ProbedLeader,
    /// The peer is the leader that the node named, if any.
    ProbedFollower,
    ProbedCandidate,
    ProbedSilent,
}

impl Fact {
    pub fn is_probe(self) -> bool {
        matches!(
            self,
            Fact::ProbedLeader | Fact::ProbedFollower | Fact::ProbedCandidate | Fact::ProbedSilent
        )
    }

    /// Whether a step-down on the node's next line is the result of this fact.
    pub fn explains_step_down(self) -> bool {
        self.proves_leadership() || matches!(self, Fact::SawNewerTerm | Fact::SawNewerLeader)
    }

    /// Whether only a leader logs this fact.
    pub fn proves_leadership(self) -> bool {
        matches!(self, Fact::Outranked | Fact::OutrankedByNonvoter | Fact::LostQuorum)
    }
}

impl Observation {
    pub fn new(time: Nanos, node: NodeId, fact: Fact) -> Observation {
        let stepped_down = fact == Fact::Followed;
        Observation { time, node, fact, peer: None, term: None, stepped_down, file: 0, line: None }
    }
}

/// What a log line says beyond its fact.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Detail {
    /// The name of a signal, such as `slow-sync`. A line of any fact may have one.
    pub signal: Option<Arc<str>>,
    pub magnitude: Option<Magnitude>,
}

/// How long something took, or how many there were.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Magnitude {
    Duration(Nanos),
    Count(u64),
}

impl fmt::Display for Magnitude {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Magnitude::Duration(length) => f.write_str(&format_duration(length)),
            Magnitude::Count(count) => write!(f, "{count}"),
        }
    }
}

/// All that is known of one cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub nodes: PerNode<ObservedNode>,
    pub observations: Vec<Observation>,
    pub files: Vec<String>,
    /// The text of observed lines by file and number, as far as there was room.
    pub lines: HashMap<(u16, NonZeroU32), Box<str>>,
    /// The details of those observations that have any, by file, line and fact.
    pub details: HashMap<(u16, NonZeroU32, Fact), Detail>,
    /// Some log gives its times in whole seconds.
    pub has_whole_seconds: bool,
    /// The names of the signals for which the system has a rule, whether or not a line fitted it.
    pub known_signals: Vec<Arc<str>>,
    /// The oldest version that a log shows.
    pub version: Option<Version>,
}

/// The log line that an observation came from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Citation {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
}

impl Evidence {
    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[node].name
    }

    /// How much later than its log says an event may have happened.
    pub fn resolution(&self) -> Nanos {
        if self.has_whole_seconds { SECOND } else { 0 }
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).filter_map(NodeId::new)
    }

    /// A list that has `value` for every node.
    pub(super) fn per_node<T: Clone>(&self, value: T) -> PerNode<T> {
        vec![value; self.nodes.len()].into()
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids().find(|&id| self.name(id) == name)
    }

    pub fn citation(&self, observation: &Observation) -> Option<Citation> {
        let line = observation.line?;
        Some(Citation {
            file: self.files.get(usize::from(observation.file))?.clone(),
            line: line.get(),
            text: self.lines.get(&(observation.file, line)).map(|text| text.to_string()),
        })
    }

    pub fn detail(&self, observation: &Observation) -> Option<&Detail> {
        if self.details.is_empty() {
            return None;
        }
        self.details.get(&(observation.file, observation.line?, observation.fact))
    }

    /// The observations within `times`. They must have been sorted.
    pub fn during(&self, times: RangeInclusive<Nanos>) -> &[Observation] {
        let first = self.observations.partition_point(|seen| seen.time < *times.start());
        let rest = &self.observations[first..];
        &rest[..rest.partition_point(|seen| seen.time <= *times.end())]
    }

    /// Puts observations in time order, and drops those that two copies of a log both gave.
    pub(super) fn sort(&mut self) {
        // The sorts are stable, since a node's lines of one instant come in the order of writing.
        if !self.observations.is_sorted_by_key(|seen| seen.time) {
            self.observations.sort_by_key(|seen| seen.time);
        }
        for instant in self.observations.chunk_by_mut(|a, b| a.time == b.time) {
            instant.sort_by_key(|seen| {
                (seen.node, seen.line.is_some(), seen.line.is_none().then_some(seen.fact))
            });
        }
        let mut kept = 0;
        for index in 0..self.observations.len() {
            let seen = self.observations[index];
            let is_duplicate = self.observations[..kept]
                .iter()
                .rev()
                .take(DUPLICATE_REACH)
                .take_while(|earlier| earlier.time == seen.time)
                .any(|earlier| self.say_the_same(earlier, &seen));
            if !is_duplicate {
                self.observations[kept] = seen;
                kept += 1;
            }
        }
        self.observations.truncate(kept);
    }

    fn say_the_same(&self, a: &Observation, b: &Observation) -> bool {
        let content = |seen: &Observation| (seen.node, seen.fact, seen.peer, seen.term);
        content(a) == content(b) && self.detail(a) == self.detail(b)
    }
}
