//! `loss`: drops a share of the packets on some links.

use serde::{Deserialize, Serialize};

use super::common::links::{self, Direction, Shape};
use super::common::packet_filter::{self, Port};
use crate::config_error::{Checked, require};
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Loss {
    shape: Option<Shape>,
    direction: Option<Direction>,
    ports: Option<Vec<Port>>,
    percent: u8,
}

impl Fault for Loss {
    const NAME: &str = "loss";
    const SUMMARY: &str = "Drops a `percent` of the packets on such links";
    const NEEDS: &[Need] = packet_filter::NEEDS;
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        packet_filter::validate_ports(self.ports.as_deref(), step.environment)?;
        require((1..100).contains(&self.percent), "percent", "give a `percent` from 1 to 99")?;
        links::validate(self.shape, self.direction, step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let affected = links::choose(self.shape, self.direction, context);
        let description = format!("{}% of packets {} dropped", self.percent, affected.description);
        let ports = self.ports.as_deref();
        packet_filter::plan(description, affected, ports, Some(self.percent), context)
    }

    fn draw(draw: &mut MixDraw) -> Loss {
        Loss { percent: draw.one_of(&[10, 25, 50]), ..Loss::default() }
    }

    fn explore(draw: &mut MixDraw) -> Loss {
        let (shape, direction) = links::explore(draw);
        let percent = if draw.is_plain_and_large { 60 } else { draw.one_of(&[5, 15, 30, 60, 90]) };
        Loss { shape, direction, ports: packet_filter::explore_ports(draw), percent }
    }

    fn simpler(&self) -> Vec<Loss> {
        let mut versions = Vec::new();
        if self.shape.is_some() {
            versions.push(Loss { shape: None, ..self.clone() });
        }
        if self.direction.is_some() {
            versions.push(Loss { direction: None, ..self.clone() });
        }
        if self.ports.is_some() {
            versions.push(Loss { ports: None, ..self.clone() });
        }
        if self.percent > 1 {
            versions.push(Loss { percent: self.percent / 2, ..self.clone() });
        }
        versions
    }
}
