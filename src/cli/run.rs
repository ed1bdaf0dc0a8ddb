//! `keelhaul run`

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::plan::{self, Checked, Common};
use super::progress::Display;
use super::{Exit, Failure, lab, logging, output, report, signals};
use crate::bundle::{self, Bundle};
use crate::run::{self, BadInput};

/// Set by a sweep to its process id, so that its labs end with it even if it is killed.
pub(super) const PARENT_VARIABLE: &str = "KEELHAUL_PARENT";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file, or a built-in name from `keelhaul list`
    scenario: String,
    /// Write the bundle to exactly this folder, instead of results/SCENARIO/TIME
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the plan, and touch no host
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: Common,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let checked = plan::check(&args.scenario, &args.common, &[]).map_err(Failure::input)?;
    if args.dry_run {
        output::result(plan::describe(&checked));
        return Ok(Exit::Pass.code());
    }
    let Checked { mut plan, in_lab } = checked;
    if in_lab {
        if let Some(parent) = std::env::var(PARENT_VARIABLE).ok().and_then(|id| id.parse().ok()) {
            crate::lab::die_with(parent)?;
        }
        // A lab has no network. Downloading starts threads, and a lab must be made before any.
        if plan::download_for_lab(&plan).map_err(Failure::input)? {
            return Err(std::process::Command::new(std::env::current_exe()?)
                .args(std::env::args_os().skip(1))
                .exec()
                .into());
        }
        return lab::rerun_in_lab(u8::try_from(plan.hosts.hosts.len())?);
    }
    plan::confirm(&mut plan).map_err(Failure::input)?;
    super::hosts::unlock_keys(&mut plan.hosts)?;
    let bundle = args
        .out
        .as_deref()
        .map_or_else(|| Bundle::create_dated(&plan.scenario.name), Bundle::create)
        .map_err(Failure::input)?;
    logging::copy_to(&bundle.path(bundle::LOG))?;

    let (runtime, display) = (tokio::runtime::Runtime::new()?, Arc::new(Display::new()));
    let (outcome, interrupted) = runtime.block_on(async {
        let (interrupt, shown) = (signals::interruption()?, display.clone());
        let outcome = run::run(
            plan,
            bundle.clone(),
            Box::new(move |time, progress| shown.show(time, progress)),
            interrupt.clone(),
        )
        .await;
        anyhow::Ok((outcome, interrupt.is_cancelled()))
    })?;
    // An abandoned upload or connection may still hold a thread.
    runtime.shutdown_background();
    display.finish();

    let judged = report::judge(&bundle).unwrap_or_else(|failure| {
        output::notice(format_args!("error: {:#}", failure.error));
        report::Judged { exit: Exit::HarnessError, left_behind: None, had_error: false }
    });
    let exit = match outcome {
        Err(error) if error.is::<BadInput>() => Exit::BadInput,
        Err(error) if !judged.had_error => {
            output::notice(format_args!("error: {error:#}"));
            judged.exit.max(Exit::HarnessError)
        }
        _ if interrupted => judged.exit.max(Exit::Interrupted),
        _ => judged.exit,
    };
    judged.left_behind.into_iter().for_each(output::notice);
    Ok(exit.code())
}
