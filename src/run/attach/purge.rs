//! Deleting the keys that runs wrote to a cluster which stays.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep};

use crate::host::Workspace;
use crate::ids::SystemId;
use crate::run::plan::{KEY_ROOT, Plan};
use crate::run::{endpoints, preflight};
use crate::systems::{ClientCommand, ReadMode, ServerNode, StoreSpec, System};

const RETRY_EVERY: Duration = Duration::from_millis(500);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(30);

/// Deletes the keys under `prefix`, through whichever node will.
pub(in crate::run) async fn purge(
    system: &'static System,
    nodes: &[ServerNode],
    store: &StoreSpec,
    prefix: &str,
    timeout: Duration,
) -> Result<()> {
    let deadline = Instant::now() + timeout;
    let mut outcome = Err(anyhow!("no node was asked"));
    for node in nodes.iter().cycle().take_while(|_| Instant::now() < deadline) {
        let node = ServerNode { api: node.api.with_timeout(timeout / 2), ..node.clone() };
        outcome = system.purge(&node, store, prefix).await.map_err(Into::into);
        if outcome.is_ok() {
            break;
        }
        sleep(RETRY_EVERY).await;
    }
    outcome
}

/// Deletes the keys of every earlier run from the clusters that the scenario attaches to.
pub(crate) async fn purge_all(plan: &Plan, workspaces: &[Workspace]) -> Result<()> {
    let examined = preflight::examine(plan, workspaces, true).await;
    for system in plan.scenario.system_ids() {
        let section = plan.scenario.section(system);
        if section.attach.is_none() {
            continue;
        }
        let client = ClientCommand {
            words: plan.programs.clients[system].clone(),
            folder: plan.scenario.definitions[system].client_folder().unwrap_or_else(|| ".".into()),
        };
        let mut nodes = Vec::new();
        for (host, workspace) in examined.iter().zip(workspaces) {
            let Some((_, layout)) = &host.found else { continue };
            let api = endpoints::api(plan, system, workspace, layout)?;
            nodes.push(ServerNode::standalone(api, workspace.clone(), client.clone()));
        }
        purge_system(plan, system, &nodes).await.with_context(|| {
            format!(
                "cannot delete the keys under {KEY_ROOT} from {}; `keelhaul doctor` may say why",
                section.name
            )
        })?;
    }
    Ok(())
}

async fn purge_system(plan: &Plan, system: SystemId, nodes: &[ServerNode]) -> Result<()> {
    let definition = plan.scenario.system(system);
    let first = nodes.first().context("no host was reached")?;
    let version = definition.cluster_info(&first.api).await?.version;
    let store_name = plan.scenario.section(system).store.as_deref();
    let chosen = definition.spec().choose(store_name, version, ReadMode::STRONGEST);
    let (store, _) = chosen.ok().context("its version has no such store")?;
    purge(definition, nodes, store, KEY_ROOT, CLEANUP_TIMEOUT).await
}
