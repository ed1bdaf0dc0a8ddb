//! The schedules that a hunt means to try: first a survey, then the follow-ups of near misses. Pure.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::analysis::near_miss::NearMiss;
use crate::nemesis::schedule::{Explorer, Schedule};

/// These limits keep a hunt's memory and its state's file from growing without end.
const MOST_PLANNED: usize = 300;
const MOST_FOLLOWED: usize = 2000;
/// A schedule with more faults is not followed up, since it is unclear which of them mattered.
const MOST_FAULTS_TO_FOLLOW: usize = 2;
/// How many faults are tried on the heels of a heal that left the cluster weak.
const STRIKES_AFTER_A_HEAL: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Agenda {
    planned: Vec<Schedule>,
    /// Each near miss that was followed up, with the forms of the faults that led to it.
    followed: Vec<(NearMiss, Vec<String>)>,
}

impl Agenda {
    pub fn new(survey: Vec<Schedule>) -> Agenda {
        Agenda { planned: survey, followed: Vec::new() }
    }

    /// Takes out the first schedule that is `wanted`, among those with the fewest faults.
    pub fn take(&mut self, wanted: impl Fn(&Schedule) -> bool) -> Option<Schedule> {
        let places = (0..self.planned.len()).filter(|&place| wanted(&self.planned[place]));
        let place = places.min_by_key(|&place| self.planned[place].fault_names().len())?;
        Some(self.planned.remove(place))
    }

    /// Plans what to try after a near miss, unless some of these faults have led to it before.
    pub fn follow_up(
        &mut self,
        near_miss: NearMiss,
        schedule: &Schedule,
        explorer: &Explorer,
        faults: &[&str],
        rng: &mut Rng,
    ) {
        let forms = schedule.forms();
        let is_old = self.followed.iter().any(|(kind, earlier)| {
            *kind == near_miss && earlier.iter().all(|form| forms.contains(form))
        });
        let has_room = self.planned.len() < MOST_PLANNED && self.followed.len() < MOST_FOLLOWED;
        if is_old || !has_room || !(1..=MOST_FAULTS_TO_FOLLOW).contains(&forms.len()) {
            return;
        }
        self.followed.push((near_miss, forms));
        let follow_ups: Vec<Option<Schedule>> = match near_miss {
            NearMiss::Stall => {
                faults.iter().map(|name| explorer.strike_again(schedule, name, rng)).collect()
            }
            NearMiss::LongOutage => vec![explorer.longer(schedule)],
            NearMiss::WeakAfterHeal => (0..STRIKES_AFTER_A_HEAL)
                .map(|_| explorer.strike_after(schedule, faults, rng))
                .collect(),
        };
        // Each goes to a random place behind the survey, so that no near miss has to wait for all
        // the follow-ups of another.
        let survey = self.planned.iter().take_while(|plan| plan.fault_names().len() == 1).count();
        for follow_up in follow_ups.into_iter().flatten() {
            self.planned.insert(rng.usize(survey..=self.planned.len()), follow_up);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nemesis::fixtures::environment;

    fn schedule(faults: &[&str]) -> Schedule {
        let step = |fault| format!("{{ fault = '{fault}', target = 'leader', duration = '8s' }}");
        let steps: Vec<String> = faults.iter().map(step).collect();
        toml::from_str(&format!("steps = [{}]", steps.join(", "))).unwrap()
    }

    #[test]
    fn the_survey_comes_first_and_a_near_miss_is_followed_up_once() {
        let environment = environment(3);
        let explorer = Explorer::new(&environment, &[], false).unwrap();
        let mut rng = Rng::with_seed(1);
        let mut agenda = Agenda::new(vec![schedule(&["kill"])]);
        for faults in [&["pause"][..], &["pause"], &["kill", "pause"]] {
            let stalled = schedule(faults);
            agenda.follow_up(NearMiss::Stall, &stalled, &explorer, &["partition"], &mut rng);
        }
        let taken: Vec<Schedule> = std::iter::from_fn(|| agenda.take(|_| true)).collect();
        let faults: Vec<Vec<&str>> = taken.iter().map(Schedule::fault_names).collect();
        assert_eq!(faults, [&["kill"][..], &["pause", "partition"]]);
    }
}
