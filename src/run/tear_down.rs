//! Taking down whatever a run set up, however far it got.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;

use super::context::Run;
use super::resources::Resources;
use super::running_system::RunningSystem;
use super::{attach, network, relays};
use crate::bundle::ControllerEvent;
use crate::host::Workspace;
use crate::overlay::Kind;

/// How long to try to delete the run's keys from a cluster that it attached to.
const PURGE_TIMEOUT: Duration = Duration::from_secs(30);
/// The same for a run that was cancelled. CI gives a cancelled job 10 s.
const HURRIED_PURGE_TIMEOUT: Duration = Duration::from_secs(4);
const WAIT_FOR_LATE_WRITES: Duration = Duration::from_secs(1);

/// Returns, if anything was left behind, the sentence that says so.
pub(super) async fn tear_down(run: &Run, mut resources: Resources) -> Option<String> {
    run.phase("tearing down");
    run.recorder.controller_event(&ControllerEvent::TearDown);
    resources.stop_watching.cancel();
    while resources.watchers.join_next().await.is_some() {}
    // All servers are killed at once, so that none outlives another long enough to campaign.
    let stopping = join_all(resources.processes.iter().map(|process| process.stop(run)));
    let (stopped, mut left) = tokio::join!(stopping, purge_attached(run, &resources));
    for error in stopped.into_iter().filter_map(Result::err) {
        run.error(&error.context("cannot collect a server's log"));
    }
    let releases = resources.claimed.iter().map(|workspace| release(run, workspace));
    left.extend(join_all(releases).await.into_iter().flatten());
    if run.plan.hosts.end_with_run {
        return None;
    }

    let cleanup = &run.plan.hosts.cleanup;
    for what in &left {
        run.recorder.controller_event(&ControllerEvent::LeftBehind {
            what: run.scrubber.scrub(what),
            cleanup: cleanup.clone(),
        });
    }
    (!left.is_empty()).then(|| format!("\nLeft behind: {}. Run: {cleanup}", left.join("; ")))
}

/// Deletes the run's keys from the clusters that it attached to, and returns what is left.
async fn purge_attached(run: &Run, resources: &Resources) -> Vec<String> {
    let mut left = Vec::new();
    for system in &resources.systems {
        let section = run.plan.scenario.section(system.id);
        if section.attach.is_some()
            && let Err(error) = purge(run, system).await
        {
            let prefix = run.key_prefix();
            left.push(format!("the keys under {prefix} in {} ({error:#})", section.name));
        }
    }
    left
}

async fn purge(run: &Run, system: &RunningSystem) -> Result<()> {
    let definition = run.plan.scenario.system(system.id);
    let prefix = run.key_prefix();
    let timeout = if run.cancel.is_cancelled() { HURRIED_PURGE_TIMEOUT } else { PURGE_TIMEOUT };
    let purge_once =
        || attach::purge(definition, &system.nodes.raw, system.store, &prefix, timeout);
    purge_once().await?;
    if !run.cancel.is_cancelled() || run.recorder.counts().info == 0 {
        return Ok(());
    }
    // A server that was cut off may still hold a write, and pass it on now that it can.
    tokio::time::sleep(WAIT_FOR_LATE_WRITES).await;
    let outcome = purge_once().await;
    run.news(format!(
        "a write that was in flight may yet leave a key under {prefix}. To be sure, run: {}",
        run.plan.hosts.cleanup
    ));
    outcome
}

/// Undoes the run's changes to a host and gives the host up. Returns what is left there.
async fn release(run: &Run, workspace: &Workspace) -> Option<String> {
    if run.plan.scenario.file.overlay.kind == Kind::Nebula {
        network::collect_nebula_log(run, workspace).await;
    }
    relays::report_exit(run, workspace).await;
    let name = workspace.name();
    let describe = |error| format!("the run's processes, rules and files on {name} ({error:#})");
    let left = workspace.release().await.err().map(describe);
    if run.unhealed.load(Ordering::Relaxed) == 0 {
        return left;
    }
    let _ = workspace.mark_unhealed("a heal failed").await;
    left.or(Some(format!("a fault that would not heal may still affect {name}")))
}
