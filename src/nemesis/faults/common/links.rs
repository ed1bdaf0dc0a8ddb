//! The keys `shape` and `direction`: which links a network fault affects.

use serde::{Deserialize, Serialize};

use crate::config_error::{Checked, require};
use crate::ids::NodeId;
use crate::nemesis::fault::{MixDraw, StepContext};
use crate::nemesis::plan::FaultContext;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shape {
    /// The links between the targets and all other nodes.
    #[default]
    Isolate,
    /// The links between two halves, of which the smaller holds the target.
    Halves,
    /// The links between two halves, which the target alone joins.
    Bridge,
    /// So many links that each node sees a majority, and no two the same one.
    Ring,
    /// The link between the target and the leader or, if the target leads, one follower.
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

/// The links that one fault affects.
pub(crate) struct AffectedLinks {
    /// The nodes to report the fault on.
    pub targets: Vec<NodeId>,
    /// Each link, from its sender to its receiver.
    pub links: Vec<(NodeId, NodeId)>,
    /// Describes the links after the word "packets", as in `from n1 to n2`.
    pub description: String,
}

impl AffectedLinks {
    pub fn senders_to(&self, receiver: NodeId) -> impl Iterator<Item = NodeId> {
        self.links.iter().filter(move |&&(_, to)| to == receiver).map(|&(from, _)| from)
    }

    pub fn receivers_from(&self, sender: NodeId) -> impl Iterator<Item = NodeId> {
        self.links.iter().filter(move |&&(from, _)| from == sender).map(|&(_, to)| to)
    }
}

pub(crate) fn require_a_link(step: &StepContext) -> Checked<()> {
    require(step.node_count() >= 2, "fault", "a lone node has no link to cut; use at least 2 nodes")
}

pub(crate) fn validate(
    shape: Option<Shape>,
    direction: Option<Direction>,
    step: &StepContext,
) -> Checked<()> {
    require_a_link(step)?;
    let shape = shape.unwrap_or_default();
    let fewest_nodes = match shape {
        Shape::Isolate | Shape::Link => 2,
        Shape::Halves | Shape::Bridge => 3,
        Shape::Ring => 4,
    };
    let why = format!("this shape needs at least {fewest_nodes} nodes");
    require(step.node_count() >= fewest_nodes, "shape", &why)?;
    require(
        direction.is_none() || !matches!(shape, Shape::Bridge | Shape::Ring),
        "direction",
        "this shape cuts both ways; leave `direction` out",
    )?;
    if shape != Shape::Isolate {
        step.require_one_target("this shape is built around one node")?;
    }
    Ok(())
}

/// Draws both keys for a hunt.
pub(crate) fn explore(draw: &mut MixDraw) -> (Option<Shape>, Option<Direction>) {
    let shape = draw.sometimes(&[Shape::Link, Shape::Bridge, Shape::Halves, Shape::Ring]);
    (shape, draw.one_of(&[None, Some(Direction::In), Some(Direction::Out)]))
}

pub(crate) fn choose(
    shape: Option<Shape>,
    direction: Option<Direction>,
    context: &FaultContext,
) -> AffectedLinks {
    let direction = direction.unwrap_or_default();
    let others = &context.others[..];
    let targets_first = [context.targets, others].concat();
    match shape.unwrap_or_default() {
        Shape::Isolate => isolate(context.targets, others, direction, context),
        Shape::Halves => {
            let (smaller, larger) = targets_first.split_at((targets_first.len() - 1) / 2);
            isolate(smaller, larger, direction, context)
        }
        Shape::Link => {
            let leader = context.leader.filter(|leader| others.contains(leader));
            let peer = leader.or(others.first().copied());
            one_link(peer.as_slice(), direction, context)
        }
        Shape::Bridge => bridge(context),
        Shape::Ring => {
            let names: Vec<&str> =
                targets_first.iter().map(|&node| context.members[node].name()).collect();
            AffectedLinks {
                description: format!("across the ring {}", names.join("-")),
                links: links_across_ring(&targets_first),
                targets: targets_first,
            }
        }
    }
}

fn isolate(
    isolated: &[NodeId],
    rest: &[NodeId],
    direction: Direction,
    context: &FaultContext,
) -> AffectedLinks {
    if rest.is_empty() {
        // With no other node left, each of the targets is isolated from the other targets.
        let mut links = links_between(isolated, isolated, Direction::Out);
        links.retain(|(from, to)| from != to);
        let description = "between all nodes".to_owned();
        return AffectedLinks { targets: isolated.to_vec(), links, description };
    }
    let way = match direction {
        Direction::Both => "to and from",
        Direction::Out => "from",
        Direction::In => "to",
    };
    AffectedLinks {
        targets: isolated.to_vec(),
        links: links_between(isolated, rest, direction),
        description: format!("{way} {}", context.names(isolated)),
    }
}

fn one_link(peer: &[NodeId], direction: Direction, context: &FaultContext) -> AffectedLinks {
    let target_name = context.target_names();
    let peer_name = context.names(peer);
    AffectedLinks {
        targets: context.targets.to_vec(),
        links: links_between(context.targets, peer, direction),
        description: match direction {
            Direction::Both => format!("between {target_name} and {peer_name}"),
            Direction::Out => format!("from {target_name} to {peer_name}"),
            Direction::In => format!("from {peer_name} to {target_name}"),
        },
    }
}

fn bridge(context: &FaultContext) -> AffectedLinks {
    let (left, right) = context.others.split_at(context.others.len() / 2);
    AffectedLinks {
        targets: context.others.clone(),
        links: links_between(left, right, Direction::Both),
        description: format!(
            "between {}, and {} (bridged by {})",
            context.names(left),
            context.names(right),
            context.target_names()
        ),
    }
}

/// The links between two groups of nodes, with `direction` as the group `near` sees it.
fn links_between(near: &[NodeId], far: &[NodeId], direction: Direction) -> Vec<(NodeId, NodeId)> {
    let outgoing = || near.iter().flat_map(|&from| far.iter().map(move |&to| (from, to)));
    let incoming = outgoing().map(|(from, to)| (to, from));
    match direction {
        Direction::Both => outgoing().chain(incoming).collect(),
        Direction::Out => outgoing().collect(),
        Direction::In => incoming.collect(),
    }
}

/// The links to cut so that each node keeps only the nearest neighbours that make it a majority.
fn links_across_ring(ring: &[NodeId]) -> Vec<(NodeId, NodeId)> {
    let neighbours_on_each_side = (ring.len() / 2).div_ceil(2);
    let mut links = Vec::new();
    for (from_place, &from) in ring.iter().enumerate() {
        for (to_place, &to) in ring.iter().enumerate() {
            let one_way_round = from_place.abs_diff(to_place);
            let distance = one_way_round.min(ring.len() - one_way_round);
            if distance > neighbours_on_each_side {
                links.push((from, to));
            }
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn in_a_ring_each_node_sees_a_majority_of_its_own() {
        for count in 4..10 {
            let nodes: Vec<NodeId> = (0..count).map(NodeId::from).collect();
            let cut = links_across_ring(&nodes);
            let seen_by =
                |&from: &NodeId| nodes.iter().filter(|&&to| !cut.contains(&(from, to))).collect();
            let views: HashSet<Vec<&NodeId>> = nodes.iter().map(seen_by).collect();
            assert_eq!(views.len(), count);
            assert!(views.iter().all(|view| 2 * view.len() > count && view.len() < count));
        }
    }
}
