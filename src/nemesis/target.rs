//! Which nodes a fault may be injected on, given who leads now. Pure.

use std::collections::HashMap;

use strum::VariantNames;

use crate::ids::{NodeId, PerSystem, SystemId};

/// The words that are targets, and so cannot be the name of a node or of a step.
pub(crate) const TARGETS: &[&str] = TargetWord::VARIANTS;

/// The target that means every node. Unlike [`TARGETS`], a node or a step may have this name, and
/// then wins: version 0.1.0 allowed that.
pub(crate) const ALL: &str = "all";
/// The target that means the node whose log triggered the step. A node or a step of this name wins.
pub(crate) const TRIGGER: &str = "trigger";

/// The nodes that each named step last chose.
pub(crate) type ChoicesByStep = HashMap<String, Vec<NodeId>>;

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
    /// Every node at once.
    All,
    /// The node whose log triggered the step.
    TriggeringNode,
    /// The nodes of all these targets at once.
    List(Vec<Target>),
}

impl Target {
    /// The sets of nodes that fit, best first. `order` is all nodes, shuffled by the step's seed.
    pub fn candidates(
        &self,
        order: &[NodeId],
        leaders: &PerSystem<Option<NodeId>>,
        earlier: &ChoicesByStep,
    ) -> Vec<Vec<NodeId>> {
        match self {
            Target::Node(named) => single_nodes(order, |node| node == *named),
            Target::SameAs(name) => earlier.get(name).into_iter().cloned().collect(),
            Target::Leader(system) => single_nodes(order, |node| leaders[*system] == Some(node)),
            Target::Follower(systems) => single_nodes(order, |node| {
                // While a system has no known leader, any node may turn out to lead it.
                systems.iter().all(|&system| leaders[system].is_some_and(|leader| leader != node))
            }),
            Target::Random | Target::Each => single_nodes(order, |_| true),
            Target::Minority => groups(order, (order.len() - 1) / 2),
            Target::Majority => groups(order, order.len() / 2 + 1),
            Target::TriggeringNode => Vec::new(),
            Target::All => vec![order.to_vec()],
            Target::List(entries) => groups(order, order.len())
                .iter()
                .filter_map(|rotated| nodes_of_list(entries, rotated, leaders, earlier))
                .collect(),
        }
    }

    /// This target, with the node that triggered the step named.
    pub fn with_triggering_node(&self, node: Option<NodeId>) -> Target {
        let resolve = |entry: &Target| match node {
            Some(node) if *entry == Target::TriggeringNode => Target::Node(node),
            Some(_) | None => entry.clone(),
        };
        match self.entries() {
            [only] => resolve(only),
            several => Target::List(several.iter().map(resolve).collect()),
        }
    }

    /// The entries of a list, or else the target itself.
    pub fn entries(&self) -> &[Target] {
        if let Target::List(entries) = self { entries } else { std::slice::from_ref(self) }
    }

    /// Whether the node could be among those that this target chooses.
    pub fn may_choose(&self, node: NodeId) -> bool {
        self.entries().iter().any(|entry| !matches!(*entry, Target::Node(named) if named != node))
    }

    /// The names of the steps whose nodes this target takes.
    pub fn named_steps(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().filter_map(|entry| {
            if let Target::SameAs(name) = entry { Some(name.as_str()) } else { None }
        })
    }
}

/// The entries that have no choice take their nodes first, and may share them. Then each
/// `follower`, and last each `random`, adds a node that no other entry took.
fn nodes_of_list(
    entries: &[Target],
    order: &[NodeId],
    leaders: &PerSystem<Option<NodeId>>,
    earlier: &ChoicesByStep,
) -> Option<Vec<NodeId>> {
    let is_follower = |entry: &Target| matches!(entry, Target::Follower(_));
    let mut entries: Vec<&Target> = entries.iter().collect();
    entries.sort_by_key(|&entry| (*entry == Target::Random, is_follower(entry)));
    let mut chosen: Vec<NodeId> = Vec::new();
    for entry in entries {
        let may_share = *entry != Target::Random && !is_follower(entry);
        let mut candidates = entry.candidates(order, leaders, earlier).into_iter();
        let mut nodes = candidates.find(|nodes| may_share || !chosen.contains(&nodes[0]))?;
        nodes.retain(|node| !chosen.contains(node));
        chosen.extend(nodes);
    }
    Some(chosen)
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
            target.candidates(&nodes(&[1, 0, 2]), &leaders(leading), &HashMap::new()).concat()
        };
        assert_eq!(followers(&[0, 1], &[Some(0), Some(2)]), nodes(&[1]));
        assert_eq!(followers(&[1], &[Some(0), Some(2)]), nodes(&[1, 0]));
        assert!(followers(&[0, 1], &[Some(0), None]).is_empty());
    }

    /// The best choice among five nodes, of which 2 leads, after the step `a` chose 1.
    fn best(target: Target) -> Option<Vec<NodeId>> {
        let earlier = HashMap::from([("a".to_owned(), nodes(&[1]))]);
        let order = nodes(&[4, 2, 0, 1, 3]);
        target.candidates(&order, &leaders(&[Some(2)]), &earlier).into_iter().next()
    }

    #[test]
    fn other_targets_have_their_sizes() {
        assert_eq!(best(Target::Leader(SystemId::default())), Some(nodes(&[2])));
        assert_eq!(best(Target::Minority), Some(nodes(&[4, 2])));
        assert_eq!(best(Target::Majority), Some(nodes(&[4, 2, 0])));
        assert_eq!(best(Target::All), Some(nodes(&[4, 2, 0, 1, 3])));
        assert_eq!(best(Target::SameAs("a".into())), Some(nodes(&[1])));
        assert_eq!(best(Target::SameAs("b".into())), None);
    }

    #[test]
    fn each_role_in_a_list_adds_a_node_and_names_may_share_one() {
        let leader = || Target::Leader(SystemId::default());
        let follower = || Target::Follower(vec![SystemId::default()]);
        let node = |index: usize| Target::Node(index.into());
        let list = |entries: Vec<Target>| best(Target::List(entries));
        assert_eq!(list(vec![follower(), node(4), follower()]), Some(nodes(&[4, 0, 1])));
        assert_eq!(list(vec![Target::Random, follower()]), Some(nodes(&[4, 2])));
        assert_eq!(list(vec![leader(), node(2), Target::SameAs("a".into())]), Some(nodes(&[2, 1])));
        assert_eq!(list(vec![follower(); 5]), None);
    }
}
