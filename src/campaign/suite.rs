//! A suite: several scenarios, each run once or repeatedly, with a dated bundle for every run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::exit::Exit;
use super::shard::Shard;
use super::trial::{Destination, MAX_TRIALS, Trial, TrialError, TrialResult, seed_of_repeat};
use crate::analysis::runs::Run;
use crate::bundle::Bundle;
use crate::scenario::{Catalog, text_file};

/// The runs of a suite that fall to one shard.
pub(crate) struct Suite {
    /// The scenarios that have a run here, as files or built-in names.
    pub scenarios: Vec<String>,
    pub runs: Vec<SuiteRun>,
}

pub(crate) struct SuiteRun {
    pub scenario: String,
    /// Counted from 1.
    repeat: usize,
}

impl Suite {
    /// Each of `arguments` is a scenario's file, a folder of such files, or a built-in name.
    pub fn new(arguments: &[String], repeats: usize, shard: Shard) -> Result<Suite> {
        let mut scenarios = Vec::new();
        for argument in arguments {
            if is_folder(argument) {
                scenarios.extend(scenarios_in(argument)?);
            } else {
                scenarios.push(argument.clone());
            }
        }
        ensure!(
            repeats.saturating_mul(scenarios.len()) <= MAX_TRIALS,
            "that is more than {MAX_TRIALS} runs; lower --repeat"
        );
        // Every scenario has its first run before any has its second.
        let all_runs = (1..=repeats).flat_map(|repeat| {
            scenarios.iter().map(move |scenario| SuiteRun { scenario: scenario.clone(), repeat })
        });
        let runs: Vec<SuiteRun> = shard.select(all_runs).collect();
        scenarios.retain(|scenario| runs.iter().any(|run| run.scenario == *scenario));
        Ok(Suite { scenarios, runs })
    }
}

impl SuiteRun {
    /// `name` is the scenario's own name, which becomes a folder under `results`.
    pub fn trial(&self, name: &str, results: &Path, first_seed: Option<u64>) -> Trial {
        Trial {
            scenario: self.scenario.clone(),
            overrides: Vec::new(),
            seed: seed_of_repeat(first_seed, self.repeat),
            destination: Destination::Dated { results: results.to_owned(), name: name.to_owned() },
        }
    }
}

/// Whether an argument names a folder of scenarios. A built-in name never does, even where a
/// folder has that name, as in results/.
pub(crate) fn is_folder(argument: &str) -> bool {
    Path::new(argument).is_dir() && Catalog::Scenarios.get(argument).is_none()
}

/// The scenarios' files in a folder, in order of name.
fn scenarios_in(folder: &str) -> Result<Vec<String>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read the folder {folder}"))?;
    let paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    let scenarios = paths.iter().filter(|path| is_scenario(path));
    let mut files: Vec<String> = scenarios.map(|path| path.display().to_string()).collect();
    ensure!(
        !files.is_empty(),
        "the folder {folder} holds no scenario: no .toml file there has a [system]"
    );
    files.sort();
    Ok(files)
}

/// A folder may also hold hosts, systems, schedules and known failures, none of which has a
/// `system`. A TOML file that cannot be read counts as a scenario, so that its error is reported.
fn is_scenario(file: &Path) -> bool {
    if file.extension().is_none_or(|extension| extension != "toml") {
        return false;
    }
    let table = text_file::read(file).ok().and_then(|text| text.parse::<toml::Table>().ok());
    table.is_none_or(|table| table.contains_key("system"))
}

/// Gives a scenario that cannot be read a bundle with a harness error, so that the index lists it.
pub(crate) fn record_unreadable(
    scenario: &str,
    why: String,
    results: &Path,
) -> Result<Run, TrialError> {
    let name = Path::new(scenario).file_stem().unwrap_or("unnamed".as_ref()).to_string_lossy();
    let bundle = Bundle::create_dated(results, &name).map_err(TrialError::Folder)?;
    Run::not_made(&bundle, &name, why).map_err(TrialError::Harness)
}

/// What a run's exit code adds to its verdict. A suite counts the verdicts themselves apart,
/// since a known failure counts as a pass.
pub(crate) fn exit_beyond_verdict(result: &TrialResult) -> Exit {
    let verdict = result.own_summary().map(|summary| Exit::from(summary.verdict));
    if verdict == Some(result.exit()) { Exit::Pass } else { result.exit() }
}
