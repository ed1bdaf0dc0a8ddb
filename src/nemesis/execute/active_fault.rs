//! One fault, from its injection to its heal.

use std::sync::Arc;

use super::cluster::TestedCluster;
use crate::history::fault::FaultEvent;
use crate::host::Workspace;
use crate::ids::NodeId;
use crate::nemesis::plan::FaultPlan;
use crate::nemesis::schedule::FaultStep;

pub(super) struct ActiveFault {
    pub cluster: Arc<TestedCluster>,
    /// Counts the run's faults from 1.
    pub id: usize,
    pub step: FaultStep,
    pub plan: FaultPlan,
    /// For each of the plan's changes, the name of its undo script on its host.
    pub change_names: Vec<String>,
}

impl ActiveFault {
    pub fn workspace(&self, node: NodeId) -> &Workspace {
        &self.cluster.members[node].workspace
    }

    pub fn record(&self, event: FaultEvent) {
        self.cluster.controller.record(event);
    }

    pub fn record_problem(&self, problem: String) {
        self.record(FaultEvent::Problem { id: self.id, problem });
    }
}
