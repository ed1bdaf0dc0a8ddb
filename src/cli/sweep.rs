//! `keelhaul sweep`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::StreamExt;
use serde_json::json;
use sha2::Digest;
use tokio_util::sync::CancellationToken;

use super::limits::{CheckLimits, MAX_RUNS};
use super::overwrite::{self, Output};
use super::plan::{Common, check};
use super::{Exit, Failure, child, output, signals};
use crate::analysis::Outcome;
use crate::report::index::PAGE;
use crate::report::sweep::Table;
use crate::run::sweep::{Axis, Cell, Shard, cells};
use crate::scenario::{Scenario, secrets};

/// A run's last words, which stop the sweep and become its own.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct LeftBehind(String);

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
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    limits: CheckLimits,
    /// The sweep's folder. Runs that it already has are not made again [default: results/SCENARIO/sweep-HASH]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let (name, folder) = prepare(&args).map_err(Failure::input)?;
    let cells = cells(&args.vary, args.repeat.get());
    let mine: Vec<&Cell> = cells
        .iter()
        .enumerate()
        .filter(|(at, _)| args.shard.holds(*at))
        .map(|(_, cell)| cell)
        .collect();
    let due: Vec<&Cell> =
        mine.iter().copied().filter(|cell| cell.finished(&folder).is_none()).collect();
    output::notice(format_args!(
        "{} of {} runs to make, in {}",
        due.len(),
        mine.len(),
        folder.display()
    ));
    let table = || Table {
        scenario: name.clone(),
        axes: args.vary.iter().map(|axis| (axis.path.clone(), axis.values.clone())).collect(),
        rows: cells.iter().flat_map(|cell| cell.measures(&folder)).collect(),
    };

    let mut last_words = Vec::new();
    let mut exit = tokio::runtime::Runtime::new()?.block_on(async {
        let (interrupt, mut exit, mut done) = (signals::interruption()?, Exit::Pass, 0);
        let runs = futures_util::stream::iter(&due)
            .map(|cell| async { (*cell, run(&args, cell, &folder, &interrupt).await) });
        let mut runs = runs.buffer_unordered(args.jobs.get());
        while let Some((cell, outcome)) = runs.next().await {
            done += 1;
            let said = match outcome {
                Ok(None) => continue,
                Ok(Some(verdict)) => verdict,
                Err(error) => {
                    exit = Exit::HarnessError;
                    last_words.extend(error.downcast_ref::<LeftBehind>().map(ToString::to_string));
                    format!("error: {error:#}")
                }
            };
            output::notice(format_args!(
                "[{done}/{}] {}, run {}: {said}",
                due.len(),
                cell.values.join(", "),
                cell.repeat
            ));
            table().write(&folder)?;
        }
        anyhow::Ok(if interrupt.is_cancelled() { exit.max(Exit::Interrupted) } else { exit })
    })?;

    let table = table();
    table.write(&folder)?;
    output::result(format_args!("{}\n\nreport: {}", table.text(), folder.join(PAGE).display()));
    for cell in mine {
        match cell
            .finished(&folder)
            .and_then(|summary| serde_json::from_value::<Outcome>(summary["verdict"].clone()).ok())
        {
            Some(verdict) => exit = exit.max(verdict.into()),
            None => exit = exit.max(Exit::Unknown),
        }
    }
    if table
        .rows
        .iter()
        .any(|row| ["not run", "interrupted", "error"].contains(&row.verdict.as_str()))
    {
        output::notice(
            "Some runs are missing. The same command makes those of its shard, and keeps the rest.",
        );
    }
    last_words.into_iter().for_each(output::notice);
    Ok(exit)
}

/// Checks every point of the grid before any is run. Returns the scenario's name and the folder.
fn prepare(args: &Args) -> Result<(String, PathBuf)> {
    if args.common.hosts.are_given() && args.jobs.get() > 1 {
        bail!("hosts take one run at a time, so --jobs needs labs. Leave out --jobs or --hosts");
    }
    if let Some((_, axis)) = args
        .vary
        .iter()
        .enumerate()
        .find(|(at, axis)| args.vary[..*at].iter().any(|other| other.path == axis.path))
    {
        bail!("{} is varied twice; give all its values in one --vary", axis.path);
    }
    if args.vary.iter().fold(args.repeat.get(), |runs, axis| runs.saturating_mul(axis.values.len()))
        > MAX_RUNS
    {
        bail!("the grid has more than {MAX_RUNS} runs; vary less");
    }
    let grid = cells(&args.vary, 1);
    if let Some(set) = grid.iter().flat_map(|cell| cell.overrides(&args.vary)).find(secrets::is_in)
    {
        bail!(
            "--vary {}: this holds a secret, and a sweep puts its values in folder names and reports. Make a run with --set for each value",
            set.path
        );
    }
    for cell in &grid {
        if check(&args.scenario, &args.common, &cell.overrides(&args.vary))?
            .plan
            .scenario
            .attaches()
        {
            bail!(
                "a sweep would go on after a flap, so it does not attach to running clusters. Deploy one instead"
            );
        }
    }
    // What a run's folder name leaves out must be the same for all runs in one sweep's folder.
    let neutral = Scenario::load(
        &args.scenario,
        &[args.common.set.clone(), grid[0].overrides(&args.vary)].concat(),
    )?;
    let definition = json!({"scenario": neutral.resolved(args.common.seed.unwrap_or(0), neutral.nodes().unwrap_or(0))?, "vary": args.vary});
    let hash = hex::encode(&sha2::Sha256::digest(definition.to_string())[..4]);
    let folder = args.out.clone().unwrap_or_else(|| {
        Path::new(crate::bundle::RESULTS).join(&neutral.name).join(format!("sweep-{hash}"))
    });

    let (file, text) = (folder.join("sweep.json"), format!("{definition:#}\n"));
    overwrite::check_folder(&folder, &[(PAGE, Output::Page), ("sweep.csv", Output::SweepCsv)])?;
    match std::fs::read(&file) {
        Ok(earlier) if earlier != text.as_bytes() => {
            bail!("{} holds a sweep of other settings. Choose another --out", folder.display())
        }
        Ok(_) => {}
        Err(_) => std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::File::create_new(&file))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", file.display()))?,
    }
    Ok((neutral.name, folder))
}

/// Returns the run's verdict, unless the sweep was interrupted before it.
async fn run(
    args: &Args,
    cell: &Cell,
    sweep: &Path,
    interrupt: &CancellationToken,
) -> Result<Option<String>> {
    if interrupt.is_cancelled() {
        return Ok(None);
    }
    let bundle = sweep.join(cell.folder());
    set_aside(&bundle, sweep)?;
    let mut command = child::command(
        &args.scenario,
        &bundle,
        &args.common,
        &args.limits,
        &cell.overrides(&args.vary),
        cell.repeat,
    )?;
    let output =
        child::finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()), interrupt).await?;
    let said = String::from_utf8_lossy(&output.stderr);
    if let Some(line) = said.lines().rfind(|line| line.starts_with("error: left behind")) {
        interrupt.cancel();
        return Err(LeftBehind(line.to_owned()).into());
    }
    match cell.finished(sweep) {
        Some(summary) => Ok(summary["verdict"].as_str().map(String::from)),
        None if interrupt.is_cancelled()
            && output.status.code() != Some(Exit::HarnessError.code().into()) =>
        {
            Ok(Some("interrupted".to_owned()))
        }
        None => {
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let errors: Vec<&str> =
                said.lines().filter_map(|line| line.trim_start().strip_prefix("error: ")).collect();
            Err(anyhow!("{} ({}; see {})", errors.join("; "), output.status, bundle.display()))
        }
    }
}

/// Keeps what an unfinished run recorded, out of the way of its successor.
fn set_aside(bundle: &Path, sweep: &Path) -> Result<()> {
    let (Some(name), true) = (bundle.file_name(), bundle.exists()) else { return Ok(()) };
    let aside = sweep.join("unfinished");
    let free = (1..)
        .map(|nth| aside.join(format!("{}.{nth}", name.to_string_lossy())))
        .find(|place| !place.exists())
        .unwrap_or_default();
    std::fs::create_dir_all(&aside)
        .and_then(|()| std::fs::rename(bundle, free))
        .with_context(|| format!("cannot move {} aside", bundle.display()))
}
