//! The nemesis: follows a schedule, choosing each fault's target as its time comes.

mod evidence;
pub(crate) mod faults;
mod injection;
mod membership_action;
mod mix;
pub(crate) mod schedule;
mod stage;
mod target;
pub(crate) mod validate;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::history::fault::{Effect, FaultEvent, Quorum};
use crate::overlay::Member;
use crate::time::nanos;
use crate::words::format_duration;
use faults::{FaultContext, Plan};
use injection::Injection;
use schedule::{Condition, FaultStep, Move};
use target::Target;
use validate::Subject;

pub(crate) use stage::{Request, Server, Stage};

pub(crate) const TARGETS: [&str; 6] = Target::WORDS;

/// How long a step waits for a node that fits before it is skipped.
const TARGET_PATIENCE: Duration = Duration::from_secs(30);
/// How long a rolling fault waits for health before it goes on to the next node.
const ROLL_PATIENCE: Duration = Duration::from_secs(90);
const RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Nemesis {
    pub members: Vec<Member>,
    pub systems: Vec<Subject>,
    pub stage: Box<dyn Stage>,
    /// Heals every fault at once and ends the schedule. The run may go on.
    pub cancel: CancellationToken,
    /// The faults in force, by id.
    pub active: Mutex<BTreeMap<usize, Effect>>,
}

/// The state of one pass through a schedule.
#[derive(Default)]
struct Progress {
    /// What each named step last struck.
    struck: HashMap<String, Vec<usize>>,
    faults: usize,
    /// The latest fault and when it is due to be healed, unless it has been waited for.
    latest: Option<(JoinHandle<Result<()>>, Instant)>,
    overlapped: Vec<JoinHandle<Result<()>>>,
}

/// Drawn once a step, so that a seed's later choices do not depend on what happened.
pub(crate) fn with_node_orders(
    moves: &[Move],
    passes: u16,
    seed: u64,
    nodes: usize,
) -> impl Iterator<Item = (&Move, Vec<usize>)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..passes).flat_map(move |_| moves).map(move |step| {
        let mut order: Vec<usize> = (0..nodes).collect();
        rng.shuffle(&mut order);
        (step, order)
    })
}

impl Nemesis {
    /// Returns once every fault has been healed. Fails if one could not be injected or healed.
    pub async fn run(self: Arc<Self>, moves: &[Move], passes: u16, seed: u64) -> Result<()> {
        let mut progress = Progress::default();
        let mut outcome = Ok(());
        for (step, order) in with_node_orders(moves, passes, seed, self.members.len()) {
            outcome = self.take(&mut progress, step, &order).await;
            if outcome.is_err() {
                self.cancel.cancel();
            }
            if self.cancel.is_cancelled() {
                break;
            }
        }
        for fault in progress.overlapped.into_iter().chain(progress.latest.map(|(fault, _)| fault))
        {
            outcome = outcome.and(fault.await.unwrap_or_else(|panic| Err(panic.into())));
        }
        outcome
    }

    async fn take(
        self: &Arc<Self>,
        progress: &mut Progress,
        step: &Move,
        order: &[usize],
    ) -> Result<()> {
        let overlap = step.strike().and_then(|strike| strike.step.overlap).unwrap_or_default();
        match progress.latest.take_if(|_| !overlap.is_zero()) {
            Some((fault, due)) => {
                progress.overlapped.push(fault);
                self.cancel.run_until_cancelled(sleep_until(due - overlap)).await;
            }
            None => self.rest(progress, Duration::ZERO).await?,
        }
        // Neither could hold under a fault that a shorter one overlapped.
        if matches!(step, Move::Check { .. } | Move::Await { condition: Condition::Healthy, .. }) {
            while let Some(fault) = progress.overlapped.pop() {
                fault.await??;
            }
        }
        match step {
            Move::Wait(wait) => self.rest(progress, *wait).await?,
            &Move::Await { condition, system, within } => {
                self.await_condition(condition, system, within).await;
            }
            Move::Check { command, system, within } => {
                let checked =
                    self.cancel.run_until_cancelled(self.check(command, *system, *within));
                checked.await.transpose()?;
            }
            Move::Strike(strike) if strike.target == Target::Each => {
                self.roll(progress, strike, order).await?
            }
            Move::Strike(strike) => self.strike(progress, strike, &strike.target, order).await?,
        }
        Ok(())
    }

    /// Waits for the latest fault to be healed, and then for `pause`.
    async fn rest(&self, progress: &mut Progress, pause: Duration) -> Result<()> {
        if let Some((fault, _)) = progress.latest.take() {
            fault.await??;
        }
        self.cancel.run_until_cancelled(sleep(pause)).await;
        Ok(())
    }

    /// Strikes every node in turn, each once the cluster is healthy.
    async fn roll(
        self: &Arc<Self>,
        progress: &mut Progress,
        strike: &FaultStep,
        order: &[usize],
    ) -> Result<()> {
        let mut waiting = order.to_vec();
        while !waiting.is_empty()
            && self.await_condition(Condition::Healthy, strike.system, ROLL_PATIENCE).await
        {
            let leader = self.stage.leaders()[strike.system];
            let next = waiting.iter().position(|&node| Some(node) != leader).unwrap_or(0);
            self.strike(progress, strike, &Target::Node(waiting.remove(next)), order).await?;
            self.rest(progress, strike.step.pause.unwrap_or(Duration::from_secs(1))).await?;
        }
        Ok(())
    }

    async fn strike(
        self: &Arc<Self>,
        progress: &mut Progress,
        strike: &FaultStep,
        target: &Target,
        order: &[usize],
    ) -> Result<()> {
        let chosen = self.choose(progress, strike, target, order).await;
        if let Some(name) = &strike.step.name {
            progress.struck.remove(name);
            progress.struck.extend(chosen.clone().map(|targets| (name.clone(), targets)));
        }
        let Some(targets) = chosen else { return Ok(()) };
        for nth in 0..strike.step.repeat.map_or(1, u16::from) {
            if nth > 0 {
                self.rest(progress, strike.step.pause.unwrap_or(strike.duration)).await?;
            }
            if self.cancel.is_cancelled() {
                break;
            }
            progress.faults += 1;
            let (plan, effect) = self.plan(progress.faults, strike, &targets, order);
            let injection =
                Injection::inject(self.clone(), progress.faults, strike, plan, effect).await?;
            let due = Instant::now() + strike.duration;
            progress.latest = Some((tokio::spawn(injection.hold(due)), due));
        }
        Ok(())
    }

    fn plan(
        &self,
        id: usize,
        strike: &FaultStep,
        targets: &[usize],
        order: &[usize],
    ) -> (Plan, Effect) {
        let aim = FaultContext {
            id,
            strike,
            targets,
            others: order.iter().copied().filter(|node| !targets.contains(node)).collect(),
            leader: self.stage.leaders()[strike.system],
            members: &self.members,
            subject: &self.systems[strike.system],
            servers: self.stage.servers(strike.system),
        };
        let plan = (strike.kind.plan)(&aim);
        let effect = aim.effect(&plan);
        (plan, effect)
    }

    async fn choose(
        &self,
        progress: &Progress,
        strike: &FaultStep,
        target: &Target,
        order: &[usize],
    ) -> Option<Vec<usize>> {
        let same = if let Target::Same(name) = target { progress.struck.get(name) } else { None };
        let mut chosen = None;
        let reason = if matches!(target, Target::Same(_)) && same.is_none() {
            "the step whose node it takes was skipped".to_owned()
        } else {
            let found = self.wait_for(TARGET_PATIENCE, || {
                let fits = |targets: &Vec<usize>| {
                    self.allows(
                        strike,
                        targets,
                        &self.plan(progress.faults + 1, strike, targets, order).1,
                    )
                };
                chosen =
                    target.candidates(order, &self.stage.leaders(), same).into_iter().find(fits);
                chosen.is_some()
            });
            if found.await? {
                return chosen;
            }
            format!("no node fitted its target for {} s", TARGET_PATIENCE.as_secs())
        };
        let kind = strike.kind.name.to_owned();
        self.stage.record(FaultEvent::Skipped { kind, reason, optional: strike.drawn });
        None
    }

    /// One fault at a time may stop a server, and a careful one leaves each cluster a majority.
    fn allows(&self, strike: &FaultStep, targets: &[usize], effect: &Effect) -> bool {
        let (active, system) = (self.active(), self.systems[strike.system].name);
        let is_taken = |node: &String| active.values().any(|other| other.disables(system, node));
        let all: Vec<&Effect> = active.values().chain([effect]).collect();
        let survives = |system: usize| {
            let quorum = self.quorum(system);
            quorum.voters.iter().any(|voter| quorum.upholds(voter, &all))
        };
        // A server that is about to start again needs its address.
        let is_down = |&node: &usize| {
            active
                .values()
                .any(|other| other.stops.iter().any(|name| name == self.members[node].name()))
        };
        let clashes =
            effect.stops.iter().any(is_taken) || (strike.drawn && targets.iter().any(is_down));
        !clashes
            && (strike.step.keep_majority != Some(true) || (0..self.systems.len()).all(survives))
    }

    fn active(&self) -> MutexGuard<'_, BTreeMap<usize, Effect>> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn quorum(&self, system: usize) -> Quorum<'_> {
        let voters = self.stage.voters(system).into_iter().map(|node| self.members[node].name());
        let Subject { name, raft_port, .. } = self.systems[system];
        Quorum { system: name, voters: voters.collect(), raft_port }
    }

    fn holds(&self, condition: Condition, system: usize) -> bool {
        match condition {
            Condition::Leader => self.stage.leaders()[system].is_some_and(|leader| {
                let name = self.members[leader].name();
                self.quorum(system).upholds(name, &self.active().values().collect::<Vec<_>>())
            }),
            Condition::Removed => self.stage.voters(system).len() < self.members.len(),
            Condition::Healthy => self.stage.is_healthy(),
        }
    }

    /// Says whether `holds` came true in time, unless the schedule was ended first.
    async fn wait_for(&self, within: Duration, mut holds: impl FnMut() -> bool) -> Option<bool> {
        let end = Instant::now() + within;
        while !holds() {
            if Instant::now() >= end {
                return Some(false);
            }
            self.cancel.run_until_cancelled(sleep(RETRY)).await?;
        }
        Some(true)
    }

    async fn await_condition(&self, condition: Condition, system: usize, within: Duration) -> bool {
        let met = self.wait_for(within, || self.holds(condition, system)).await;
        if met == Some(false) {
            self.stage.record(FaultEvent::Skipped {
                kind: format!("\"until {condition}\""),
                reason: format!(
                    "that did not come about within {}",
                    format_duration(nanos(within))
                ),
                optional: false,
            });
        }
        met == Some(true) && !self.cancel.is_cancelled()
    }

    /// Runs a user's command on every host until it succeeds there.
    async fn check(&self, command: &str, system: usize, within: Duration) -> Result<()> {
        let end = Instant::now() + within;
        let on_host = async |(member, server): (&Member, &Server)| loop {
            let script = faults::users_script(command, member, server);
            let output = member.workspace.attempt(&script).await?;
            let (name, said) = (member.name(), output.text());
            match output.status {
                0 => return Ok(()),
                126 | 127 => anyhow::bail!("{name}: cannot run the check: {said}"),
                status if Instant::now() >= end => {
                    let command = command.trim();
                    let text = format!(
                        "The check `{command}` exited with status {status} on {name}. {said}"
                    );
                    self.stage.record(FaultEvent::Unmet { text: text.trim().to_owned() });
                    return Ok(());
                }
                _ => sleep(5 * RETRY).await,
            }
        };
        try_join_all(self.members.iter().zip(self.stage.servers(system)).map(on_host))
            .await
            .map(drop)
    }
}
