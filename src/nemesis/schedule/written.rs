//! A step as it is written, read from its table. docs/faults.md has the meaning of each key.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::seed::StepSeed;
use crate::config_error::{Checked, Problem, require, unknown};
use crate::nemesis::condition::Condition;
use crate::nemesis::fault_kind::AnyFault;
use crate::nemesis::faults::FAULTS;
use crate::nemesis::keys;
use crate::nemesis::trigger::WrittenTrigger;

/// The value of `fault` that makes a step a mix.
const MIX: &str = "mix";
/// Far above any real test, and far below where sums of times overflow.
const LONGEST_TIME: Duration = Duration::from_secs(30 * 24 * 3600);
const DEFAULT_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) enum WrittenStep {
    Wait(WaitKeys),
    Until(UntilKeys),
    Check(CheckKeys),
    Fault(FaultKeys, Arc<dyn AnyFault>),
    Mix(MixKeys),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WaitKeys {
    pub name: Option<String>,
    #[serde(with = "humantime_serde")]
    pub wait: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UntilKeys {
    pub name: Option<String>,
    pub until: Condition,
    #[serde(default, with = "humantime_serde")]
    within: Option<Duration>,
    pub of: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CheckKeys {
    pub name: Option<String>,
    pub check: String,
    #[serde(default, with = "humantime_serde")]
    within: Option<Duration>,
    pub of: Option<String>,
}

/// The keys that every fault takes. Its own keys are the fields of its struct.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FaultKeys {
    pub name: Option<String>,
    pub until: Option<Condition>,
    pub fault: String,
    pub target: Option<WrittenTarget>,
    pub of: Option<String>,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub overlap: Option<Duration>,
    pub when: Option<WrittenTrigger>,
    #[serde(with = "humantime_serde")]
    pub within: Option<Duration>,
    pub repeat: Option<NonZeroU16>,
    #[serde(with = "humantime_serde")]
    pub pause: Option<Duration>,
    pub keep_majority: Option<bool>,
    /// A mix drew the step. The run needs no single such step, so it may be skipped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drawn: bool,
    pub seed: Option<StepSeed>,
}

/// The value of `target`: words such as `leader`, and names of nodes and of steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a target is a word or a name in quotes, or a list of them")]
pub(crate) enum WrittenTarget {
    One(String),
    List(Vec<String>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct MixKeys {
    pub name: Option<String>,
    fault: String,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    pub faults: Option<Vec<String>>,
    #[serde(with = "humantime_serde")]
    pub pause: Option<Duration>,
    pub keep_majority: Option<bool>,
    pub of: Option<String>,
}

impl FaultKeys {
    /// How long the step waits for its trigger.
    pub fn within(&self) -> Duration {
        self.within.unwrap_or(DEFAULT_WITHIN)
    }

    /// The entries of `target`, whether it is a list or not.
    pub fn target_entries(&self) -> &[String] {
        match &self.target {
            None => &[],
            Some(WrittenTarget::One(entry)) => std::slice::from_ref(entry),
            Some(WrittenTarget::List(entries)) => entries,
        }
    }

    pub fn target_entries_mut(&mut self) -> &mut [String] {
        match &mut self.target {
            None => &mut [],
            Some(WrittenTarget::One(entry)) => std::slice::from_mut(entry),
            Some(WrittenTarget::List(entries)) => entries,
        }
    }
}

impl UntilKeys {
    pub fn within(&self) -> Duration {
        self.within.unwrap_or(DEFAULT_WITHIN)
    }
}

impl CheckKeys {
    pub fn within(&self) -> Duration {
        self.within.unwrap_or(DEFAULT_WITHIN)
    }
}

impl WrittenStep {
    pub fn read(table: &Table) -> Checked<WrittenStep> {
        let step = if table.contains_key("fault") {
            read_fault_or_mix(table)?
        } else if table.contains_key("check") {
            require_only(table, "a check", keys::names::<CheckKeys>())?;
            WrittenStep::Check(keys::read(table)?)
        } else if table.contains_key("until") {
            require_only(table, "a condition", keys::names::<UntilKeys>())?;
            WrittenStep::Until(keys::read(table)?)
        } else {
            read_wait(table)?
        };
        for (key, time) in step.times() {
            require(time <= Some(LONGEST_TIME), key, "use a time of at most 30 days")?;
        }
        Ok(step)
    }

    pub fn to_table(&self) -> Table {
        match self {
            WrittenStep::Wait(wait) => keys::write(wait),
            WrittenStep::Until(until) => keys::write(until),
            WrittenStep::Check(check) => keys::write(check),
            WrittenStep::Fault(common, fault) => {
                keys::write(common).into_iter().chain(fault.to_table()).collect()
            }
            WrittenStep::Mix(mix) => keys::write(mix),
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            WrittenStep::Wait(WaitKeys { name, .. })
            | WrittenStep::Until(UntilKeys { name, .. })
            | WrittenStep::Check(CheckKeys { name, .. })
            | WrittenStep::Fault(FaultKeys { name, .. }, _)
            | WrittenStep::Mix(MixKeys { name, .. }) => name.as_deref(),
        }
    }

    /// The `duration` of a fault or a mix.
    pub fn duration(&self) -> Option<Duration> {
        match self {
            WrittenStep::Fault(FaultKeys { duration, .. }, _)
            | WrittenStep::Mix(MixKeys { duration, .. }) => *duration,
            WrittenStep::Wait(_) | WrittenStep::Until(_) | WrittenStep::Check(_) => None,
        }
    }

    /// The keys whose times are added to the clock, with their values.
    fn times(&self) -> Vec<(&'static str, Option<Duration>)> {
        match self {
            WrittenStep::Wait(keys) => vec![("wait", Some(keys.wait))],
            WrittenStep::Until(UntilKeys { within, .. })
            | WrittenStep::Check(CheckKeys { within, .. }) => vec![("within", *within)],
            WrittenStep::Fault(FaultKeys { duration, pause, within, .. }, _) => {
                vec![("duration", *duration), ("pause", *pause), ("within", *within)]
            }
            WrittenStep::Mix(MixKeys { duration, pause, .. }) => {
                vec![("duration", *duration), ("pause", *pause)]
            }
        }
    }
}

fn read_fault_or_mix(table: &Table) -> Checked<WrittenStep> {
    let common: FaultKeys = keys::read(table)?;
    if common.fault == MIX {
        require_only(table, "a mix", keys::names::<MixKeys>())?;
        return Ok(WrittenStep::Mix(keys::read(table)?));
    }
    let Some(kind) = FAULTS.iter().find(|kind| kind.name == common.fault) else {
        let names = FAULTS.iter().map(|kind| kind.name).chain([MIX]);
        return Err(unknown("fault", "fault", &common.fault, names));
    };
    let why = "a fault lasts for its `duration`; give the wait a step of its own";
    require(!table.contains_key("wait"), "wait", why)?;
    let allowed = [keys::names::<FaultKeys>(), (kind.key_names)()].concat();
    require_only(table, &format!("the fault {}", kind.name), &allowed)?;
    Ok(WrittenStep::Fault(common, (kind.read)(table)?))
}

/// Reads a step that has none of the keys which make it something else than a wait.
fn read_wait(table: &Table) -> Checked<WrittenStep> {
    let known = keys_of_all_steps();
    if let Some(key) = table.keys().find(|key| !known.contains(key.as_str())) {
        return Err(unknown(key, "key", key, known));
    }
    let has_other_keys = first_key_outside(table, keys::names::<WaitKeys>()).is_some();
    let why = "a step needs `fault`, `until` or `check`, or else `wait` and nothing more";
    require(table.contains_key("wait") && !has_other_keys, "fault", why)?;
    Ok(WrittenStep::Wait(keys::read(table)?))
}

/// Refuses a key that is not `allowed`: as misplaced if some other step takes it, or else as
/// misspelt. `what` names the kind of step.
fn require_only(table: &Table, what: &str, allowed: &[&str]) -> Checked<()> {
    let Some(key) = first_key_outside(table, allowed) else { return Ok(()) };
    if !keys_of_all_steps().contains(key) {
        return Err(unknown(key, "key", key, allowed));
    }
    let why = format!("{what} takes no `{key}`, only: {}", allowed.join(", "));
    Err((key.to_owned(), Problem::Invalid(why)))
}

fn first_key_outside<'a>(table: &'a Table, allowed: &[&str]) -> Option<&'a str> {
    table.keys().map(String::as_str).find(|key| !allowed.contains(key))
}

fn keys_of_all_steps() -> IndexSet<&'static str> {
    let of_steps = [
        keys::names::<WaitKeys>(),
        keys::names::<UntilKeys>(),
        keys::names::<CheckKeys>(),
        keys::names::<FaultKeys>(),
        keys::names::<MixKeys>(),
    ];
    let of_faults = FAULTS.iter().map(|kind| (kind.key_names)());
    of_steps.into_iter().chain(of_faults).flatten().copied().collect()
}
