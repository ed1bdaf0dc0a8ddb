//! Before any fault, holding a system's file and its client against the healthy cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::context::Run;
use super::endpoints::CLIENT_LOG;
use super::errors::BadInput;
use super::log_excerpt::log_tail;
use super::resources::Resources;
use super::running_system::RunningSystem;
use crate::ids::{NodeId, SystemId};
use crate::logs::{LogReader, WinLine};
use crate::nemesis::Request;
use crate::workload::self_test;

/// How long a line may take to be written, and to reach the bundle.
const LOG_TIMEOUT: Duration = Duration::from_secs(5);
const READ_LOGS_EVERY: Duration = Duration::from_millis(200);

/// A new cluster that is healthy has had an election, so a pattern for one must have fitted.
pub(super) async fn test_patterns(
    run: &Run,
    resources: &Resources,
    system: SystemId,
) -> Result<()> {
    let format = &run.plan.scenario.system(system).spec().logs;
    let Some(place) = &format.win_rule_place else { return Ok(()) };
    let deadline = Instant::now() + LOG_TIMEOUT;
    loop {
        let mut best = WinLine::Missing;
        for process in resources.processes.iter().filter(|process| process.system == system) {
            best = best.max(LogReader::find_win(format, &process.log(run)[..])?);
        }
        let why = match best {
            WinLine::Timed => return Ok(()),
            WinLine::Untimed => {
                "the lines that fit this pattern have no time that keelhaul can read. Have the \
                 server log one such as 2026-12-25T09:00:00.123Z, or give its format in `log_time`"
            }
            WinLine::Missing if Instant::now() < deadline => {
                run.sleep(READ_LOGS_EVERY).await?;
                continue;
            }
            WinLine::Missing => {
                "a node leads, but no line of any log fits this pattern. \
                 Correct it by the logs under nodes/ in the bundle"
            }
        };
        return Err(BadInput(format!("{place}: {why}")).into());
    }
}

/// A file whose `is_member` finds nobody would confirm every removal.
pub(super) async fn test_membership(run: &Run, system: &RunningSystem) -> Result<()> {
    let definition = run.plan.scenario.system(system.id);
    if !definition.has_membership_commands() {
        return Ok(());
    }
    let Some((via, member)) = system.nodes.first().zip(system.nodes.last()) else { return Ok(()) };
    let why = match definition.membership_request(via, Request::IsMember, member).await {
        Ok(true) => return Ok(()),
        Ok(false) => format!(
            "{}: membership.is_member prints nothing for {}, which is one",
            definition.label(),
            member.workspace.name()
        ),
        Err(error) => error.to_string(),
    };
    Err(BadInput(why).into())
}

/// Runs the client's self-test through every node that serves clients.
pub(super) async fn test_clients(run: &Run, system: &RunningSystem) -> Result<()> {
    let spec = run.plan.scenario.system(system.id).spec();
    let scenario = &run.plan.scenario;
    let strongest = system.clients(run, &system.store.reads[0]);
    let chosen = system.clients(run, system.mode);
    let test = async |node: NodeId| {
        let clients = self_test::NodeClients {
            strongest: &*strongest[node],
            chosen: &*chosen[node],
            abilities: system.store.abilities,
            profile: &scenario.file.workload,
            tries_every_workload: run.plan.is_trial && !scenario.attaches(),
        };
        self_test::run(&clients, &format!("self-test{}", node.index())).await.with_context(|| {
            format!(
                "the client's self-test failed on {}, so no verdict on {} could be trusted",
                run.plan.node_name(node),
                spec.title
            )
        })
    };
    let only_server = run.live.leaders()[system.id].filter(|_| spec.leader_only);
    let serving = system.nodes.keys().filter(|&node| only_server.is_none_or(|only| only == node));
    match try_join_all(serving.map(test).collect::<Vec<_>>()).await {
        Ok(_) => Ok(()),
        Err(error) if spec.client_is_from_file => {
            Err(BadInput(format!("{error:#}{}", quote_client_log(run, system.id))).into())
        }
        Err(error) => Err(error),
    }
}

/// The end of what the first node's client program wrote to its standard error, if anything.
fn quote_client_log(run: &Run, system: SystemId) -> String {
    let path = run.bundle.path(&run.plan.bundled_path(system, NodeId::FIRST, CLIENT_LOG));
    match std::fs::read(path) {
        Ok(log) if !log.is_empty() => format!("\nIts standard error ends:\n{}", log_tail(&log)),
        _ => String::new(),
    }
}
