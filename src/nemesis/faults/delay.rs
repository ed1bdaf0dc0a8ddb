//! `delay`: holds the packets on some links for a time, with netem.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::common::links::{self, Direction, Shape};
use crate::config_error::{Checked, require};
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::{NETEM, Need};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, Magnitude, NetworkEffect};
use crate::overlay::delay::DelayQueue;
use crate::time::nanos;
use crate::words::format_duration;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Delay {
    shape: Option<Shape>,
    direction: Option<Direction>,
    #[serde(with = "humantime_serde")]
    delay: Duration,
    #[serde(with = "humantime_serde")]
    jitter: Option<Duration>,
}

impl Fault for Delay {
    const NAME: &str = "delay";
    const SUMMARY: &str = "Holds each packet on such links for a `delay`, give or take a `jitter`";
    const NEEDS: &[Need] =
        &[Need::Tool { program: "tc", package: "iproute2" }, Need::Kernel(NETEM)];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let why = "keelhaul slows only a device of its own; use the overlay nebula or wireguard";
        require(step.environment.owns_overlay, "fault", why)?;
        let why = "give a `delay` from \"1ms\" to \"5s\"";
        require((SHORTEST..=LONGEST).contains(&self.delay), "delay", why)?;
        let why = "the jitter must be less than the delay";
        require(self.jitter.unwrap_or_default() < self.delay, "jitter", why)?;
        links::validate(self.shape, self.direction, step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let affected = links::choose(self.shape, self.direction, context);
        let jitter = self.jitter.unwrap_or_default();
        let queue = DelayQueue::of_fault(context.id);
        let change = |sender: NodeId| {
            let receivers: Vec<IpAddr> =
                affected.receivers_from(sender).map(|node| context.members[node].address).collect();
            let confirm = queue.confirm_script(*receivers.first()?, self.delay - jitter);
            let apply = queue.add(&receivers, self.delay, jitter);
            Some(HostChange::new(sender, apply, queue.remove()).confirmed_by(confirm))
        };
        let changes = context.members.keys().filter_map(change).collect();
        let length = format_duration(nanos(self.delay));
        FaultPlan {
            description: format!("packets {} delayed by {length}", affected.description),
            changes,
            targets: affected.targets,
            network: NetworkEffect {
                links: affected.links,
                ports: Vec::new(),
                magnitude: Magnitude::Delay { longest: self.delay + jitter },
            },
            confirm_fails_once_healed: true,
            ..FaultPlan::default()
        }
    }

    fn draw(draw: &mut MixDraw) -> Delay {
        Delay { delay: Duration::from_millis(draw.one_of(&[50, 150, 400])), ..Delay::default() }
    }

    fn explore(draw: &mut MixDraw) -> Delay {
        let (shape, direction) = links::explore(draw);
        let delay = draw.size().min(LONGEST);
        Delay { shape, direction, delay, jitter: draw.sometimes(&[delay / 2]) }
    }

    fn simpler(&self) -> Vec<Delay> {
        let mut versions = Vec::new();
        if self.shape.is_some() {
            versions.push(Delay { shape: None, ..*self });
        }
        if self.direction.is_some() {
            versions.push(Delay { direction: None, ..*self });
        }
        let half = Duration::from_millis(self.delay.as_millis() as u64 / 2);
        if self.jitter.is_some() {
            versions.push(Delay { jitter: None, ..*self });
        } else if half >= SHORTEST {
            versions.push(Delay { delay: half, ..*self });
        }
        versions
    }
}
