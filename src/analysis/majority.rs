//! When the faults left a majority of the nodes running and connected. Pure.

use std::ops::Range;

use crate::history::fault::{Effect, Fault};
use crate::time::Nanos;

/// One cluster under a run's faults.
pub(super) struct Cluster<'a> {
    pub faults: &'a [Fault],
    /// The system, and the one that it runs on, if any.
    pub systems: Vec<&'a str>,
    pub nodes: Vec<&'a str>,
    pub election_timeout: Nanos,
}

/// A span in which no fault began or ended.
pub(super) struct Period {
    pub span: Range<Nanos>,
    /// For each node, whether it belongs to a majority of which all run and all reach each other.
    pub in_majority: Vec<bool>,
    /// Whether any node runs.
    pub has_running_node: bool,
}

impl Period {
    pub fn has_majority(&self) -> bool {
        self.in_majority.contains(&true)
    }
}

impl Cluster<'_> {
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
        let is_active = |fault: &&Fault| fault.start <= span.start && span.start < fault.until();
        let active = self.faults.iter().filter(is_active).map(|fault| &fault.effect);
        let effects: Vec<&Effect> =
            active.filter(|effect| !effect.is_mild(self.election_timeout)).collect();
        let runs = |node: &str| {
            let stops =
                |effect: &&Effect| self.systems.iter().any(|name| effect.disables(name, node));
            !effects.iter().any(stops)
        };
        // A cut of any port counts, since keelhaul cannot know which ports a write needs.
        let linked = |a: &str, b: &str| !effects.iter().any(|effect| effect.cuts_between(a, b));
        let running: Vec<&str> = self.nodes.iter().copied().filter(|node| runs(node)).collect();
        let majority = self.nodes.len() / 2 + 1;
        let in_majority = |node: &&str| {
            running.contains(node)
                && has_group(&neighbours(node, &running, &linked), majority - 1, &linked)
        };
        Period {
            in_majority: self.nodes.iter().map(in_majority).collect(),
            has_running_node: !running.is_empty(),
            span,
        }
    }
}

type Linked<'a> = dyn Fn(&str, &str) -> bool + 'a;

fn neighbours<'a>(node: &str, among: &[&'a str], linked: &Linked) -> Vec<&'a str> {
    among.iter().copied().filter(|&other| other != node && linked(node, other)).collect()
}

/// Whether `size` of `nodes` are all linked to each other.
fn has_group(nodes: &[&str], size: usize, linked: &Linked) -> bool {
    let firsts = (nodes.len() + 1).saturating_sub(size);
    size == 0
        || (0..firsts).any(|first| {
            has_group(&neighbours(nodes[first], &nodes[first + 1..], linked), size - 1, linked)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    fn majority(nodes: &str, effect: Effect) -> String {
        let faults = [Fault { effect, ..Fault::default() }];
        let nodes: Vec<&str> = nodes.split(' ').collect();
        let cluster =
            Cluster { faults: &faults, systems: vec!["s"], nodes, election_timeout: SECOND };
        let members = cluster.periods(0..1).remove(0).in_majority;
        cluster.nodes.iter().zip(members).filter(|(_, is_in)| *is_in).map(|(n, _)| *n).collect()
    }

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
