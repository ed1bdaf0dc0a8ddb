//! The loop of a hunt: draw a schedule, run it, learn from it, and follow its failure up.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::campaign::Hunt;
use super::drawing::Drawing;
use super::trials::EndedTrial;
use crate::analysis::near_miss::{Margins, NearMiss};
use crate::analysis::{Outcome, behaviours};
use crate::bundle::SUMMARY;
use crate::campaign::Exit;
use crate::nemesis::schedule::{Explorer, Schedule};
use crate::time::{SECOND, nanos};
use crate::words::{counted, format_duration};

/// After this many harness errors in a row, more trials would only give more of them.
const MOST_ERRORS_IN_A_ROW: usize = 10;
/// While the search goes on, this share of the time may go into shrinking, and into confirming more
/// failures of a kind already found. An easy failure must not use up the time for a hard one.
const SHARE_FOR_RERUNS: f64 = 0.2;

impl Hunt<'_> {
    /// Hunts for `length`, or for what an interrupted command had left of its time.
    pub fn explore(&mut self, explorer: &Explorer, length: Duration, is_blind: bool) -> Result<()> {
        let ends_at = self.seconds() + length.as_secs_f64();
        self.state.ends_at =
            Some(self.state.ends_at.map_or(ends_at, |earlier| earlier.min(ends_at)));
        let nodes = self.settings.environment.node_names.len();
        let mut drawing = Drawing::new(explorer, is_blind, nodes, &mut self.state);
        if self.state.has_baseline || self.run_baseline(&mut drawing)? {
            self.run_trials(&mut drawing, length)?;
            self.shrink_findings()?;
        }
        if self.trials.stop_reason().is_none() {
            self.state.ends_at = None;
        }
        self.save()
    }

    /// The search ends early by the time that shrinking will take, up to a quarter of `length`.
    fn has_time_to_search(&self, length: Duration) -> bool {
        let reserved = self.time_to_shrink_all().min(length / 4);
        self.state.ends_at > Some(self.seconds() + reserved.as_secs_f64())
    }

    fn time_to_shrink_all(&self) -> Duration {
        self.settings.time_to_shrink * self.state.unshrunk().count() as u32
    }

    fn has_time_for_reruns(&self, needed: Duration) -> bool {
        self.state.rerun_seconds + needed.as_secs_f64() < SHARE_FOR_RERUNS * self.seconds()
    }

    /// A failure of a new kind is always run again, and any other if there is time.
    fn is_worth_running_again(&self, trial: &EndedTrial, length: Duration) -> bool {
        let run_time = trial.summary().map_or(0, |run| run.figures.duration);
        // The other trials have to end first, which takes about as long as one more run.
        let needed = 2 * Duration::from_nanos(run_time.unsigned_abs());
        self.new_failures(trial).iter().any(|kind| !self.state.has_found(kind))
            || (self.has_time_to_search(length) && self.has_time_for_reruns(needed))
    }

    /// A trial with no fault shows that the scenario runs at all, and what it does by itself.
    fn run_baseline(&mut self, drawing: &mut Drawing) -> Result<bool> {
        let candidate = drawing.candidate(Schedule::default(), &mut self.state);
        let Some(trial) = self.trials.run_all(self.trials.jobs, [candidate])?.pop() else {
            return Ok(false);
        };
        if trial.result.was_stopped {
            return Ok(false);
        }
        self.state.has_baseline = trial.has_run();
        if !self.state.has_baseline {
            let why = trial.result.harness_errors();
            self.note(format!("The scenario does not run even with no fault: {why}"));
        } else if self.learn_from(&trial, drawing)? {
            self.investigate(trial, self.seconds())?;
        }
        Ok(self.state.has_baseline)
    }

    fn run_trials(&mut self, drawing: &mut Drawing, length: Duration) -> Result<()> {
        // The failing trials that wait for the others to end, each with the time of its end.
        let mut suspects: Vec<(EndedTrial, f64)> = Vec::new();
        let mut errors_in_a_row = 0;
        loop {
            let goes_on = self.has_time_to_search(length)
                && errors_in_a_row < MOST_ERRORS_IN_A_ROW
                && self.trials.stop_reason().is_none();
            let to_shrink = self.time_to_shrink_all();
            let shrinks_next =
                goes_on && !to_shrink.is_zero() && self.has_time_for_reruns(to_shrink);
            let may_start = goes_on && suspects.is_empty() && !shrinks_next;
            let next = || may_start.then(|| drawing.next(&mut self.state))?;
            let Some(trial) = self.trials.next(self.trials.jobs, next)? else {
                if !suspects.is_empty() {
                    self.investigate_all(std::mem::take(&mut suspects), length)?;
                } else if shrinks_next {
                    self.shrink_findings()?;
                } else {
                    return Ok(());
                }
                continue;
            };
            if trial.result.was_stopped {
                continue;
            }
            if self.record_whether_refused(&trial) {
                continue;
            }
            errors_in_a_row = if trial.has_run() { 0 } else { errors_in_a_row + 1 };
            if errors_in_a_row == MOST_ERRORS_IN_A_ROW {
                let why = trial.result.harness_errors();
                self.note(format!(
                    "The hunt stopped after {errors_in_a_row} errors in a row: {why}"
                ));
            }
            if !self.learn_from(&trial, drawing)? {
                continue;
            }
            if self.is_worth_running_again(&trial, length) {
                suspects.push((trial, self.seconds()));
            } else {
                self.keep_unconfirmed(trial, false)?;
            }
        }
    }

    fn investigate_all(
        &mut self,
        suspects: Vec<(EndedTrial, f64)>,
        length: Duration,
    ) -> Result<()> {
        for (trial, found_after) in suspects {
            if self.trials.stop_reason().is_none() && self.is_worth_running_again(&trial, length) {
                self.investigate(trial, found_after)?;
            } else {
                self.keep_unconfirmed(trial, false)?;
            }
        }
        Ok(())
    }

    /// Takes the result of a fault's first trial, in which it is alone. Returns whether the hosts
    /// refused the fault.
    fn record_whether_refused(&mut self, trial: &EndedTrial) -> bool {
        let mut names = trial.candidate.schedule.fault_names().into_iter();
        let Some(name) = names.find(|&name| !self.state.usable_faults.contains_key(name)) else {
            return false;
        };
        // The servers started in the trial with no fault. If they did not start in this trial, then
        // preflight has refused its fault.
        let has_started = trial.result.own_summary().is_some_and(|run| !run.systems.is_empty());
        let was_refused = trial.result.exit() == Exit::BadInput || !has_started;
        self.state.usable_faults.insert(name.to_owned(), !was_refused);
        if was_refused {
            self.note(format!("The fault {name} is left out: {}", trial.result.harness_errors()));
        }
        was_refused
    }

    /// Counts a trial and tells the user of it. Returns whether it has a failure that is new.
    fn learn_from(&mut self, trial: &EndedTrial, drawing: &mut Drawing) -> Result<bool> {
        let candidate = &trial.candidate;
        let run = trial.summary();
        let verdict = run.map_or(Outcome::Error, |run| run.verdict);
        let is_new = !self.new_failures(trial).is_empty();
        let behaviours = match run.filter(|_| verdict != Outcome::Error) {
            Some(run) => behaviours::of_run(&trial.result.bundle, run)?,
            None => BTreeSet::new(),
        };
        let was_wasted = matches!(verdict, Outcome::Error | Outcome::Fail);
        let new_count = self.state.search.learn(&candidate.schedule, &behaviours, was_wasted);
        if let Some(near_miss) = candidate.follows {
            self.state.agenda.learn(near_miss, was_wasted);
        }
        if !was_wasted {
            for near_miss in self.near_misses(trial)? {
                drawing.follow_up(near_miss, &candidate.schedule, &mut self.state);
            }
        }

        if verdict == Outcome::Error && self.state.report.errors == 0 {
            let why = trial.result.harness_errors();
            self.state.report.notes.push(format!("The first harness error was: {why}"));
        }

        let seconds = self.seconds();
        let faults = candidate.schedule.faults_on_targets();
        let report = &mut self.state.report;
        report.trials += 1;
        report.judged += usize::from(verdict.is_decisive() && !faults.is_empty());
        report.searched_seconds = seconds;
        report.unknown += usize::from(verdict == Outcome::Unknown);
        report.errors += usize::from(verdict == Outcome::Error);
        report.repeated_failures += usize::from(verdict == Outcome::Fail && !is_new);
        report.add_behaviours(seconds, self.state.search.behaviour_count());
        if let Some(run) = run.filter(|_| verdict != Outcome::Error) {
            report.systems = run.versions();
        }
        let first_reason = run.and_then(|run| run.reasons().next());
        let outcome = match (verdict, first_reason) {
            (Outcome::Error, _) => format!("error: {}", trial.result.harness_errors()),
            (_, Some(reason)) => format!("{verdict} ({})", reason.kind),
            (_, None) => verdict.to_string(),
        };
        let progress = format!(
            "[{}] trial {}, {} behaviours (+{new_count}), {}. {}: {outcome}",
            format_duration(seconds as i64 * SECOND),
            report.trials,
            report.behaviours,
            counted(report.findings.len(), "finding", "findings"),
            if faults.is_empty() { "no fault".to_owned() } else { faults.join(", ") },
        );
        self.say(&progress);
        self.save()?;
        Ok(is_new)
    }

    fn near_misses(&self, trial: &EndedTrial) -> Result<Vec<NearMiss>> {
        let summary = std::fs::read(trial.result.bundle.path(SUMMARY))?;
        let election_timeout = self.settings.environment.systems.raw[0].election_timeout;
        Ok(serde_json::from_slice::<Margins>(&summary)?.near_misses(nanos(election_timeout)))
    }
}
