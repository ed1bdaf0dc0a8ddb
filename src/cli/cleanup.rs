//! `keelhaul cleanup`

use anyhow::anyhow;
use futures_util::future::join_all;

use super::scenario_args::ScenarioArgs;
use super::{Exit, Failure, hosts, output, plan};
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
    common: ScenarioArgs,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    if !args.common.hosts.are_given() {
        return Err(Failure::input(anyhow!(
            "name the hosts with --hosts or --nodes. A lab leaves nothing to clean"
        )));
    }
    let checked = args.scenario.as_ref().map(|name| plan::check(name, &args.common, &[]));
    let checked = checked.transpose().map_err(Failure::input)?;
    let mut hosts = args.common.hosts.load(&[]).map_err(Failure::input)?;
    hosts::unlock_keys(&mut hosts)?;

    let runtime = tokio::runtime::Runtime::new()?;
    let workspaces = hosts.workspaces();
    let cleanups = workspaces.iter().map(|workspace| clean_up(workspace, args.force));
    let results = runtime.block_on(join_all(cleanups));
    let mut exit = Exit::Pass;
    for (workspace, result) in workspaces.iter().zip(results) {
        let host = workspace.name();
        match result {
            Ok(true) => output::result(format_args!("{host}: cleaned")),
            Ok(false) => output::result(format_args!("{host}: nothing to clean")),
            Err(error) => exit = Failure::from(error).print(),
        }
    }
    // Keys are deleted only if every host is free, since a live run's keys would be deleted too.
    if let Some(checked) = checked
        && checked.plan.scenario.attaches()
        && exit == Exit::Pass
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
