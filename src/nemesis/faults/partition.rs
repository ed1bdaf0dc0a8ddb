//! `partition`: silently drops all packets on some links.

use serde::{Deserialize, Serialize};

use super::common::links::{self, Direction, Shape};
use super::common::packet_filter::{self, Port};
use crate::config_error::Checked;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan};
use crate::nemesis::target::TargetWord;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Partition {
    shape: Option<Shape>,
    direction: Option<Direction>,
    ports: Option<Vec<Port>>,
}

impl Fault for Partition {
    const NAME: &str = "partition";
    const SUMMARY: &str = "Silently drops packets: of one node, halves, a bridge, a ring or one \
                           link; both ways or one";
    const NEEDS: &[Need] = packet_filter::NEEDS;
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        packet_filter::validate_ports(self.ports.as_deref(), step.environment)?;
        links::validate(self.shape, self.direction, step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let affected = links::choose(self.shape, self.direction, context);
        let isolates = self.direction.unwrap_or_default() == Direction::Both
            && matches!(self.shape.unwrap_or_default(), Shape::Isolate | Shape::Halves);
        let description = if isolates {
            format!("{} partitioned", context.names(&affected.targets))
        } else {
            format!("packets {} dropped", affected.description)
        };
        packet_filter::plan(description, affected, self.ports.as_deref(), None, context)
    }

    fn draw(draw: &mut MixDraw) -> Partition {
        // Two nodes have the first two shapes, and each further node adds one.
        let shapes = [Shape::Isolate, Shape::Link, Shape::Bridge, Shape::Halves, Shape::Ring];
        let shape = draw.one_of(&shapes[..draw.node_count.clamp(2, shapes.len())]);
        let mut partition = Partition { shape: Some(shape), ..Partition::default() };
        if shape == Shape::Isolate {
            let directions = [Direction::Both, Direction::In, Direction::Out];
            partition.direction = Some(draw.one_of(&directions));
        } else if shape == Shape::Bridge {
            // With the leader as the bridge only followers are cut apart. They may send each other
            // no packet, and then the fault could not be confirmed.
            draw.target = TargetWord::Follower;
        }
        partition
    }

    fn explore(draw: &mut MixDraw) -> Partition {
        let (shape, direction) = links::explore(draw);
        Partition { shape, direction, ports: packet_filter::explore_ports(draw) }
    }

    fn simpler(&self) -> Vec<Partition> {
        let mut versions = Vec::new();
        if self.shape.is_some() {
            versions.push(Partition { shape: None, ..self.clone() });
        }
        if self.direction.is_some() {
            versions.push(Partition { direction: None, ..self.clone() });
        }
        if self.ports.is_some() {
            versions.push(Partition { ports: None, ..self.clone() });
        }
        versions
    }
}
