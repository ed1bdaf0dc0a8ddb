//! `keelhaul run`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::{self, Checked, Common};
use super::progress::Display;
use super::report::{self, Handling};
use super::{Exit, Failure, logging, output, signals, suite};
use crate::bundle::{self, Bundle};
use crate::run::sweep::Shard;
use crate::run::{self, BadInput, Plan};
use crate::scenario::known;

#[derive(clap::Args)]
pub(super) struct Args {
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
    pub handling: Handling,
    #[command(flatten)]
    pub common: Common,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let known = known::load(args.handling.known.as_deref()).map_err(Failure::input)?;
    let scenario = match &args.scenarios[..] {
        [one] if !suite::is_folder(one) && args.repeat.is_none() && args.shard.is_none() => one,
        _ => return suite::execute(args, &known).map(Exit::code),
    };
    let checked = plan::check(scenario, &args.common, &[]).map_err(Failure::input)?;
    if args.dry_run {
        output::result(plan::describe(&checked));
        return Ok(Exit::Pass.code());
    }
    let Checked { mut plan, in_lab } = checked;
    if in_lab {
        return plan::rerun_in_lab(&plan);
    }
    plan::confirm(&mut plan).map_err(Failure::input)?;
    super::hosts::unlock_keys(&mut plan.hosts)?;
    let dated = || Bundle::create_dated(Path::new(bundle::RESULTS), &plan.scenario.name);
    let bundle = args.out.as_deref().map_or_else(dated, Bundle::create).map_err(Failure::input)?;
    let (outcome, interrupted) = carry_out(plan, &bundle)?;
    let judged = report::judge(&bundle, &args.handling.limits).unwrap_or_else(|failure| {
        output::notice(format_args!("error: {:#}", failure.error));
        report::Judged { exit: Exit::HarnessError, left_behind: None, had_error: false }
    });
    let verdict = report::handle(&bundle, judged.exit, args.handling.archive, &known);
    let exit = match outcome {
        Err(error) if error.is::<BadInput>() => Exit::BadInput,
        Err(error) if !judged.had_error => {
            output::notice(format_args!("error: {error:#}"));
            verdict.max(Exit::HarnessError)
        }
        _ if interrupted => verdict.max(Exit::Interrupted),
        _ => verdict,
    };
    judged.left_behind.into_iter().for_each(output::notice);
    Ok(exit.code())
}

/// Returns how the run ended, and whether it was interrupted.
pub(super) fn carry_out(plan: Plan, bundle: &Bundle) -> anyhow::Result<(anyhow::Result<()>, bool)> {
    logging::copy_to(&bundle.path(bundle::LOG))?;
    let (runtime, display) = (tokio::runtime::Runtime::new()?, Arc::new(Display::new()));
    let ended = runtime.block_on(async {
        let (interrupt, shown) = (signals::interruption()?, display.clone());
        let listener = Box::new(move |time, progress| shown.show(time, progress));
        anyhow::Ok((
            run::run(plan, bundle.clone(), listener, interrupt.clone()).await,
            interrupt.is_cancelled(),
        ))
    });
    // An abandoned upload or connection may still hold a thread.
    runtime.shutdown_background();
    display.finish();
    ended
}
