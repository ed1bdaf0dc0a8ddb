//! Putting the relays in place before the servers start, if a fault of the schedule needs them.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::context::Run;
use super::errors::on_all;
use crate::host::Workspace;
use crate::ids::PerNode;
use crate::nemesis::schedule::{FaultStep, Step};
use crate::overlay::Member;
use crate::overlay::relay::{self, Relay};

const DIAL_PATIENCE: Duration = Duration::from_secs(15);

pub(super) async fn start(run: &Run, members: &mut PerNode<Member>) -> Result<()> {
    if !run.plan.needs_relays() {
        return Ok(());
    }
    let ports = run.plan.scenario.environment(&run.plan.hosts).peer_port_numbers();
    let start_one = async |member: &Member| {
        let addresses = members.iter().map(|other| other.address);
        let relay = Relay {
            address: member.address,
            peers: addresses.filter(|&address| address != member.address).collect(),
            ports: &ports,
            patience: Workspace::LOCK_LIFETIME + longest_without_ssh(&run.plan.steps, member),
        };
        relay.start(&member.workspace).await
    };
    on_all(members.iter().map(start_one)).await?;

    let neighbours = members.iter().zip(members.iter().cycle().skip(1));
    on_all(neighbours.map(|(from, to)| prove_way_to_relay(from, to, ports[0]))).await?;
    members.iter_mut().for_each(|member| member.is_relayed = true);
    Ok(())
}

/// The controller cannot renew its lock while a fault cuts SSH, and the relay must outlast that.
fn longest_without_ssh(steps: &[Step], member: &Member) -> Duration {
    let faults = steps.iter().filter_map(Step::as_fault);
    if member.carries_ssh { faults.map(FaultStep::duration).sum() } else { Duration::ZERO }
}

/// A host's own firewall sees a relayed connection at the relay's port, and may not let it in.
async fn prove_way_to_relay(from: &Member, to: &Member, port: u16) -> Result<()> {
    let script = relay::dial_directly(to.address, port, DIAL_PATIENCE);
    let output = from.workspace.attempt(&script).await?;
    ensure!(
        output.status == 0,
        "{} cannot reach the relay that `lag` needs on {}. Let the other nodes reach TCP port {} \
         at {} in its firewall. {}",
        from.name(),
        to.name(),
        relay::PORT,
        to.address,
        output.text()
    );
    Ok(())
}

/// A relay that ended by itself broke its node's connections, which no recorded fault explains.
pub(super) async fn report_exit(run: &Run, workspace: &Workspace) {
    if run.plan.needs_relays()
        && let Ok(process) = workspace.poll_process(relay::PROCESS, 0).await
        && let Some(status) = process.exit
    {
        run.error(&anyhow!(
            "the relay on {} exited with status {status}, so connections broke with no fault. {}",
            workspace.name(),
            String::from_utf8_lossy(&process.log).trim()
        ));
    }
}
