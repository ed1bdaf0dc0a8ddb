//! One fault's life: it is injected, confirmed by its effect, healed, and seen to be healed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::active_fault::ActiveFault;
use super::cluster::{RETRY_AFTER, TestedCluster};
use super::{evidence, membership};
use crate::history::fault::{EFFECT_NOT_LOOKED_FOR, FaultEvent};
use crate::nemesis::plan::{FaultPlan, HostChange, ServerEffect};
use crate::nemesis::schedule::FaultStep;

/// How long after its due time a host heals a fault by itself.
const EXPIRY_GRACE: Duration = Duration::from_secs(15);
/// How long each part of a heal may take: the undoing, the servers' return, and the links'.
const HEAL_PATIENCE: Duration = Duration::from_secs(30);
/// How long a fault is kept beyond its duration, if its effect has yet to show.
const CONFIRM_PATIENCE: Duration = Duration::from_secs(10);

/// Injects a fault. If that fails on any host, what was done is undone and the schedule ends.
pub(super) async fn inject(
    cluster: Arc<TestedCluster>,
    id: usize,
    step: &FaultStep,
    plan: FaultPlan,
) -> Result<ActiveFault> {
    prepare(&cluster, &plan).await?;
    let kind = step.fault.kind().name;
    let environment = &cluster.environment;
    let effect = plan.effect(&environment.systems[step.system], &environment.node_names);
    cluster.effects.lock().insert(id, effect.clone());
    cluster.controller.record(FaultEvent::Start {
        id,
        kind: kind.to_owned(),
        nodes: plan.targets.iter().map(|&node| cluster.name(node).to_owned()).collect(),
        description: plan.description.clone(),
        effect,
    });

    let name = |change: &HostChange| cluster.members[change.node].workspace.next_change(kind);
    let change_names = plan.changes.iter().map(name).collect();
    let fault = ActiveFault { cluster, id, step: step.clone(), plan, change_names };
    let Err(error) = apply(&fault).await else { return Ok(fault) };

    fault.record_problem(format!("it could not be injected: {error:#}"));
    fault.cluster.cancel.cancel();
    heal(&fault, Instant::now() + step.duration()).await?;
    Err(error.context(format!("cannot inject the fault \"{}\"", fault.plan.description)))
}

async fn prepare(cluster: &TestedCluster, plan: &FaultPlan) -> Result<()> {
    let Some(preparation) = &plan.preparation else { return Ok(()) };
    for &node in &plan.targets {
        let prepared = cluster.members[node].workspace.run(&preparation.script).await;
        prepared.with_context(|| format!("cannot prepare the fault \"{}\"", plan.description))?;
    }
    cluster.sleep_until(Instant::now() + preparation.lead_time).await;
    Ok(())
}

/// Confirms the fault, keeps it until `due` or until its step's condition, and heals it.
pub(super) async fn hold_and_heal(fault: ActiveFault, due: Instant) -> Result<()> {
    let cluster = &fault.cluster;
    // A fault that cuts SSH is healed by its host at `due`, so it cannot be kept any longer.
    let patience = if fault.plan.cuts_ssh { Duration::ZERO } else { CONFIRM_PATIENCE };
    cluster.cancel.run_until_cancelled(confirm(&fault, due + patience)).await;
    if let Some(condition) = fault.step.keys.until {
        let time_left = due.saturating_duration_since(Instant::now());
        cluster.await_condition(condition, fault.step.system, time_left).await;
    } else {
        cluster.sleep_until(due).await;
    }
    heal(&fault, due).await.inspect_err(|_| cluster.cancel.cancel())
}

async fn apply(fault: &ActiveFault) -> Result<()> {
    set_under_fault(fault, true);
    membership::begin(fault).await;
    let expiry = expiry(fault);
    let changes = || fault.plan.changes.iter().zip(&fault.change_names);
    // The slow part of a change is storing its undo script and starting its timer. With that done
    // on every host first, the changes themselves are made at the same moment.
    let is_simultaneous = fault.plan.changes.len() > 1;
    if is_simultaneous {
        let prepared = changes().map(|(change, name)| {
            fault.workspace(change.node).prepare_change(name, &change.undo, expiry)
        });
        join_all(prepared).await.into_iter().collect::<Result<()>>()?;
    }
    let applied = changes().map(async |(change, name)| {
        let workspace = fault.workspace(change.node);
        if is_simultaneous {
            workspace.apply_change(name, &change.apply).await?;
        } else {
            workspace.change(name, &change.apply, &change.undo, expiry).await?;
        }
        if fault.plan.servers == Some(ServerEffect::Stopped) {
            fault.cluster.controller.note_stopped(fault.step.system, change.node);
        }
        Ok(())
    });
    // Every host gets to finish, so that none is still applying its change when it is undone.
    join_all(applied).await.into_iter().collect()
}

/// How long it takes until a host undoes the fault by itself, in case the controller has died.
fn expiry(fault: &ActiveFault) -> Option<Duration> {
    if fault.plan.membership.is_some() {
        // No script on a host can make a cluster take a member back.
        None
    } else if fault.plan.cuts_ssh {
        Some(fault.step.duration())
    } else {
        Some(fault.step.duration() + EXPIRY_GRACE)
    }
}

fn set_under_fault(fault: &ActiveFault, is_under_fault: bool) {
    if fault.plan.servers.is_some() {
        for &node in &fault.plan.targets {
            fault.cluster.controller.set_under_fault(fault.step.system, node, is_under_fault);
        }
    }
}

/// Looks for the effect until the deadline. It may be late: a partition drops no packet while
/// another fault has the same link down.
async fn confirm(fault: &ActiveFault, deadline: Instant) {
    if fault.plan.cannot_be_confirmed {
        return fault.record_problem(EFFECT_NOT_LOOKED_FOR.to_owned());
    }
    loop {
        match evidence::find(fault).await {
            Ok(evidence) => {
                fault.record(FaultEvent::Confirmed { id: fault.id, evidence });
                return fault.cluster.confirmed.send_modify(|ids| ids.extend([fault.id]));
            }
            Err(why) if Instant::now() >= deadline => {
                return fault.record_problem(format!("{why:#}"));
            }
            Err(_) => sleep(evidence::LOOK_AGAIN_AFTER).await,
        }
    }
}

async fn heal(fault: &ActiveFault, due: Instant) -> Result<()> {
    let cluster = &fault.cluster;
    if fault.plan.cuts_ssh {
        // Nothing reaches the host before its own timer has run, even if the run is cancelled.
        sleep_until(due).await;
    }
    fault.record(FaultEvent::Heal { id: fault.id });
    // A cluster that is about to be torn down need not take its member back.
    let prepared = cluster.cancel.run_until_cancelled(membership::prepare_return(fault)).await;
    let undone = undo(fault).await;
    let mut outcome = undone.and(prepared.unwrap_or(Ok(())));
    if outcome.is_ok() && !cluster.cancel.is_cancelled() {
        set_under_fault(fault, false);
        await_servers(fault).await;
    }
    cluster.effects.lock().remove(&fault.id);
    if outcome.is_ok() {
        outcome = evidence::await_gone(fault, Instant::now() + HEAL_PATIENCE).await;
    }
    match &outcome {
        Ok(()) => fault.record(FaultEvent::Healed { id: fault.id }),
        Err(error) => fault.record_problem(format!("it could not be healed: {error:#}")),
    }
    outcome.with_context(|| format!("cannot heal the fault \"{}\"", fault.plan.description))
}

/// Runs the undo script of every change, and keeps trying where one fails.
async fn undo(fault: &ActiveFault) -> Result<()> {
    let deadline = Instant::now() + HEAL_PATIENCE;
    let changes = fault.plan.changes.iter().zip(&fault.change_names);
    let undone = changes.map(async |(change, name)| {
        loop {
            let outcome = fault.workspace(change.node).undo(name).await;
            if outcome.is_ok() || Instant::now() >= deadline {
                return outcome;
            }
            sleep(RETRY_AFTER).await;
        }
    });
    join_all(undone).await.into_iter().collect()
}

/// Waits for the servers that the fault affected to answer again. One that never does is for the
/// verdict to judge, so this cannot fail.
async fn await_servers(fault: &ActiveFault) {
    if fault.plan.servers.is_some() {
        let answers = |&node| fault.cluster.controller.answers(fault.step.system, node);
        fault.cluster.wait_for(HEAL_PATIENCE, || fault.plan.targets.iter().all(answers)).await;
    }
}
