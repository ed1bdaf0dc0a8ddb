//! `keelhaul report`

use std::path::PathBuf;

use anyhow::anyhow;

use super::{Exit, Failure, output};
use crate::analysis::{self, Outcome};
use crate::bundle::{Bundle, MANIFEST};
use crate::report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A bundle, or a folder with bundles under it
    #[arg(value_name = "BUNDLE_OR_RESULTS_DIR")]
    folder: PathBuf,
}

pub(super) struct Judged {
    pub exit: Exit,
    /// To be printed after everything else.
    pub left_behind: Option<String>,
    /// A harness error was among what was printed.
    pub had_error: bool,
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Exit {
        match outcome {
            Outcome::Pass => Exit::Pass,
            Outcome::Unknown => Exit::Unknown,
            Outcome::Error => Exit::HarnessError,
            Outcome::Fail => Exit::Fail,
        }
    }
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let bundles = Bundle::find(&args.folder).map_err(Failure::input)?;
    if bundles.is_empty() {
        return Err(Failure::input(anyhow!(
            "there is no bundle in {}: a bundle is a folder with a {MANIFEST}",
            args.folder.display()
        )));
    }
    let (mut exit, mut last_words) = (Exit::Pass, Vec::new());
    for bundle in bundles {
        match judge(&bundle) {
            Ok(judged) => {
                exit = exit.max(judged.exit);
                last_words.extend(judged.left_behind);
            }
            Err(failure) => {
                output::notice(format_args!("error: {:#}", failure.error));
                exit = exit.max(failure.exit);
            }
        }
    }
    last_words.into_iter().for_each(output::notice);
    Ok(exit)
}

/// Analyses a bundle, writes its reports and prints the result.
pub(super) fn judge(bundle: &Bundle) -> Result<Judged, Failure> {
    let analysis = analysis::analyse(bundle).map_err(Failure::input)?;
    let mut exit = Exit::from(analysis.verdict);
    let written = report::write_all(bundle, &analysis);
    output::result(report::text::run(&analysis, bundle));
    if let Err(error) = written {
        output::notice(format_args!(
            "error: {error:#}. Make room or give access, then run: keelhaul report {}",
            bundle.folder.display()
        ));
        exit = exit.max(Exit::HarnessError);
    }
    let left_behind = analysis.cleanup.as_ref().map(|cleanup| {
        format!("error: left behind: {}. Run: {cleanup}", analysis.left_behind.join("; "))
    });
    Ok(Judged {
        exit,
        left_behind,
        had_error: analysis.findings.iter().any(|finding| finding.outcome == Outcome::Error),
    })
}
