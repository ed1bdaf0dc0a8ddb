//! Flags to calls, one file a command. The only place that prints or exits.

mod check;
mod exit;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use exit::{Exit, Failure};

/// A black-box tester for replicated stores.
#[derive(Parser)]
#[command(name = "keelhaul", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check histories for linearizability
    Check(check::Args),
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let exit = if error.use_stderr() { Exit::BadInput } else { Exit::Pass };
            return exit.code().into();
        }
    };
    let exit = dispatch(cli).unwrap_or_else(|failure| {
        output::notice(format_args!("error: {:#}", failure.error));
        failure.exit
    });
    exit.code().into()
}

fn dispatch(cli: Cli) -> Result<Exit, Failure> {
    match cli.command {
        Command::Check(args) => check::execute(args),
    }
}
