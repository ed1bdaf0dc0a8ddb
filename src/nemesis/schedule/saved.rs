//! Writes the steps that a run carries out as a schedule that another run can take.
//!
//! The text grows a step at a time, so that it is a whole schedule wherever the run stops.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use toml::Table;

use super::seed::StepSeed;
use super::step::{FaultStep, Step};
use super::written::WrittenStep;
use crate::ids::{NodeId, PerSystem, SystemId};
use crate::nemesis::environment::Environment;
use crate::nemesis::target::{ALL, TRIGGER, Target, TargetWord};
use crate::nemesis::trigger::{Trigger, WrittenTrigger};

pub(crate) struct SavedSchedule<'a> {
    environment: &'a Environment,
    used_names: HashSet<String>,
    /// For each step's name: how often the step was saved, and the name that it last got.
    renamed: HashMap<String, (usize, String)>,
    /// The duration of the step before, if that was a fault and was carried out.
    previous_duration: Option<Duration>,
}

impl<'a> SavedSchedule<'a> {
    /// The text that comes before the steps.
    pub const HEADER: &'static str = "\
        # To inject these faults again: keelhaul run SCENARIO --set nemesis.use=THIS_FILE\n\
        description = \"The steps that a run carried out\"\n\
        unrolled = true\n";

    pub fn new(environment: &'a Environment) -> SavedSchedule<'a> {
        SavedSchedule {
            environment,
            // A step with one of these names would change what that target means in the next pass.
            used_names: HashSet::from([ALL, TRIGGER].map(String::from)),
            renamed: HashMap::new(),
            previous_duration: None,
        }
    }

    /// The text of a wait, a condition or a check.
    pub fn add_step(&mut self, step: &Step) -> String {
        self.add(&step.to_written())
    }

    /// The text of a fault that is about to be injected on `targets`, while `leaders` lead.
    pub fn add_fault(
        &mut self,
        step: &FaultStep,
        seed: StepSeed,
        targets: &[NodeId],
        leaders: &PerSystem<Option<NodeId>>,
    ) -> String {
        let mut keys = step.keys.clone();
        keys.seed = Some(seed);
        // The step that this one was to overlap may have been skipped, or have been a mix.
        keys.overlap = keys.overlap.min(self.previous_duration);
        // The nodes that `random` entries fell on are the last of the targets.
        let mut random_nodes = targets.iter().rev().copied();
        let mut has_new_role = false;
        for (text, entry) in keys.target_entries_mut().iter_mut().zip(step.target.entries()) {
            if let Target::SameAs(name) = entry
                && let Some((_, latest)) = self.renamed.get(name)
            {
                text.clone_from(latest);
            } else if *entry == Target::Random
                && let Some(node) = random_nodes.next()
                && let Some(role) = self.role_of(node, step.system, leaders)
            {
                *text = role.to_string();
                has_new_role = true;
            }
        }
        keys.when = self.saved_trigger(step);
        let systems = &self.environment.systems;
        if has_new_role && systems.len() > 1 {
            // The node may lead another system, which a `follower` without `of` would rule out.
            keys.of = Some(systems[step.system].name.clone());
        }
        self.add(&WrittenStep::Fault(keys, step.fault.clone()))
    }

    /// The step's `when`, with the name that an earlier step was saved under.
    fn saved_trigger(&self, step: &FaultStep) -> Option<WrittenTrigger> {
        let latest = |name: &String| self.renamed.get(name).map(|(_, latest)| latest.clone());
        match step.when.as_ref()? {
            Trigger::Confirmed(name) => {
                Some(WrittenTrigger::Confirmed { confirmed: latest(name)? })
            }
            Trigger::Log { pattern, on: Target::SameAs(name) } => {
                Some(WrittenTrigger::Log { log: pattern.to_string(), on: latest(name) })
            }
            Trigger::Election(_) | Trigger::Log { .. } => step.keys.when.clone(),
        }
    }

    /// Notes that a fault found no target, or that its trigger never came. It is left out.
    pub fn skip_fault(&mut self) {
        self.previous_duration = None;
    }

    /// The role that replaces the target `random`. Another run elects another leader, so it is the
    /// role that repeats the fault, and not the node. While nobody leads there are no roles, and
    /// the step's seed chooses the same node again.
    fn role_of(
        &self,
        node: NodeId,
        system: SystemId,
        leaders: &PerSystem<Option<NodeId>>,
    ) -> Option<TargetWord> {
        let leader = leaders[system].filter(|_| self.environment.systems[system].has_leader)?;
        Some(if node == leader { TargetWord::Leader } else { TargetWord::Follower })
    }

    fn add(&mut self, step: &WrittenStep) -> String {
        self.previous_duration = step.duration();
        let mut table = step.to_table();
        if let Some(name) = step.name() {
            table.insert("name".to_owned(), self.unique_name(name).into());
        }
        let document = Table::from_iter([("steps".to_owned(), vec![table].into())]);
        format!("\n{document}")
    }

    /// A step is saved once in each pass, and no two steps may share a name. So `cut` is followed
    /// by `cut-2`. A new name also avoids the nodes' names, which would win over it as a target.
    fn unique_name(&mut self, name: &str) -> String {
        let (count, latest) = self.renamed.entry(name.to_owned()).or_default();
        loop {
            *count += 1;
            *latest = if *count == 1 { name.to_owned() } else { format!("{name}-{count}") };
            let is_a_node = *count > 1 && self.environment.node_names.contains(latest);
            if !is_a_node && self.used_names.insert(latest.clone()) {
                return latest.clone();
            }
        }
    }
}
