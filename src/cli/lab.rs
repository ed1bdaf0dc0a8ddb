//! `keelhaul lab`, and the lab that a command makes for itself when it is given no hosts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Result, anyhow};

use super::Failure;
use super::progress::ProgressDisplay;
use crate::campaign::child;
use crate::host::Architecture;
use crate::lab::{Lab, MAX_HOSTS, TOOLS};
use crate::run::Plan;
use crate::scenario::programs::{self, ProgramLocation};
use crate::systems::is_user_name;

pub(super) const DEFAULT_NODES: u8 = 3;

/// The variable that is set for a command which runs itself again in a lab.
const OWN_LAB: &str = "KEELHAUL_OWN_LAB";

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many hosts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_NODES)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_HOSTS)))]
    nodes: u8,
    /// A user that every host has beside root, for a system whose file has `user`
    #[arg(long = "user", value_name = "NAME", value_parser = user_name)]
    users: Vec<String>,
    /// The command to run, such as a shell. The lab ends with it
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct InitArgs {
    parent: u32,
    lab: String,
}

fn user_name(text: &str) -> Result<String, &'static str> {
    is_user_name(text).then(|| text.to_owned()).ok_or("give a user's name, such as postgres")
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let program = &args.command[0];
    if which::which(program).is_err() {
        let error =
            anyhow!("cannot find the command {program:?}; check its name, or give its path");
        return Err(Failure::input(error));
    }
    run_in_lab(args.nodes, args.users.into_iter().collect(), args.command)
}

/// The hidden command that is a lab's first process.
pub(super) fn init(args: InitArgs) -> Result<u8, Failure> {
    let lab: Lab = serde_json::from_str(&args.lab).map_err(Failure::input)?;
    Ok(lab.init(args.parent)?)
}

/// Runs this same command again in a lab that fits the plan, and returns its exit code. There the
/// command finds a hosts file like any other.
pub(super) fn rerun_in_lab(plan: &Plan) -> Result<u8, Failure> {
    if let Some(parent) = child::parent_id() {
        crate::lab::die_with(parent)?;
    }
    let program = std::env::current_exe()?;
    let arguments = std::env::args_os().skip(1);
    // A lab has no network, so programs are downloaded first. That starts threads, and a process
    // with threads cannot make a lab, so after a download this process starts afresh.
    if download_missing_programs(plan).map_err(Failure::input)? {
        return Err(std::process::Command::new(program).args(arguments).exec().into());
    }
    let mut command = vec!["env".into(), format!("{OWN_LAB}=1").into(), program.into()];
    command.extend(arguments);
    let users = plan.scenario.users().into_iter().map(String::from).collect();
    run_in_lab(u8::try_from(plan.hosts.hosts.len())?, users, command)
}

/// Whether this command runs in a lab that it made for itself, and that ends when it does.
pub(super) fn is_in_own_lab() -> bool {
    std::env::var_os(OWN_LAB).is_some()
}

/// Says whether anything had to be downloaded.
fn download_missing_programs(plan: &Plan) -> Result<bool> {
    if !cfg!(target_os = "linux") {
        // Making the lab is about to fail, with a better message than any from here.
        return Ok(false);
    }
    let system = nix::sys::utsname::uname()?;
    let machine = system.machine().to_string_lossy().replace("arm64", "aarch64");
    let architecture = Architecture::from_uname(&machine)?;
    let mut has_downloaded = false;
    for program in &plan.programs.wanted {
        if let ProgramLocation::ToDownload { .. } = program.location(architecture)? {
            let runtime = tokio::runtime::Runtime::new()?;
            let display = ProgressDisplay::new();
            let show_progress = |name: &str, done, total| display.download(name, done, total);
            let downloaded = runtime.block_on(program.obtain(architecture, &show_progress));
            display.finish();
            downloaded?;
            has_downloaded = true;
        }
    }
    Ok(has_downloaded)
}

fn run_in_lab(hosts: u8, users: BTreeSet<String>, command: Vec<OsString>) -> Result<u8, Failure> {
    let mut missing = Vec::new();
    for (tool, package) in TOOLS {
        let remedy = format!("Run `keelhaul setup`, or install {package}");
        missing.extend(programs::find(tool, &remedy).err().map(|error| error.to_string()));
    }
    let remedy = "Run `keelhaul setup`, or install openssh-server; its service need not run";
    let sshd = programs::find("sshd", remedy);
    missing.extend(sshd.as_ref().err().map(ToString::to_string));
    if cfg!(target_os = "linux") && !missing.is_empty() {
        let error = anyhow!("the lab lacks programs:\n  {}", missing.join("\n  "));
        return Err(Failure::input(error));
    }
    Ok(Lab { hosts, sshd: sshd.unwrap_or_default(), users, command }.run()?)
}
