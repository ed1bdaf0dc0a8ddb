//! Changing a schedule's steps, so that those which refer to each other still fit together.

use std::time::Duration;

use super::section::Schedule;
use super::written::{FaultKeys, WaitKeys, WrittenStep};
use crate::nemesis::environment::Environment;
use crate::nemesis::trigger::WrittenTrigger;

#[derive(Clone, Default)]
pub(super) struct Steps(pub Vec<WrittenStep>);

impl Steps {
    pub fn of(schedule: &Schedule) -> Steps {
        Steps(schedule.read_steps().unwrap_or_default())
    }

    /// The schedule of these steps, if it is valid.
    pub fn to_schedule(&self, environment: &Environment) -> Option<Schedule> {
        let mut tidy = self.clone();
        tidy.join_waits();
        tidy.shorten_overlaps();
        tidy.drop_unused_names();
        let steps = tidy.0.iter().map(WrittenStep::to_table).collect();
        let schedule = Schedule { steps, ..Schedule::default() };
        schedule.expand(environment, 0).is_ok().then_some(schedule)
    }

    /// The place of each fault among the steps.
    pub fn fault_places(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&place| self.keys(place).is_some()).collect()
    }

    pub fn keys(&self, place: usize) -> Option<&FaultKeys> {
        if let WrittenStep::Fault(keys, _) = self.0.get(place)? { Some(keys) } else { None }
    }

    pub fn keys_mut(&mut self, place: usize) -> Option<&mut FaultKeys> {
        if let WrittenStep::Fault(keys, _) = self.0.get_mut(place)? { Some(keys) } else { None }
    }

    pub fn faults_mut(&mut self) -> impl Iterator<Item = &mut FaultKeys> {
        self.0.iter_mut().filter_map(|step| match step {
            WrittenStep::Fault(keys, _) => Some(keys),
            WrittenStep::Wait(_)
            | WrittenStep::Until(_)
            | WrittenStep::Check(_)
            | WrittenStep::Mix(_) => None,
        })
    }

    pub fn wait(time: Duration) -> WrittenStep {
        WrittenStep::Wait(WaitKeys { name: None, wait: time })
    }

    /// Removes a step. A later one that took its node takes over its target.
    pub fn remove(&mut self, place: usize) {
        let WrittenStep::Fault(removed, _) = self.0.remove(place) else { return };
        if let Some(next) = self.keys_mut(place) {
            next.overlap = None;
            // The event that the next fault waited for was most likely this fault's doing.
            next.when = None;
            next.within = None;
        }
        let Some(name) = &removed.name else { return };
        for keys in self.faults_mut() {
            if keys.target_entries().contains(name) {
                keys.target.clone_from(&removed.target);
                keys.seed = removed.seed;
            }
            if step_in_trigger(keys) == Some(name) {
                keys.when = None;
                keys.within = None;
            }
        }
    }

    /// Gives the fault at `place` a name, if it has none, and returns its name.
    pub fn name(&mut self, place: usize) -> Option<String> {
        let kind = &self.keys(place)?.fault;
        let mut names = (1..).map(|number| format!("{kind}-{number}"));
        let free = names.find(|name| self.0.iter().all(|step| step.name() != Some(name)))?;
        Some(self.keys_mut(place)?.name.get_or_insert(free).clone())
    }

    /// Of waits in a row only the longest stays, and one at the end goes.
    fn join_waits(&mut self) {
        self.0.dedup_by(|later, earlier| {
            let (WrittenStep::Wait(later), WrittenStep::Wait(earlier)) = (later, earlier) else {
                return false;
            };
            earlier.wait = earlier.wait.max(later.wait);
            true
        });
        self.0.pop_if(|last| matches!(last, WrittenStep::Wait(_)));
    }

    fn shorten_overlaps(&mut self) {
        for place in 0..self.0.len() {
            let room = place.checked_sub(1).and_then(|before| self.0[before].duration());
            if let Some(keys) = self.keys_mut(place) {
                keys.overlap = keys.overlap.min(room);
            }
        }
    }

    fn drop_unused_names(&mut self) {
        let mut used = Vec::new();
        for keys in self.faults_mut() {
            used.extend(keys.target_entries().iter().chain(step_in_trigger(keys)).cloned());
        }
        for keys in self.faults_mut() {
            keys.name.take_if(|name| !used.contains(name));
        }
    }
}

/// The name of the step or the node that a fault's `when` is about.
fn step_in_trigger(keys: &FaultKeys) -> Option<&String> {
    match keys.when.as_ref()? {
        WrittenTrigger::Confirmed { confirmed } => Some(confirmed),
        WrittenTrigger::Log { on, .. } => on.as_ref(),
        WrittenTrigger::Election(_) => None,
    }
}
