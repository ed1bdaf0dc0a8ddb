//! A schedule of faults, as written and as checked.

use std::fmt;
use std::num::NonZeroU16;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::faults::Kind;
use super::target::Target;
use crate::time::nanos;
use crate::words::format_duration;

/// A scenario's `nemesis` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Schedule {
    pub description: String,
    pub repeat: Option<NonZeroU16>,
    pub steps: Vec<Step>,
}

/// A wait, a condition, a check, a fault or a random mix. docs/faults.md has each key's meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Step {
    pub name: Option<String>,
    #[serde(with = "humantime_serde")]
    pub wait: Option<Duration>,
    pub until: Option<Condition>,
    pub check: Option<String>,
    #[serde(with = "humantime_serde")]
    pub within: Option<Duration>,

    pub fault: Option<String>,
    pub target: Option<String>,
    pub of: Option<String>,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub overlap: Option<Duration>,
    pub repeat: Option<NonZeroU16>,
    #[serde(with = "humantime_serde")]
    pub pause: Option<Duration>,

    pub shape: Option<Shape>,
    pub direction: Option<Direction>,
    pub ports: Option<Vec<Port>>,
    pub percent: Option<u8>,
    #[serde(with = "humantime_serde")]
    pub delay: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub jitter: Option<Duration>,
    pub data: Option<Data>,
    pub damage: Option<Damage>,
    pub offset: Option<jiff::SignedDuration>,
    pub inject: Option<String>,
    pub heal: Option<String>,
    pub confirm: Option<String>,
    pub disables: Option<bool>,

    pub faults: Option<Vec<String>>,
    pub keep_majority: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    /// Some node leads, and no fault keeps it from a majority.
    Leader,
    /// The leader no longer counts some node as a voter.
    Removed,
    /// Every node names the leader and is a voter.
    Healthy,
}

/// Which links a network fault takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    /// Those between the targets and all others.
    #[default]
    Isolate,
    /// The same, with the target in the smaller half.
    Halves,
    /// Those between two halves, which the target alone joins.
    Bridge,
    /// So many that each node sees a majority, and no two the same one.
    Ring,
    /// One, between the target and the leader or, from the leader, a follower.
    Link,
}

/// Which of the target's packets are affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    #[default]
    Both,
    In,
    Out,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a port is a number from 1 to 65535, or a name such as \"raft\"")]
pub(crate) enum Port {
    Number(NonZeroU16),
    Named(String),
}

/// What a removed member comes back with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Data {
    #[default]
    Wiped,
    Kept,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Damage {
    #[default]
    Truncate,
    Overwrite,
}

/// A checked step.
#[derive(Clone, Debug)]
pub(crate) enum Move {
    Wait(Duration),
    Await { condition: Condition, system: usize, within: Duration },
    Check { command: String, system: usize, within: Duration },
    Strike(Box<FaultStep>),
}

#[derive(Clone, Debug)]
pub(crate) struct FaultStep {
    pub kind: &'static Kind,
    pub target: Target,
    /// It is a minority or a majority, in its own words or an earlier step's.
    pub is_on_several: bool,
    /// The place of the system whose server it strikes.
    pub system: usize,
    pub duration: Duration,
    pub ports: Vec<u16>,
    /// Drawn by a mix, and so free to be skipped.
    pub drawn: bool,
    pub step: Step,
}

impl Schedule {
    pub fn has_mix(&self) -> bool {
        self.steps.iter().any(|step| step.fault.as_deref() == Some(super::mix::NAME))
    }
}

impl Move {
    pub fn strike(&self) -> Option<&FaultStep> {
        if let Move::Strike(strike) = self { Some(strike) } else { None }
    }
}

impl Step {
    /// The keys that are given, with their values.
    pub fn given(&self) -> impl Iterator<Item = (String, serde_json::Value)> {
        let table = serde_json::json!(self).as_object().cloned().unwrap_or_default();
        table.into_iter().filter(|(_, value)| !value.is_null())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Condition::Leader => "there is a leader",
            Condition::Removed => "a node has been removed",
            Condition::Healthy => "the cluster is healthy",
        })
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = |duration: &Duration| format_duration(nanos(*duration));
        match self {
            Move::Wait(wait) => write!(f, "wait {}", time(wait)),
            Move::Await { condition, within, .. } => {
                write!(f, "wait until {condition}, for at most {}", time(within))
            }
            Move::Check { command, .. } => write!(f, "check on every host: {}", command.trim()),
            Move::Strike(strike) => {
                let target = strike.step.target.as_deref().unwrap_or_default();
                write!(f, "{} on `{target}`", strike.kind.name)?;
                if !strike.duration.is_zero() {
                    write!(f, " for {}", time(&strike.duration))?;
                }
                let told = ["name", "fault", "target", "duration", "keep_majority"];
                let mut rest = strike.step.given().filter(|(key, _)| !told.contains(&key.as_str()));
                rest.try_for_each(|(key, value)| write!(f, ", {key} = {value}"))
            }
        }
    }
}
