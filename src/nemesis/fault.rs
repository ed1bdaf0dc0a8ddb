//! The trait that each kind of fault implements, and what its methods are given.

use std::fmt::Debug;
use std::time::Duration;

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::environment::{Environment, TestedSystem};
use super::need::Need;
use super::plan::{FaultContext, FaultPlan};
use super::target::{Target, TargetWord};
use crate::config_error::{Checked, require};

/// A hunt draws no longer time than this, so that its trials stay short.
pub(super) const LONGEST_DRAWN_TIME: Duration = Duration::from_secs(45);

/// A drawn time as a person would write it: in tenths of a second, or from 3 s in whole seconds.
pub(super) fn rounded(time: Duration) -> Duration {
    let step = if time < Duration::from_secs(3) { 100 } else { 1000 };
    Duration::from_millis((time.as_millis() as u64 / step).max(1) * step)
}

/// A kind of fault. The struct's fields are the keys that it takes beside those of every fault.
///
/// The struct has named fields, even if none, and no `serde(flatten)`: the list of its keys, which
/// messages give, comes from its derived `Deserialize`. All methods are pure.
pub(crate) trait Fault:
    Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The value of a step's `fault`.
    const NAME: &str;
    /// One line for `keelhaul list`.
    const SUMMARY: &str;
    /// Whether a step may leave `duration` out. The fault is then healed once it is confirmed.
    const MAY_BE_INSTANT: bool = false;
    const NEEDS: &[Need] = &[];
    const IN_MIX: InMix = InMix::WhenNamed;
    /// Whether a mix may have it in force together with another fault.
    const MAY_OVERLAP_IN_MIX: bool = true;
    /// Whether it destroys data that a node has synced. No store promises to survive that on a
    /// majority, so a hunt draws at most one such fault in a schedule.
    const DESTROYS_DATA: bool = false;

    /// Refuses keys that make no sense, and a step or an environment where the fault cannot work.
    fn validate(&self, step: &StepContext) -> Checked<()>;

    /// For a fault whose needs depend on its keys.
    fn needs(&self) -> &'static [Need] {
        Self::NEEDS
    }

    /// The scripts that inject, confirm and heal the fault, and its effect on the cluster.
    fn plan(&self, context: &FaultContext) -> FaultPlan;

    /// Draws the fault's keys at random for a mix. A seed must keep giving the same plan, so the
    /// random numbers that a released fault takes, and their order, must not change.
    fn draw(draw: &mut MixDraw) -> Self;

    /// Draws the fault's keys for a hunt, from all that they can be. The result may be invalid.
    fn explore(draw: &mut MixDraw) -> Self {
        Self::draw(draw)
    }

    /// Versions of this fault that are milder or have fewer keys, for shrinking a failing schedule.
    /// Each is valid wherever this one is, and no chain of them goes on for ever.
    fn simpler(&self) -> Vec<Self>;

    /// For [`InMix::ByDefault`]: false where the fault passes validation and may still not work.
    fn is_sure_to_work(_system: &TestedSystem) -> bool {
        true
    }
}

/// When a mix draws a fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InMix {
    /// Also when the mix has no `faults`. No new fault may be: every seed's plan would change.
    ByDefault,
    WhenNamed,
    Never,
}

/// The step that a fault is validated for.
pub(crate) struct StepContext<'a> {
    pub environment: &'a Environment,
    pub system: &'a TestedSystem,
    pub target: &'a Target,
    /// The target may be more than one node, in the step's own words or an earlier step's.
    pub targets_several: bool,
    /// Zero for a fault that is healed as soon as it is confirmed.
    pub duration: Duration,
}

impl StepContext<'_> {
    pub fn node_count(&self) -> usize {
        self.environment.node_names.len()
    }

    pub fn require_deployed(&self) -> Checked<()> {
        let why = "this fault is only for servers that keelhaul deploys; a running cluster takes \
                   `restart`, `command` and the network's faults";
        require(self.system.is_deployed, "fault", why)
    }

    pub fn require_one_target(&self, why: &str) -> Checked<()> {
        require(!self.targets_several, "target", why)
    }

    /// For the faults whose heal adds a member, which needs all the other members to be there.
    pub fn require_replaceable_member(&self) -> Checked<()> {
        self.require_deployed()?;
        let why = "the others must keep a majority; use at least 3 nodes";
        require(self.node_count() >= 3, "fault", why)?;
        self.require_one_target(
            "members are replaced one at a time; aim at one node, or at \"each\"",
        )
    }
}

/// A step that a mix or a hunt is drawing. The fault may replace the target and the duration.
pub(crate) struct MixDraw<'a> {
    pub rng: &'a mut Rng,
    pub system: &'a TestedSystem,
    pub node_count: usize,
    /// The name and number of each port between nodes.
    pub peer_ports: &'a [(String, u16)],
    pub target: TargetWord,
    pub duration: Option<Duration>,
    /// The fault is to be large, and to leave its rarer keys at their defaults.
    pub is_plain_and_large: bool,
}

impl MixDraw<'_> {
    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Leaves the duration out half of the time, so that the fault is healed at once.
    pub fn maybe_instant(&mut self) {
        if self.rng.bool() {
            self.duration = None;
        }
    }

    /// A time from an eighth of the election timeout to eight times it.
    pub fn size(&mut self) -> Duration {
        if self.is_plain_and_large {
            return (6 * self.system.election_timeout).min(LONGEST_DRAWN_TIME / 2);
        }
        let factor = 2f64.powf(6.0 * self.rng.f64() - 3.0);
        rounded(self.system.election_timeout.mul_f64(factor).min(LONGEST_DRAWN_TIME))
    }

    /// Now and then one of `choices`, and otherwise none, which stands for a key's default.
    pub fn sometimes<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        let choice = self.rng.choice(choices).cloned();
        choice.filter(|_| !self.is_plain_and_large && self.rng.u8(..4) == 0)
    }

    /// The leader, or any node of a system that has none.
    pub fn leader_if_any(&self) -> TargetWord {
        if self.system.has_leader { TargetWord::Leader } else { TargetWord::Random }
    }
}
