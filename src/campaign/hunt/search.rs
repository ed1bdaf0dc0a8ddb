//! Chooses the next schedule from what the earlier ones did. Pure.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::analysis::behaviours::Behaviour;
use crate::nemesis::schedule::{Explorer, Schedule};

/// These limits keep a hunt's memory and its state's file from growing without end.
const MOST_KEPT_SCHEDULES: usize = 300;
const MOST_BEHAVIOURS: usize = 50_000;
/// A schedule that has only faults which always repeat a failure is still drawn this often.
const LEAST_CHANCE: f64 = 0.05;
const MOST_DRAWS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Search {
    /// In how many trials each behaviour was seen.
    sightings: BTreeMap<Behaviour, u32>,
    kept: Vec<KeptSchedule>,
    /// By the fault and its target, such as `kill on leader`.
    records: BTreeMap<String, TrialRecord>,
}

/// A schedule that was the first to show some behaviours.
#[derive(Serialize, Deserialize)]
struct KeptSchedule {
    schedule: Schedule,
    firsts: Vec<Behaviour>,
    mutations: u32,
}

/// What became of the trials that had something in common.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TrialRecord {
    trials: u32,
    /// The trials that were wasted, mostly on a failure that is known or was found before.
    wasted: u32,
}

impl TrialRecord {
    pub fn count(&mut self, was_wasted: bool) {
        self.trials += 1;
        self.wasted += u32::from(was_wasted);
    }

    pub fn chance_to_be_tried(&self) -> f64 {
        let useful_share = 1.0 - f64::from(self.wasted) / (f64::from(self.trials) + 0.5);
        useful_share.powi(2).max(LEAST_CHANCE)
    }
}

/// The place of one of the `weights`, each as likely as it is large.
pub(super) fn weighted_choice(weights: &[f64], rng: &mut Rng) -> Option<usize> {
    let mut remaining = rng.f64() * weights.iter().sum::<f64>();
    weights.iter().position(|weight| {
        remaining -= weight;
        remaining <= 0.0
    })
}

impl Search {
    pub fn behaviour_count(&self) -> usize {
        self.sightings.len()
    }

    /// Counts a trial's behaviours, and returns how many were new. Only a schedule that was not
    /// wasted is kept, since the mutations of another would be wasted too.
    pub fn learn(
        &mut self,
        schedule: &Schedule,
        behaviours: &BTreeSet<Behaviour>,
        was_wasted: bool,
    ) -> usize {
        let faults = BTreeSet::from_iter(schedule.faults_on_targets());
        for fault in &faults {
            self.records.entry(fault.clone()).or_default().count(was_wasted);
        }
        let mut firsts = Vec::new();
        for &behaviour in behaviours {
            if let Some(count) = self.sightings.get_mut(&behaviour) {
                *count += 1;
            } else if self.sightings.len() < MOST_BEHAVIOURS {
                self.sightings.insert(behaviour, 1);
                firsts.push(behaviour);
            }
        }
        let new_count = firsts.len();
        if new_count > 0 && !faults.is_empty() && !was_wasted {
            self.kept.push(KeptSchedule { schedule: schedule.clone(), firsts, mutations: 0 });
        }
        if self.kept.len() > MOST_KEPT_SCHEDULES {
            let promises = self.promises();
            let least = (0..promises.len()).min_by(|&a, &b| promises[a].total_cmp(&promises[b]));
            self.kept.swap_remove(least.unwrap_or(0));
        }
        new_count
    }

    /// Half of the time a mutation of a kept schedule, unless `is_blind`, and otherwise a new one.
    pub fn next(
        &mut self,
        explorer: &Explorer,
        faults: &[&str],
        is_blind: bool,
        rng: &mut Rng,
    ) -> Option<Schedule> {
        let parent = if is_blind || rng.bool() { None } else { self.choose_parent(rng) };
        let mut drawn = None;
        for _ in 0..MOST_DRAWS {
            let mutation = parent.as_ref().and_then(|parent| explorer.mutate(parent, faults, rng));
            let schedule = drawn.insert(mutation.or_else(|| explorer.draw(faults, rng))?);
            if rng.f64() < self.chance_to_be_tried(schedule) {
                break;
            }
        }
        drawn
    }

    /// This steers away from the faults whose trials have mostly been wasted.
    fn chance_to_be_tried(&self, schedule: &Schedule) -> f64 {
        let faults = schedule.faults_on_targets();
        let records = faults.iter().filter_map(|fault| self.records.get(fault));
        records.map(TrialRecord::chance_to_be_tried).fold(1.0, f64::min)
    }

    /// A schedule is promising while its behaviours are rare and it has seldom been mutated.
    fn promises(&self) -> Vec<f64> {
        let promise = |kept: &KeptSchedule| {
            let rarity: f64 =
                kept.firsts.iter().map(|first| 1.0 / f64::from(self.sightings[first])).sum();
            rarity.sqrt() / f64::from(kept.mutations + 2)
        };
        self.kept.iter().map(promise).collect()
    }

    fn choose_parent(&mut self, rng: &mut Rng) -> Option<Schedule> {
        let chosen = weighted_choice(&self.promises(), rng)?;
        self.kept[chosen].mutations += 1;
        Some(self.kept[chosen].schedule.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_fault(fault: &str) -> Schedule {
        let text = format!("steps = [{{ fault = '{fault}', target = 'leader', duration = '1s' }}]");
        toml::from_str(&text).unwrap()
    }

    #[test]
    fn only_a_schedule_that_did_something_new_and_was_not_wasted_is_mutated() {
        let mut search = Search::default();
        let mut rng = Rng::with_seed(1);
        assert_eq!(search.learn(&one_fault("kill"), &[1, 2].into(), true), 2);
        assert_eq!(search.learn(&one_fault("restart"), &[1, 2].into(), false), 0);
        assert!(search.choose_parent(&mut rng).is_none());
        assert_eq!(search.learn(&one_fault("pause"), &[2, 3].into(), false), 1);
        assert_eq!(
            search.choose_parent(&mut rng).unwrap().faults_on_targets(),
            ["pause on leader"]
        );
    }

    #[test]
    fn a_fault_that_repeats_a_failure_is_drawn_seldom_and_another_as_often_as_before() {
        let mut search = Search::default();
        for _ in 0..5 {
            search.learn(&one_fault("kill"), &BTreeSet::new(), true);
            search.learn(&one_fault("pause"), &BTreeSet::new(), false);
        }
        assert_eq!(search.chance_to_be_tried(&one_fault("kill")), LEAST_CHANCE);
        assert_eq!(search.chance_to_be_tried(&one_fault("pause")), 1.0);
    }

    #[test]
    fn memory_stays_flat() {
        let mut search = Search::default();
        for trial in 0..1000 {
            search.learn(&one_fault("kill"), &(trial * 60..trial * 60 + 60).collect(), false);
        }
        assert_eq!(search.kept.len(), MOST_KEPT_SCHEDULES);
        assert_eq!(search.behaviour_count(), MOST_BEHAVIOURS);
    }
}
