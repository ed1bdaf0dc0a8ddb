//! Flags to calls, a file for each command. The only place that prints or exits.

mod check;
mod cleanup;
mod compare;
mod completions;
mod doctor;
mod drive;
mod dry_run;
mod failure;
mod foreground;
mod hosts;
mod hunt;
mod hunt_args;
mod init;
mod judge;
mod lab;
mod limits;
mod list;
mod log_files;
mod logging;
mod output;
mod overwrite;
mod plan;
mod progress;
mod remedies;
mod report;
mod reproduce;
mod risks;
mod run;
mod run_args;
mod scenario_args;
mod setup;
mod shrink;
mod suite;
mod sweep;
mod timeline;

use std::ffi::OsStr;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::campaign::Exit;
use failure::Failure;

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail, 2 unknown, 130 interrupted, \
                          254 bad arguments or input, 255 harness error.";

/// A black-box tester for replicated stores.
#[derive(Parser)]
#[command(name = "keelhaul", version, after_help = EXIT_CODES)]
struct Cli {
    /// Trace to stderr; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios: deploy, inject faults under load, and judge
    Run(run_args::RunArgs),
    /// Check histories for linearizability, or for the isolation of transactions
    Check(check::Args),
    /// Find leader flaps and their cause in servers' logs
    Timeline(timeline::Args),
    /// Judge a bundle again from its recordings, or index a folder of them
    Report(report::Args),
    /// Put two runs side by side, or say whether one folder of runs is better than another
    Compare(compare::Args),
    /// Run a scenario over a grid of settings
    Sweep(sweep::Args),
    /// Search for a schedule of faults that breaks a scenario's system, and shrink it
    Hunt(hunt::Args),
    /// Find the smallest schedule that still gives a failing run's failure
    Shrink(shrink::Args),
    /// Run a command beside local test hosts, which KEELHAUL_HOSTS lists
    Lab(lab::Args),
    /// Show the built-in scenarios, schedules, workloads, faults and systems
    List(list::Args),
    /// Get what a lab needs: missing Debian packages, and sshd, Nebula and etcd in keelhaul's cache
    Setup(setup::Args),
    /// Write a commented scenario and hosts file, or a system's file, to start from
    Init(init::Args),
    /// Check that hosts can take a scenario, and that its system starts and is understood
    Doctor(doctor::Args),
    /// Undo and remove whatever dead runs left on hosts
    Cleanup(cleanup::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Print the man page
    Man(completions::ManArgs),
    #[command(hide = true)]
    Drive(drive::Args),
    #[command(name = crate::lab::INIT_COMMAND, hide = true)]
    LabInit(lab::InitArgs),
}

/// Runs the command line.
pub fn main() -> ExitCode {
    if let Some(passphrase) = std::env::var_os(crate::host::ASKPASS_VARIABLE) {
        answer_ssh(&passphrase);
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let exit = if error.use_stderr() { Exit::BadInput } else { Exit::Pass };
            return exit.code().into();
        }
    };
    logging::start(cli.verbose);
    dispatch(cli.command).unwrap_or_else(|failure| failure.print().code()).into()
}

/// A jump host's `ssh` starts this program to ask a question. A question about a key's passphrase
/// gets that passphrase. Any other, such as whether to trust a new host key, gets a no.
fn answer_ssh(passphrase: &OsStr) {
    let question = std::env::args().nth(1).unwrap_or_default();
    if question.contains("passphrase") {
        output::result(passphrase.to_string_lossy());
    } else {
        output::result("no");
    }
}

/// Gives a bare exit code, since a lab ends with the code of whatever command it ran.
fn dispatch(command: Command) -> Result<u8, Failure> {
    match command {
        Command::Run(args) => run::execute(args),
        Command::Check(args) => check::execute(args).map(Exit::code),
        Command::Timeline(args) => timeline::execute(args).map(Exit::code),
        Command::Report(args) => report::execute(args).map(Exit::code),
        Command::Sweep(args) => sweep::execute(args).map(Exit::code),
        Command::Hunt(args) => hunt::execute(args).map(Exit::code),
        Command::Shrink(args) => shrink::execute(args).map(Exit::code),
        Command::Lab(args) => lab::execute(args),
        Command::List(args) => list::execute(args).map(Exit::code),
        Command::Setup(args) => setup::execute(args).map(Exit::code),
        Command::Init(args) => init::execute(args).map(Exit::code),
        Command::Doctor(args) => doctor::execute(args),
        Command::Cleanup(args) => cleanup::execute(args).map(Exit::code),
        Command::Compare(args) => compare::execute(args).map(Exit::code),
        Command::Completions(args) => completions::execute(args, Cli::command()).map(Exit::code),
        Command::Man(args) => completions::man(args, Cli::command()).map(Exit::code),
        Command::Drive(args) => drive::execute(args).map(Exit::code),
        Command::LabInit(args) => lab::init(args),
    }
}
