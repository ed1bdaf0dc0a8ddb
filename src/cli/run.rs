//! `keelhaul run`

use std::path::Path;

use super::foreground::{self, RunEnd};
use super::judge::{self, Judgement};
use super::plan::{self, CheckedPlan};
use super::run_args::RunArgs;
use super::{Exit, Failure, dry_run, hosts, lab, output, remedies, risks, suite};
use crate::bundle::{self, Bundle};
use crate::run::BadInput;
use crate::scenario::known::{self, Known};

pub(super) fn execute(args: RunArgs) -> Result<u8, Failure> {
    let known = known::load(args.judging.known.as_deref()).map_err(Failure::input)?;
    let Some(scenario) = args.single_scenario() else {
        return suite::execute(&args, &known).map(Exit::code);
    };
    let checked = plan::check(scenario, &args.common, &[]).map_err(Failure::input)?;
    if args.dry_run {
        output::result(dry_run::describe(&checked));
        return Ok(Exit::Pass.code());
    }
    let CheckedPlan { mut plan, needs_lab } = checked;
    if needs_lab {
        return lab::rerun_in_lab(&plan);
    }
    plan.hosts.end_with_run = plan.hosts.lab && lab::is_in_own_lab();
    risks::confirm(&plan).map_err(Failure::input)?;
    hosts::unlock_keys(&mut plan.hosts)?;
    let bundle = match &args.out {
        Some(folder) => Bundle::create(folder),
        None => Bundle::create_dated(Path::new(bundle::RESULTS), &plan.scenario.name),
    };
    let bundle = bundle.map_err(Failure::input)?;
    // A lab's hosts end with this command, and the sweep makes labs of its own.
    let flags = if plan.hosts.lab { args.common.set_flags() } else { args.common.flags() };
    let sweeps = remedies::sweeps(scenario, &flags, &plan.scenario.file.remedies);
    let end = foreground::run(plan, &bundle)?;
    Ok(conclude(&bundle, end, &args, &known, sweeps).code())
}

/// Judges a run that has ended, and prints the result. `sweeps` says how to test its remedies.
fn conclude(
    bundle: &Bundle,
    end: RunEnd,
    args: &RunArgs,
    known: &[Known],
    sweeps: Option<String>,
) -> Exit {
    let judgement = judge::judge(bundle, &args.judging.limits).unwrap_or_else(|failure| {
        // The user did not supply this bundle, so whatever is wrong with it is a harness error.
        output::error(failure.error);
        Judgement { exit: Exit::HarnessError, left_behind: None, printed_harness_error: false }
    });
    if let Some(sweeps) = sweeps.filter(|_| end.result.is_ok() && !end.was_interrupted) {
        output::result(format_args!("\n{sweeps}"));
    }
    let mut exit = judge::excuse_known_failures(bundle, judgement.exit, known);
    if args.judging.archive {
        exit = exit.max(judge::archive(bundle));
    }
    match end.result {
        Err(error) if error.is::<BadInput>() => exit = Exit::BadInput,
        Err(error) if !judgement.printed_harness_error => {
            output::error(error);
            exit = exit.max(Exit::HarnessError);
        }
        Ok(()) | Err(_) if end.was_interrupted => exit = exit.max(Exit::Interrupted),
        Ok(()) | Err(_) => {}
    }
    if let Some(left_behind) = judgement.left_behind {
        output::error(left_behind);
    }
    exit
}
