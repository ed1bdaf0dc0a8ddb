//! The part of a fault that goes through the cluster's own API: removals, additions and handovers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep};

use super::active_fault::ActiveFault;
use super::cluster::RETRY_AFTER;
use crate::history::fault::FaultEvent;
use crate::ids::NodeId;
use crate::nemesis::controller::Request;
use crate::nemesis::faults::common::processes::Processes;
use crate::nemesis::plan::MembershipAction;

/// How long a cluster may refuse a change of members. etcd does until every member has been
/// connected for 5 s, and Consul until gossip has seen the server go.
const CHANGE_PATIENCE: Duration = Duration::from_secs(90);
/// How long a damaged server has to answer, before it is taken to be stuck.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a handover may take before the leader is asked again.
const TRANSFER_PATIENCE: Duration = Duration::from_secs(2);

/// Asks for a member's removal while it still serves. If that is refused, [`confirm`] asks again.
pub(super) async fn begin(fault: &ActiveFault) {
    if let Some(MembershipAction::Remove { .. }) = fault.plan.membership {
        fault.cluster.cancel.run_until_cancelled(send(fault, Request::Remove)).await;
    }
}

/// Asks for the fault's action if it has yet to take effect, and describes the effect.
pub(super) async fn confirm(fault: &ActiveFault) -> Result<Option<String>> {
    match fault.plan.membership {
        Some(MembershipAction::Remove { .. }) => {
            remove(fault).await?;
            Ok(Some("the others no longer list it as a member".to_owned()))
        }
        Some(MembershipAction::Transfer) => {
            let successor = transfer(fault).await?;
            Ok(Some(format!("{} took the lead", fault.cluster.name(successor))))
        }
        Some(MembershipAction::Replace | MembershipAction::ReplaceIfDown) | None => Ok(None),
    }
}

/// Leaves a target that was removed or damaged ready to start as a new member.
pub(super) async fn prepare_return(fault: &ActiveFault) -> Result<()> {
    let wipe = match fault.plan.membership {
        Some(MembershipAction::Remove { wipe }) => wipe,
        Some(MembershipAction::Replace) => true,
        Some(MembershipAction::ReplaceIfDown) => {
            let is_kept = comes_back(fault).await?;
            fault.record(FaultEvent::DamageSettled { id: fault.id, is_kept });
            if is_kept {
                return Ok(());
            }
            true
        }
        Some(MembershipAction::Transfer) | None => return Ok(()),
    };
    let controller = &fault.cluster.controller;
    let system = &fault.cluster.environment.systems[fault.step.system];
    let target = target(fault);
    let workspace = fault.workspace(target);

    workspace.run(&Processes::all(system).quick_stop_script()).await?;
    controller.note_stopped(fault.step.system, target);
    if system.has_membership {
        let deadline = Instant::now() + CHANGE_PATIENCE;
        keep_asking(deadline, || remove(fault)).await?;
        keep_asking(deadline, || add(fault)).await?;
    }
    let mut script = String::new();
    if wipe {
        script += &format!("find \"$run/{}/data\" -mindepth 1 -delete\n", system.name);
    }
    script += &controller.server(fault.step.system, target).join;
    workspace.run(&script).await.map(drop)
}

/// Whether all of the target's processes run and its server answers, before any process has ended.
async fn comes_back(fault: &ActiveFault) -> Result<bool> {
    let system = &fault.cluster.environment.systems[fault.step.system];
    let all_run = Processes::all(system).script(|process| format!("alive {process}"));
    let deadline = Instant::now() + START_TIMEOUT;
    while Instant::now() < deadline {
        let answers = fault.cluster.controller.answers(fault.step.system, target(fault));
        if fault.workspace(target(fault)).attempt(&all_run).await?.status != 0 {
            return Ok(false);
        }
        if answers {
            return Ok(true);
        }
        sleep(RETRY_AFTER).await;
    }
    Ok(false)
}

/// Validation gives each fault with a membership action exactly one target.
fn target(fault: &ActiveFault) -> NodeId {
    fault.plan.targets[0]
}

/// A node other than the target that answers, by preference the leader.
fn other_node(fault: &ActiveFault) -> Result<NodeId> {
    let controller = &fault.cluster.controller;
    let system = fault.step.system;
    let mut nodes = fault.cluster.leader(system).into_iter().chain(controller.voters(system));
    nodes
        .find(|&node| node != target(fault) && controller.answers(system, node))
        .context("no other node answers")
}

/// Sends a request about the target to another node.
async fn send(fault: &ActiveFault, request: Request) -> Result<bool> {
    let via = other_node(fault)?;
    fault.cluster.controller.send(fault.step.system, via, request, target(fault)).await
}

async fn remove(fault: &ActiveFault) -> Result<()> {
    if send(fault, Request::IsMember).await? {
        send(fault, Request::Remove).await?;
        ensure!(!send(fault, Request::IsMember).await?, "it is still a member");
    }
    Ok(())
}

/// The target need not be listed afterwards: some clusters take a server in only when it starts.
async fn add(fault: &ActiveFault) -> Result<()> {
    if !send(fault, Request::IsMember).await? {
        send(fault, Request::Add).await?;
    }
    Ok(())
}

async fn keep_asking<F>(deadline: Instant, change: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    while let Err(error) = change().await {
        ensure!(Instant::now() < deadline, "the cluster would not change its members: {error:#}");
        sleep(RETRY_AFTER).await;
    }
    Ok(())
}

/// Returns the node that took the lead from the target.
async fn transfer(fault: &ActiveFault) -> Result<NodeId> {
    let cluster = &fault.cluster;
    let system = fault.step.system;
    let old_leader = target(fault);
    if cluster.leader(system) == Some(old_leader) {
        let heir = other_node(fault)?;
        let request = cluster.controller.send(system, old_leader, Request::TransferTo, heir);
        // If the heir has not caught up within an election timeout, etcd gives the handover up but
        // never answers. Waiting for that answer would leave no time to ask again.
        let patience = cluster.environment.systems[system].election_timeout + TRANSFER_PATIENCE;
        if let Ok(answer) = tokio::time::timeout(patience, request).await {
            answer?;
        }
    }
    let successor = || cluster.leader(system).filter(|&leader| leader != old_leader);
    cluster.wait_for(TRANSFER_PATIENCE, || successor().is_some()).await;
    successor().context("no other node took the lead")
}
