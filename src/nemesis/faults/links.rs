//! Which links each shape of network fault takes.

use super::FaultContext;
use crate::config_error::{Checked, require};
use crate::nemesis::schedule::{Direction, FaultStep, Shape};
use crate::nemesis::validate::Setting;

pub(super) struct Links {
    pub targets: Vec<usize>,
    /// From sender to receiver.
    pub cuts: Vec<(usize, usize)>,
    /// Follows the word "packets".
    pub words: String,
}

pub(super) fn admits(strike: &FaultStep, setting: &Setting) -> Checked<()> {
    let (shape, nodes) = (strike.step.shape.unwrap_or_default(), setting.nodes.len());
    require(nodes >= 2, "fault", "a lone node has no link to cut; use at least 2 nodes")?;
    let fewest = match shape {
        Shape::Isolate | Shape::Link => 2,
        Shape::Halves | Shape::Bridge => 3,
        Shape::Ring => 4,
    };
    require(nodes >= fewest, "shape", &format!("this shape needs at least {fewest} nodes"))?;
    require(
        strike.step.direction.is_none() || !matches!(shape, Shape::Bridge | Shape::Ring),
        "direction",
        "this shape cuts both ways; leave `direction` out",
    )?;
    if shape == Shape::Isolate {
        Ok(())
    } else {
        super::one_target(strike, "this shape is built around one node")
    }
}

fn between(near: &[usize], far: &[usize], direction: Direction) -> Vec<(usize, usize)> {
    let pairs = || near.iter().flat_map(|&near| far.iter().map(move |&far| (near, far)));
    let outgoing = pairs().filter(|_| direction != Direction::In);
    outgoing.chain(pairs().filter(|_| direction != Direction::Out).map(|(a, b)| (b, a))).collect()
}

/// Each node keeps the nearest neighbours that make it a majority.
fn ring(nodes: &[usize]) -> Vec<(usize, usize)> {
    let (count, reach) = (nodes.len(), (nodes.len() / 2).div_ceil(2));
    let pairs = (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
    let apart = |&(a, b): &(usize, usize)| a.abs_diff(b).min(count - a.abs_diff(b)) > reach;
    pairs.filter(apart).map(|(a, b)| (nodes[a], nodes[b])).collect()
}

pub(super) fn links(aim: &FaultContext) -> Links {
    let (direction, others) = (aim.strike.step.direction.unwrap_or_default(), &aim.others[..]);
    let all = [aim.targets, others].concat();
    let sides = |near: &[usize], far: &[usize]| {
        let [near_names, far_names] = [near, far].map(|side| aim.names(side));
        let words = match direction {
            Direction::Both => format!("between {near_names} and {far_names}"),
            Direction::Out => format!("from {near_names} to {far_names}"),
            Direction::In => format!("from {far_names} to {near_names}"),
        };
        Links { targets: near.to_vec(), cuts: between(near, far, direction), words }
    };
    let isolated = |near: &[usize], far: &[usize]| {
        let way = match direction {
            Direction::Both => "to and from",
            Direction::Out => "from",
            Direction::In => "to",
        };
        Links { words: format!("{way} {}", aim.names(near)), ..sides(near, far) }
    };
    match aim.strike.step.shape.unwrap_or_default() {
        Shape::Isolate => isolated(aim.targets, others),
        Shape::Halves => {
            let (near, far) = all.split_at((all.len() - 1) / 2);
            isolated(near, far)
        }
        Shape::Link => {
            let peer = aim.leader.filter(|leader| others.contains(leader));
            sides(aim.targets, &Vec::from_iter(peer.or(others.first().copied())))
        }
        Shape::Bridge => {
            let (near, far) = others.split_at(others.len() / 2);
            let [near_names, far_names, bridge] =
                [near, far, aim.targets].map(|side| aim.names(side));
            let words = format!("between {near_names}, and {far_names} (bridged by {bridge})");
            Links { targets: others.to_vec(), words, ..sides(near, far) }
        }
        Shape::Ring => {
            let names: Vec<&str> = all.iter().map(|&node| aim.members[node].name()).collect();
            let words = format!("across the ring {}", names.join("-"));
            Links { cuts: ring(&all), targets: all, words }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_ring_each_node_sees_a_majority_of_its_own() {
        for count in 4..10 {
            let nodes: Vec<usize> = (0..count).collect();
            let cuts = ring(&nodes);
            let seen_by = |&a: &usize| nodes.iter().filter(|&&b| !cuts.contains(&(a, b))).collect();
            let views: std::collections::HashSet<Vec<&usize>> = nodes.iter().map(seen_by).collect();
            assert_eq!(views.len(), count);
            assert!(views.iter().all(|view| 2 * view.len() > count && view.len() < count));
        }
    }
}
