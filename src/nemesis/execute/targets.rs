//! Choosing a fault's nodes as its time comes, and planning the fault on them.

use std::time::Duration;

use super::cluster::{TestedCluster, WaitOutcome};
use crate::history::fault::FaultEvent;
use crate::ids::{NodeId, PerSystem};
use crate::nemesis::plan::{FaultContext, FaultPlan};
use crate::nemesis::schedule::FaultStep;
use crate::nemesis::target::{ChoicesByStep, Target};
use crate::nemesis::trigger::{ElectionEvent, Trigger};

/// How long a step waits for a node that fits its target, before it is skipped.
const TARGET_PATIENCE: Duration = Duration::from_secs(30);

/// A step whose time has come.
pub(super) struct DueStep<'a> {
    pub cluster: &'a TestedCluster,
    pub step: &'a FaultStep,
    /// All nodes, shuffled by the step's seed.
    pub order: Vec<NodeId>,
    /// The node whose log has just triggered the step.
    pub triggering_node: Option<NodeId>,
}

impl DueStep<'_> {
    /// Each system's leader. The probes have yet to see one whose election triggered the step.
    pub fn leaders(&self) -> PerSystem<Option<NodeId>> {
        let mut leaders = self.cluster.controller.leaders();
        let is_election = matches!(self.step.when, Some(Trigger::Election(ElectionEvent::Elected)));
        if is_election && self.triggering_node.is_some() {
            leaders[self.step.system] = self.triggering_node;
        }
        leaders
    }

    /// Waits for nodes that fit `target` and that the faults in force allow. If none come, the step
    /// is recorded as skipped.
    pub async fn await_targets(
        &self,
        target: &Target,
        earlier: &ChoicesByStep,
    ) -> Option<Vec<NodeId>> {
        if target.named_steps().any(|name| !earlier.contains_key(name)) {
            self.record_skipped("the step whose node it takes was skipped".to_owned());
            return None;
        }
        let target = target.with_triggering_node(self.triggering_node);
        let mut chosen = None;
        let find_targets = || {
            let candidates = target.candidates(&self.order, &self.leaders(), earlier);
            chosen = candidates.into_iter().find(|targets| self.is_allowed(targets));
            chosen.is_some()
        };
        if self.cluster.wait_for(TARGET_PATIENCE, find_targets).await == WaitOutcome::TimedOut {
            let seconds = TARGET_PATIENCE.as_secs();
            self.record_skipped(format!("no node fitted its target for {seconds} s"));
        }
        chosen
    }

    /// The plan of the fault with this `id`, if it were injected on `targets`.
    pub fn plan(&self, id: usize, targets: &[NodeId]) -> FaultPlan {
        let cluster = self.cluster;
        let step = self.step;
        let server = |node| cluster.controller.server(step.system, node);
        step.fault.plan(&FaultContext {
            id,
            step_name: step.keys.name.as_deref(),
            duration: step.duration(),
            targets,
            others: self.order.iter().copied().filter(|node| !targets.contains(node)).collect(),
            leader: self.leaders()[step.system],
            environment: &cluster.environment,
            system: &cluster.environment.systems[step.system],
            members: &cluster.members,
            servers: cluster.members.keys().map(server).collect(),
        })
    }

    fn is_allowed(&self, targets: &[NodeId]) -> bool {
        let environment = &self.cluster.environment;
        // A fault's id names what it makes on a host, and has no part in its effect.
        let plan = self.plan(0, targets);
        let effect = plan.effect(&environment.systems[self.step.system], &environment.node_names);
        self.cluster.allows(self.step, targets, &effect)
    }

    pub fn record_skipped(&self, reason: String) {
        let kind = self.step.keys.fault.clone();
        let optional = self.step.keys.drawn && self.step.when.is_none();
        self.cluster.controller.record(FaultEvent::Skipped { kind, reason, optional });
    }
}
