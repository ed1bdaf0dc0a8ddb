//! Runs schedules as trials of one scenario. A trial's bundle is deleted unless it is kept.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::analysis::Outcome;
use crate::analysis::near_miss::NearMiss;
use crate::analysis::runs::Run;
use crate::bundle::SCHEDULE;
use crate::campaign::trial::{Destination, Trial};
use crate::campaign::{LeftBehind, Runner, StopReason, TrialError, TrialResult};
use crate::nemesis::schedule::Schedule;
use crate::scenario::Override;

/// What a trial varies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub schedule: Schedule,
    pub nodes: usize,
    pub seed: u64,
    /// The near miss that the schedule follows up.
    pub follows: Option<NearMiss>,
}

/// A trial that has ended.
pub(super) struct EndedTrial {
    pub candidate: Candidate,
    pub result: TrialResult,
}

impl EndedTrial {
    /// The summary of a run that was carried out to its end.
    pub fn summary(&self) -> Option<&Run> {
        let is_whole = |run: &&Run| run.complete && !self.result.was_stopped;
        self.result.own_summary().filter(is_whole)
    }

    /// Whether it gave a verdict on the system, and not a harness error.
    pub fn has_run(&self) -> bool {
        self.summary().is_some_and(|run| run.verdict != Outcome::Error)
    }

    /// Moves the bundle to `place`, and replaces whatever bundle is there.
    pub fn keep_at(self, place: &Path) -> Result<()> {
        let _ = fs::remove_dir_all(place);
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(&self.result.bundle.folder, place)
            .with_context(|| format!("cannot move a trial to {}", place.display()))
    }
}

/// A bundle that tells what was left on a host stays, since it is all that does.
impl Drop for EndedTrial {
    fn drop(&mut self) {
        let bundle = &self.result.bundle.folder;
        if let Some(folder) = bundle.parent().filter(|_| self.result.left_behind.is_none()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

pub(crate) struct Trials<'a> {
    runner: Runner<'a, Candidate>,
    /// The file or the name of the scenario.
    scenario: &'a str,
    /// What every trial sets, beside the user's own flags.
    overrides: Vec<Override>,
    /// Each trial under way has a numbered folder in this one.
    folder: PathBuf,
    pub jobs: NonZeroUsize,
    started: usize,
    under_way: usize,
}

impl<'a> Trials<'a> {
    /// `runner` must allow as many trials at once as `jobs`.
    pub fn new(
        runner: Runner<'a, Candidate>,
        jobs: NonZeroUsize,
        scenario: &'a str,
        overrides: Vec<Override>,
        folder: PathBuf,
    ) -> Trials<'a> {
        Trials { runner, scenario, overrides, folder, jobs, started: 0, under_way: 0 }
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.runner.stop_reason()
    }

    pub fn left_behind(&self) -> &[LeftBehind] {
        self.runner.left_behind()
    }

    /// Starts candidates until `jobs` trials are under way, and waits for one of them to end.
    pub(super) fn next(
        &mut self,
        jobs: NonZeroUsize,
        mut next_candidate: impl FnMut() -> Option<Candidate>,
    ) -> Result<Option<EndedTrial>> {
        let mut failure = None;
        let ended = self.runner.next_result(|| {
            let candidate = (self.under_way < jobs.get()).then(&mut next_candidate)??;
            self.started += 1;
            let folder = self.folder.join(self.started.to_string());
            let prepared = prepare(&candidate, &folder, self.scenario, &self.overrides);
            let trial = prepared.map_err(|error| failure = Some(error)).ok()?;
            self.under_way += 1;
            Some((candidate, trial))
        });
        if let Some(error) = failure {
            return Err(error);
        }
        let Some((candidate, result)) = ended else { return Ok(None) };
        self.under_way -= 1;
        Ok(Some(EndedTrial { candidate, result: result.map_err(TrialError::into_cause)? }))
    }

    /// Runs all the candidates, `jobs` at a time. They may end in another order.
    pub(super) fn run_all(
        &mut self,
        jobs: NonZeroUsize,
        candidates: impl IntoIterator<Item = Candidate>,
    ) -> Result<Vec<EndedTrial>> {
        let mut candidates = candidates.into_iter();
        let mut ended = Vec::new();
        while let Some(trial) = self.next(jobs, || candidates.next())? {
            ended.push(trial);
        }
        Ok(ended)
    }
}

impl Drop for Trials<'_> {
    fn drop(&mut self) {
        // After an error of the campaign's own, no run may be left with a fault in force.
        while self.runner.next_result(|| None).is_some() {}
        if self.left_behind().is_empty() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

fn prepare(
    candidate: &Candidate,
    folder: &Path,
    scenario: &str,
    shared_overrides: &[Override],
) -> Result<Trial> {
    let _ = fs::remove_dir_all(folder);
    let file = folder.join(SCHEDULE);
    let schedule = Schedule { unrolled: true, ..candidate.schedule.clone() };
    let text = toml::to_string(&schedule)?;
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&file, text))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let mut overrides = shared_overrides.to_vec();
    let file = toml::Value::from(file.to_string_lossy().into_owned());
    overrides.push(Override::new("nemesis.use", file));
    overrides.push(Override::new("system.nodes", candidate.nodes));
    Ok(Trial {
        scenario: scenario.to_owned(),
        overrides,
        seed: Some(candidate.seed),
        destination: Destination::Resumable {
            bundle: folder.join("run"),
            unfinished: folder.join("unfinished"),
        },
    })
}
