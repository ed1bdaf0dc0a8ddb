//! A step that has been validated, and is ready to be carried out.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::seed::StepSeed;
use super::written::{CheckKeys, FaultKeys, UntilKeys, WaitKeys, WrittenStep};
use crate::ids::SystemId;
use crate::nemesis::fault_kind::AnyFault;
use crate::nemesis::need::Need;
use crate::nemesis::target::Target;
use crate::nemesis::trigger::Trigger;
use crate::time::nanos;
use crate::words::format_duration;

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Wait(WaitKeys),
    Until(UntilKeys, SystemId),
    Check(CheckKeys, SystemId),
    Fault(Box<FaultStep>),
}

#[derive(Clone, Debug)]
pub(crate) struct FaultStep {
    pub keys: FaultKeys,
    pub fault: Arc<dyn AnyFault>,
    pub target: Target,
    pub when: Option<Trigger>,
    /// The system whose servers, leader and conditions the step is about.
    pub system: SystemId,
}

impl Step {
    pub fn as_fault(&self) -> Option<&FaultStep> {
        if let Step::Fault(step) = self { Some(step) } else { None }
    }

    pub(super) fn to_written(&self) -> WrittenStep {
        match self {
            Step::Wait(keys) => WrittenStep::Wait(keys.clone()),
            Step::Until(keys, _) => WrittenStep::Until(keys.clone()),
            Step::Check(keys, _) => WrittenStep::Check(keys.clone()),
            Step::Fault(step) => step.to_written(),
        }
    }
}

impl FaultStep {
    /// Zero for a fault that is healed as soon as it is confirmed.
    pub fn duration(&self) -> Duration {
        self.keys.duration.unwrap_or_default()
    }

    /// Whether it strikes right after an event, or on all the nodes of a list at the same moment.
    pub fn must_strike_promptly(&self) -> bool {
        self.when.is_some() || matches!(self.target, Target::All | Target::List(_))
    }

    pub(super) fn to_written(&self) -> WrittenStep {
        WrittenStep::Fault(self.keys.clone(), self.fault.clone())
    }
}

/// What the faults among `steps` need, in the order of the steps, each with its fault's system.
pub(crate) fn needs(steps: &[Step]) -> impl Iterator<Item = (SystemId, Need)> {
    let faults = steps.iter().filter_map(Step::as_fault);
    faults.flat_map(|step| step.fault.needs().iter().map(|&need| (step.system, need)))
}

/// The steps of every pass, each with its own `seed` or else with one drawn from the run's.
///
/// Every step draws one, whether or not it uses it, so that a step's seed depends on its place
/// alone and not on what happened before it.
pub(crate) fn with_seeds(
    steps: &[Step],
    passes: u16,
    run_seed: u64,
    node_count: usize,
) -> impl Iterator<Item = (&Step, StepSeed)> {
    let mut rng = Rng::with_seed(run_seed);
    let all_passes = std::iter::repeat_n(steps, passes.into()).flatten();
    all_passes.map(move |step| {
        let drawn = StepSeed::next(&mut rng, node_count);
        let own = step.as_fault().and_then(|fault| fault.keys.seed);
        (step, own.unwrap_or(drawn))
    })
}

fn in_words(time: Duration) -> String {
    format_duration(nanos(time))
}

/// The step's line in the output of `--dry-run`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::Wait(keys) => write!(f, "wait {}", in_words(keys.wait)),
            Step::Until(keys, _) => {
                write!(f, "wait until {}, for at most {}", keys.until, in_words(keys.within()))
            }
            Step::Check(keys, _) => write!(f, "check on every host: {}", keys.check.trim()),
            Step::Fault(step) => step.fmt(f),
        }
    }
}

impl fmt::Display for FaultStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let target = self.keys.target_entries().join("` and `");
        write!(f, "{} on `{target}`", self.keys.fault)?;
        if !self.duration().is_zero() {
            write!(f, " for {}", in_words(self.duration()))?;
        }
        let not_listed = ["fault", "target", "duration", "keep_majority", "drawn"];
        for (key, value) in self.to_written().to_table() {
            if !not_listed.contains(&key.as_str()) {
                // JSON keeps a command of several lines on one.
                write!(f, ", {key} = {}", serde_json::json!(value))?;
            }
        }
        Ok(())
    }
}
