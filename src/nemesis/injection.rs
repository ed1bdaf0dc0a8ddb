//! One fault's life: injected, confirmed by its effect, healed, and seen to be healed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::faults::{Blow, Plan};
use super::schedule::FaultStep;
use super::{Nemesis, RETRY};
use crate::history::fault::{EFFECT_NOT_LOOKED_FOR, Effect, FaultEvent};
use crate::host::Workspace;

/// How long after its due time a host heals a fault by itself.
const LEASE_GRACE: Duration = Duration::from_secs(15);
/// How long a heal may take, up to packets passing again.
const HEAL_PATIENCE: Duration = Duration::from_secs(30);
/// How long a fault is kept beyond its duration, if its effect has yet to show.
const CONFIRM_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Injection {
    pub nemesis: Arc<Nemesis>,
    id: usize,
    pub strike: FaultStep,
    pub plan: Plan,
    /// Each change's name on its host.
    changes: Vec<String>,
}

impl Injection {
    /// Injects the fault. If that fails on any host, what was done is undone.
    pub async fn inject(
        nemesis: Arc<Nemesis>,
        id: usize,
        strike: &FaultStep,
        plan: Plan,
        effect: Effect,
    ) -> Result<Injection> {
        nemesis.active().insert(id, effect.clone());
        nemesis.stage.record(FaultEvent::Start {
            id,
            kind: strike.kind.name.to_owned(),
            nodes: plan
                .targets
                .iter()
                .map(|&node| nemesis.members[node].name().to_owned())
                .collect(),
            description: plan.description.clone(),
            effect,
        });
        let name = |member: usize| nemesis.members[member].workspace.next_change(strike.kind.name);
        let changes = plan.changes.iter().map(|change| name(change.member)).collect();
        let fault = Injection { nemesis, id, strike: strike.clone(), plan, changes };
        match fault.apply().await {
            Ok(()) => Ok(fault),
            Err(error) => {
                fault.problem(format!("it could not be injected: {error:#}"));
                fault.nemesis.cancel.cancel();
                fault.heal(Instant::now() + strike.duration).await?;
                Err(error
                    .context(format!("cannot inject the fault \"{}\"", fault.plan.description)))
            }
        }
    }

    async fn apply(&self) -> Result<()> {
        self.excuse(true);
        self.begin_errand().await;
        let lease = match &self.plan {
            // No script on a host can make a cluster take a member back.
            Plan { errand: Some(_), .. } => None,
            Plan { cuts_ssh: true, .. } => Some(self.strike.duration),
            _ => Some(self.strike.duration + LEASE_GRACE),
        };
        let applied = self.plan.changes.iter().zip(&self.changes).map(async |(change, name)| {
            self.workspace(change.member).change(name, &change.apply, &change.undo, lease).await?;
            if self.plan.blow == Some(Blow::Ends) {
                self.nemesis.stage.note_stopped(self.strike.system, change.member);
            }
            Ok(())
        });
        join_all(applied).await.into_iter().collect()
    }

    /// Confirms the fault, keeps it until `due` or its condition, and heals it.
    pub async fn hold(self, due: Instant) -> Result<()> {
        let (nemesis, cancel) = (&self.nemesis, &self.nemesis.cancel);
        let patience = if self.plan.cuts_ssh { Duration::ZERO } else { CONFIRM_PATIENCE };
        cancel.run_until_cancelled(self.confirm(due + patience)).await;
        if let Some(condition) = self.strike.step.until {
            let left = due.saturating_duration_since(Instant::now());
            nemesis.await_condition(condition, self.strike.system, left).await;
        } else {
            cancel.run_until_cancelled(sleep_until(due)).await;
        }
        self.heal(due).await.inspect_err(|_| cancel.cancel())
    }

    pub fn workspace(&self, member: usize) -> &Workspace {
        &self.nemesis.members[member].workspace
    }

    fn problem(&self, problem: String) {
        self.nemesis.stage.record(FaultEvent::Problem { id: self.id, problem });
    }

    fn excuse(&self, excused: bool) {
        for &node in self.plan.targets.iter().filter(|_| self.plan.blow.is_some()) {
            self.nemesis.stage.excuse(self.strike.system, node, excused);
        }
    }

    /// Keeps trying: a cut drops nothing while another fault has the same link down.
    async fn confirm(&self, end: Instant) {
        if self.plan.cannot_be_confirmed {
            return self.problem(EFFECT_NOT_LOOKED_FOR.to_owned());
        }
        loop {
            match self.effect().await {
                Ok(evidence) => {
                    self.nemesis.stage.record(FaultEvent::Confirmed { id: self.id, evidence });
                    return;
                }
                Err(why) if Instant::now() >= end => return self.problem(format!("{why:#}")),
                Err(_) => sleep(2 * RETRY).await,
            }
        }
    }

    async fn heal(&self, due: Instant) -> Result<()> {
        if self.plan.cuts_ssh {
            // Nothing reaches the host before its timer has run.
            sleep_until(due).await;
        }
        self.nemesis.stage.record(FaultEvent::Heal { id: self.id });
        // A cluster that is about to be torn down need not take its member back.
        let finished = self.nemesis.cancel.run_until_cancelled(self.finish_errand()).await;
        let end = Instant::now() + HEAL_PATIENCE;
        let mut outcome = self.undo(end).await.and(finished.unwrap_or(Ok(())));
        if outcome.is_ok() && !self.nemesis.cancel.is_cancelled() {
            self.excuse(false);
            self.await_answers().await;
        }
        self.nemesis.active().remove(&self.id);
        if outcome.is_ok() {
            outcome = self.await_gone(Instant::now() + HEAL_PATIENCE).await;
        }
        match outcome {
            Ok(()) => self.nemesis.stage.record(FaultEvent::Healed { id: self.id }),
            Err(ref error) => self.problem(format!("it could not be healed: {error:#}")),
        }
        outcome.map_err(|error| {
            error.context(format!("cannot heal the fault \"{}\"", self.plan.description))
        })
    }

    async fn undo(&self, end: Instant) -> Result<()> {
        let undo = async |member: usize, name: &str| loop {
            match self.workspace(member).undo(name).await {
                Err(_) if Instant::now() < end => sleep(5 * RETRY).await,
                outcome => return outcome,
            }
        };
        let changes = self.plan.changes.iter().zip(&self.changes);
        join_all(changes.map(|(change, name)| undo(change.member, name)))
            .await
            .into_iter()
            .collect()
    }

    /// A server that runs again and never answers is for the verdict to judge, so this cannot fail.
    async fn await_answers(&self) {
        let (stage, system) = (&self.nemesis.stage, self.strike.system);
        let answer = || self.plan.targets.iter().all(|&node| stage.answers(system, node));
        self.nemesis.wait_for(HEAL_PATIENCE, || self.plan.blow.is_none() || answer()).await;
    }
}
