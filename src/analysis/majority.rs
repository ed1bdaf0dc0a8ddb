//! When the faults left a majority of the nodes running and connected.

use std::ops::Range;

use crate::history::fault::{Effect, Fault};
use crate::ids::PerNode;
use crate::time::Nanos;

/// One cluster under a run's faults.
pub(super) struct FaultedCluster<'a> {
    pub faults: &'a [Fault],
    /// The names of the system, and of the one that it runs on, if any.
    pub systems: Vec<&'a str>,
    pub nodes: PerNode<&'a str>,
    pub election_timeout: Nanos,
}

/// A span in which no fault began or ended.
pub(super) struct Period {
    pub span: Range<Nanos>,
    /// Whether the node belongs to a majority of which all run and all reach each other.
    pub in_majority: PerNode<bool>,
    pub has_running_node: bool,
}

impl Period {
    pub fn has_majority(&self) -> bool {
        self.in_majority.contains(&true)
    }
}

impl FaultedCluster<'_> {
    /// Cuts `span` into periods.
    pub fn periods(&self, span: Range<Nanos>) -> Vec<Period> {
        let changes = self.faults.iter().flat_map(|fault| [fault.start, fault.until()]);
        let mut bounds: Vec<Nanos> = changes.filter(|moment| span.contains(moment)).collect();
        bounds.extend([span.start, span.end]);
        bounds.sort_unstable();
        bounds.dedup();
        bounds.windows(2).map(|pair| self.period(pair[0]..pair[1])).collect()
    }

    fn period(&self, span: Range<Nanos>) -> Period {
        let effects = self.severe_effects_at(span.start);
        let is_running = |node: &&str| {
            let stops_it =
                |effect: &&Effect| self.systems.iter().any(|name| effect.disables(name, node));
            !effects.iter().any(stops_it)
        };
        let running: Vec<&str> = self.nodes.iter().copied().filter(is_running).collect();
        // A cut of any port counts, since keelhaul cannot know which ports a write needs.
        let linked = |a: &str, b: &str| !effects.iter().any(|effect| effect.cuts_between(a, b));
        let peers_needed = self.nodes.len() / 2;
        let is_in_majority = |node: &&str| {
            running.contains(node)
                && has_clique(&neighbours(node, &running, &linked), peers_needed, &linked)
        };
        Period {
            in_majority: self.nodes.iter().map(is_in_majority).collect(),
            has_running_node: !running.is_empty(),
            span,
        }
    }

    /// The effects in force at `moment`, leaving out those too mild to excuse anything.
    fn severe_effects_at(&self, moment: Nanos) -> Vec<&Effect> {
        let is_in_force = |fault: &&Fault| (fault.start..fault.until()).contains(&moment);
        let effects = self.faults.iter().filter(is_in_force).map(|fault| &fault.effect);
        effects.filter(|effect| !effect.is_mild(self.election_timeout)).collect()
    }
}

/// Says whether two nodes can reach each other, in both directions.
type Linked<'a> = dyn Fn(&str, &str) -> bool + 'a;

fn neighbours<'a>(node: &str, among: &[&'a str], linked: &Linked) -> Vec<&'a str> {
    among.iter().copied().filter(|&other| other != node && linked(node, other)).collect()
}

/// Whether some `size` of `nodes` are all linked to each other.
fn has_clique(nodes: &[&str], size: usize, linked: &Linked) -> bool {
    if size == 0 {
        return true;
    }
    // The clique's first member must leave enough nodes after it for the other members.
    let possible_firsts = (nodes.len() + 1).saturating_sub(size);
    (0..possible_firsts).any(|first| {
        let candidates = neighbours(nodes[first], &nodes[first + 1..], linked);
        has_clique(&candidates, size - 1, linked)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    /// Takes the nodes' one-letter names, and returns those that are in a majority under `effect`.
    fn majority(nodes: &str, effect: Effect) -> String {
        let faults = [Fault { effect, ..Fault::default() }];
        let cluster = FaultedCluster {
            faults: &faults,
            systems: vec!["s"],
            nodes: nodes.split(' ').collect(),
            election_timeout: SECOND,
        };
        let in_majority = cluster.periods(0..1).remove(0).in_majority;
        let members = cluster.nodes.iter_enumerated().filter(|(node, _)| in_majority[*node]);
        members.map(|(_, name)| *name).collect()
    }

    /// `"ab ac"` cuts the links from a to b and from a to c.
    fn cutting(links: &str) -> Effect {
        let link = |pair: &str| (pair[..1].to_owned(), pair[1..].to_owned());
        Effect { cuts: links.split(' ').map(link).collect(), ..Effect::default() }
    }

    #[test]
    fn a_majority_runs_and_all_of_it_is_linked_both_ways() {
        assert_eq!(majority("a b c", cutting("ab ac")), "bc");
        assert_eq!(majority("a b c", cutting("ab")), "abc");
        assert_eq!(majority("a b c d e", cutting("ac ad bd be ce")), "");
        assert_eq!(majority("a b c", Effect { stops: vec!["c".into()], ..cutting("ab") }), "");
        assert_eq!(majority("a", Effect::default()), "a");
    }

    #[test]
    fn only_a_large_partial_fault_cuts_a_link() {
        let losing =
            |percent| Effect { partial: true, loss_percent: Some(percent), ..cutting("ab ac") };
        assert_eq!(majority("a b c", losing(1)), "abc");
        assert_eq!(majority("a b c", losing(50)), "bc");
    }
}
