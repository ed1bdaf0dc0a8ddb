//! Decides for each level whether the graph has a cycle that the level forbids, and finds some.

use super::anomaly::{Cycle, CycleClass};
use super::components::Components;
use super::graph::{Basis, Graph};
use super::rule::{Rule, Vertex};
use super::shortest::Search;
use crate::history::{History, NEVER, Outcome};

pub(super) struct Cycles {
    /// At most one cycle of each kind. If the graph has a cycle that some level forbids, then one
    /// that this level forbids is here.
    pub found: Vec<Cycle>,
    /// The components of the edges that follow from the data, if those have any cycle.
    pub tangles: Option<Components>,
}

pub(super) fn find(history: &History, graph: &Graph) -> Cycles {
    let finder = Finder { history, graph };
    // Most edges lead forward in time, so starting from the end keeps the search's path short.
    let transactions = (0..history.operations.len() as u32).rev();
    let all = Components::find(graph, Rule::Any(Basis::RealTime), transactions);
    if !all.cyclic.is_empty() {
        let by_data = finder.components_within(&all, Rule::Any(Basis::Data));
        if !by_data.cyclic.is_empty() {
            drop(all);
            return Cycles { found: finder.data_cycles(&by_data), tangles: Some(by_data) };
        }
        let rule = Rule::Any(Basis::Session);
        let by_session = finder.cycles_in(&finder.components_within(&all, rule), rule);
        if !by_session.is_empty() {
            return Cycles { found: without_echoes(by_session), tangles: None };
        }
    }
    let mut found = finder.cycles_against_real_time(&all);
    if found.is_empty() {
        found = finder.cycles_in(&all, Rule::Any(Basis::RealTime));
    }
    Cycles { found: without_echoes(found), tangles: None }
}

/// Cycles that snapshot isolation forbids, among the nodes that lie on the cycles of `tangles`.
pub(super) fn against_snapshots(
    history: &History,
    graph: &Graph,
    tangles: &Components,
) -> Vec<Cycle> {
    Finder { history, graph }.cycles_within(tangles, Rule::NoAdjacentAntiDependencies)
}

struct Finder<'a> {
    history: &'a History,
    graph: &'a Graph,
}

impl Finder<'_> {
    fn data_cycles(&self, tangles: &Components) -> Vec<Cycle> {
        let mut found = self.cycles_within(tangles, Rule::NoAdjacentAntiDependencies);
        // Each of these three rules admits only cycles that the one above admits too.
        if !found.is_empty() {
            let without_anti_dependency = self.cycles_within(tangles, Rule::NoAntiDependency);
            if !without_anti_dependency.is_empty() {
                found.extend(self.cycles_within(tangles, Rule::WritesOnly));
            }
            found.extend(without_anti_dependency);
            found.extend(self.cycles_in(tangles, Rule::OneAntiDependency));
        }
        found.extend(self.cycles_in(tangles, Rule::Any(Basis::Data)));
        found.sort_by_key(|cycle| (cycle.class(), cycle.0.len()));
        found.dedup_by_key(|cycle| cycle.class());
        found
    }

    fn components_within(&self, outer: &Components, rule: Rule) -> Components {
        let roots = outer.cyclic_nodes().rev().filter(|&node| !self.graph.is_hub(node));
        Components::find(self.graph, rule, roots)
    }

    fn cycles_within(&self, outer: &Components, rule: Rule) -> Vec<Cycle> {
        self.cycles_in(&self.components_within(outer, rule), rule)
    }

    /// The `components` are those of `rule`, or for one anti-dependency those of any data edges.
    fn cycles_in(&self, components: &Components, rule: Rule) -> Vec<Cycle> {
        if components.cyclic.is_empty() {
            return Vec::new();
        }
        let component_of = |vertex: Vertex| {
            let keeps_mark = rule != Rule::OneAntiDependency;
            components.of(Vertex::new(vertex.node(), vertex.is_marked() && keeps_mark))
        };
        let mut search = Search::new(self.history, self.graph, rule);
        for members in &components.cyclic {
            let unmarked = members.iter().filter(|member| !member.is_marked());
            let starts: Vec<u32> = unmarked
                .map(|member| member.node())
                .filter(|&node| !self.graph.is_hub(node))
                .collect();
            let component = components.of(members[0]);
            search.explore(&starts, |_, vertex| component_of(vertex) == component);
            if search.is_spent() {
                break;
            }
        }
        search.into_cycles()
    }

    /// Cycles in which a transaction must come before one that had ended before it began.
    ///
    /// One edge of real time is enough. If a ended before b began and c before d, then a also ended
    /// before d began or c before b, and either gives a cycle with one such edge fewer.
    fn cycles_against_real_time(&self, all: &Components) -> Vec<Cycle> {
        let operations = &self.history.operations;
        // For each component, the earliest acknowledgement of a transaction that it leads to.
        let mut earliest_ends = vec![NEVER; all.successors_first.len()];
        for &vertex in &all.successors_first {
            let acknowledged =
                operations.get(vertex.node() as usize).filter(|op| op.outcome == Outcome::Ok);
            let successors = self.graph.edges(vertex.node());
            let ends = successors.map(|edge| earliest_ends[all.of(Vertex::new(edge.to, false))]);
            let earliest = ends.fold(acknowledged.map_or(NEVER, |op| op.ret), u32::min);
            let of_component = &mut earliest_ends[all.of(vertex)];
            *of_component = earliest.min(*of_component);
        }
        let leads_before = |start: u32, vertex: Vertex| {
            earliest_ends[all.of(vertex)] < operations[start as usize].call
        };
        let starts: Vec<u32> = (0..operations.len() as u32)
            .filter(|&start| leads_before(start, Vertex::new(start, false)))
            .collect();
        if starts.is_empty() {
            return Vec::new();
        }
        let mut search = Search::new(self.history, self.graph, Rule::Any(Basis::RealTime));
        search.explore(&starts, leads_before);
        search.into_cycles()
    }
}

/// One stale read or lost write closes several cycles of order, of several kinds. Of cycles that
/// share a transaction only one is kept: the shortest, or else the one that shows a missed write.
fn without_echoes(mut cycles: Vec<Cycle>) -> Vec<Cycle> {
    cycles.sort_by_key(|cycle| (cycle.0.len(), cycle.class() != CycleClass::GSingle));
    let mut shown = rustc_hash::FxHashSet::default();
    cycles.retain(|cycle| {
        let is_new = cycle.transactions().all(|transaction| !shown.contains(&transaction));
        shown.extend(cycle.transactions());
        is_new
    });
    cycles
}
