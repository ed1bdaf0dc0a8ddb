//! `keelhaul run` with several scenarios, repeats or shards: one run after another.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::limits::MAX_RUNS;
use super::plan::{self, Checked};
use super::run::Args;
use super::{Exit, Failure, child, output, signals};
use crate::analysis::Outcome;
use crate::analysis::nights::Nights;
use crate::analysis::runs::Run;
use crate::bundle::{Bundle, RESULTS};
use crate::report::index::Index;
use crate::scenario::known::Known;
use crate::scenario::{Catalog, text_file};

/// A built-in name is taken as such even beside a folder of that name, as results/ has.
pub(super) fn is_folder(name: &str) -> bool {
    Path::new(name).is_dir() && Catalog::Scenarios.get(name).is_none()
}

/// A folder may also hold hosts, systems, schedules and known failures, none of which has a `system`.
fn scenarios(name: &str) -> Result<Vec<String>> {
    if !is_folder(name) {
        return Ok(vec![name.to_owned()]);
    }
    let is_scenario = |file: &std::path::PathBuf| {
        let table = || text_file::read(file).ok()?.parse::<toml::Table>().ok();
        file.extension().is_some_and(|ending| ending == "toml")
            && table().is_none_or(|table| table.contains_key("system"))
    };
    let entries =
        std::fs::read_dir(name).with_context(|| format!("cannot read the folder {name}"))?;
    let mut files: Vec<String> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(is_scenario)
        .map(|file| file.display().to_string())
        .collect();
    ensure!(
        !files.is_empty(),
        "the folder {name} holds no scenario: no .toml file there has a [system]"
    );
    files.sort();
    Ok(files)
}

pub(super) fn execute(args: Args, known: &[Known]) -> Result<Exit, Failure> {
    let names = args
        .scenarios
        .iter()
        .map(|name| scenarios(name))
        .collect::<Result<Vec<_>>>()
        .map_err(Failure::input)?
        .concat();
    let repeats = args.repeat.map_or(1, usize::from);
    if repeats.saturating_mul(names.len()) > MAX_RUNS {
        return Err(Failure::input(anyhow!("that is more than {MAX_RUNS} runs; lower --repeat")));
    }
    // Every scenario has a run before any has its second.
    let all = (1..=repeats).flat_map(|repeat| names.iter().map(move |name| (name, repeat)));
    let due: Vec<(&String, usize)> = all
        .enumerate()
        .filter(|(at, _)| args.shard.is_none_or(|shard| shard.holds(*at)))
        .map(|(_, run)| run)
        .collect();
    let (mut unreadable, mut plans, mut exit) =
        (Vec::new(), std::collections::HashMap::<&String, Checked>::new(), Exit::Pass);
    for name in names.iter().filter(|name| due.iter().any(|(own, _)| own == name)) {
        match plan::check(name, &args.common, &[]) {
            Ok(checked) if args.dry_run => {
                output::result(format_args!("{}\n", plan::describe(&checked)))
            }
            Ok(checked) => drop(plans.insert(name, checked)),
            Err(error) => {
                output::notice(format_args!("error: {name}: {error:#}"));
                exit = Exit::BadInput;
                unreadable.push((name, format!("{error:#}")));
            }
        }
    }
    if due.is_empty() {
        output::notice("This shard has no run to make.");
        return Ok(exit);
    }
    if args.dry_run || (exit != Exit::Pass && !args.keep_going) {
        return Ok(exit);
    }
    plans
        .values_mut()
        .try_for_each(|checked| plan::confirm(&mut checked.plan))
        .map_err(Failure::input)?;
    let (results, mut runs, mut last_words) =
        (args.out.as_deref().unwrap_or(Path::new(RESULTS)), Vec::new(), None);
    for (name, why) in unreadable {
        let name = Path::new(name).file_stem().unwrap_or("unnamed".as_ref()).to_string_lossy();
        runs.push(Run::not_made(
            &Bundle::create_dated(results, &name).map_err(Failure::input)?,
            &name,
            why,
        )?);
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let interrupt = runtime.block_on(async { signals::interruption() })?;
    for (nth, &(name, repeat)) in due.iter().enumerate() {
        let Some(Checked { plan, .. }) = plans.get(name) else { continue };
        output::notice(format_args!("\n[{}/{}] {}", nth + 1, due.len(), plan.scenario.name));
        let bundle = Bundle::create_dated(results, &plan.scenario.name).map_err(Failure::input)?;
        let mut command =
            child::command(name, &bundle.folder, &args.common, &args.handling.limits, &[], repeat)?;
        let ended = runtime
            .block_on(child::finish(command.env(child::AGREED_VARIABLE, "1"), &interrupt))?;
        let (own, run) = (Exit::of(ended.status.code()), Run::read(&bundle.folder).ok());
        // A run's verdict is counted below, less its known failures.
        exit = exit.max(if run.as_ref().is_some_and(|run| own == run.verdict.into()) {
            Exit::Pass
        } else {
            own
        });
        exit = super::report::handle(&bundle, exit, args.handling.archive && run.is_some(), &[]);
        let has_failed = run.as_ref().is_some_and(|run| run.outcome(known) == Outcome::Fail);
        if let Some(left) = run.as_ref().map(|run| &run.left_behind).filter(|left| !left.is_empty())
        {
            last_words = Some(format!(
                "error: left behind: {}. Run: {}",
                left.join("; "),
                plan.hosts.cleanup
            ));
        }
        let why = || {
            format!(
                "The run ended with {}, and left no summary. Its output says why.",
                ended.status
            )
        };
        runs.push(run.map_or_else(|| Run::not_made(&bundle, &plan.scenario.name, why()), Ok)?);
        if interrupt.is_cancelled() || last_words.is_some() {
            break;
        }
        if has_failed && !args.keep_going && nth + 1 < due.len() {
            output::notice("Stopped at the first failure. --keep-going makes the other runs too.");
            break;
        }
    }
    let index = Index { folder: results, nights: Nights::new(&runs, known, true), damaged: &[] };
    output::result(format_args!(
        "\n{}\n\nFor the index of all runs: keelhaul report {}",
        index.text(),
        results.display()
    ));
    last_words.into_iter().for_each(output::notice);
    Ok(exit.max(index.outcome().into()).max(if interrupt.is_cancelled() {
        Exit::Interrupted
    } else {
        Exit::Pass
    }))
}
