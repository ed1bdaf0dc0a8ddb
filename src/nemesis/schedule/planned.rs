//! The schedules that a hunt tries on purpose: a survey of single faults, and the follow-ups of a
//! near miss. It knows no fault and no system by name.

use std::time::Duration;

use fastrand::Rng;

use super::edit::Steps;
use super::explore::{Explorer, FIRST_WAIT};
use super::section::Schedule;
use super::written::{FaultKeys, WrittenStep, WrittenTarget};
use crate::nemesis::fault::{LONGEST_DRAWN_TIME, MixDraw, rounded};
use crate::nemesis::fault_kind::FaultKind;
use crate::nemesis::target::{ALL, TargetWord};

/// The survey tries each fault on one node in at most this many forms, such as its directions.
const MOST_FORMS: usize = 3;
/// This many draws are all but sure to bring up each of three forms.
const DRAWS_FOR_FORMS: usize = 30;

impl Schedule {
    /// Each fault's keys without their sizes and times, as in `direction=in fault=lag ramp target=leader`.
    pub fn forms(&self) -> Vec<String> {
        let without_size = |(key, value): (&String, &toml::Value)| match value.as_str() {
            Some(word) if word.starts_with(char::is_alphabetic) => format!("{key}={word}"),
            _ => key.clone(),
        };
        let form = |step: &toml::Table| {
            let keys = step.iter().filter(|(key, _)| *key != "name");
            let mut keys: Vec<String> = keys.map(without_size).collect();
            keys.sort();
            keys.join(" ")
        };
        self.steps.iter().filter(|step| step.contains_key("fault")).map(form).collect()
    }

    /// The name of each fault, in order.
    pub fn fault_names(&self) -> Vec<&str> {
        self.steps.iter().filter_map(|step| step.get("fault")?.as_str()).collect()
    }
}

impl Explorer<'_> {
    /// One large fault at a time: each briefly on all nodes, and then each for long on the leader.
    pub fn survey(&self, rng: &mut Rng) -> Vec<Schedule> {
        let brief = (2 * self.system().election_timeout).min(LONGEST_DRAWN_TIME / 4);
        let one_node = self.new_draw(rng, brief).leader_if_any().to_string();
        let mut survey = Vec::new();
        for (target, duration, most) in
            [(ALL, brief, 1), (&one_node, self.long_duration(), MOST_FORMS)]
        {
            for kind in &self.kinds {
                let mut forms: Vec<Schedule> = Vec::new();
                for _ in 0..DRAWS_FOR_FORMS {
                    let fault = self.large_fault(kind, target, duration, rng);
                    let steps = Steps(vec![Steps::wait(FIRST_WAIT), fault]);
                    let is_new = |schedule: &Schedule| {
                        survey.iter().chain(&forms).all(|other| other.forms() != schedule.forms())
                    };
                    let new = steps.to_schedule(self.environment).filter(is_new);
                    forms.extend(new);
                }
                survey.extend(forms.into_iter().take(most));
            }
        }
        survey
    }

    /// `parent` with its faults twice as long.
    pub fn longer(&self, parent: &Schedule) -> Option<Schedule> {
        let mut steps = Steps::of(parent);
        for keys in steps.faults_mut() {
            keys.duration = keys.duration.map(|time| (2 * time).min(LONGEST_DRAWN_TIME).max(time));
            keys.overlap = keys.overlap.map(|time| 2 * time);
        }
        let longer = steps.to_schedule(self.environment)?;
        (self.is_within_limits(&steps) && longer.steps != parent.steps).then_some(longer)
    }

    /// `parent` with the fault `name` on the nodes of its last fault, halfway through that fault.
    pub fn strike_again(&self, parent: &Schedule, name: &str, rng: &mut Rng) -> Option<Schedule> {
        let kind = self.kinds.iter().find(|kind| kind.name == name)?;
        // This is long enough for an election, so that the fault's heal falls within the other fault too.
        let duration = (4 * self.system().election_timeout).min(LONGEST_DRAWN_TIME);
        self.first_valid(|| {
            let mut steps = Steps::of(parent);
            let last = steps.fault_places().pop()?;
            let overlap = rounded(steps.keys(last)?.duration? / 2);
            let target = steps.name(last)?;
            steps.0.push(self.large_fault(kind, &target, duration, rng));
            steps.keys_mut(last + 1)?.overlap = Some(overlap);
            Some(steps)
        })
    }

    /// `parent`, and on the heels of its last heal a long fault of one of the kinds with these `names`.
    pub fn strike_after(
        &self,
        parent: &Schedule,
        names: &[&str],
        rng: &mut Rng,
    ) -> Option<Schedule> {
        self.first_valid(|| {
            let name = *rng.choice(names)?;
            let kind = self.kinds.iter().find(|kind| kind.name == name)?;
            let target = self.new_draw(rng, self.long_duration()).leader_if_any().to_string();
            let mut steps = Steps::of(parent);
            steps.0.push(Steps::wait(FIRST_WAIT));
            steps.0.push(self.large_fault(kind, &target, self.long_duration(), rng));
            Some(steps)
        })
    }

    /// Long enough for the timers that are slower than the election's, and for a stall to be an outage.
    fn long_duration(&self) -> Duration {
        (20 * self.system().election_timeout).min(2 * LONGEST_DRAWN_TIME / 3)
    }

    fn large_fault(
        &self,
        kind: &FaultKind,
        target: &str,
        duration: Duration,
        rng: &mut Rng,
    ) -> WrittenStep {
        let mut draw = MixDraw { is_plain_and_large: true, ..self.new_draw(rng, duration) };
        let fault = (kind.explore)(&mut draw);
        let has_own_target = draw.target != TargetWord::Random;
        let target = if has_own_target { draw.target.to_string() } else { target.to_owned() };
        let keys = FaultKeys {
            fault: kind.name.to_owned(),
            target: Some(WrittenTarget::One(target)),
            duration: draw.duration,
            ..FaultKeys::default()
        };
        WrittenStep::Fault(keys, fault)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::nemesis::fixtures::environment;

    fn paused_leader() -> Schedule {
        let text = "steps = [{ fault = 'pause', target = 'leader', duration = '10s' }]";
        toml::from_str(text).unwrap()
    }

    #[test]
    fn the_survey_has_every_fault_alone_and_each_direction_of_a_link() {
        let environment = environment(3);
        let explorer = Explorer::new(&environment, &[], false).unwrap();
        let survey = explorer.survey(&mut Rng::with_seed(1));
        let forms: Vec<String> = survey.iter().flat_map(Schedule::forms).collect();
        assert_eq!(BTreeSet::from_iter(&forms).len(), survey.len());
        let names: BTreeSet<&str> = survey.iter().flat_map(Schedule::fault_names).collect();
        assert_eq!(names, BTreeSet::from_iter(explorer.fault_names()));
        for form in ["direction=in ", "direction=out ", ""] {
            assert!(forms.contains(&format!("{form}duration fault=partition target=leader")));
        }
        assert!(forms.contains(&"duration fault=pause target=all".to_owned()));
    }

    #[test]
    fn the_follow_ups_last_longer_or_strike_again_or_strike_after_the_heal() {
        let environment = environment(3);
        let explorer = Explorer::new(&environment, &[], false).unwrap();
        let mut rng = Rng::with_seed(1);
        let longer = explorer.longer(&paused_leader()).unwrap();
        assert_eq!(longer.steps[0]["duration"].as_str(), Some("20s"));

        let again = explorer.strike_again(&paused_leader(), "partition", &mut rng).unwrap();
        assert_eq!(again.steps[1]["target"], again.steps[0]["name"]);
        assert_eq!(again.steps[1]["overlap"].as_str(), Some("5s"));
        assert!(explorer.strike_again(&paused_leader(), "remove", &mut rng).is_none());

        let after = explorer.strike_after(&paused_leader(), &["kill"], &mut rng).unwrap();
        assert_eq!(after.fault_names(), ["pause", "kill"]);
        assert!(after.steps[1].contains_key("wait"));
    }
}
