//! What a check of a run is given, and what it gives back.

use anyhow::Result;

use crate::analysis::check_report::CheckReport;
use crate::analysis::finding::Finding;
use crate::analysis::majority::FaultedCluster;
use crate::analysis::recorded_run::RecordedRun;
use crate::analysis::requests::Requests;
use crate::analysis::service::ServiceRecord;
use crate::analysis::system::SystemAnalysis;
use crate::bundle::Bundle;
use crate::time::nanos;

/// A check, by what it judges.
pub(super) enum Check {
    /// The run as a whole. Its findings belong to the check `run`.
    WholeRun(fn(&RecordedRun) -> Vec<Finding>),
    /// Each system.
    EverySystem(SystemCheck),
    /// Each system that had a workload, which leaves out one that only carries another.
    TestedSystem(SystemCheck),
}

/// The error is for a file of the bundle that cannot be read.
type SystemCheck = fn(&CheckInput) -> Result<CheckOutput>;

pub(super) struct CheckInput<'a> {
    /// For files that are read only on demand, such as logs to quote.
    pub bundle: &'a Bundle,
    pub run: &'a RecordedRun,
    pub system: &'a SystemAnalysis,
    pub requests: &'a Requests,
}

pub(super) struct CheckOutput {
    pub findings: Vec<Finding>,
    /// None if the findings only concern the run's own evidence. They then belong to `run`.
    pub report: Option<CheckReport>,
}

impl<'a> CheckInput<'a> {
    /// The system's requests beside the faults, stalls and leaders that may explain them.
    pub fn service(&self) -> ServiceRecord<'a> {
        let SystemAnalysis { about, deployment, history, timeline, .. } = self.system;
        let cluster = FaultedCluster {
            faults: &self.run.faults,
            systems: [about.name].into_iter().chain(about.on).collect(),
            nodes: deployment.nodes.iter().map(|node| node.name.as_str()).collect(),
            election_timeout: nanos(deployment.stability.election_timeout()),
        };
        ServiceRecord {
            history,
            requests: self.requests,
            cluster,
            timeline,
            stalls: &self.run.stalls,
        }
    }
}
