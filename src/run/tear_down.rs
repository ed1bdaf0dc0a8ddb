//! Taking down whatever a run set up, however far it got.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Run, Site, attach, network};
use crate::bundle::ControllerEvent;
use crate::host::Workspace;
use crate::overlay::Kind;

/// How long to try to delete our keys from a cluster that stays. CI gives a cancelled job 10 s.
const PURGE_PATIENCE: Duration = Duration::from_secs(30);
const HURRIED_PURGE_PATIENCE: Duration = Duration::from_secs(4);
const LATE_WRITES: Duration = Duration::from_secs(1);

/// Returns, if anything was left behind, the sentence that says so.
pub(super) async fn tear_down(run: &Run, mut site: Site) -> Option<String> {
    run.phase("tearing down");
    run.recorder.controller_event(&ControllerEvent::TearDown);
    site.stop_watching.cancel();
    while site.watchers.join_next().await.is_some() {}
    // All at once and with SIGKILL, so that no server outlives another long enough to campaign.
    let stop = join_all(site.servers.iter().map(|server| server.stop(run)));
    let (stopped, mut left) = tokio::join!(stop, purge(run, &site));
    for error in stopped.into_iter().filter_map(Result::err) {
        run.error(&error.context("cannot collect a server's log"));
    }
    left.extend(
        join_all(site.claimed.iter().map(|workspace| release(run, workspace)))
            .await
            .into_iter()
            .flatten(),
    );

    let cleanup = &run.plan.hosts.cleanup;
    for what in &left {
        run.recorder.controller_event(&ControllerEvent::LeftBehind {
            what: run.scrubber.scrub(what),
            cleanup: cleanup.clone(),
        });
    }
    (!left.is_empty()).then(|| format!("\nLeft behind: {}. Run: {cleanup}", left.join("; ")))
}

async fn purge(run: &Run, site: &Site) -> Vec<String> {
    let (scenario, prefix, mut left) = (&run.plan.scenario, run.prefix(), Vec::new());
    let patience = if run.cancel.is_cancelled() { HURRIED_PURGE_PATIENCE } else { PURGE_PATIENCE };
    for (at, service) in site
        .services
        .iter()
        .enumerate()
        .filter(|(at, _)| site.has_written && scenario.file.system[*at].attach.is_some())
    {
        let purge = || {
            attach::purge(scenario.systems[at], &service.nodes, service.store, &prefix, patience)
        };
        let mut purged = purge().await;
        // A server that was cut off may still hold a write, and pass it on now that it can.
        if purged.is_ok() && run.cancel.is_cancelled() && run.recorder.counts().info > 0 {
            tokio::time::sleep(LATE_WRITES).await;
            purged = purge().await;
            run.news(format!("a write that was in flight may yet leave a key under {prefix}. To be sure, run: {}", run.plan.hosts.cleanup));
        }
        left.extend(purged.err().map(|error| {
            format!("the keys under {prefix} in {} ({error:#})", scenario.file.system[at].name)
        }));
    }
    left
}

async fn release(run: &Run, workspace: &Workspace) -> Option<String> {
    if run.plan.scenario.file.overlay.kind == Kind::Nebula {
        network::collect_log(run, workspace).await;
    }
    let name = workspace.name();
    let left = workspace
        .release()
        .await
        .err()
        .map(|error| format!("the run's processes, rules and files on {name} ({error:#})"));
    if run.unhealed.load(Ordering::Relaxed) == 0 {
        return left;
    }
    let _ = workspace.mark_unhealed("a heal failed").await;
    left.or(Some(format!("a fault that would not heal may still affect {name}")))
}
