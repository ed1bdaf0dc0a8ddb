//! A hunt or a shrink while it is under way: its settings, its folder, its state and its trials.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::state::{HuntFolder, State};
use super::trials::Trials;
use crate::analysis::Outcome;
use crate::campaign::{Exit, StopReason};
use crate::nemesis::Environment;
use crate::report::hunt::HuntReport;
use crate::scenario::known::Known;

pub(crate) struct HuntSettings<'a> {
    pub scenario_name: &'a str,
    pub environment: &'a Environment,
    pub known: &'a [Known],
    pub folder: &'a Path,
    /// A hash of all that must be the same for every trial in the folder.
    pub identity: &'a str,
    pub seed: u64,
    /// For how long simpler versions of one finding are tried.
    pub time_to_shrink: Duration,
    /// Tells the user of progress.
    pub say: &'a dyn Fn(&str),
}

pub(crate) struct Hunt<'a> {
    pub(super) settings: HuntSettings<'a>,
    pub(super) folder: HuntFolder,
    pub(super) state: State,
    pub trials: Trials<'a>,
    began: Instant,
    /// The time that earlier commands spent in this folder.
    earlier_seconds: f64,
}

impl<'a> Hunt<'a> {
    /// `start_trials` is called only once the folder is this hunt's, and gets a place within it.
    pub fn open(
        settings: HuntSettings<'a>,
        start_trials: impl FnOnce(&Path) -> Result<Trials<'a>>,
    ) -> Result<Hunt<'a>> {
        let (folder, mut state) =
            HuntFolder::open(settings.folder, settings.identity, settings.seed)?;
        state.report.name = settings.scenario_name.to_owned();
        let trials = start_trials(&folder.files.path("trials"))?;
        let earlier_seconds = state.report.seconds;
        Ok(Hunt { settings, folder, state, trials, began: Instant::now(), earlier_seconds })
    }

    pub fn report(&self) -> &HuntReport {
        &self.state.report
    }

    pub fn exit(&self) -> Exit {
        let of_trials = match self.report().verdict() {
            Outcome::Fail => Exit::Fail,
            Outcome::Pass => Exit::Pass,
            Outcome::Unknown | Outcome::Error => Exit::Unknown,
        };
        of_trials.max(match self.trials.stop_reason() {
            Some(StopReason::Interrupted) => Exit::Interrupted,
            Some(StopReason::LeftBehind) => Exit::HarnessError,
            Some(StopReason::Failure) | None => Exit::Pass,
        })
    }

    /// The time spent in this folder so far.
    pub(super) fn seconds(&self) -> f64 {
        self.earlier_seconds + self.began.elapsed().as_secs_f64()
    }

    pub(super) fn say(&self, text: &str) {
        (self.settings.say)(text);
    }

    pub(super) fn save(&mut self) -> Result<()> {
        self.state.report.seconds = self.seconds();
        self.state.report.was_interrupted =
            self.trials.stop_reason() == Some(StopReason::Interrupted);
        self.folder.save(&self.state)
    }

    /// Tells the user something that the page repeats.
    pub(super) fn note(&mut self, text: String) {
        self.say(&text);
        if !self.state.report.notes.contains(&text) {
            self.state.report.notes.push(text);
        }
    }
}
