//! Taking the hosts for a run, keeping their locks, and requiring that they pass preflight.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::context::{Run, sleep_unless};
use super::errors::{BadInput, on_all};
use super::preflight::{self, Examination, Layout, Status};
use super::resources::Resources;
use crate::bundle::MANIFEST;
use crate::host::Workspace;
use crate::ids::PerNode;

pub(super) async fn claim(run: &Arc<Run>, resources: &mut Resources) -> Result<()> {
    let workspaces = run.plan.hosts.workspaces();
    let logins = workspaces.iter().map(|workspace| workspace.remote.run("true"));
    run.unless_cancelled(on_all(logins)).await?;
    let holder = format!(
        "the run of {} that {} started on {} at {:.0} (process {})",
        run.plan.scenario.name,
        std::env::var("USER").unwrap_or_else(|_| "a user".to_owned()),
        nix::unistd::gethostname().unwrap_or_default().to_string_lossy(),
        run.recorder.origin,
        std::process::id()
    );
    let cleanup = &run.plan.hosts.cleanup;
    let claims = workspaces.iter().map(|workspace| workspace.claim(&holder, cleanup));
    let claims = join_all(claims).await;
    for (workspace, claim) in workspaces.iter().zip(&claims) {
        if claim.is_ok() {
            resources.claimed.push(workspace.clone());
            resources.watch(|stop| keep_lock(run.clone(), workspace.clone(), stop));
        }
    }
    claims.into_iter().collect()
}

/// Renews a host's lock, and cancels the run if the lock has been lost.
async fn keep_lock(run: Arc<Run>, workspace: Workspace, stop: CancellationToken) {
    while sleep_unless(&stop, Workspace::RENEW_EVERY).await {
        match workspace.renew().await {
            Ok(true) => {}
            Ok(false) => {
                run.error(&anyhow!(
                    "{}: this run's lock expired, and the host was taken over or cleaned up",
                    workspace.name()
                ));
                run.cancel.cancel();
                return;
            }
            Err(error) => tracing::warn!("cannot renew the lock: {error:#}"),
        }
    }
}

/// Fails unless every host passes preflight, and adds the hosts to the manifest.
pub(super) async fn examine(run: &Run, resources: &mut Resources) -> Result<PerNode<Layout>> {
    let examining = preflight::examine(&run.plan, &resources.claimed.raw, true);
    let examined = run.unless_cancelled(async { Ok(examining.await) }).await?;
    let problems = lines_at_least(Status::Refused, &examined).join("\n");
    if !lines_at_least(Status::Failed, &examined).is_empty() {
        return Err(anyhow!(problems));
    }
    if !problems.is_empty() {
        return Err(BadInput(problems).into());
    }
    for warning in lines_at_least(Status::Warning, &examined) {
        run.news(warning);
    }
    let mut layouts = PerNode::new();
    for (facts, layout) in examined.into_iter().filter_map(|host| host.found) {
        resources.manifest.hosts.push(facts);
        layouts.push(layout);
    }
    run.bundle.write_json(MANIFEST, &resources.manifest)?;
    Ok(layouts)
}

/// A line for each check whose status is `status` or worse.
fn lines_at_least(status: Status, examined: &[Examination]) -> Vec<String> {
    let mut lines = Vec::new();
    for host in examined {
        for check in host.checks.iter().filter(|check| check.status >= status) {
            lines.push(format!("{}: {}: {}", host.name, check.subject, check.text));
        }
    }
    lines
}
