//! What is different about a cluster that was running before the run, and will be after it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{KEY_ROOT, Plan, Run, preflight, servers};
use crate::analysis;
use crate::history::fault::FaultEvent;
use crate::host::{Workspace, quote};
use crate::ids::SystemId;
use crate::scenario::Attach;
use crate::systems::{ClientCommand, ServerNode, StoreSpec, System};
use crate::version::Version;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A command that prints the newest file to match a path in which only `*` is special.
pub(super) fn newest(pattern: &str) -> String {
    let parts: Vec<String> = pattern.split('*').map(quote).collect();
    format!("ls -td -- {} 2>/dev/null | head -n 1", parts.join("*"))
}

/// Starts a process that copies what the server logs from now on. It then stands in for the server.
pub(super) async fn follow_log(
    workspace: &Workspace,
    process: &str,
    attach: &Attach,
) -> Result<()> {
    let follow = match &attach.log {
        Some(log) => format!("exec tail -n 0 -F -- \"$({})\"", newest(log)),
        None => format!(
            "exec journalctl --follow --lines 0 --all --output short-iso-precise --unit {}",
            quote(attach.unit.as_deref().unwrap_or_default())
        ),
    };
    workspace.launch(process, &format!("cd /; {follow}"), &[]).await
}

/// Requires that the hosts are the voters, and returns their oldest version.
pub(super) async fn census(
    system: &'static System,
    nodes: &[ServerNode],
) -> Result<Option<Version>> {
    let title = system.spec().title;
    let ask = async |node: &ServerNode| {
        let (name, hosts) = (node.workspace.name(), nodes.len());
        let census = system.cluster_info(&node.api).await.map_err(|trouble| anyhow!("{title} on {name} does not answer: {trouble}. Check its health, and `api_port`, `tls` and `token` in [system.attach]"))?;
        let voters = census.voters.unwrap_or(hosts);
        ensure!(
            voters == hosts,
            "{title} on {name} knows {voters} voters, and there are {hosts} hosts. List exactly the voters, once all are healthy"
        );
        if let Some(advertised) =
            census.advertised.filter(|&advertised| advertised != node.placement().peer)
        {
            anyhow::bail!(
                "{title} on {name} is called at {advertised}, not {}, so a fault would miss it. Correct overlay.interface or the host's `peer`",
                node.placement().peer
            );
        }
        Ok(census.version)
    };
    Ok(try_join_all(nodes.iter().map(ask)).await?.into_iter().flatten().min())
}

/// Ends the schedule at the first flap, and says how to recover.
pub(super) async fn halt_on_flap(run: Arc<Run>, halt: CancellationToken) -> Result<()> {
    while halt.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
        let (bundle, now) = (run.bundle.clone(), run.recorder.now());
        let timelines = tokio::task::spawn_blocking(move || analysis::timelines(&bundle, now))
            .await?
            .inspect_err(|_| halt.cancel())?;
        if let Some(flap) =
            timelines.iter().find_map(|timeline| timeline.flaps.first()?.diagnosis.as_ref())
        {
            halt.cancel();
            let reason = "the leader flapped, and this cluster is not ours to break".to_owned();
            run.recorder.fault(&FaultEvent::Skipped {
                kind: "that was next".to_owned(),
                reason,
                optional: false,
            });
            run.news("the leader is flapping, so the faults are being healed and no more will be injected".to_owned());
            flap.remedies
                .iter()
                .rev()
                .for_each(|remedy| run.news(format!("to recover: {}", remedy.text)));
        }
    }
    Ok(())
}

/// Deletes the keys under `prefix`, through whichever node will.
pub(super) async fn purge(
    system: &'static System,
    nodes: &[ServerNode],
    store: &StoreSpec,
    prefix: &str,
    patience: Duration,
) -> Result<()> {
    let end = Instant::now() + patience;
    let mut outcome = Err(anyhow!("no node was asked"));
    for node in nodes.iter().cycle().take_while(|_| Instant::now() < end) {
        let node = ServerNode { api: node.api.with_timeout(patience / 2), ..node.clone() };
        outcome = system.purge(&node, store, prefix).await.map_err(Into::into);
        if outcome.is_ok() {
            break;
        }
        sleep(LOOK_EVERY).await;
    }
    outcome
}

/// Deletes the keys of every earlier run from the scenario's clusters.
pub(crate) async fn purge_all(plan: &Plan, workspaces: &[Workspace]) -> Result<()> {
    let examined = preflight::examine(plan, workspaces, true).await;
    let reached = || {
        examined
            .iter()
            .zip(workspaces)
            .filter_map(|(host, workspace)| Some((workspace, &host.found.as_ref()?.1)))
    };
    for (at, section) in
        plan.scenario.file.system.iter().enumerate().filter(|(_, section)| section.attach.is_some())
    {
        let system = plan.scenario.systems[at];
        let id = SystemId::from(at);
        let client = ClientCommand {
            words: plan.programs.clients[id].clone(),
            folder: plan.scenario.definitions[id].client_folder().unwrap_or_else(|| ".".into()),
        };
        let mut nodes = Vec::new();
        for (workspace, layout) in reached() {
            let api = servers::api(plan, at, workspace, layout)?;
            nodes.push(ServerNode::standalone(api, workspace.clone(), client.clone()));
        }
        let failed = || {
            format!(
                "cannot delete the keys under {KEY_ROOT} from {}; `keelhaul doctor` may say why",
                section.name
            )
        };
        let version = system
            .cluster_info(&nodes.first().with_context(failed)?.api)
            .await
            .with_context(failed)?
            .version;
        let (store, _) = system
            .spec()
            .choose(section.store.as_deref(), version, "strongest")
            .ok()
            .with_context(failed)?;
        purge(system, &nodes, store, KEY_ROOT, Duration::from_secs(30))
            .await
            .with_context(failed)?;
    }
    Ok(())
}
