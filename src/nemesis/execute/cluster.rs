//! The cluster under test, with the faults that are in force on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::history::fault::{Effect, FaultEvent, Quorum};
use crate::ids::{NodeId, PerNode, SystemId};
use crate::nemesis::condition::Condition;
use crate::nemesis::controller::Controller;
use crate::nemesis::environment::Environment;
use crate::nemesis::schedule::FaultStep;
use crate::overlay::Member;
use crate::time::nanos;
use crate::words::format_duration;

/// How often a wait looks at what the probes have seen.
pub(super) const POLL_EVERY: Duration = Duration::from_millis(100);
/// How long to leave a host or a server alone after it has refused something.
pub(super) const RETRY_AFTER: Duration = Duration::from_millis(500);
/// A log's watch, the run's own reading of that log, and a fault may all use a host at once.
const CONNECTIONS_AT_ONCE: usize = 4;

/// What the executor shares with the task of each fault.
pub(super) struct TestedCluster {
    pub environment: Environment,
    pub members: PerNode<Member>,
    pub controller: Arc<dyn Controller>,
    /// Heals every fault at once and ends the schedule. The run may go on.
    pub cancel: CancellationToken,
    /// The effects of the faults in force, by the faults' ids.
    pub effects: Mutex<BTreeMap<usize, Effect>>,
    /// The ids of the faults that have been confirmed.
    pub confirmed: watch::Sender<BTreeSet<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WaitOutcome {
    Met,
    TimedOut,
    Cancelled,
}

impl TestedCluster {
    pub fn name(&self, node: NodeId) -> &str {
        &self.environment.node_names[node]
    }

    pub fn leader(&self, system: SystemId) -> Option<NodeId> {
        self.controller.leaders()[system]
    }

    /// Whether a step may add a fault with this `effect` on `targets` to those in force.
    pub fn allows(&self, step: &FaultStep, targets: &[NodeId], effect: &Effect) -> bool {
        let in_force = self.effects.lock();
        let system = &self.environment.systems[step.system].name;

        // Two faults on one server would undo each other: the first heal would start it.
        let is_disabled =
            |node: &String| in_force.values().any(|other| other.disables(system, node));
        if effect.stops.iter().any(is_disabled) {
            return false;
        }
        // A stopped server needs its address to start again, so a mix leaves its host alone.
        let has_stopped_server = |&node: &NodeId| {
            in_force.values().flat_map(|other| &other.stops).any(|name| name == self.name(node))
        };
        if step.keys.drawn && targets.iter().any(has_stopped_server) {
            return false;
        }
        if step.keys.keep_majority != Some(true) {
            return true;
        }
        let effects: Vec<&Effect> = in_force.values().chain([effect]).collect();
        self.environment.systems.keys().all(|system| {
            let quorum = self.quorum(system);
            quorum.voters.iter().any(|voter| quorum.can_lead(voter, &effects))
        })
    }

    fn quorum(&self, system: SystemId) -> Quorum<'_> {
        let voters = self.controller.voters(system).into_iter().map(|node| self.name(node));
        let system = &self.environment.systems[system];
        Quorum { system: &system.name, voters: voters.collect(), raft_port: system.raft_port }
    }

    fn holds(&self, condition: Condition, system: SystemId) -> bool {
        match condition {
            Condition::Leader => self.leader(system).is_some_and(|leader| {
                let quorum = self.quorum(system);
                let in_force = self.effects.lock();
                quorum.can_lead(self.name(leader), &in_force.values().collect::<Vec<_>>())
            }),
            Condition::Removed => self.controller.voters(system).len() < self.members.len(),
            Condition::Healthy => self.controller.is_healthy(),
        }
    }

    /// Says whether the condition came about, and the schedule may go on. A condition that does
    /// not come about in time is recorded as a skipped step.
    pub async fn await_condition(
        &self,
        condition: Condition,
        system: SystemId,
        within: Duration,
    ) -> bool {
        let outcome = self.wait_for(within, || self.holds(condition, system)).await;
        if outcome == WaitOutcome::TimedOut {
            let limit = format_duration(nanos(within));
            self.controller.record(FaultEvent::Skipped {
                kind: format!("\"until {condition}\""),
                reason: format!("that did not come about within {limit}"),
                optional: false,
            });
        }
        outcome == WaitOutcome::Met && !self.cancel.is_cancelled()
    }

    pub async fn wait_for(&self, within: Duration, mut holds: impl FnMut() -> bool) -> WaitOutcome {
        let deadline = Instant::now() + within;
        while !holds() {
            if Instant::now() >= deadline {
                return WaitOutcome::TimedOut;
            }
            if self.cancel.run_until_cancelled(sleep(POLL_EVERY)).await.is_none() {
                return WaitOutcome::Cancelled;
            }
        }
        WaitOutcome::Met
    }

    pub async fn await_confirmation(&self, fault_id: usize) {
        // The wait cannot fail, since `self` holds the sender.
        let _ = self.confirmed.subscribe().wait_for(|ids| ids.contains(&fault_id)).await;
    }

    /// Logs in to each host several times, so that a fault which must be prompt never has to.
    pub async fn open_spare_connections(&self) {
        let hosts = self.members.iter().flat_map(|member| [member; CONNECTIONS_AT_ONCE]);
        // A host that is out of reach fails the first step that needs it, with a better message.
        join_all(hosts.map(|member| member.workspace.remote.run("sleep 0.1"))).await;
    }

    /// Returns early if the schedule is cancelled.
    pub async fn sleep_until(&self, moment: Instant) {
        self.cancel.run_until_cancelled(sleep_until(moment)).await;
    }
}
