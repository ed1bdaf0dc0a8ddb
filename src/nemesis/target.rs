//! Which nodes a fault may strike, given who leads now. Pure.

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    /// Of the system at this place.
    Leader(usize),
    /// Of the systems at these places.
    Follower(Vec<usize>),
    Random,
    /// The most nodes that are no majority.
    Minority,
    /// The fewest that are one.
    Majority,
    /// Every node in turn, the leader last.
    Each,
    Node(usize),
    /// What the step of this name last struck.
    Same(String),
}

impl Target {
    pub const WORDS: [&str; 6] = ["leader", "follower", "random", "minority", "majority", "each"];

    /// The sets of nodes that fit, best first. `order` is all nodes, shuffled by the seed, and
    /// `same` what the named step struck.
    pub fn candidates(
        &self,
        order: &[usize],
        leaders: &[Option<usize>],
        same: Option<&Vec<usize>>,
    ) -> Vec<Vec<usize>> {
        let alone = |fits: &dyn Fn(usize) -> bool| {
            order.iter().filter(|&&node| fits(node)).map(|&node| vec![node]).collect()
        };
        let groups = |size: usize| {
            let from = |first| order.iter().copied().cycle().skip(first).take(size).collect();
            (0..order.len()).filter(|_| size > 0).map(from).collect()
        };
        match self {
            Target::Node(named) => alone(&|node| node == *named),
            Target::Same(_) => same.into_iter().cloned().collect(),
            Target::Leader(system) => alone(&|node| leaders[*system] == Some(node)),
            // With no known leader, any node may be the leader.
            Target::Follower(systems) => alone(&|node| {
                systems.iter().all(|&system| leaders[system].is_some_and(|leader| leader != node))
            }),
            Target::Random | Target::Each => alone(&|_| true),
            Target::Minority => groups((order.len() - 1) / 2),
            Target::Majority => groups(order.len() / 2 + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_leads_no_system_and_needs_a_known_leader() {
        let of = |systems: &[usize], leaders: &[Option<usize>]| {
            Target::Follower(systems.to_vec()).candidates(&[1, 0, 2], leaders, None).concat()
        };
        assert_eq!(of(&[0, 1], &[Some(0), Some(2)]), [1]);
        assert_eq!(of(&[1], &[Some(0), Some(2)]), [1, 0]);
        assert!(of(&[0, 1], &[Some(0), None]).is_empty());
    }

    #[test]
    fn other_targets_have_their_sizes() {
        let struck = vec![1];
        let first = |target: Target, same| {
            target.candidates(&[4, 2, 0, 1, 3], &[Some(2)], same).into_iter().next()
        };
        assert_eq!(first(Target::Leader(0), None), Some(vec![2]));
        assert_eq!(first(Target::Minority, None), Some(vec![4, 2]));
        assert_eq!(first(Target::Majority, None), Some(vec![4, 2, 0]));
        assert_eq!(first(Target::Same("a".into()), Some(&struck)), Some(vec![1]));
        assert_eq!(first(Target::Same("a".into()), None), None);
    }
}
