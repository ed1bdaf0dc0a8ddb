//! The flags of every command that takes a scenario.

use super::hosts::HostArgs;
use super::limits::CheckLimits;
use crate::campaign::child::RunCommand;
use crate::scenario::{Override, SEED_LIMIT};

#[derive(clap::Args)]
pub(super) struct ScenarioArgs {
    /// Override a key of the scenario, such as system.config.pre-vote=true
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Override>,
    /// Repeat an earlier run's random choices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..SEED_LIMIT))]
    pub seed: Option<u64>,
    /// Agree to disturb a running cluster or overlay, or to deploy beside a running server
    #[arg(long)]
    pub yes: bool,
    #[command(flatten)]
    pub hosts: HostArgs,
}

impl ScenarioArgs {
    /// The command that gives a child process these flags. Each trial brings its own seed.
    pub fn run_command(&self, limits: &CheckLimits) -> std::io::Result<RunCommand> {
        let mut flags = Vec::from(limits.flags());
        flags.extend(self.flags());
        RunCommand::keelhaul_run(flags)
    }

    /// The `--set` flags alone.
    pub fn set_flags(&self) -> Vec<String> {
        self.set.iter().map(Override::as_flag).collect()
    }

    /// The flags that tell another command the same, except for the seed.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = self.set_flags();
        flags.extend(self.hosts.flags());
        if self.yes {
            flags.push("--yes".to_owned());
        }
        flags
    }
}
