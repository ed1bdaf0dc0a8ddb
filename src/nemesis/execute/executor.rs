//! Takes a schedule's steps in order, and chooses each fault's targets as its time comes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::cluster::{TestedCluster, WaitOutcome};
use super::{check, injection};
use crate::history::fault::FaultEvent;
use crate::ids::{NodeId, PerNode};
use crate::nemesis::condition::Condition;
use crate::nemesis::controller::Controller;
use crate::nemesis::environment::Environment;
use crate::nemesis::plan::{FaultContext, FaultPlan};
use crate::nemesis::schedule::{FaultStep, SavedSchedule, Step, StepSeed, with_seeds};
use crate::nemesis::target::{ChoicesByStep, Target};
use crate::overlay::Member;

/// How long a step waits for a node that fits its target, before it is skipped.
const TARGET_PATIENCE: Duration = Duration::from_secs(30);
/// How long a fault on `each` node waits for health, before it leaves the remaining nodes out.
const ROLLING_PATIENCE: Duration = Duration::from_secs(90);
const DEFAULT_ROLLING_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Nemesis {
    cluster: Arc<TestedCluster>,
}

impl Nemesis {
    /// `cancel` heals every fault at once and ends the schedule. A failed fault cancels it too.
    pub fn new(
        environment: Environment,
        members: PerNode<Member>,
        controller: Arc<dyn Controller>,
        cancel: CancellationToken,
    ) -> Nemesis {
        let effects = Mutex::default();
        let cluster = TestedCluster { environment, members, controller, cancel, effects };
        Nemesis { cluster: Arc::new(cluster) }
    }

    /// Returns once every fault has been healed. Fails if one could not be injected or healed.
    pub async fn run(&self, steps: &[Step], passes: u16, seed: u64) -> Result<()> {
        let cluster = &self.cluster;
        cluster.controller.append_to_saved_schedule(SavedSchedule::HEADER);
        let mut executor = Executor {
            cluster,
            saved: SavedSchedule::new(&cluster.environment),
            targets_by_step: HashMap::new(),
            next_fault_id: 1,
            latest: None,
            overlapped: Vec::new(),
        };
        let mut outcome = Ok(());
        for (step, step_seed) in with_seeds(steps, passes, seed, cluster.members.len()) {
            outcome = executor.take(step, step_seed).await;
            if outcome.is_err() {
                cluster.cancel.cancel();
            }
            if cluster.cancel.is_cancelled() {
                break;
            }
        }
        for fault in executor.overlapped.into_iter().chain(executor.latest) {
            outcome = outcome.and(fault.healed().await);
        }
        outcome
    }
}

/// The task that holds a fault and then heals it.
struct FaultTask {
    handle: JoinHandle<Result<()>>,
    /// When the heal is due.
    due: Instant,
}

impl FaultTask {
    async fn healed(self) -> Result<()> {
        self.handle.await?
    }
}

/// The state of a run through a schedule.
struct Executor<'a> {
    cluster: &'a Arc<TestedCluster>,
    saved: SavedSchedule<'a>,
    targets_by_step: ChoicesByStep,
    next_fault_id: usize,
    /// The latest fault, until its heal has been waited for.
    latest: Option<FaultTask>,
    /// Earlier faults whose heal was not waited for, because the next step overlapped them.
    overlapped: Vec<FaultTask>,
}

impl Executor<'_> {
    async fn take(&mut self, step: &Step, seed: StepSeed) -> Result<()> {
        self.await_turn(step).await?;
        let cluster = self.cluster;
        if cluster.cancel.is_cancelled() {
            return Ok(());
        }
        match step {
            Step::Wait(keys) => {
                self.save_step(step);
                cluster.sleep_until(Instant::now() + keys.wait).await;
            }
            Step::Until(keys, system) => {
                self.save_step(step);
                cluster.await_condition(keys.until, *system, keys.within()).await;
            }
            Step::Check(keys, system) => {
                self.save_step(step);
                let checking = check::run(cluster, &keys.check, *system, keys.within());
                cluster.cancel.run_until_cancelled(checking).await.transpose()?;
            }
            Step::Fault(step) if step.target == Target::Each => self.roll(step, seed).await?,
            Step::Fault(step) => self.take_fault(step, seed).await?,
        }
        Ok(())
    }

    /// Waits until the latest fault is healed or, for a step with an `overlap`, nearly due.
    async fn await_turn(&mut self, step: &Step) -> Result<()> {
        let overlap = step.as_fault().and_then(|step| step.keys.overlap).unwrap_or_default();
        if overlap.is_zero() {
            self.await_latest_heal().await?;
        } else if let Some(fault) = self.latest.take() {
            // After a mix, the overlap may be far longer than the last fault that was drawn.
            let start = fault.due.checked_sub(overlap).unwrap_or_else(Instant::now);
            self.overlapped.push(fault);
            self.cluster.sleep_until(start).await;
        }
        // A long fault can outlast the short one that overlapped it, and so still be in force.
        // A check, or a wait for health, would then fail through no fault of the cluster's.
        let needs_no_fault_in_force = match step {
            Step::Check(..) => true,
            Step::Until(keys, _) => keys.until == Condition::Healthy,
            Step::Wait(_) | Step::Fault(_) => false,
        };
        if needs_no_fault_in_force {
            while let Some(fault) = self.overlapped.pop() {
                fault.healed().await?;
            }
        }
        Ok(())
    }

    async fn await_latest_heal(&mut self) -> Result<()> {
        match self.latest.take() {
            Some(fault) => fault.healed().await,
            None => Ok(()),
        }
    }

    async fn pause_after_heal(&mut self, pause: Duration) -> Result<()> {
        self.await_latest_heal().await?;
        self.cluster.sleep_until(Instant::now() + pause).await;
        Ok(())
    }

    async fn take_fault(&mut self, step: &FaultStep, seed: StepSeed) -> Result<()> {
        let order = seed.node_order(self.cluster.members.len());
        let Some(targets) = self.choose_targets(step, &step.target, &order).await else {
            self.saved.skip_fault();
            return Ok(());
        };
        self.save_fault(step, seed, &targets);
        self.inject_repeatedly(step, &targets, &order).await
    }

    /// Injects the fault on every node in turn, each once the cluster is healthy.
    async fn roll(&mut self, step: &FaultStep, seed: StepSeed) -> Result<()> {
        let cluster = self.cluster;
        let order = seed.node_order(cluster.members.len());
        self.save_fault(step, seed, &order);
        let mut remaining = order.clone();
        while !remaining.is_empty()
            && cluster.await_condition(Condition::Healthy, step.system, ROLLING_PATIENCE).await
        {
            // The leader goes last, so that the lead changes hands only once.
            let leader = cluster.leader(step.system);
            let next = remaining.iter().position(|&node| Some(node) != leader).unwrap_or(0);
            let target = Target::Node(remaining.remove(next));
            if let Some(targets) = self.choose_targets(step, &target, &order).await {
                self.inject_repeatedly(step, &targets, &order).await?;
            }
            self.pause_after_heal(step.keys.pause.unwrap_or(DEFAULT_ROLLING_PAUSE)).await?;
        }
        Ok(())
    }

    /// Injects the fault as often as its step's `repeat` says. The last is left in force.
    async fn inject_repeatedly(
        &mut self,
        step: &FaultStep,
        targets: &[NodeId],
        order: &[NodeId],
    ) -> Result<()> {
        for repetition in 0..step.keys.repeat.map_or(1, u16::from) {
            if repetition > 0 {
                self.pause_after_heal(step.keys.pause.unwrap_or(step.duration())).await?;
            }
            if self.cluster.cancel.is_cancelled() {
                break;
            }
            let plan = self.plan(step, targets, order);
            let id = self.next_fault_id;
            self.next_fault_id += 1;
            let fault = injection::inject(self.cluster.clone(), id, step, plan).await?;
            let due = Instant::now() + step.duration();
            let handle = tokio::spawn(injection::hold_and_heal(fault, due));
            self.latest = Some(FaultTask { handle, due });
        }
        Ok(())
    }

    /// The plan of the next fault, if it were injected on `targets`.
    fn plan(&self, step: &FaultStep, targets: &[NodeId], order: &[NodeId]) -> FaultPlan {
        let cluster = self.cluster;
        let server = |node| cluster.controller.server(step.system, node);
        step.fault.plan(&FaultContext {
            id: self.next_fault_id,
            step_name: step.keys.name.as_deref(),
            duration: step.duration(),
            targets,
            others: order.iter().copied().filter(|node| !targets.contains(node)).collect(),
            leader: cluster.leader(step.system),
            environment: &cluster.environment,
            system: &cluster.environment.systems[step.system],
            members: &cluster.members,
            servers: cluster.members.keys().map(server).collect(),
        })
    }

    /// Chooses the step's nodes, and remembers them for later steps that name this one.
    async fn choose_targets(
        &mut self,
        step: &FaultStep,
        target: &Target,
        order: &[NodeId],
    ) -> Option<Vec<NodeId>> {
        let chosen = self.await_targets(step, target, order).await;
        if let Some(name) = &step.keys.name {
            self.targets_by_step.remove(name);
            if let Some(targets) = &chosen {
                self.targets_by_step.insert(name.clone(), targets.clone());
            }
        }
        chosen
    }

    /// Waits for nodes that fit `target` and that the faults in force allow. If none come, the step
    /// is recorded as skipped.
    async fn await_targets(
        &self,
        step: &FaultStep,
        target: &Target,
        order: &[NodeId],
    ) -> Option<Vec<NodeId>> {
        if target.named_steps().any(|name| !self.targets_by_step.contains_key(name)) {
            self.record_skipped(step, "the step whose node it takes was skipped".to_owned());
            return None;
        }
        let mut chosen = None;
        let find_targets = || {
            let leaders = self.cluster.controller.leaders();
            let mut candidates =
                target.candidates(order, &leaders, &self.targets_by_step).into_iter();
            chosen = candidates.find(|targets| self.is_allowed(step, targets, order));
            chosen.is_some()
        };
        if self.cluster.wait_for(TARGET_PATIENCE, find_targets).await == WaitOutcome::TimedOut {
            let reason = format!("no node fitted its target for {} s", TARGET_PATIENCE.as_secs());
            self.record_skipped(step, reason);
        }
        chosen
    }

    fn is_allowed(&self, step: &FaultStep, targets: &[NodeId], order: &[NodeId]) -> bool {
        let environment = &self.cluster.environment;
        let plan = self.plan(step, targets, order);
        let effect = plan.effect(&environment.systems[step.system], &environment.node_names);
        self.cluster.allows(step, targets, &effect)
    }

    fn record_skipped(&self, step: &FaultStep, reason: String) {
        let kind = step.keys.fault.clone();
        let optional = step.keys.drawn;
        self.cluster.controller.record(FaultEvent::Skipped { kind, reason, optional });
    }

    fn save_step(&mut self, step: &Step) {
        let text = self.saved.add_step(step);
        self.cluster.controller.append_to_saved_schedule(&text);
    }

    fn save_fault(&mut self, step: &FaultStep, seed: StepSeed, targets: &[NodeId]) {
        let controller = &self.cluster.controller;
        let text = self.saved.add_fault(step, seed, targets, &controller.leaders());
        controller.append_to_saved_schedule(&text);
    }
}
