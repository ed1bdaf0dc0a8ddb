//! `keelhaul cleanup`

use anyhow::anyhow;
use futures_util::future::join_all;

use super::plan::{self, Common};
use super::{Exit, Failure, hosts, output};
use crate::host::Workspace;
use crate::run::{KEY_ROOT, attach};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario that attaches to a cluster, to delete dead runs' keys from that too
    scenario: Option<String>,
    /// Do not wait for the lock of a run that has just died. Breaks a run that is still alive
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Common,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    if !args.common.hosts.are_given() {
        return Err(Failure::input(anyhow!(
            "name the hosts with --hosts or --nodes. A lab leaves nothing to clean"
        )));
    }
    let checked = args
        .scenario
        .as_ref()
        .map(|name| plan::check(name, &args.common, &[]))
        .transpose()
        .map_err(Failure::input)?;
    let mut hosts = args.common.hosts.load(&[]).map_err(Failure::input)?;
    hosts::unlock_keys(&mut hosts)?;
    let (runtime, workspaces, mut exit) =
        (tokio::runtime::Runtime::new()?, hosts.workspaces(), Exit::Pass);
    let outcomes = runtime
        .block_on(join_all(workspaces.iter().map(|workspace| clean_up(workspace, args.force))));
    for (workspace, outcome) in workspaces.iter().zip(outcomes) {
        match outcome {
            Ok(found) => output::result(format_args!(
                "{}: {}",
                workspace.name(),
                if found { "cleaned" } else { "nothing to clean" }
            )),
            Err(error) => {
                output::notice(format_args!("error: {error:#}"));
                exit = Exit::HarnessError;
            }
        }
    }
    // Only once no run holds the hosts, since its keys would go too.
    if let Some(checked) =
        checked.filter(|checked| checked.plan.scenario.attaches() && exit == Exit::Pass)
    {
        runtime.block_on(attach::purge_all(&checked.plan, &workspaces))?;
        output::result(format_args!("no key is left under {KEY_ROOT}"));
    }
    Ok(exit)
}

/// Says whether the host had anything to clean.
async fn clean_up(workspace: &Workspace, force: bool) -> anyhow::Result<bool> {
    if !force {
        let announce = |holder: &str, seconds| {
            let host = workspace.name();
            output::notice(format_args!(
                "{host}: waiting up to {seconds} s for the lock of {holder}"
            ));
        };
        workspace.wait_for_lock(announce).await?;
    }
    workspace.clean_up(force).await
}
