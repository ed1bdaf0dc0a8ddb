//! `keelhaul sweep`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::limits::CheckLimits;
use super::overwrite::{self, Output};
use super::scenario_args::ScenarioArgs;
use super::{Exit, Failure, output, plan};
use crate::campaign::child::RunCommand;
use crate::campaign::sweep::{self, Axis, Sweep, SweepSettings};
use crate::campaign::{Runner, RunnerSettings, Shard, StopReason, TrialError};
use crate::report::files::{INDEX_PAGE, SWEEP_CSV};
use crate::scenario::Override;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file, or a built-in name from `keelhaul list`
    scenario: String,
    /// A key and its values. Several make a grid
    #[arg(long, value_name = "PATH=A,B,C", required = true)]
    vary: Vec<Axis>,
    /// Runs of each point of the grid
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Labs side by side. A starved CPU causes elections, so allow about a core each
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Make only the I-th of N shares of the runs
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// The sweep's folder. Runs that it already has are not made again
    /// [default: results/SCENARIO/sweep-HASH]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    limits: CheckLimits,
    // This comes last, because its heading "Hosts" also covers the flags after it in --help.
    #[command(flatten)]
    common: ScenarioArgs,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let sweep = prepare(&args).map_err(Failure::input)?;
    let runs = sweep.runs_to_make();
    let total = runs.len();
    output::notice(format_args!(
        "{total} of {} runs to make, in {}",
        sweep.runs_of_shard().count(),
        sweep.folder.display()
    ));

    let mut runner = Runner::new(RunnerSettings {
        command: RunCommand { captures_output: true, ..args.common.run_command(&args.limits)? },
        jobs: args.jobs,
        stop_at_failure_unless: None,
    })?;
    let mut trials = runs.into_iter().map(|run| (run, sweep.trial(run)));
    let mut exit = Exit::Pass;
    let mut done = 0;
    while let Some((run, result)) = runner.next_result(|| trials.next()) {
        done += 1;
        let heading = format!("[{done}/{total}] {}, run {}", run.values.join(", "), run.repeat);
        let result = result.map_err(TrialError::into_cause);
        match result.and_then(|result| sweep::status_of(&result)) {
            Ok(status) => output::notice(format_args!("{heading}: {status}")),
            Err(error) => {
                output::notice(format_args!("{heading}: error: {error:#}"));
                exit = Exit::HarnessError;
            }
        }
        // The table is kept current, since a sweep may take hours and may be killed.
        sweep.table().write(&sweep.folder)?;
    }

    print_table(&sweep)?;
    runner.left_behind().iter().for_each(output::error);
    if runner.stop_reason() == Some(StopReason::Interrupted) {
        exit = exit.max(Exit::Interrupted);
    }
    Ok(exit.max(sweep.exit()))
}

/// Checks the flags and every point of the grid, and only then makes the sweep's folder.
fn prepare(args: &Args) -> Result<Sweep<'_>> {
    ensure!(
        args.jobs.get() == 1 || !args.common.hosts.are_given(),
        "hosts take one run at a time, so --jobs needs labs. Leave out --jobs or --hosts"
    );
    let settings = SweepSettings {
        scenario: &args.scenario,
        overrides: &args.common.set,
        axes: &args.vary,
        repeats: args.repeat.get(),
        first_seed: args.common.seed,
        shard: args.shard,
        folder: args.out.as_deref(),
    };
    let check_point = |overrides: &[Override]| {
        let checked = plan::check(&args.scenario, &args.common, overrides)?;
        Ok(checked.plan.scenario)
    };
    let sweep = Sweep::new(settings, check_point)?;
    let outputs = [(INDEX_PAGE, Output::Page), (SWEEP_CSV, Output::SweepCsv)];
    overwrite::check_folder(&sweep.folder, &outputs)?;
    sweep.claim_folder()?;
    Ok(sweep)
}

fn print_table(sweep: &Sweep) -> Result<()> {
    let table = sweep.table();
    table.write(&sweep.folder)?;
    let page = sweep.folder.join(INDEX_PAGE);
    output::result(format_args!("{}\n\nreport: {}", table.text(), page.display()));
    if table.rows.iter().any(|row| row.status.is_missing()) {
        output::notice(
            "Some runs are missing. The same command makes those of its shard, and keeps the rest.",
        );
    }
    Ok(())
}
