//! `keelhaul report`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::judge::{self, JudgeArgs};
use super::overwrite::{self, Output};
use super::{Exit, Failure, output};
use crate::analysis::nights::Nights;
use crate::analysis::runs::Found;
use crate::bundle::{Bundle, HISTORY, MANIFEST, SUMMARY, archive};
use crate::campaign::results;
use crate::report::files::{INDEX_PAGE, JUNIT, MARKDOWN, RUNS_CSV};
use crate::report::index::RunIndex;
use crate::scenario::known::{self, Known};
use crate::words::counted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A bundle or its archive, to judge again; or a folder with bundles under it, to index
    #[arg(value_name = "BUNDLE_OR_RESULTS_DIR")]
    path: PathBuf,
    #[command(flatten)]
    judging: JudgeArgs,
    /// In a folder, judge every bundle again, and not only those that have no summary
    #[arg(long)]
    rejudge: bool,
    /// Of passing runs older than this, such as 14d, keep only the summary
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    prune: Option<Duration>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let known = known::load(args.judging.known.as_deref()).map_err(Failure::input)?;
    match open_bundle(&args.path).map_err(Failure::input)? {
        Some(bundle) => report_bundle(&bundle, &args, &known),
        None => index_folder(&args, &known),
    }
}

/// The bundle at `path`, unpacked if it is an archive. None means a folder of bundles.
fn open_bundle(path: &Path) -> Result<Option<Bundle>> {
    let name = path.display();
    if path.is_file() {
        let Some(folder) = archive::folder_of(path) else {
            bail!("{name} is a file. Name a bundle's folder, its .tar.gz, or a folder of bundles");
        };
        return Bundle::unpack(path, &folder).map(Some);
    }
    if path.join(MANIFEST).exists() {
        return Ok(Some(Bundle { folder: path.to_owned() }));
    }
    if path.join(SUMMARY).exists() || path.join(HISTORY).exists() {
        bail!(
            "{name} has no {MANIFEST}, so it was pruned or is damaged. Restore it, or name the \
             folder above"
        );
    }
    Ok(None)
}

fn report_bundle(bundle: &Bundle, args: &Args, known: &[Known]) -> Result<Exit, Failure> {
    if args.prune.is_some() {
        let error = anyhow!("--prune takes a folder with bundles under it, such as results/");
        return Err(Failure::input(error));
    }
    let judgement = judge::judge(bundle, &args.judging.limits)?;
    let input_is_archive = args.path.is_file();
    if args.judging.archive && input_is_archive {
        output::warning(format_args!(
            "{} is the input, and is not written again. To replace it, run: \
             keelhaul report {} --archive",
            args.path.display(),
            bundle.folder.display()
        ));
    }
    let mut exit = judge::excuse_known_failures(bundle, judgement.exit, known);
    if args.judging.archive && !input_is_archive {
        exit = exit.max(judge::archive(bundle));
    }
    if let Some(left_behind) = judgement.left_behind {
        output::error(left_behind);
    }
    Ok(exit)
}

/// Writes the index of all runs under a folder. The exit code is the latest night's.
fn index_folder(args: &Args, known: &[Known]) -> Result<Exit, Failure> {
    let folder = &args.path;
    let mut found = Found::under(folder).map_err(Failure::input)?;
    let outputs = [
        (INDEX_PAGE, Output::Page),
        (MARKDOWN, Output::IndexMarkdown),
        (JUNIT, Output::Junit),
        (RUNS_CSV, Output::RunsCsv),
    ];
    overwrite::check_folder(folder, &outputs).map_err(Failure::input)?;
    if args.rejudge {
        results::mark_all_unjudged(&mut found);
    }
    results::judge_unjudged(&mut found, &args.judging.limits.options());
    if found.runs.is_empty() && found.damaged.is_empty() {
        return Err(Failure::input(anyhow!(
            "there is no bundle in {}: a bundle is a folder with a {MANIFEST}",
            folder.display()
        )));
    }
    found.tidy();
    let pruned = args.prune.map(|age| results::prune_passes(&found.runs, age)).transpose()?;
    if args.judging.archive {
        results::archive_all(&found.runs)?;
    }

    let nights = Nights::new(&found.runs, known, false);
    let index = RunIndex { folder, nights, damaged: &found.damaged };
    index.write()?;
    output::result(index.text());
    if let Some(pruned) = pruned {
        let bundles = counted(pruned, "passing bundle", "passing bundles");
        output::result(format_args!("\npruned {bundles}"));
    }
    output::result(format_args!("\nreport: {}", folder.join(INDEX_PAGE).display()));
    let mut exit = Exit::from(index.outcome());
    if !found.damaged.is_empty() {
        // A bundle that cannot be read may have been a failure.
        exit = exit.max(Exit::BadInput);
    }
    Ok(exit)
}
