//! Decides where each trial's schedule comes from. Pure.

use fastrand::Rng;

use super::agenda::Agenda;
use super::state::State;
use super::trials::Candidate;
use crate::analysis::near_miss::NearMiss;
use crate::nemesis::schedule::{Explorer, Schedule};
use crate::scenario::SEED_LIMIT;

/// While the agenda has schedules, this share of the trials takes one.
const SHARE_OF_THE_AGENDA: f64 = 0.75;

/// Draws the candidates of one command.
pub(super) struct Drawing<'a> {
    explorer: &'a Explorer<'a>,
    is_blind: bool,
    nodes: usize,
    rng: Rng,
    /// The first trial of each fault that the hosts may refuse, until that trial is started.
    first_trials: Vec<Schedule>,
}

impl<'a> Drawing<'a> {
    pub fn new(
        explorer: &'a Explorer<'a>,
        is_blind: bool,
        nodes: usize,
        state: &mut State,
    ) -> Self {
        let mut rng = Rng::with_seed(state.random_state);
        let mut survey = explorer.survey(&mut rng);
        let mut first_trials = Vec::new();
        for name in explorer.fault_names() {
            if state.usable_faults.contains_key(name) {
                continue;
            }
            let first = survey.iter().position(|schedule| schedule.fault_names() == [name]);
            if let Some(place) = first.filter(|&place| explorer.may_be_refused(&survey[place])) {
                first_trials.push(survey.remove(place));
            } else {
                state.usable_faults.insert(name.to_owned(), true);
            }
        }
        if !state.has_baseline && !is_blind {
            state.agenda = Agenda::new(survey);
        }
        Drawing { explorer, is_blind, nodes, rng, first_trials }
    }

    /// Each fault that the hosts may refuse comes alone first, so that a refusal names that fault.
    pub fn next(&mut self, state: &mut State) -> Option<Candidate> {
        let faults = self.usable_faults(state);
        if let Some(schedule) = self.first_trials.pop() {
            return Some(self.candidate(schedule, state));
        }
        if self.rng.f64() < SHARE_OF_THE_AGENDA
            && let Some((schedule, follows)) = state.agenda.take(&faults, &mut self.rng)
        {
            return Some(Candidate { follows, ..self.candidate(schedule, state) });
        }
        let schedule = state.search.next(self.explorer, &faults, self.is_blind, &mut self.rng)?;
        Some(self.candidate(schedule, state))
    }

    pub fn candidate(&mut self, schedule: Schedule, state: &mut State) -> Candidate {
        let seed = self.rng.u64(..SEED_LIMIT);
        state.random_state = self.rng.get_seed();
        Candidate { schedule, nodes: self.nodes, seed, follows: None }
    }

    pub fn follow_up(&mut self, near_miss: NearMiss, schedule: &Schedule, state: &mut State) {
        if !self.is_blind {
            let faults = self.usable_faults(state);
            state.agenda.follow_up(near_miss, schedule, self.explorer, &faults, &mut self.rng);
        }
    }

    fn usable_faults(&self, state: &State) -> Vec<&'static str> {
        let mut faults = self.explorer.fault_names();
        faults.retain(|&name| state.usable_faults.get(name) == Some(&true));
        faults
    }
}
