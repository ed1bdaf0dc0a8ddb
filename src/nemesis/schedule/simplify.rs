//! The simpler versions of a schedule, among which shrinking looks for one that still fails.

use std::time::Duration;

use super::edit::Steps;
use super::section::Schedule;
use super::written::{FaultKeys, WrittenStep, WrittenTarget};
use crate::nemesis::environment::Environment;
use crate::nemesis::fault::rounded;
use crate::nemesis::target::{ALL, TargetWord};

/// Shorter times would make a schedule no easier to read, and its failure rarer.
const SHORTEST_TO_HALVE: Duration = Duration::from_secs(2);

impl Schedule {
    /// Each fault with its target, as in `kill on leader`.
    pub fn faults_on_targets(&self) -> Vec<String> {
        let mut steps = Steps::of(self);
        let mut targets_by_name = std::collections::HashMap::<String, String>::new();
        let describe = |keys: &mut FaultKeys| {
            let written = keys.target_entries().join(" and ");
            let target = targets_by_name.get(&written).cloned().unwrap_or(written);
            targets_by_name.extend(keys.name.clone().map(|name| (name, target.clone())));
            format!("{} on {target}", keys.fault)
        };
        steps.faults_mut().map(describe).collect()
    }

    /// The same steps as a person would have written them, with no mark of the mix that drew them.
    pub fn as_if_written(&self, environment: &Environment) -> Option<Schedule> {
        let mut steps = Steps::of(self);
        steps.faults_mut().for_each(|keys| keys.drawn = false);
        steps.to_schedule(environment)
    }

    /// The valid versions that have fewer faults, those with the fewest first.
    pub fn with_fewer_faults(&self, environment: &Environment) -> Vec<Schedule> {
        let steps = Steps::of(self);
        let places = steps.fault_places();
        let without = |removed: &[usize]| {
            let mut version = steps.clone();
            removed.iter().rev().for_each(|&place| version.remove(place));
            version
        };
        let mut versions = Vec::new();
        let mut size = places.len().div_ceil(2);
        while size > 0 && places.len() > 1 {
            for chunk in places.chunks(size) {
                versions.push(without(chunk));
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
        // In a short schedule it is often one fault that does it all.
        if places.len() <= 4 {
            for kept in &places {
                let others = Vec::from_iter(places.iter().copied().filter(|place| place != kept));
                versions.push(without(&others));
            }
        }
        versions.sort_by_key(|version| version.fault_places().len());
        self.valid_others(&versions, environment)
    }

    /// The valid versions that have the same faults, and are plainer or shorter in one respect.
    pub fn simpler(&self, environment: &Environment) -> Vec<Schedule> {
        let steps = Steps::of(self);
        let mut unseeded = steps.clone();
        for keys in unseeded.faults_mut() {
            keys.seed = None;
            keys.keep_majority = None;
        }
        let mut versions = vec![unseeded];
        for (place, step) in steps.0.iter().enumerate() {
            for replacement in simpler_steps(step, place) {
                let mut version = steps.clone();
                version.0.splice(place..=place, replacement);
                versions.push(version);
            }
        }
        self.valid_others(&versions, environment)
    }

    fn valid_others(&self, versions: &[Steps], environment: &Environment) -> Vec<Schedule> {
        let mut schedules: Vec<Schedule> = Vec::new();
        for version in versions.iter().filter_map(|version| version.to_schedule(environment)) {
            if schedules.iter().chain([self]).all(|other| other.steps != version.steps) {
                schedules.push(version);
            }
        }
        schedules
    }
}

/// What may take the place of a step. None stands for leaving it out.
fn simpler_steps(step: &WrittenStep, place: usize) -> Vec<Option<WrittenStep>> {
    match step {
        // The first wait lets the workload write something that a fault can lose.
        WrittenStep::Wait(keys) if place == 0 => {
            halved(keys.wait).map(|wait| Some(Steps::wait(wait))).into_iter().collect()
        }
        WrittenStep::Wait(keys) => [None]
            .into_iter()
            .chain(halved(keys.wait).map(|wait| Some(Steps::wait(wait))))
            .collect(),
        WrittenStep::Until(_) | WrittenStep::Check(_) | WrittenStep::Mix(_) => vec![None],
        WrittenStep::Fault(keys, fault) => {
            let with_keys = |keys| Some(WrittenStep::Fault(keys, fault.clone()));
            let with_fault = |fault| Some(WrittenStep::Fault(keys.clone(), fault));
            let versions = simpler_keys(keys).into_iter().map(with_keys);
            versions.chain(fault.simpler().into_iter().map(with_fault)).collect()
        }
    }
}

fn simpler_keys(keys: &FaultKeys) -> Vec<FaultKeys> {
    let mut versions = vec![
        FaultKeys { when: None, within: None, overlap: None, ..keys.clone() },
        FaultKeys { until: None, ..keys.clone() },
        FaultKeys { repeat: None, pause: None, ..keys.clone() },
    ];
    let is_several = |entry: &String| {
        let word = entry.parse();
        entry == ALL
            || matches!(word, Ok(TargetWord::Minority | TargetWord::Majority | TargetWord::Each))
    };
    if keys.target_entries().len() > 1 || keys.target_entries().iter().any(is_several) {
        for word in [TargetWord::Leader, TargetWord::Follower] {
            let target = Some(WrittenTarget::One(word.to_string()));
            versions.push(FaultKeys { target, ..keys.clone() });
        }
    }
    if let Some(half) = keys.duration.and_then(halved) {
        versions.extend(
            halved(half).map(|quarter| FaultKeys { duration: Some(quarter), ..keys.clone() }),
        );
        versions.push(FaultKeys { duration: Some(half), ..keys.clone() });
    }
    versions
}

fn halved(time: Duration) -> Option<Duration> {
    (time >= SHORTEST_TO_HALVE).then(|| rounded(time / 2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nemesis::fixtures::environment;

    fn schedule() -> Schedule {
        let text = r#"steps = [
            { wait = "1s" },
            { name = "first", fault = "pause", target = "leader", duration = "8s" },
            { fault = "partition", target = "first", direction = "in", duration = "4s", overlap = "6s" },
            { fault = "kill", target = "all" },
        ]"#;
        toml::from_str(text).unwrap()
    }

    #[test]
    fn a_fault_takes_over_the_target_of_a_removed_one_that_it_named() {
        let versions = schedule().with_fewer_faults(&environment(3));
        let faults: Vec<String> =
            versions.iter().map(|version| version.faults_on_targets().join(", ")).collect();
        let expected = [
            "kill on all",
            "pause on leader",
            "partition on leader",
            "pause on leader, partition on leader",
            "partition on leader, kill on all",
            "pause on leader, kill on all",
        ];
        assert_eq!(faults, expected);
    }

    #[test]
    fn simplifying_comes_to_an_end_whichever_version_is_taken() {
        let environment = environment(3);
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let next = |schedule: &Schedule| rng.choice(schedule.simpler(&environment));
            let chain: Vec<Schedule> =
                std::iter::successors(Some(schedule()), next).take(30).collect();
            assert!((4..30).contains(&chain.len()), "{seed}");
            assert!(chain.last().unwrap().steps.iter().all(|step| !step.contains_key("overlap")));
        }
    }
}
