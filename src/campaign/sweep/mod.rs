//! A sweep: one scenario over a grid of settings, in a folder where a later command can resume it.

mod grid;
mod measure;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::exit::Exit;
use super::resume;
use super::shard::Shard;
use super::trial::{Destination, MAX_TRIALS, Trial, TrialResult, seed_of_repeat};
use crate::analysis::Outcome;
use crate::bundle::RESULTS;
use crate::report::sweep::{RunStatus, SweepAxis, SweepTable};
use crate::scenario::{Override, Scenario, secrets};

pub(crate) use grid::{Axis, SweepRun};

/// The file in a sweep's folder that says which sweep its runs belong to.
const DEFINITION_FILE: &str = "sweep.json";

/// What the user asked to sweep.
pub(crate) struct SweepSettings<'a> {
    /// A file, or a built-in name.
    pub scenario: &'a str,
    /// The overrides that all runs share.
    pub overrides: &'a [Override],
    pub axes: &'a [Axis],
    pub repeats: usize,
    pub first_seed: Option<u64>,
    pub shard: Shard,
    /// With none, the folder is named for a hash of the sweep's definition.
    pub folder: Option<&'a Path>,
}

pub(crate) struct Sweep<'a> {
    settings: SweepSettings<'a>,
    scenario_name: String,
    /// All that must be the same for every run in the folder.
    definition: serde_json::Value,
    pub folder: PathBuf,
    /// The runs of all shards.
    runs: Vec<SweepRun>,
}

impl<'a> Sweep<'a> {
    /// Checks every point of the grid before any is run, and writes nothing. `check_point` gets a
    /// point's overrides, and gives the scenario with them if the hosts can take it.
    pub fn new(
        settings: SweepSettings<'a>,
        check_point: impl Fn(&[Override]) -> Result<Scenario>,
    ) -> Result<Sweep<'a>> {
        let axes = settings.axes;
        check_axes(axes, settings.repeats)?;
        let points: Vec<Vec<Override>> =
            grid::runs(axes, 1).iter().map(|run| run.overrides(axes)).collect();
        if let Some(secret) = points.iter().flatten().find(|set| secrets::is_in(set)) {
            bail!(
                "--vary {}: this holds a secret, and a sweep puts its values in folder names and \
                 reports. Make a run with --set for each value",
                secret.path
            );
        }
        for point in &points {
            ensure!(
                !check_point(point)?.attaches(),
                "a sweep would go on after a flap, so it does not attach to running clusters. \
                 Deploy one instead"
            );
        }

        // The scenario at the first point stands for all, since the others differ only by the axes.
        let first = Scenario::load(settings.scenario, &[settings.overrides, &points[0]].concat())?;
        let seed = settings.first_seed.unwrap_or(0);
        let resolved = first.resolved(seed, first.nodes().unwrap_or(0))?;
        let definition = json!({"scenario": resolved, "vary": axes});
        let folder = match settings.folder {
            Some(folder) => folder.to_owned(),
            None => {
                let hash = hex::encode(&Sha256::digest(definition.to_string())[..4]);
                Path::new(RESULTS).join(&first.name).join(format!("sweep-{hash}"))
            }
        };
        let runs = grid::runs(axes, settings.repeats);
        Ok(Sweep { settings, scenario_name: first.name, definition, folder, runs })
    }

    /// Makes the sweep's folder, or checks that the existing one holds this same sweep.
    pub fn claim_folder(&self) -> Result<()> {
        let path = self.folder.join(DEFINITION_FILE);
        let definition = format!("{:#}\n", self.definition);
        if let Ok(earlier) = fs::read(&path) {
            ensure!(
                earlier == definition.as_bytes(),
                "{} holds a sweep of other settings. Choose another --out",
                self.folder.display()
            );
            return Ok(());
        }
        fs::create_dir_all(&self.folder)
            .and_then(|()| File::create_new(&path))
            .and_then(|mut file| file.write_all(definition.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn runs_of_shard(&self) -> impl Iterator<Item = &SweepRun> {
        self.settings.shard.select(&self.runs)
    }

    /// This shard's runs that no earlier command has finished.
    pub fn runs_to_make(&self) -> Vec<&SweepRun> {
        self.runs_of_shard().filter(|run| self.final_verdict(run).is_none()).collect()
    }

    fn final_verdict(&self, run: &SweepRun) -> Option<Outcome> {
        resume::final_verdict(&self.folder.join(run.folder()))
    }

    pub fn trial(&self, run: &SweepRun) -> Trial {
        Trial {
            scenario: self.settings.scenario.to_owned(),
            overrides: run.overrides(self.settings.axes),
            seed: seed_of_repeat(self.settings.first_seed, run.repeat),
            destination: Destination::Resumable {
                bundle: self.folder.join(run.folder()),
                unfinished: self.folder.join("unfinished"),
            },
        }
    }

    /// The table of all shards' runs, as far as the folder has them.
    pub fn table(&self) -> SweepTable {
        let axis = |axis: &Axis| SweepAxis { path: axis.path.clone(), values: axis.values.clone() };
        SweepTable {
            scenario: self.scenario_name.clone(),
            axes: self.settings.axes.iter().map(axis).collect(),
            rows: self.runs.iter().flat_map(|run| measure::rows(run, &self.folder)).collect(),
        }
    }

    /// The worst verdict among this shard's runs. One that is not finished counts as unknown.
    pub fn exit(&self) -> Exit {
        let exit_of = |run| self.final_verdict(run).map_or(Exit::Unknown, Exit::from);
        self.runs_of_shard().map(exit_of).max().unwrap_or(Exit::Pass)
    }
}

fn check_axes(axes: &[Axis], repeats: usize) -> Result<()> {
    let mut run_count = repeats;
    for (index, axis) in axes.iter().enumerate() {
        ensure!(
            axes[..index].iter().all(|earlier| earlier.path != axis.path),
            "{} is varied twice; give all its values in one --vary",
            axis.path
        );
        run_count = run_count.saturating_mul(axis.values.len());
    }
    ensure!(run_count <= MAX_TRIALS, "the grid has more than {MAX_TRIALS} runs; vary less");
    Ok(())
}

/// How a run that has just ended stands, or else the harness's trouble with it.
pub(crate) fn status_of(result: &TrialResult) -> Result<RunStatus> {
    if let Some(left_behind) = &result.left_behind {
        bail!("{left_behind}");
    }
    if let Some(verdict) = resume::final_verdict(&result.bundle.folder) {
        return Ok(RunStatus::Ended(verdict));
    }
    if result.was_stopped && result.exit() != Exit::HarnessError {
        return Ok(RunStatus::Interrupted);
    }
    let bundle = result.bundle.folder.display();
    Err(anyhow!("{} ({}; see {bundle})", result.harness_errors(), result.status))
}
