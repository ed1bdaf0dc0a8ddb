//! Takes a schedule's steps in order, and chooses each fault's targets as its time comes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::cluster::TestedCluster;
use super::log_watch::LogWatch;
use super::targets::DueStep;
use super::{check, injection};
use crate::ids::{NodeId, PerNode};
use crate::nemesis::condition::Condition;
use crate::nemesis::controller::Controller;
use crate::nemesis::environment::Environment;
use crate::nemesis::schedule::{FaultStep, SavedSchedule, Step, StepSeed, with_seeds};
use crate::nemesis::target::{ChoicesByStep, Target};
use crate::nemesis::trigger::Trigger;
use crate::overlay::Member;
use crate::time::nanos;
use crate::words::format_duration;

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
        let cluster = TestedCluster {
            environment,
            members,
            controller,
            cancel,
            effects: Default::default(),
            confirmed: Default::default(),
        };
        Nemesis { cluster: Arc::new(cluster) }
    }

    /// Returns once every fault has been healed. Fails if one could not be injected or healed.
    pub async fn run(&self, steps: &[Step], passes: u16, seed: u64) -> Result<()> {
        let cluster = &self.cluster;
        cluster.controller.append_to_saved_schedule(SavedSchedule::HEADER);
        if steps.iter().filter_map(Step::as_fault).any(FaultStep::must_strike_promptly) {
            cluster.cancel.run_until_cancelled(cluster.open_spare_connections()).await;
        }
        let mut executor = Executor {
            cluster,
            saved: SavedSchedule::new(&cluster.environment),
            targets_by_step: HashMap::new(),
            fault_ids_by_step: HashMap::new(),
            next_fault_id: 1,
            next_step: None,
            early_watch: None,
            latest: None,
            overlapped: Vec::new(),
        };
        let mut outcome = Ok(());
        let mut remaining = with_seeds(steps, passes, seed, cluster.members.len()).peekable();
        while let Some((step, step_seed)) = remaining.next() {
            executor.next_step = remaining.peek().and_then(|(next, _)| next.as_fault());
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
    /// The latest fault of each named step.
    fault_ids_by_step: HashMap<String, usize>,
    next_fault_id: usize,
    /// The step after the current one, if that is a fault.
    next_step: Option<&'a FaultStep>,
    /// The watch for the trigger of `next_step`. It starts before the current step's fault, since
    /// that fault may bring the event about before its injection has returned.
    early_watch: Option<LogWatch>,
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
            Step::Fault(step) => self.take_fault(step, seed).await?,
        }
        Ok(())
    }

    /// Waits until the latest fault is healed or, for a step with an `overlap`, nearly due. A step
    /// with a trigger waits for that alone.
    async fn await_turn(&mut self, step: &Step) -> Result<()> {
        let overlap = step.as_fault().and_then(|step| step.keys.overlap).unwrap_or_default();
        if step.as_fault().is_some_and(|step| step.when.is_some()) {
            self.overlapped.extend(self.latest.take());
        } else if overlap.is_zero() {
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
        let cluster = self.cluster;
        let order = seed.node_order(cluster.members.len());
        let mut due = DueStep { cluster, step, order, triggering_node: None };
        if let Some(name) = &step.keys.name {
            // If the step is skipped, later steps must not take what it did in an earlier pass.
            self.targets_by_step.remove(name);
            self.fault_ids_by_step.remove(name);
        }
        if !self.await_trigger(&mut due).await? {
            self.saved.skip_fault();
        } else if step.target == Target::Each {
            self.save_fault(&due, seed, &due.order);
            self.roll(&mut due).await?;
        } else if let Some(targets) = self.choose_targets(&due, &step.target).await {
            self.save_fault(&due, seed, &targets);
            self.inject_repeatedly(&mut due, &targets).await?;
        } else {
            self.saved.skip_fault();
        }
        Ok(())
    }

    /// Says whether the step may go on. A trigger that does not come is recorded as a skipped step.
    async fn await_trigger(&mut self, due: &mut DueStep<'_>) -> Result<bool> {
        let step = due.step;
        let Some(trigger) = &step.when else { return Ok(true) };
        let watch = match self.early_watch.take() {
            Some(watch) => Some(watch),
            None => self.watch_logs_for(step).await?,
        };
        let event = async {
            if let Some(watch) = watch {
                due.triggering_node = Some(watch.triggering_node().await?);
            } else if let Trigger::Confirmed(name) = trigger {
                let Some(&id) = self.fault_ids_by_step.get(name) else { return Ok(false) };
                self.cluster.await_confirmation(id).await;
            }
            anyhow::Ok(true)
        };
        let within = step.keys.within();
        let reason = match self.cluster.cancel.run_until_cancelled(timeout(within, event)).await {
            None => return Ok(false),
            Some(Ok(Ok(true))) => return Ok(true),
            Some(Ok(Ok(false))) => "that step was skipped".to_owned(),
            Some(Ok(Err(error))) => return Err(error),
            Some(Err(_)) => {
                format!("that did not happen within {}", format_duration(nanos(within)))
            }
        };
        due.record_skipped(format!("it was to strike when {trigger}, and {reason}"));
        Ok(false)
    }

    /// None if the step's trigger is not something that a log tells.
    async fn watch_logs_for(&self, step: &FaultStep) -> Result<Option<LogWatch>> {
        let cluster = self.cluster;
        let all: Vec<NodeId> = cluster.members.keys().collect();
        let Some(trigger) = &step.when else { return Ok(None) };
        let nodes = match trigger {
            Trigger::Confirmed(_) => return Ok(None),
            Trigger::Election(_) => all,
            Trigger::Log { on, .. } => {
                on.candidates(&all, &cluster.controller.leaders(), &self.targets_by_step).concat()
            }
        };
        LogWatch::start(cluster, trigger, step.system, &nodes).await.map(Some)
    }

    /// Injects the fault on every node in turn, each once the cluster is healthy.
    async fn roll(&mut self, due: &mut DueStep<'_>) -> Result<()> {
        let cluster = self.cluster;
        let step = due.step;
        let mut remaining = due.order.clone();
        while !remaining.is_empty()
            && cluster.await_condition(Condition::Healthy, step.system, ROLLING_PATIENCE).await
        {
            // The leader goes last, so that the lead changes hands only once.
            let leader = cluster.leader(step.system);
            let next = remaining.iter().position(|&node| Some(node) != leader).unwrap_or(0);
            let target = Target::Node(remaining.remove(next));
            if let Some(targets) = self.choose_targets(due, &target).await {
                self.inject_repeatedly(due, &targets).await?;
            }
            self.pause_after_heal(step.keys.pause.unwrap_or(DEFAULT_ROLLING_PAUSE)).await?;
        }
        // What the last fault brought about is long past, and must not trigger the next step.
        self.early_watch = None;
        Ok(())
    }

    /// Injects the fault as often as its step's `repeat` says. The last is left in force.
    async fn inject_repeatedly(&mut self, due: &mut DueStep<'_>, targets: &[NodeId]) -> Result<()> {
        let step = due.step;
        for repetition in 0..step.keys.repeat.map_or(1, u16::from) {
            if repetition > 0 {
                self.pause_after_heal(step.keys.pause.unwrap_or(step.duration())).await?;
            }
            if self.cluster.cancel.is_cancelled() {
                break;
            }
            if let Some(next_step) = self.next_step {
                self.early_watch = self.watch_logs_for(next_step).await?;
            }
            let id = self.next_fault_id;
            self.next_fault_id += 1;
            self.fault_ids_by_step.extend(step.keys.name.clone().map(|name| (name, id)));
            let plan = due.plan(id, targets);
            due.triggering_node = None;
            let fault = injection::inject(self.cluster.clone(), id, step, plan).await?;
            let heal_at = Instant::now() + step.duration();
            let handle = tokio::spawn(injection::hold_and_heal(fault, heal_at));
            self.latest = Some(FaultTask { handle, due: heal_at });
        }
        Ok(())
    }

    /// Chooses the step's nodes, and remembers them for later steps that name this one.
    async fn choose_targets(&mut self, due: &DueStep<'_>, target: &Target) -> Option<Vec<NodeId>> {
        let chosen = due.await_targets(target, &self.targets_by_step).await?;
        self.targets_by_step.extend(due.step.keys.name.clone().map(|name| (name, chosen.clone())));
        Some(chosen)
    }

    fn save_step(&mut self, step: &Step) {
        let text = self.saved.add_step(step);
        self.cluster.controller.append_to_saved_schedule(&text);
    }

    fn save_fault(&mut self, due: &DueStep, seed: StepSeed, targets: &[NodeId]) {
        let text = self.saved.add_fault(due.step, seed, targets, &due.leaders());
        self.cluster.controller.append_to_saved_schedule(&text);
    }
}
