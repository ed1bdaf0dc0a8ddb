//! `keelhaul lab`

use std::ffi::OsString;

use super::Failure;
use crate::lab::{Lab, MAX_HOSTS, TOOLS};
use crate::scenario::programs;

pub(super) const DEFAULT_NODES: u8 = 3;

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many hosts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_NODES, value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_HOSTS)))]
    nodes: u8,
    /// The command to run, such as a shell. The lab ends with it
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct InitArgs {
    parent: u32,
    lab: String,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let program = &args.command[0];
    which::which(program).map_err(|_| {
        Failure::input(anyhow::anyhow!(
            "cannot find the command {program:?}; check its name, or give its path"
        ))
    })?;
    run_in_lab(args.nodes, args.command)
}

/// Runs this same command again in a lab, where it will find a hosts file like any other.
pub(super) fn rerun_in_lab(hosts: u8) -> Result<u8, Failure> {
    run_in_lab(
        hosts,
        [std::env::current_exe()?.into()].into_iter().chain(std::env::args_os().skip(1)).collect(),
    )
}

fn run_in_lab(hosts: u8, command: Vec<OsString>) -> Result<u8, Failure> {
    let sshd = programs::find(
        "sshd",
        "Run `scripts/setup`, or install openssh-server; its service need not run",
    );
    let tools = TOOLS.map(|(tool, package)| {
        programs::find(tool, &format!("Run `scripts/setup`, or install {package}"))
    });
    let missing: Vec<String> = tools
        .iter()
        .chain([&sshd])
        .filter_map(|found| found.as_ref().err())
        .map(ToString::to_string)
        .collect();
    if cfg!(target_os = "linux") && !missing.is_empty() {
        return Err(Failure::input(anyhow::anyhow!(
            "the lab lacks programs:\n  {}",
            missing.join("\n  ")
        )));
    }
    Ok(Lab { hosts, sshd: sshd.unwrap_or_default(), command }.run()?)
}

pub(super) fn init(args: InitArgs) -> Result<u8, Failure> {
    Ok(serde_json::from_str::<Lab>(&args.lab).map_err(Failure::input)?.init(args.parent)?)
}
