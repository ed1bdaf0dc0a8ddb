//! Judging a bundle and printing the result, for `run` and `report`.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::anyhow;

use super::limits::CheckLimits;
use super::{Exit, Failure, output};
use crate::analysis::nights::Nights;
use crate::analysis::runs::Run;
use crate::analysis::{self, Outcome};
use crate::bundle::Bundle;
use crate::campaign::LeftBehind;
use crate::report;
use crate::report::index::RunIndex;
use crate::scenario::known::Known;

#[derive(clap::Args)]
pub(super) struct JudgeArgs {
    /// Failures that are expected, and count as 0
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Also pack each bundle into one file beside it, which `check`, `report` and `compare` open
    #[arg(long)]
    pub archive: bool,
    #[command(flatten)]
    pub limits: CheckLimits,
}

pub(super) struct Judgement {
    pub exit: Exit,
    /// The caller prints this after everything else, where the user cannot miss it.
    pub left_behind: Option<LeftBehind>,
    pub printed_harness_error: bool,
}

/// Analyses a bundle, writes its reports and prints the result.
pub(super) fn judge(bundle: &Bundle, limits: &CheckLimits) -> Result<Judgement, Failure> {
    let analysis = analysis::analyse(bundle, &limits.options()).map_err(unreadable_bundle)?;
    let mut exit = Exit::from(analysis.verdict);
    let written = report::write_all(bundle, &analysis);
    output::result(report::text::run(&analysis, bundle));
    if let Err(error) = written {
        output::error(format_args!(
            "{error:#}. Make room or give access, then run: keelhaul report {}",
            bundle.folder.display()
        ));
        exit = exit.max(Exit::HarnessError);
    }
    let printed_harness_error =
        analysis.findings.iter().any(|finding| finding.outcome == Outcome::Error);
    let left_behind =
        analysis.cleanup.map(|cleanup| LeftBehind { things: analysis.left_behind, cleanup });
    Ok(Judgement { exit, left_behind, printed_harness_error })
}

fn unreadable_bundle(error: anyhow::Error) -> Failure {
    let io_error = error.downcast_ref::<std::io::Error>();
    if io_error.is_some_and(|io_error| io_error.kind() == ErrorKind::NotFound) {
        Failure::input(anyhow!("{error:#}. Restore the whole bundle from a copy"))
    } else {
        Failure::input(error)
    }
}

/// Prints a judged bundle's verdict again with its known failures counted as a pass, and gives
/// that verdict's exit code. An `exit` that does not come from the verdict is kept.
pub(super) fn excuse_known_failures(bundle: &Bundle, exit: Exit, known: &[Known]) -> Exit {
    if known.is_empty() {
        return exit;
    }
    let Ok(summary) = Run::read(&bundle.folder) else { return exit };
    if exit != summary.verdict.into() {
        return exit;
    }
    let summaries = [summary];
    let nights = Nights::new(&summaries, known, true);
    let index = RunIndex { folder: &bundle.folder, nights, damaged: &[] };
    output::result(format_args!("\nWith the known failures: {}", index.text()));
    index.outcome().into()
}

/// Packs a bundle into one file beside it, and prints that file's name or the error.
pub(super) fn archive(bundle: &Bundle) -> Exit {
    match bundle.archive() {
        Ok(file) => {
            output::result(format_args!("archive: {}", file.display()));
            Exit::Pass
        }
        Err(error) => Failure::from(error).print(),
    }
}
