//! The loop of a hunt: draw a schedule, run it, learn from it, and follow its failure up.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use super::campaign::Hunt;
use super::state::State;
use super::trials::{Candidate, EndedTrial};
use crate::analysis::{Outcome, behaviours};
use crate::campaign::Exit;
use crate::nemesis::schedule::{Explorer, Schedule};
use crate::scenario::SEED_LIMIT;
use crate::time::SECOND;
use crate::words::{counted, format_duration};

/// After this many harness errors in a row, more trials would only give more of them.
const MOST_ERRORS_IN_A_ROW: usize = 10;

/// Draws the candidates of one command.
struct Drawing<'a> {
    explorer: &'a Explorer<'a>,
    is_blind: bool,
    nodes: usize,
    rng: Rng,
    /// The faults that are yet to have a trial of their own.
    untried: Vec<&'static str>,
}

impl Drawing<'_> {
    /// Each fault that the hosts may refuse comes alone first, so that a refusal can be laid at it.
    fn next(&mut self, state: &mut State) -> Option<Candidate> {
        let mut schedule = None;
        while schedule.is_none()
            && let Some(name) = self.untried.pop()
        {
            schedule = self.explorer.single(name, &mut self.rng);
            schedule = schedule.filter(|schedule| self.explorer.may_be_refused(schedule));
            if schedule.is_none() {
                state.usable_faults.insert(name.to_owned(), true);
            }
        }
        let mut faults = self.explorer.fault_names();
        faults.retain(|&name| state.usable_faults.get(name) == Some(&true));
        let draw = || state.search.next(self.explorer, &faults, self.is_blind, &mut self.rng);
        let schedule = schedule.or_else(draw)?;
        Some(self.candidate(schedule, state))
    }

    fn candidate(&mut self, schedule: Schedule, state: &mut State) -> Candidate {
        let seed = self.rng.u64(..SEED_LIMIT);
        state.random_state = self.rng.get_seed();
        Candidate { schedule, nodes: self.nodes, seed }
    }
}

impl Hunt<'_> {
    /// Hunts for `length`, or for what an interrupted command had left of its time.
    pub fn explore(&mut self, explorer: &Explorer, length: Duration, is_blind: bool) -> Result<()> {
        let remaining = self.state.ends_at - self.seconds();
        let remaining = Duration::try_from_secs_f64(remaining).unwrap_or(length).min(length);
        self.state.ends_at = self.seconds() + remaining.as_secs_f64();
        let deadline = Instant::now() + remaining;
        let mut drawing = Drawing {
            explorer,
            is_blind,
            nodes: self.settings.environment.node_names.len(),
            rng: Rng::with_seed(self.state.random_state),
            untried: explorer.fault_names(),
        };
        drawing.untried.retain(|&name| !self.state.usable_faults.contains_key(name));

        for index in 0..self.state.found.len() {
            self.shrink_finding(index)?;
        }
        if self.state.has_baseline || self.run_baseline(&mut drawing)? {
            self.run_trials(&mut drawing, deadline)?;
        }
        if self.trials.stop_reason().is_none() {
            self.state.ends_at = 0.0;
        }
        self.save()
    }

    /// A trial with no fault shows that the scenario runs at all, and what it does by itself.
    fn run_baseline(&mut self, drawing: &mut Drawing) -> Result<bool> {
        let candidate = drawing.candidate(Schedule::default(), &mut self.state);
        let Some(trial) = self.trials.run_all(self.trials.jobs, [candidate])?.pop() else {
            return Ok(false);
        };
        self.state.has_baseline = trial.summary().is_some_and(|run| run.verdict != Outcome::Error);
        if !self.state.has_baseline && !trial.result.was_stopped {
            let why = trial.result.harness_errors();
            self.note(format!("The scenario does not run even with no fault: {why}"));
        } else if self.learn_from(&trial)? {
            self.investigate(trial, self.seconds())?;
        }
        Ok(self.state.has_baseline)
    }

    fn run_trials(&mut self, drawing: &mut Drawing, deadline: Instant) -> Result<()> {
        // The failing trials that wait for the others to end, each with the time of its end.
        let mut suspects: Vec<(EndedTrial, f64)> = Vec::new();
        let mut errors_in_a_row = 0;
        loop {
            let may_start = suspects.is_empty() && errors_in_a_row < MOST_ERRORS_IN_A_ROW;
            let next = || {
                (may_start && Instant::now() < deadline).then(|| drawing.next(&mut self.state))?
            };
            let Some(trial) = self.trials.next(self.trials.jobs, next)? else {
                if suspects.is_empty() {
                    return Ok(());
                }
                for (position, (trial, found_after)) in suspects.drain(..).enumerate() {
                    // Only the first is followed up past the deadline, so that the hunt ends.
                    let has_time = position == 0 || Instant::now() < deadline;
                    match has_time && self.trials.stop_reason().is_none() {
                        true => self.investigate(trial, found_after)?,
                        false => self.keep_unconfirmed(trial)?,
                    }
                }
                continue;
            };
            if trial.result.was_stopped {
                continue;
            }
            self.record_whether_usable(&trial);
            let has_run = trial.summary().is_some_and(|run| run.verdict != Outcome::Error);
            errors_in_a_row = if has_run { 0 } else { errors_in_a_row + 1 };
            if errors_in_a_row == MOST_ERRORS_IN_A_ROW {
                let why = trial.result.harness_errors();
                self.note(format!(
                    "The hunt stopped after {errors_in_a_row} errors in a row: {why}"
                ));
            }
            if self.learn_from(&trial)? {
                suspects.push((trial, self.seconds()));
            }
        }
    }

    /// Takes the result of a fault's first trial, in which it is alone.
    fn record_whether_usable(&mut self, trial: &EndedTrial) {
        let steps = trial.candidate.schedule.steps.iter();
        let mut names = steps.filter_map(|step| step.get("fault")?.as_str());
        let Some(name) = names.find(|&name| !self.state.usable_faults.contains_key(name)) else {
            return;
        };
        // The servers started in the trial with no fault. If they did not start in this trial, then
        // preflight has refused its fault.
        let has_started = trial.result.own_summary().is_some_and(|run| !run.systems.is_empty());
        let was_refused = trial.result.exit() == Exit::BadInput || !has_started;
        self.state.usable_faults.insert(name.to_owned(), !was_refused);
        if was_refused {
            self.note(format!("The fault {name} is left out: {}", trial.result.harness_errors()));
        }
    }

    /// Counts a trial and tells the user of it. Returns whether it has a failure that is new.
    fn learn_from(&mut self, trial: &EndedTrial) -> Result<bool> {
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

        let seconds = self.seconds();
        let faults = candidate.schedule.faults_on_targets();
        let report = &mut self.state.report;
        report.trials += 1;
        report.judged += usize::from(verdict.is_decisive() && !faults.is_empty());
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

    /// Tells the user something that the page repeats.
    fn note(&mut self, text: String) {
        self.say(&text);
        if !self.state.report.notes.contains(&text) {
            self.state.report.notes.push(text);
        }
    }
}
