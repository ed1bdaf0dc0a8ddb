//! The schedules that a hunt means to try: first a survey, then the follow-ups of near misses. Pure.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::search::{TrialRecord, weighted_choice};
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
    survey: Vec<Schedule>,
    follow_ups: Vec<(NearMiss, Schedule)>,
    /// Each near miss that was followed up, with the forms of the faults that led to it.
    followed: Vec<(NearMiss, Vec<String>)>,
    /// What became of the follow-ups of each kind of near miss.
    records: BTreeMap<NearMiss, TrialRecord>,
}

impl Agenda {
    pub fn new(survey: Vec<Schedule>) -> Agenda {
        Agenda { survey, ..Agenda::default() }
    }

    /// Takes out the survey's next schedule that has only these `faults`, or else a follow-up, which
    /// comes with its near miss.
    pub fn take(&mut self, faults: &[&str], rng: &mut Rng) -> Option<(Schedule, Option<NearMiss>)> {
        let is_usable =
            |schedule: &Schedule| schedule.fault_names().iter().all(|name| faults.contains(name));
        if let Some(place) = self.survey.iter().position(is_usable) {
            return Some((self.survey.remove(place), None));
        }
        // This favours short schedules, and steers away from follow-ups that repeat a failure.
        let weight = |(near_miss, schedule): &(NearMiss, Schedule)| {
            let chance = self.records.get(near_miss).map_or(1.0, TrialRecord::chance_to_be_tried);
            chance / (schedule.fault_names().len() as f64).powi(4)
        };
        let weights: Vec<f64> = self.follow_ups.iter().map(weight).collect();
        let (near_miss, schedule) = self.follow_ups.swap_remove(weighted_choice(&weights, rng)?);
        Some((schedule, Some(near_miss)))
    }

    /// Counts a trial that followed up a near miss of this kind.
    pub fn learn(&mut self, near_miss: NearMiss, was_wasted: bool) {
        self.records.entry(near_miss).or_default().count(was_wasted);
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
        let has_room = self.follow_ups.len() < MOST_PLANNED && self.followed.len() < MOST_FOLLOWED;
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
        self.follow_ups.extend(follow_ups.into_iter().flatten().map(|next| (near_miss, next)));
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
        let taken = Vec::from_iter(std::iter::from_fn(|| agenda.take(&["kill"], &mut rng)));
        let faults: Vec<Vec<&str>> = taken.iter().map(|(next, _)| next.fault_names()).collect();
        assert_eq!(faults, [&["kill"][..], &["pause", "partition"]]);
    }

    #[test]
    fn follow_ups_that_repeat_a_failure_wait_for_the_others() {
        let mut agenda = Agenda::default();
        for _ in 0..20 {
            agenda.follow_ups.push((NearMiss::Stall, schedule(&["pause"])));
            agenda.follow_ups.push((NearMiss::WeakAfterHeal, schedule(&["kill"])));
            agenda.learn(NearMiss::WeakAfterHeal, true);
        }
        let mut rng = Rng::with_seed(1);
        let first = (0..10).filter_map(|_| agenda.take(&[], &mut rng)?.1);
        assert!(first.filter(|&near_miss| near_miss == NearMiss::Stall).count() >= 8);
    }
}
