//! A scenario's `nemesis` section, and the steps that it comes to.

use std::num::NonZeroU16;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::step::Step;
use super::written::WrittenStep;
use super::{mix, validate};
use crate::config_error::{Checked, Problem, require};
use crate::nemesis::environment::Environment;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Schedule {
    pub description: String,
    pub repeat: Option<NonZeroU16>,
    /// Marks a schedule that a run saved, with every pass written out. When a flag chooses such a
    /// schedule, the scenario's own `repeat` is dropped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unrolled: bool,
    /// Plain tables, since the keys that a step takes depend on its fault.
    pub steps: Vec<toml::Table>,
}

/// What is wrong with one key of one step.
#[derive(Debug, PartialEq)]
pub(crate) struct StepError {
    /// The step's place in the schedule, from 0.
    pub index: usize,
    pub key: String,
    pub problem: Problem,
}

fn in_step<T>(index: usize, checked: Checked<T>) -> Result<T, StepError> {
    checked.map_err(|(key, problem)| StepError { index, key, problem })
}

impl Schedule {
    /// Reads each step's keys, and writes them back in their usual order and spelling. So a
    /// mistake shows before any host is known, and equal schedules compare as equal in bundles.
    pub fn normalize(&mut self) -> Result<(), StepError> {
        self.steps = self.read_steps()?.iter().map(WrittenStep::to_table).collect();
        Ok(())
    }

    /// The steps of all passes, written out. Only the first pass keeps its names, which the later
    /// ones then refer to.
    pub fn of_steps(steps: &[Step], passes: u16) -> Schedule {
        let mut tables: Vec<toml::Table> = Vec::new();
        for pass in 0..passes {
            for step in steps {
                let mut table = step.to_written().to_table();
                table.retain(|key, _| key != "name" || pass == 0);
                tables.push(table);
            }
        }
        Schedule { steps: tables, ..Schedule::default() }
    }

    /// Each step as `--dry-run` words it.
    pub fn in_words(&self, environment: &Environment) -> Vec<String> {
        self.expand(environment, 0).unwrap_or_default().iter().map(Step::to_string).collect()
    }

    pub fn passes(&self) -> u16 {
        self.repeat.map_or(1, u16::from)
    }

    /// Whether it has a mix, or steps that a mix drew in an earlier run.
    pub fn has_mix(&self) -> bool {
        let is_random = |step: &WrittenStep| {
            matches!(step, WrittenStep::Mix(_))
                || matches!(step, WrittenStep::Fault(keys, _) if keys.drawn)
        };
        self.read_steps().is_ok_and(|steps| steps.iter().any(is_random))
    }

    /// The validated steps of one pass, with each mix drawn from `seed`.
    pub fn expand(&self, environment: &Environment, seed: u64) -> Result<Vec<Step>, StepError> {
        let written = self.read_steps()?;
        let mut rng = Rng::with_seed(seed);
        let mut steps = Vec::new();
        for (index, step) in written.iter().enumerate() {
            let expanded = expand_step(step, &written[..index], environment, &mut rng);
            steps.extend(in_step(index, expanded)?);
        }
        Ok(steps)
    }

    pub(super) fn read_steps(&self) -> Result<Vec<WrittenStep>, StepError> {
        let tables = self.steps.iter().enumerate();
        tables.map(|(index, table)| in_step(index, WrittenStep::read(table))).collect()
    }
}

fn expand_step(
    step: &WrittenStep,
    earlier: &[WrittenStep],
    environment: &Environment,
    rng: &mut Rng,
) -> Checked<Vec<Step>> {
    // A mix's name serves only `--set`, so any will do.
    if let Some(name) = step.name().filter(|_| !matches!(step, WrittenStep::Mix(_))) {
        validate::name(name, earlier)?;
    }
    let validated = match step {
        WrittenStep::Mix(keys) => return mix::draw(keys, environment, rng),
        WrittenStep::Wait(keys) => Step::Wait(keys.clone()),
        WrittenStep::Until(keys) => {
            let system = environment.find_system(keys.of.as_deref())?;
            validate::condition(keys.until, &environment.systems[system])?;
            Step::Until(keys.clone(), system)
        }
        WrittenStep::Check(keys) => {
            require(!keys.check.trim().is_empty(), "check", "give the command that must succeed")?;
            Step::Check(keys.clone(), environment.find_system(keys.of.as_deref())?)
        }
        WrittenStep::Fault(keys, fault) => {
            Step::Fault(Box::new(validate::fault(keys, fault, earlier, environment)?))
        }
    };
    Ok(vec![validated])
}
