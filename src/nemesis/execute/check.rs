//! The step `check`: a user's command that must succeed on every host.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::cluster::{RETRY_AFTER, TestedCluster};
use crate::history::fault::FaultEvent;
use crate::ids::{NodeId, SystemId};
use crate::nemesis::faults::common::user_command;

/// The shell's statuses for a command that it cannot execute, and for one that it cannot find.
const CANNOT_RUN: [i32; 2] = [126, 127];

/// Runs the command on every host until it succeeds there. A host where it still fails after
/// `within` is recorded. It is an error only if the command cannot be run at all.
pub(super) async fn run(
    cluster: &TestedCluster,
    command: &str,
    system: SystemId,
    within: Duration,
) -> Result<()> {
    let deadline = Instant::now() + within;
    let on_host = |node| run_on_host(cluster, command, system, node, deadline);
    try_join_all(cluster.members.keys().map(on_host)).await.map(drop)
}

async fn run_on_host(
    cluster: &TestedCluster,
    command: &str,
    system: SystemId,
    node: NodeId,
    deadline: Instant,
) -> Result<()> {
    let member = &cluster.members[node];
    let host = cluster.name(node);
    let server = cluster.controller.server(system, node);
    let script =
        user_command::script(command, &cluster.environment.systems[system], member, server);
    loop {
        let output = member.workspace.attempt(&script).await?;
        if output.status == 0 {
            return Ok(());
        }
        if CANNOT_RUN.contains(&output.status) {
            bail!("{host}: cannot run the check: {}", output.text());
        }
        if Instant::now() >= deadline {
            let text = format!(
                "The check `{}` exited with status {} on {host}. {}",
                command.trim(),
                output.status,
                output.text()
            );
            cluster.controller.record(FaultEvent::Unmet { text: text.trim().to_owned() });
            return Ok(());
        }
        sleep(RETRY_AFTER).await;
    }
}
