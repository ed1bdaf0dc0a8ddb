//! Which nodes a fault may be injected on, given who leads now. Pure.

use strum::VariantNames;

use crate::ids::{NodeId, PerSystem, SystemId};

/// The words that are targets, and so cannot be the name of a node or of a step.
pub(crate) const TARGETS: &[&str] = TargetWord::VARIANTS;

/// A value of `target` that is not a name.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TargetWord {
    Leader,
    Follower,
    Random,
    Minority,
    Majority,
    Each,
}

/// A step's `target`, with its names looked up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Leader(SystemId),
    /// A node that leads none of these systems.
    Follower(Vec<SystemId>),
    Random,
    /// The most nodes that are no majority.
    Minority,
    /// The fewest nodes that are a majority.
    Majority,
    /// Every node in turn, the leader last.
    Each,
    Node(NodeId),
    /// The nodes that the step of this name last chose.
    SameAs(String),
}

impl Target {
    /// The sets of nodes that fit, best first. `order` is all nodes, shuffled by the step's seed.
    /// `earlier_choice` is what the step that [`Target::SameAs`] names chose.
    pub fn candidates(
        &self,
        order: &[NodeId],
        leaders: &PerSystem<Option<NodeId>>,
        earlier_choice: Option<&[NodeId]>,
    ) -> Vec<Vec<NodeId>> {
        match self {
            Target::Node(named) => single_nodes(order, |node| node == *named),
            Target::SameAs(_) => earlier_choice.into_iter().map(Vec::from).collect(),
            Target::Leader(system) => single_nodes(order, |node| leaders[*system] == Some(node)),
            Target::Follower(systems) => single_nodes(order, |node| {
                // While a system has no known leader, any node may turn out to lead it.
                systems.iter().all(|&system| leaders[system].is_some_and(|leader| leader != node))
            }),
            Target::Random | Target::Each => single_nodes(order, |_| true),
            Target::Minority => groups(order, (order.len() - 1) / 2),
            Target::Majority => groups(order, order.len() / 2 + 1),
        }
    }
}

fn single_nodes(order: &[NodeId], fits: impl Fn(NodeId) -> bool) -> Vec<Vec<NodeId>> {
    order.iter().filter(|&&node| fits(node)).map(|&node| vec![node]).collect()
}

/// Every run of `size` neighbours in `order`, which wraps around at its end.
fn groups(order: &[NodeId], size: usize) -> Vec<Vec<NodeId>> {
    if size == 0 {
        return Vec::new();
    }
    let starting_at = |first| order.iter().copied().cycle().skip(first).take(size).collect();
    (0..order.len()).map(starting_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(indexes: &[usize]) -> Vec<NodeId> {
        indexes.iter().copied().map(NodeId::from).collect()
    }

    fn leaders(indexes: &[Option<usize>]) -> PerSystem<Option<NodeId>> {
        indexes.iter().map(|leader| leader.map(NodeId::from)).collect()
    }

    #[test]
    fn a_follower_leads_no_system_and_needs_a_known_leader() {
        let followers = |systems: &[usize], leading: &[Option<usize>]| {
            let target = Target::Follower(systems.iter().copied().map(SystemId::from).collect());
            target.candidates(&nodes(&[1, 0, 2]), &leaders(leading), None).concat()
        };
        assert_eq!(followers(&[0, 1], &[Some(0), Some(2)]), nodes(&[1]));
        assert_eq!(followers(&[1], &[Some(0), Some(2)]), nodes(&[1, 0]));
        assert!(followers(&[0, 1], &[Some(0), None]).is_empty());
    }

    #[test]
    fn other_targets_have_their_sizes() {
        let earlier = nodes(&[1]);
        let best = |target: Target, earlier: Option<&[NodeId]>| {
            let order = nodes(&[4, 2, 0, 1, 3]);
            target.candidates(&order, &leaders(&[Some(2)]), earlier).into_iter().next()
        };
        assert_eq!(best(Target::Leader(SystemId::default()), None), Some(nodes(&[2])));
        assert_eq!(best(Target::Minority, None), Some(nodes(&[4, 2])));
        assert_eq!(best(Target::Majority, None), Some(nodes(&[4, 2, 0])));
        assert_eq!(best(Target::SameAs("a".into()), Some(&earlier)), Some(nodes(&[1])));
        assert_eq!(best(Target::SameAs("a".into()), None), None);
    }
}
