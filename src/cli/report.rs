//! `keelhaul report`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;

use super::limits::CheckLimits;
use super::overwrite::{self, Output};
use super::{Exit, Failure, output};
use crate::analysis::nights::Nights;
use crate::analysis::runs::{Found, Run};
use crate::analysis::{self, Outcome};
use crate::bundle::{Bundle, HISTORY, MANIFEST, SUMMARY, archive};
use crate::report;
use crate::report::index::{Index, PAGE, RUNS_CSV};
use crate::scenario::known::{self, Known};
use crate::words::counted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A bundle or its archive, to judge again; or a folder with bundles under it, to index
    #[arg(value_name = "BUNDLE_OR_RESULTS_DIR")]
    path: PathBuf,
    #[command(flatten)]
    handling: Handling,
    /// In a folder, judge every bundle again, and not only those that have no summary
    #[arg(long)]
    rejudge: bool,
    /// Of passing runs older than this, such as 14d, keep only the summary
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    prune: Option<Duration>,
}

/// What `run` and `report` do with bundles that have been judged.
#[derive(clap::Args)]
pub(super) struct Handling {
    /// Failures that are expected, and count as 0
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
    /// Also pack each bundle into one file beside it, which `check`, `report` and `compare` open
    #[arg(long)]
    pub archive: bool,
    #[command(flatten)]
    pub limits: CheckLimits,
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
    let known = known::load(args.handling.known.as_deref()).map_err(Failure::input)?;
    let bundle = match archive::folder_of(&args.path).filter(|_| args.path.is_file()) {
        Some(folder) => Bundle::unpack(&args.path, &folder).map_err(Failure::input)?,
        None if args.path.join(MANIFEST).exists() => Bundle { folder: args.path.clone() },
        None if args.path.is_file() => {
            return Err(Failure::input(anyhow!(
                "{} is a file. Name a bundle's folder, its .tar.gz, or a folder of bundles",
                args.path.display()
            )));
        }
        None if [SUMMARY, HISTORY].iter().any(|file| args.path.join(file).exists()) => {
            let place = args.path.display();
            return Err(Failure::input(anyhow!(
                "{place} has no {MANIFEST}, so it was pruned or is damaged. Restore it, or name the folder above"
            )));
        }
        None => return index(&args, &known),
    };
    if args.prune.is_some() {
        return Err(Failure::input(anyhow!(
            "--prune takes a folder with bundles under it, such as results/"
        )));
    }
    let judged = judge(&bundle, &args.handling.limits)?;
    let input_is_archive = args.path.is_file();
    if args.handling.archive && input_is_archive {
        output::notice(format_args!(
            "warning: {} is the input, and is not written again. To replace it, run: keelhaul report {} --archive",
            args.path.display(),
            bundle.folder.display()
        ));
    }
    let exit = handle(&bundle, judged.exit, args.handling.archive && !input_is_archive, &known);
    judged.left_behind.into_iter().for_each(output::notice);
    Ok(exit)
}

/// Archives one bundle, and sets its known failures aside.
pub(super) fn handle(bundle: &Bundle, mut exit: Exit, archive: bool, known: &[Known]) -> Exit {
    if let Some(run) =
        Run::read(&bundle.folder).ok().filter(|run| !known.is_empty() && exit == run.verdict.into())
    {
        let runs = [run];
        let index =
            Index { folder: &bundle.folder, nights: Nights::new(&runs, known, true), damaged: &[] };
        output::result(format_args!("\nWith the known failures: {}", index.text()));
        exit = index.outcome().into();
    }
    match archive.then(|| bundle.archive()) {
        Some(Ok(file)) => output::result(format_args!("archive: {}", file.display())),
        Some(Err(error)) => {
            output::notice(format_args!("error: {error:#}"));
            exit = exit.max(Exit::HarnessError);
        }
        None => {}
    }
    exit
}

/// The exit code is the latest night's.
fn index(args: &Args, known: &[Known]) -> Result<Exit, Failure> {
    let mut found = Found::under(&args.path).map_err(Failure::input)?;
    let outputs = [
        (PAGE, Output::Page),
        (report::MARKDOWN, Output::IndexMarkdown),
        (report::JUNIT, Output::Junit),
        (RUNS_CSV, Output::RunsCsv),
    ];
    overwrite::check_folder(&args.path, &outputs).map_err(Failure::input)?;
    let is_bundle = |run: &Run| run.path.join(MANIFEST).exists();
    found.unjudged.extend(
        found
            .runs
            .extract_if(.., |run| args.rejudge && is_bundle(run))
            .map(|run| Bundle { folder: run.path }),
    );
    for bundle in std::mem::take(&mut found.unjudged) {
        let judged = analysis::analyse(&bundle, &args.handling.limits.options())
            .and_then(|analysis| report::write_all(&bundle, &analysis));
        match judged.and_then(|()| Run::read(&bundle.folder)) {
            Ok(run) => found.runs.push(run),
            Err(error) => found.damaged.push((bundle.folder, format!("{error:#}"))),
        }
    }
    if found.runs.is_empty() && found.damaged.is_empty() {
        return Err(Failure::input(anyhow!(
            "there is no bundle in {}: a bundle is a folder with a {MANIFEST}",
            args.path.display()
        )));
    }
    found.tidy();
    let is_old = |run: &Run| {
        args.prune.is_some_and(|age| {
            Timestamp::now()
                .duration_since(run.origin)
                .try_into()
                .is_ok_and(|own: Duration| own >= age)
        })
    };
    let mut pruned = 0;
    for run in found.runs.iter().filter(|run| is_bundle(run)) {
        let bundle = Bundle { folder: run.path.clone() };
        if run.verdict == Outcome::Pass && is_old(run) {
            bundle.prune()?;
            pruned += 1;
        } else if args.handling.archive {
            bundle.archive()?;
        }
    }
    let index = Index {
        folder: &args.path,
        nights: Nights::new(&found.runs, known, false),
        damaged: &found.damaged,
    };
    index.write()?;
    output::result(index.text());
    if args.prune.is_some() {
        output::result(format_args!(
            "\npruned {}",
            counted(pruned, "passing bundle", "passing bundles")
        ));
    }
    output::result(format_args!("\nreport: {}", args.path.join(PAGE).display()));
    // What cannot be read may have been a failure.
    Ok(Exit::from(index.outcome()).max(if found.damaged.is_empty() {
        Exit::Pass
    } else {
        Exit::BadInput
    }))
}

/// Analyses a bundle, writes its reports and prints the result.
pub(super) fn judge(bundle: &Bundle, limits: &CheckLimits) -> Result<Judged, Failure> {
    let lacks_a_file = |error: &anyhow::Error| {
        error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    let analysis = analysis::analyse(bundle, &limits.options()).map_err(|error| {
        Failure::input(if lacks_a_file(&error) {
            anyhow!("{error:#}. Restore the whole bundle from a copy")
        } else {
            error
        })
    })?;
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
