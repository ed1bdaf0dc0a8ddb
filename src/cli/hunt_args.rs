//! The flags and the steps that `hunt` and `shrink` share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::limits::CheckLimits;
use super::scenario_args::ScenarioArgs;
use super::{Exit, output, plan, risks};
use crate::campaign::child::RunCommand;
use crate::campaign::hunt::{Hunt, Trials};
use crate::campaign::{Runner, RunnerSettings};
use crate::report::files::INDEX_PAGE;
use crate::run::Plan;
use crate::scenario::Override;

#[derive(clap::Args)]
pub(super) struct HuntArgs {
    /// Labs side by side [default: three for each core, or 1 with --hosts]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Failures that are expected, and are no findings
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// The folder for the findings and the page. The same command goes on where it stopped there
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    limits: CheckLimits,
    // This comes last, because its heading "Hosts" also covers the flags after it in --help.
    #[command(flatten)]
    pub common: ScenarioArgs,
}

/// A lab mostly waits, and keeps about a third of a core busy.
const LABS_FOR_A_CORE: NonZeroUsize = NonZeroUsize::new(3).unwrap();
/// More labs than this gain little, since each one's start is mostly spent on the disk.
const MOST_DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

impl HuntArgs {
    /// Checks the scenario, and asks the user to agree to its risks.
    pub fn plan(&self, scenario: &str) -> Result<Plan> {
        ensure!(
            !self.common.hosts.are_given() || self.jobs.is_none_or(|jobs| jobs.get() == 1),
            "hosts take one run at a time, so --jobs needs labs. Leave out --jobs or --hosts"
        );
        ensure!(
            self.common.set.iter().all(|set| !set.path.starts_with("nemesis.")),
            "this command writes its own schedules, so leave out --set nemesis.*"
        );
        let plan = plan::check(scenario, &self.common, &[])?.plan;
        ensure!(
            !plan.scenario.attaches(),
            "this command goes on after a failure, so it does not attach to running clusters. \
             Deploy one instead"
        );
        risks::confirm(&plan)?;
        Ok(plan)
    }

    /// `overrides` are for every trial, beside the user's own.
    pub fn trials<'a>(
        &self,
        scenario: &'a str,
        overrides: Vec<Override>,
        folder: &Path,
    ) -> Result<Trials<'a>> {
        let jobs = match self.jobs {
            Some(jobs) => jobs,
            None if self.common.hosts.are_given() => NonZeroUsize::MIN,
            None => {
                let cores = std::thread::available_parallelism()?;
                cores.saturating_mul(LABS_FOR_A_CORE).min(MOST_DEFAULT_JOBS)
            }
        };
        let command = self.common.run_command(&self.limits)?;
        let command = RunCommand { captures_output: true, risks_agreed: true, ..command };
        let runner = Runner::new(RunnerSettings { command, jobs, stop_at_failure_unless: None })?;
        Ok(Trials::new(runner, jobs, scenario, overrides, folder.to_owned()))
    }
}

/// A short hash of the plan's scenario and of `more`, which a command must match to resume.
pub(super) fn identity(plan: &Plan, more: impl std::fmt::Debug) -> Result<String> {
    let scenario = plan.scenario.resolved(0, plan.hosts.hosts.len())?;
    Ok(hex::encode(&Sha256::digest(format!("{scenario}{more:?}"))[..4]))
}

/// Prints the result, and gives the command's exit code.
pub(super) fn conclude(hunt: &Hunt, folder: &Path) -> Exit {
    let page = folder.join(INDEX_PAGE);
    output::result(format_args!("\n{}\n\nreport: {}", hunt.report().text(folder), page.display()));
    hunt.trials.left_behind().iter().for_each(output::error);
    hunt.exit()
}
