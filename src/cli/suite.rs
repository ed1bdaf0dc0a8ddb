//! `keelhaul run` with several scenarios, repeats or shards: one run after another.

use std::num::NonZeroUsize;
use std::path::Path;

use indexmap::IndexMap;

use super::plan::{self, CheckedPlan};
use super::run_args::RunArgs;
use super::{Exit, Failure, dry_run, judge, output, risks};
use crate::analysis::nights::Nights;
use crate::analysis::runs::Run;
use crate::bundle::RESULTS;
use crate::campaign::child::RunCommand;
use crate::campaign::suite::{self, Suite};
use crate::campaign::{Runner, RunnerSettings, Shard, StopReason, TrialResult};
use crate::report::index::RunIndex;
use crate::scenario::known::Known;

/// A suite's scenarios after checking, each under the file or name that the user gave.
#[derive(Default)]
struct CheckedScenarios<'a> {
    plans: IndexMap<&'a str, CheckedPlan>,
    /// Those that cannot be read, each with its error.
    unreadable: Vec<(&'a str, String)>,
}

pub(super) fn execute(args: &RunArgs, known: &[Known]) -> Result<Exit, Failure> {
    let repeats = args.repeat.map_or(1, usize::from);
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    let suite = Suite::new(&args.scenarios, repeats, shard).map_err(Failure::input)?;
    if suite.runs.is_empty() {
        output::notice("This shard has no run to make.");
        return Ok(Exit::Pass);
    }
    let CheckedScenarios { plans, unreadable } = check_scenarios(&suite, args);
    let mut exit = if unreadable.is_empty() { Exit::Pass } else { Exit::BadInput };
    if args.dry_run || (!unreadable.is_empty() && !args.keep_going) {
        return Ok(exit);
    }
    for checked in plans.values() {
        risks::confirm(&checked.plan).map_err(Failure::input)?;
    }

    let results = args.out.as_deref().unwrap_or(Path::new(RESULTS));
    let mut summaries = Vec::new();
    for (scenario, why) in unreadable {
        let summary = suite::record_unreadable(scenario, why, results);
        summaries.push(summary.map_err(Failure::of_trial)?);
    }

    let command = args.common.run_command(&args.judging.limits)?;
    let mut runner = Runner::new(RunnerSettings {
        command: RunCommand { risks_agreed: true, ..command },
        jobs: NonZeroUsize::MIN,
        stop_at_failure_unless: (!args.keep_going).then_some(known),
    })?;
    let total = suite.runs.len();
    let mut trials = (1..).zip(&suite.runs).filter_map(|(number, run)| {
        let name = &plans.get(run.scenario.as_str())?.plan.scenario.name;
        output::notice(format_args!("\n[{number}/{total}] {name}"));
        Some((number, run.trial(name, results, args.common.seed)))
    });
    while let Some((number, result)) = runner.next_result(|| trials.next()) {
        let result = result.map_err(Failure::of_trial)?;
        exit = exit.max(finish_run(&result, args));
        summaries.extend(result.summary);
        if runner.stop_reason() == Some(StopReason::Failure) && number < total {
            output::notice("Stopped at the first failure. --keep-going makes the other runs too.");
        }
    }

    exit = exit.max(print_index(&summaries, results, known));
    runner.left_behind().iter().for_each(output::error);
    if runner.stop_reason() == Some(StopReason::Interrupted) {
        exit = exit.max(Exit::Interrupted);
    }
    Ok(exit)
}

/// Checks every scenario before any is run. Prints each error, and in a dry run each plan.
fn check_scenarios<'a>(suite: &'a Suite, args: &RunArgs) -> CheckedScenarios<'a> {
    let mut scenarios = CheckedScenarios::default();
    for scenario in &suite.scenarios {
        match plan::check(scenario, &args.common, &[]) {
            Ok(checked) => {
                if args.dry_run {
                    output::result(format_args!("{}\n", dry_run::describe(&checked)));
                }
                scenarios.plans.insert(scenario, checked);
            }
            Err(error) => {
                output::error(format_args!("{scenario}: {error:#}"));
                scenarios.unreadable.push((scenario, format!("{error:#}")));
            }
        }
    }
    scenarios
}

/// Archives a run if that was asked for. Gives the exit code of all but the run's verdict.
fn finish_run(result: &TrialResult, args: &RunArgs) -> Exit {
    let mut exit = suite::exit_beyond_verdict(result);
    if args.judging.archive && result.own_summary().is_some() {
        exit = exit.max(judge::archive(&result.bundle));
    }
    exit
}

/// Prints what the runs found, and gives the exit code of their verdicts.
fn print_index(summaries: &[Run], results: &Path, known: &[Known]) -> Exit {
    let nights = Nights::new(summaries, known, true);
    let index = RunIndex { folder: results, nights, damaged: &[] };
    output::result(format_args!(
        "\n{}\n\nFor the index of all runs: keelhaul report {}",
        index.text(),
        results.display()
    ));
    index.outcome().into()
}
