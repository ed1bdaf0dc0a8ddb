//! Everything that a timeline is made from.

use std::ops::Range;

use jiff::Timestamp;

use super::known_issues::KnownIssues;
use super::limits::Limits;
use super::observation::Evidence;
use crate::history::fault::Fault;
use crate::ids::NodeId;
use crate::spans::Spans;
use crate::time::Nanos;

/// Two clocks drift apart by at most one part in this many, which is the fastest that NTP slews.
const DRIFT_DIVISOR: Nanos = 2000;

pub(crate) struct TimelineInput {
    pub system: String,
    pub origin: Timestamp,
    pub evidence: Evidence,
    pub limits: Limits,
    pub known_issues: KnownIssues,
    /// None for logs that come with no run.
    pub run: Option<RunContext>,
}

impl TimelineInput {
    /// The run's faults that targeted `node`, at any time.
    pub(super) fn faults_on(&self, node: NodeId) -> impl Iterator<Item = &Fault> {
        let name = self.evidence.name(node);
        let faults = self.run.iter().flat_map(|run| &run.faults);
        faults.filter(move |fault| fault.nodes.iter().any(|target| target == name))
    }
}

/// What the controller knew of a run, beside the servers' logs and probes.
pub(crate) struct RunContext {
    pub faults: Vec<Fault>,
    /// The system, and the one that it runs on, if any.
    pub systems: Vec<String>,
    /// Without a leader there is only recovery to judge: every node being ready.
    pub has_leader: bool,
    pub logs: LogCoverage,
    /// Only cuts of this port take a leader's majority.
    pub raft_port: u16,
    /// From the first operation to tear-down.
    pub watched: Range<Nanos>,
    /// When a host or the controller did not run.
    pub stalls: Spans,
    /// When the controller did not run, and so probed nothing.
    pub controller_stalls: Spans,
    /// Each node's probe was recorded anew after every heal, even if its answer had not changed.
    pub probes_after_heals: bool,
    /// How far the measured offset of a host's clock may be wrong. None if the hosts share the
    /// controller's clock, as in a lab.
    pub clock_offset_error: Option<Nanos>,
}

/// How far the servers' logs can be trusted to show every election.
#[derive(Default)]
pub(crate) struct LogCoverage {
    /// A log rule recognises the line with which a node wins.
    pub knows_wins: bool,
    /// The nodes whose logs hold nothing, although their servers were started.
    pub silent_nodes: Vec<String>,
}

impl LogCoverage {
    pub fn is_whole(&self) -> bool {
        self.knows_wins && self.silent_nodes.is_empty()
    }
}

impl RunContext {
    /// How far a host's log may disagree with the controller about the moment `time`.
    pub(super) fn clock_error(&self, time: Nanos) -> Nanos {
        self.clock_offset_error.map_or(0, |at_start| at_start + time.max(0) / DRIFT_DIVISOR)
    }
}
