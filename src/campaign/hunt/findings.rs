//! From a failing trial to a finding: confirming it, shrinking it, and writing its files.

use std::time::Instant;

use anyhow::{Context, Result};

use super::campaign::Hunt;
use super::failure::FailureKind;
use super::scenario_file;
use super::shrink::{Confirmation, MOST_CONFIRMATION_RUNS, Shrinker, Shrunk};
use super::state::FoundFailure;
use super::trials::{Candidate, EndedTrial};
use crate::analysis::runs::Run;
use crate::bundle::{Bundle, SCENARIO};
use crate::checker;
use crate::report::hunt::{self, HuntFinding, UnconfirmedFailure};
use crate::words::counted;

/// Only this many failures of one kind keep their bundles without being confirmed.
const MOST_UNCONFIRMED_KEPT: usize = 5;

impl Hunt<'_> {
    /// Follows a failing trial up. No other trial may be under way.
    pub(super) fn investigate(&mut self, trial: EndedTrial, found_after: f64) -> Result<()> {
        let kinds = self.new_failures(&trial);
        if kinds.is_empty() {
            return Ok(());
        }
        match self.confirm(&trial.candidate, kinds, found_after)? {
            Confirmation::CameAgain { .. } => Ok(()),
            Confirmation::DidNotComeAgain => self.keep_unconfirmed(trial, true),
            Confirmation::OnlyErrors(_) | Confirmation::Interrupted => {
                self.keep_unconfirmed(trial, false)
            }
        }
    }

    /// Shrinks the failure of an earlier run, whose steps are those of `candidate`.
    pub fn shrink_run(&mut self, run: &Run, candidate: &Candidate) -> Result<()> {
        self.state.report.is_shrink = true;
        self.state.report.systems = run.versions();
        if self.state.found.is_empty() {
            let kinds = FailureKind::all_in(run, self.settings.known);
            let is_gone =
                matches!(self.confirm(candidate, kinds, 0.0)?, Confirmation::DidNotComeAgain);
            self.state.report.not_reproduced = usize::from(is_gone);
        }
        self.shrink_findings()?;
        self.state.report.judged = self.state.report.findings.len();
        self.save()
    }

    /// The failures of a trial that are not known, and that no finding accounts for.
    pub(super) fn new_failures(&self, trial: &EndedTrial) -> Vec<FailureKind> {
        let Some(run) = trial.summary() else { return Vec::new() };
        let mut kinds = FailureKind::all_in(run, self.settings.known);
        kinds.retain(|kind| !self.state.explains(kind, &trial.candidate));
        kinds
    }

    /// Lists a failure that did not come again, or that there was no time to run again.
    pub(super) fn keep_unconfirmed(
        &mut self,
        trial: EndedTrial,
        was_run_again: bool,
    ) -> Result<()> {
        let Some(kind) = self.new_failures(&trial).into_iter().next() else { return Ok(()) };
        let finding = trial.summary().and_then(|run| kind.find_in(run));
        let text = finding.map(|finding| finding.text.clone()).unwrap_or_default();
        let report = &mut self.state.report;
        report.not_reproduced += usize::from(was_run_again);
        report.not_run_again += usize::from(!was_run_again);
        let alike = report.unconfirmed.iter().filter(|other| other.kind == kind.kind);
        if alike.count() < MOST_UNCONFIRMED_KEPT {
            let bundle = format!("unconfirmed/{}", report.unconfirmed.len() + 1);
            let faults = trial.candidate.schedule.faults_on_targets();
            trial.keep_at(&self.folder.files.path(&bundle))?;
            let FailureKind { check, kind, .. } = kind;
            report.unconfirmed.push(UnconfirmedFailure {
                check,
                kind,
                text,
                faults,
                bundle,
                was_run_again,
            });
        }
        self.save()
    }

    /// Runs a candidate again for the first of `kinds`. If that comes again, it is a finding.
    fn confirm(
        &mut self,
        candidate: &Candidate,
        kinds: Vec<FailureKind>,
        found_after: f64,
    ) -> Result<Confirmation> {
        let failure = kinds.first().context("a failing run has a failure")?.clone();
        let name = format!("{} ({})", failure.kind, failure.check);
        self.say(&format!("{name}: running it again, alone"));
        let index = self.state.found.len();
        let folder = self.state.free_folder();
        let confirmation =
            self.with_shrinker(&folder, &failure, |shrinker| shrinker.confirm(candidate))?;
        match &confirmation {
            Confirmation::DidNotComeAgain => {
                self.say(&format!(
                    "{name}: it did not come again in {MOST_CONFIRMATION_RUNS} runs"
                ));
            }
            Confirmation::OnlyErrors(why) => {
                self.note(format!("{name} could not be run again: {why}"))
            }
            Confirmation::CameAgain { .. } | Confirmation::Interrupted => {}
        }
        let Confirmation::CameAgain { runs: runs_to_fail } = confirmation else {
            return Ok(confirmation);
        };
        let found =
            FoundFailure { kinds, candidate: candidate.clone(), runs_to_fail: Some(runs_to_fail) };
        self.state.insert(
            index,
            found,
            HuntFinding { found_after, folder, ..HuntFinding::default() },
        );
        let as_found = Shrunk {
            candidate: candidate.clone(),
            reproduced: 1,
            tried: runs_to_fail,
            is_minimal: false,
        };
        self.write_finding(index, &as_found)?;
        self.say(&format!("{name}: it came again, and is a finding"));
        Ok(confirmation)
    }

    /// Shrinks every finding that has not been. No other trial may be under way.
    pub(super) fn shrink_findings(&mut self) -> Result<()> {
        while self.trials.stop_reason().is_none() {
            let Some(index) = self.state.unshrunk().next() else { break };
            self.shrink_finding(index)?;
        }
        Ok(())
    }

    fn shrink_finding(&mut self, index: usize) -> Result<()> {
        let found = &self.state.found[index];
        let Some(runs_to_fail) = found.runs_to_fail else { return Ok(()) };
        let failure = found.kinds[0].clone();
        let candidate = found.candidate.clone();
        let deadline = Instant::now() + self.settings.time_to_shrink;
        self.say(&format!("{} ({}): shrinking", failure.kind, failure.check));
        let folder = self.state.report.findings[index].folder.clone();
        let shrunk = self.with_shrinker(&folder, &failure, |shrinker| {
            shrinker.shrink(candidate, runs_to_fail, deadline)
        })?;
        let found = &mut self.state.found[index];
        found.candidate = shrunk.candidate.clone();
        found.runs_to_fail = found.runs_to_fail.filter(|_| self.trials.stop_reason().is_some());
        self.write_finding(index, &shrunk)?;
        self.drop_if_found_before(index)
    }

    /// Shrinking may reveal that a finding is another in disguise.
    fn drop_if_found_before(&mut self, index: usize) -> Result<()> {
        let (found, finding) = self.state.remove(index);
        if self.state.has_shrunk_one_like(&found) {
            std::fs::remove_dir_all(self.folder.files.path(&finding.folder))?;
            self.say("that is an earlier finding again");
        } else {
            self.state.insert(index, found, finding);
        }
        self.save()
    }

    fn with_shrinker<T>(
        &mut self,
        folder: &str,
        failure: &FailureKind,
        work: impl FnOnce(&mut Shrinker) -> Result<T>,
    ) -> Result<T> {
        let began = Instant::now();
        let bundle = self.folder.files.path(folder).join("run");
        let mut shrinker = Shrinker {
            trials: &mut self.trials,
            failure,
            environment: self.settings.environment,
            bundle: &bundle,
            say: self.settings.say,
            run_count: 0,
        };
        let result = work(&mut shrinker);
        self.state.report.reruns += shrinker.run_count;
        self.state.rerun_seconds += began.elapsed().as_secs_f64();
        result
    }

    /// Writes the scenario and the picture of the run in the finding's folder.
    fn write_finding(&mut self, index: usize, shrunk: &Shrunk) -> Result<()> {
        let folder = self.state.report.findings[index].folder.clone();
        let files = &self.folder.files;
        let bundle = Bundle { folder: files.path(&folder).join("run") };
        let failure = &self.state.found[index].kinds[0];
        let run = Run::read(&bundle.folder)?;
        let text = failure.find_in(&run).map(|finding| finding.text.clone()).unwrap_or_default();
        let schedule = &shrunk.candidate.schedule;
        let faults = schedule.faults_on_targets();
        let cause = if faults.is_empty() { "no fault".to_owned() } else { faults.join(", then ") };
        let description = format!("{} with {cause}. Expected to fail", failure.kind);
        let mut comments = vec![format!(
            "On {}, this failed in {} of {}:",
            run.versions(),
            shrunk.reproduced,
            counted(shrunk.tried, "run", "runs")
        )];
        comments.extend(text.lines().take(2).map(String::from));
        let scenario = format!("{folder}/{SCENARIO}");
        files.write(&scenario, scenario_file::text(&bundle, &description, &comments)?)?;
        let picture = hunt::picture(&bundle, &failure.kind, &checker::Options::default())?;
        files.write(&format!("{folder}/{}", hunt::PICTURE_FILE), picture)?;

        let finding = &mut self.state.report.findings[index];
        *finding = HuntFinding {
            check: failure.check.clone(),
            kind: failure.kind.clone(),
            found_after: finding.found_after,
            faults: faults.len(),
            scenario,
            reproduced: shrunk.reproduced,
            tried: shrunk.tried,
            is_minimal: shrunk.is_minimal,
            text,
            nodes: shrunk.candidate.nodes,
            steps: schedule.in_words(self.settings.environment),
            folder,
        };
        self.state.report.systems = run.versions();
        self.save()
    }
}
