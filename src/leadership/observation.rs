//! What probes and logs say about nodes, in one form for every system.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use serde::Serialize;

pub(crate) use crate::ids::NodeId;
use crate::time::{Nanos, SECOND};

pub(crate) type Term = NonZeroU32;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Node {
    pub name: String,
    pub address: Option<String>,
}

/// Kept to 24 bytes, since a gigabyte of logs can hold millions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Observation {
    pub time: Nanos,
    /// Whose log or probe this is.
    pub node: NodeId,
    pub fact: Fact,
    /// The other node that the fact names.
    pub peer: Option<NodeId>,
    pub term: Option<Term>,
    /// The node became a follower, by this line or, for a cause, by the next.
    pub stepped_down: bool,
    pub file: u16,
    /// None when the controller saw it.
    pub line: Option<NonZeroU32>,
}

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
    /// The same, and the peer was not a voter.
    OutrankedByNonvoter,
    /// In any role, got a message with a newer term from the peer.
    SawNewerTerm,
    /// The same, and only a leader sends such a message.
    SawNewerLeader,
    LostQuorum,
    Followed,
    /// Heard that the peer was elected.
    HeardElected,
    /// Refused the peer a vote because it is not a voter.
    RefusedNonvoter,
    LostContact,
    RegainedContact,
    Removed,
    AddedNonvoter,
    Promoted,
    Transferring,
    Stopping,
    Exited,
    ProbedLeader,
    /// The peer is the leader that it named, if any.
    ProbedFollower,
    ProbedCandidate,
    ProbedSilent,
}

impl Fact {
    pub fn is_probe(self) -> bool {
        self >= Fact::ProbedLeader
    }

    /// Whether a step-down on the next line is this fact's doing.
    pub fn is_cause(self) -> bool {
        self.proves_leadership() || matches!(self, Fact::SawNewerTerm | Fact::SawNewerLeader)
    }

    /// Whether only a leader says this.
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

/// All that is known of one cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub nodes: Vec<Node>,
    pub observations: Vec<Observation>,
    pub files: Vec<String>,
    /// The text of observed lines by file and number, as far as there was room.
    pub lines: HashMap<(u16, NonZeroU32), Box<str>>,
    /// Some log gives its times in whole seconds.
    pub has_whole_seconds: bool,
}

/// A line of a log.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Source {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
}

impl Evidence {
    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[node.index()].name
    }

    /// How much later than its log says an event may have happened.
    pub fn resolution(&self) -> Nanos {
        if self.has_whole_seconds { SECOND } else { 0 }
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).filter_map(NodeId::new)
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.ids().find(|&id| self.name(id) == name)
    }

    pub fn source(&self, observation: &Observation) -> Option<Source> {
        let line = observation.line?;
        Some(Source {
            file: self.files.get(usize::from(observation.file))?.clone(),
            line: line.get(),
            text: self.lines.get(&(observation.file, line)).map(|text| text.to_string()),
        })
    }

    pub fn during(&self, times: RangeInclusive<Nanos>) -> &[Observation] {
        let from = self.observations.partition_point(|seen| seen.time < *times.start());
        let rest = &self.observations[from..];
        &rest[..rest.partition_point(|seen| seen.time <= *times.end())]
    }

    /// Puts observations in time order, and drops those that two copies of a log both gave.
    pub(super) fn sort(&mut self) {
        self.observations
            .sort_unstable_by_key(|seen| (seen.time, seen.node, seen.file, seen.line, seen.fact));
        let mut kept = 0;
        for at in 0..self.observations.len() {
            let seen = self.observations[at];
            let instant = self.observations[..kept]
                .iter()
                .rev()
                .take(16)
                .take_while(|other| other.time == seen.time);
            let gist = |o: &Observation| (o.node, o.fact, o.peer, o.term);
            if !instant.map(gist).any(|other| other == gist(&seen)) {
                self.observations[kept] = seen;
                kept += 1;
            }
        }
        self.observations.truncate(kept);
    }
}
