//! `keelhaul check`: judges history files.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use serde::Serialize;

use super::limits::CheckLimits;
use super::{Exit, Failure, output, overwrite};
use crate::bundle::{HISTORY, archive};
use crate::checker::{self, IsolationLevel, ModelKind, Report};
use crate::history::{History, ReadOptions};
use crate::report::counterexample::CheckPage;

#[derive(clap::Args)]
pub(super) struct Args {
    /// History files (JSON, EDN or Jepsen logs, gzipped or not), bundles or their archives, or -
    /// for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// register, kv, mutex, multi-register, list-append, rw-register, set, counter or bank; or for
    /// those workloads, watch, lease or lock [default: chosen from the operations]
    #[arg(long)]
    model: Option<ModelKind>,
    /// The level that transactions must keep: read-committed, repeatable-read, snapshot-isolation,
    /// serializable, strong-session-serializable or strict-serializable [default: the last]
    #[arg(long, value_name = "LEVEL")]
    isolation: Option<IsolationLevel>,
    /// The initial value of every key, or a map of them for multi-register; for bank, the total
    /// [default: absent]
    #[arg(long, value_name = "JSON", value_parser = parse_init, allow_negative_numbers = true)]
    init: Option<serde_json::Value>,
    /// Print one line of JSON for each input
    #[arg(long)]
    json: bool,
    /// Draw the counterexamples in a page of their own
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the history to standard output in another format, instead of checking it
    #[arg(long, value_enum, value_name = "FORMAT", conflicts_with_all = ["json", "html"])]
    export: Option<Export>,
    #[command(flatten)]
    limits: CheckLimits,
    /// Join the inputs into one history, by time
    #[arg(long)]
    merge: bool,
    /// What gives the order of events
    #[arg(long, value_enum, default_value = "file")]
    order: Order,
    /// Let a read of nil match any state, as Knossos does
    #[arg(long)]
    nil_matches_any: bool,
    /// Whether a bank's balances may be negative [default: told from the history, or else unknown]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    negative_balances: Option<bool>,
    /// Whether values are Jepsen's [key value] tuples [default: told from the content]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    independent: Option<bool>,
    /// Check only the events of this system
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    File,
    Time,
}

#[derive(Clone, Copy, ValueEnum)]
enum Export {
    /// As Jepsen's history.edn
    Edn,
}

fn parse_init(text: &str) -> anyhow::Result<serde_json::Value> {
    serde_json::from_str(text).map_err(|error| anyhow!("{error}; write JSON, such as 0 or '\"a\"'"))
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let groups = args.inputs.chunks(if args.merge { args.inputs.len() } else { 1 });
    if args.export.is_some() && groups.len() > 1 {
        return Err(Failure::input(anyhow!("--export takes one input, or several with --merge")));
    }
    let outputs = overwrite::OutputFlags { html: args.html.as_deref(), ..Default::default() };
    overwrite::check_flags(outputs, &args.inputs)?;
    let mut page = CheckPage::default();
    let mut exit = Exit::Pass;
    for inputs in groups {
        // An error is printed at once, so that one bad file does not hide the others' verdicts.
        exit = exit.max(judge(inputs, &args, &mut page).unwrap_or_else(Failure::print));
    }
    if let Some(path) = &args.html
        && !page.is_empty()
        && let Err(failure) = write_page(path, &page)
    {
        exit = exit.max(failure.print());
    }
    Ok(exit)
}

fn write_page(path: &Path, page: &CheckPage) -> Result<(), Failure> {
    output::file(path, &page.render()?).map_err(Failure::input)
}

/// Checks one history, which with `--merge` has several inputs, or else exports it.
fn judge(inputs: &[PathBuf], args: &Args, page: &mut CheckPage) -> Result<Exit, Failure> {
    let names: Vec<_> = inputs.iter().map(|input| input.display().to_string()).collect();
    let name = names.join(" + ");
    let history = read(inputs, args).map_err(Failure::input)?;
    for warning in history.warnings() {
        output::warning(format_args!("{name}: {warning}"));
    }
    if let Some(Export::Edn) = args.export {
        // A reader that has seen enough, such as `head`, closes the pipe. That is no error.
        return match history.write_edn(io::stdout().lock()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            Ok(()) | Err(_) => Ok(Exit::Pass),
        };
    }
    let options = checker::Options {
        model: args.model,
        isolation: args.isolation,
        init: args.init.clone(),
        negative_balances: args.negative_balances,
        nil_matches_any: args.nil_matches_any,
        ..args.limits.options()
    };
    let report =
        checker::check(&history, &options).context(name.clone()).map_err(Failure::input)?;
    if args.isolation.is_some() && report.isolation.is_none() && report.totals.is_none() {
        let model = report.model;
        output::notice(format_args!("warning: {name}: the {model} model ignores --isolation"));
    }
    if args.json {
        let line = JsonLine { input: &name, report: &report, warnings: history.warnings() };
        output::result(serde_json::to_string(&line)?);
    } else {
        print(&name, &report);
    }
    if args.html.is_some() {
        page.add(&name, &history, &report)?;
    }
    Ok(report.verdict.into())
}

fn read(inputs: &[PathBuf], args: &Args) -> anyhow::Result<History> {
    let options = ReadOptions {
        system: args.system.clone(),
        order_by_time: args.order == Order::Time,
        independent: args.independent,
    };
    let files = inputs.iter().map(|input| open(input)).collect::<anyhow::Result<Vec<_>>>()?;
    match <[_; 1]>::try_from(files) {
        Ok([(name, file)]) => History::read(file, &options).context(name),
        Err(files) => Ok(History::merge(files, &options)?),
    }
}

/// An input's name for messages, and its history's bytes.
fn open(input: &Path) -> anyhow::Result<(String, Box<dyn Read>)> {
    if input == Path::new("-") {
        return Ok(("standard input".into(), Box::new(io::stdin())));
    }
    if input.is_file() && archive::folder_of(input).is_some() {
        let mut copy =
            tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        archive::with_file(input, HISTORY, |history| Ok(io::copy(history, &mut copy)?))?;
        copy.rewind()?;
        return Ok((input.display().to_string(), Box::new(copy)));
    }
    let path = if input.is_dir() { history_in(input)? } else { input.to_owned() };
    let name = path.display().to_string();
    let file = File::open(&path).with_context(|| format!("cannot open {name}"))?;
    Ok((name, Box::new(file)))
}

/// The history of a bundle, or of a folder in Jepsen's store.
fn history_in(folder: &Path) -> anyhow::Result<PathBuf> {
    let paths = [HISTORY, "history.jsonl.gz", "history.edn"].map(|name| folder.join(name));
    paths.into_iter().find(|path| path.is_file()).with_context(|| {
        format!("{} holds no history.jsonl; name a bundle or a history file", folder.display())
    })
}

/// What `--json` prints for one input.
#[derive(Serialize)]
struct JsonLine<'a> {
    input: &'a str,
    #[serde(flatten)]
    report: &'a Report,
    warnings: &'a [String],
}

/// The most violations that are printed as text. `--json` has them all.
const MAX_VIOLATIONS: usize = 10;
/// The most transactions of one anomaly that are printed as text.
const MAX_TRANSACTIONS: usize = 24;

fn print(name: &str, report: &Report) {
    output::result(format_args!("{}: {name} ({})", report.verdict, report.scope()));
    if let Some(isolation) = &report.isolation {
        output::result(format_args!("  {isolation}"));
    }
    for violation in report.violations.iter().take(MAX_VIOLATIONS) {
        output::result(format_args!("\n  {}", violation.title()));
        for line in violation.explanation_lines() {
            output::result(format_args!("  {line}"));
        }
        // A cycle may pass through any number of transactions.
        let listed = if violation.anomaly.is_some() { MAX_TRANSACTIONS } else { usize::MAX };
        for detail in violation.details.iter().take(listed) {
            output::result(format_args!("    {detail}"));
        }
        if let more @ 1.. = violation.details.len().saturating_sub(listed) {
            output::result(format_args!("    and {more} more; --json lists all"));
        }
    }
    if report.violations.len() > MAX_VIOLATIONS {
        let more = report.violations.len() - MAX_VIOLATIONS;
        output::result(format_args!("\n  and {more} more; --json lists all violations"));
    }
    if !report.violations.is_empty() {
        output::result("");
    }
    for reason in &report.reasons {
        output::result(format_args!("  {reason}"));
    }
}
