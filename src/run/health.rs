//! Waiting, before any fault, until every node of a system is healthy.

use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use tokio::time::Instant;

use super::context::Run;
use super::log_excerpt::log_tail;
use super::resources::Resources;
use super::running_system::RunningSystem;
use crate::ids::{NodeId, SystemId};
use crate::systems::NodeView;

/// A cluster that is attached to must be healthy already, and has only this long to show it.
const ATTACHED_TIMEOUT: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_millis(20);

/// Waits until a server has exited or the run is cancelled, and returns that as an error.
pub(super) async fn first_exit(run: &Run, resources: &Resources) -> Error {
    loop {
        for process in &resources.processes {
            if let Some(status) = process.unexpected_exit() {
                return anyhow!(
                    "{} exited at start with status {status}. Its log ends:\n{}",
                    process.label(),
                    log_tail(&process.log(run))
                );
            }
        }
        if let Err(stopped) = run.sleep(CHECK_EVERY).await {
            return stopped;
        }
    }
}

pub(super) async fn await_health(
    run: &Run,
    resources: &Resources,
    system: &RunningSystem,
) -> Result<()> {
    let timeout = health_timeout(run, system.id);
    let started = Instant::now();
    while let Some(node) = run.live.unhealthy(system.id) {
        if started.elapsed() > timeout {
            let mut processes = resources.processes.iter();
            let process = processes.find(|found| found.system == system.id && found.node == node);
            let log = process.map(|process| process.log(run)).unwrap_or_default();
            bail!(
                "{} on {} was not healthy after {} s, so no fault was injected: {}. \
                 Its log ends:\n{}",
                run.plan.scenario.section(system.id).name,
                run.plan.node_name(node),
                timeout.as_secs(),
                why_unhealthy(run, system, node).await,
                log_tail(&log)
            );
        }
        run.sleep(CHECK_EVERY).await?;
    }
    Ok(())
}

/// A new cluster has its file's `ready_within`, plus ten election timeouts, to become healthy.
fn health_timeout(run: &Run, system: SystemId) -> Duration {
    let definition = run.plan.scenario.system(system);
    let section = run.plan.scenario.section(system);
    if section.attach.is_some() {
        return ATTACHED_TIMEOUT;
    }
    let elections = definition.election_timeout(&section.config).saturating_mul(10);
    definition.spec().ready_within.saturating_add(elections)
}

async fn why_unhealthy(run: &Run, system: &RunningSystem, node: NodeId) -> String {
    match run.live.last_probe(system.id, node) {
        None => "it has not answered".to_owned(),
        Some(Err(error)) => {
            let is_probed_over_http = run.plan.scenario.system(system.id).is_probed_over_http();
            if is_probed_over_http && system.nodes[node].api.is_unreachable().await {
                format!(
                    "its API gave \"{error}\"; check the host's `api`, or set its `tunnel` to true"
                )
            } else {
                error.to_string()
            }
        }
        Some(Ok(NodeView { doubt: Some(doubt), .. })) => {
            format!("it knows no leader, or else {doubt}")
        }
        Some(Ok(NodeView { leader: None, .. })) => "it knows no leader".to_owned(),
        Some(Ok(_)) => "the nodes do not agree on their leader and voters".to_owned(),
    }
}
