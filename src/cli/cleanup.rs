//! `keelhaul cleanup`

use std::path::PathBuf;

use futures_util::future::join_all;

use super::{Exit, Failure, output};
use crate::lab::HOSTS_VARIABLE;
use crate::remote::{Remote, Workspace};
use crate::scenario::Hosts;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The hosts to clean
    #[arg(long, value_name = "FILE", env = HOSTS_VARIABLE)]
    hosts: PathBuf,
    /// Do not wait for the lock of a run that has just died. Breaks a run that is still alive
    #[arg(long)]
    force: bool,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let hosts = Hosts::load(&args.hosts).map_err(Failure::input)?;
    let workspaces: Vec<Workspace> =
        hosts.hosts.into_iter().map(|host| Workspace::new(Remote::new(host))).collect();
    let outcomes = tokio::runtime::Runtime::new()?
        .block_on(join_all(workspaces.iter().map(|workspace| workspace.clean_up(args.force))));
    let mut exit = Exit::Pass;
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
    Ok(exit)
}
