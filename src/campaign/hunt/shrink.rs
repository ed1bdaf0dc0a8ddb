//! Confirms a failure on a quiet machine, and looks for the smallest schedule that still shows it.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::failure::FailureKind;
use super::trials::{Candidate, EndedTrial, Trials};
use crate::nemesis::Environment;

/// A failure that does not come again in this many runs is not reported.
pub(super) const MOST_CONFIRMATION_RUNS: usize = 3;
/// How often the result is run, to say how often it reproduces.
const FINAL_RUNS: usize = 3;
/// A smaller cluster has no spare node, and so fails for plainer reasons.
const FEWEST_NODES: usize = 3;

pub(super) struct Shrinker<'a, 't> {
    pub trials: &'a mut Trials<'t>,
    pub failure: &'a FailureKind,
    pub environment: &'a Environment,
    /// Where the latest failing run's bundle is kept.
    pub bundle: &'a Path,
    pub say: &'a dyn Fn(&str),
    /// How many runs it has made.
    pub run_count: usize,
}

pub(super) enum Confirmation {
    CameAgain {
        runs: usize,
    },
    DidNotComeAgain,
    /// No run gave a verdict on the system. This has the first one's error.
    OnlyErrors(String),
    Interrupted,
}

pub(super) struct Shrunk {
    pub candidate: Candidate,
    pub reproduced: usize,
    pub tried: usize,
    /// Every simpler version was tried, and none failed.
    pub is_minimal: bool,
}

impl Shrinker<'_, '_> {
    /// Runs the candidate alone until it fails again.
    pub fn confirm(&mut self, candidate: &Candidate) -> Result<Confirmation> {
        let mut confirmation = Confirmation::Interrupted;
        for run in 1..=MOST_CONFIRMATION_RUNS {
            let ended = self.trials.run_all(NonZeroUsize::MIN, [candidate.clone()])?.pop();
            let Some(trial) = ended.filter(|trial| !trial.result.was_stopped) else {
                return Ok(Confirmation::Interrupted);
            };
            self.run_count += 1;
            if self.has_the_failure(&trial) {
                trial.keep_at(self.bundle)?;
                return Ok(Confirmation::CameAgain { runs: run });
            } else if trial.has_run() {
                confirmation = Confirmation::DidNotComeAgain;
            } else if run == 1 {
                confirmation = Confirmation::OnlyErrors(trial.result.harness_errors());
            }
        }
        Ok(confirmation)
    }

    /// `runs_to_fail` is how many runs the confirmation took. A failure that comes only now and
    /// then gets as many chances with each simpler version.
    pub fn shrink(
        &mut self,
        confirmed: Candidate,
        runs_to_fail: usize,
        deadline: Instant,
    ) -> Result<Shrunk> {
        let mut history = vec![confirmed.clone()];
        let mut has_passed = HashSet::new();
        let mut is_minimal = false;
        while Instant::now() < deadline && self.trials.stop_reason().is_none() {
            let mut versions = self.simpler_versions(history.last().unwrap_or(&confirmed));
            versions.retain(|version| !has_passed.contains(&identity(version)));
            versions.truncate(self.trials.jobs.get().div_ceil(runs_to_fail));
            if versions.is_empty() {
                is_minimal = true;
                break;
            }
            let repeated = versions.iter().flat_map(|version| vec![version.clone(); runs_to_fail]);
            let failing = self.failing(self.trials.jobs, repeated.collect())?;
            let has_failed: Vec<String> =
                failing.iter().map(|trial| identity(&trial.candidate)).collect();
            has_passed.extend(versions.iter().map(identity).filter(|id| !has_failed.contains(id)));
            if let Some(best) = versions.into_iter().find(|v| has_failed.contains(&identity(v))) {
                let steps = best.schedule.in_words(&self.environment_of(best.nodes)).join("; ");
                (self.say)(&format!("still fails on {} nodes: {steps}", best.nodes));
                history.push(best);
            }
        }
        // A version may have failed once by luck, or because the labs beside it starved it.
        while history.len() > 1 && self.trials.stop_reason().is_none() {
            let Some(candidate) = history.pop() else { break };
            if let Some(shrunk) = self.measure(candidate, is_minimal)? {
                return Ok(shrunk);
            }
            is_minimal = false;
            history.truncate(history.len().div_ceil(2));
        }
        let measured = self.measure(confirmed.clone(), is_minimal)?;
        let (reproduced, tried) = measured
            .map_or((0, self.final_run_count()), |shrunk| (shrunk.reproduced, shrunk.tried));
        Ok(Shrunk {
            candidate: confirmed,
            reproduced: reproduced + 1,
            tried: tried + runs_to_fail,
            is_minimal,
        })
    }

    fn final_run_count(&self) -> usize {
        if self.trials.stop_reason().is_some() { 0 } else { FINAL_RUNS }
    }

    /// None if the candidate fails in none of its final runs.
    fn measure(&mut self, candidate: Candidate, is_minimal: bool) -> Result<Option<Shrunk>> {
        let runs_before = self.run_count;
        let mut failing = Vec::new();
        let mut remaining = FINAL_RUNS;
        // Labs side by side could cause a failure of timing, so that must first come in a lab alone.
        while self.failure.depends_on_timing() && failing.is_empty() && remaining > 0 {
            failing = self.failing(NonZeroUsize::MIN, vec![candidate.clone()])?;
            remaining -= 1;
        }
        failing.extend(self.failing(self.trials.jobs, vec![candidate.clone(); remaining])?);
        let reproduced = failing.len();
        let Some(trial) = failing.pop() else { return Ok(None) };
        trial.keep_at(self.bundle)?;
        Ok(Some(Shrunk { candidate, reproduced, tried: self.run_count - runs_before, is_minimal }))
    }

    /// Runs the candidates, and gives the trials that showed the failure.
    fn failing(
        &mut self,
        jobs: NonZeroUsize,
        candidates: Vec<Candidate>,
    ) -> Result<Vec<EndedTrial>> {
        let mut ended = self.trials.run_all(jobs, candidates)?;
        self.run_count += ended.iter().filter(|trial| !trial.result.was_stopped).count();
        ended.retain(|trial| self.has_the_failure(trial));
        Ok(ended)
    }

    fn has_the_failure(&self, trial: &EndedTrial) -> bool {
        trial.summary().and_then(|run| self.failure.find_in(run)).is_some()
    }

    /// The largest simplifications come first.
    fn simpler_versions(&self, candidate: &Candidate) -> Vec<Candidate> {
        let environment = self.environment_of(candidate.nodes);
        let with_schedule = |schedule| Candidate { schedule, ..candidate.clone() };
        let fewer_faults = candidate.schedule.with_fewer_faults(&environment);
        let mut versions = Vec::from_iter(fewer_faults.into_iter().map(with_schedule));
        if candidate.nodes > FEWEST_NODES
            && candidate.schedule.expand(&self.environment_of(FEWEST_NODES), 0).is_ok()
        {
            versions.push(Candidate { nodes: FEWEST_NODES, ..candidate.clone() });
        }
        versions.extend(candidate.schedule.simpler(&environment).into_iter().map(with_schedule));
        versions
    }

    fn environment_of(&self, nodes: usize) -> Environment {
        let mut environment = self.environment.clone();
        environment.node_names.truncate(nodes);
        environment.allows_clock_jumps.truncate(nodes);
        environment
    }
}

fn identity(candidate: &Candidate) -> String {
    format!("{} {:?}", candidate.nodes, candidate.schedule.steps)
}
