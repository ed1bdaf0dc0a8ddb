//! The flags of `keelhaul run`, for one run or a suite.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::judge::JudgeArgs;
use super::scenario_args::ScenarioArgs;
use crate::campaign::{Shard, suite};

#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// Files, folders of them, or built-in names from `keelhaul list`
    #[arg(required = true, value_name = "SCENARIO")]
    pub scenarios: Vec<String>,
    /// One run's bundle, exactly; or for several, the folder to use instead of results/
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the plan, and touch no host
    #[arg(long)]
    pub dry_run: bool,
    /// Runs of each scenario. With --seed, each takes the next seed
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroUsize>,
    /// Go on after a run that fails, and past a scenario that cannot be read
    #[arg(long)]
    pub keep_going: bool,
    /// Make only the I-th of N shares of the runs
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub judging: JudgeArgs,
    #[command(flatten)]
    pub common: ScenarioArgs,
}

impl RunArgs {
    /// The scenario, if the flags ask for one run and not for a suite.
    pub fn single_scenario(&self) -> Option<&str> {
        let [scenario] = &self.scenarios[..] else { return None };
        let is_suite = suite::is_folder(scenario) || self.repeat.is_some() || self.shard.is_some();
        (!is_suite).then_some(scenario)
    }
}
