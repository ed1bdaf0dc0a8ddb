//! Finds short cycles where some are known to be.
//!
//! Whether a cycle exists is decided in linear time elsewhere. Finding the shortest takes a search
//! from every transaction, so that is done with a limited amount of work: in a small component the
//! result is a shortest cycle, and in a huge one the shortest that the work turned up.

use rustc_hash::FxHashMap;

use super::anomaly::Cycle;
use super::graph::{Basis, Dependency, EdgeKind, Graph};
use super::inference::precedes;
use super::rule::{Rule, Vertex};
use crate::history::History;

/// How many edges one [`Search`] may follow in its quest for shorter cycles. It counts edges rather
/// than time, so that the same history always gives the same cycles.
const EDGES_FOLLOWED_MAX: u64 = 4_000_000;

pub(super) struct Search<'a> {
    history: &'a History,
    graph: &'a Graph,
    rule: Rule,
    edges_followed: u64,
    /// For each vertex, the last round of breadth-first search that reached it.
    reached_in: Vec<u32>,
    round: u32,
    queue: Vec<Visit>,
    /// The shortest cycle of each kind so far.
    found: Vec<Cycle>,
}

/// A transaction that the breadth-first search has reached.
#[derive(Clone, Copy)]
struct Visit {
    vertex: Vertex,
    depth: usize,
    /// The place in the queue of the visit before, and the dependency from there.
    arrival: Option<(usize, Dependency)>,
}

impl<'a> Search<'a> {
    pub fn new(history: &'a History, graph: &'a Graph, rule: Rule) -> Search<'a> {
        Search {
            history,
            graph,
            rule,
            edges_followed: 0,
            reached_in: vec![0; Vertex::count(graph.node_count())],
            round: 0,
            queue: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Looks for the shortest cycles through the transactions `starts`. `may_lead_back` says
    /// whether a vertex is worth visiting on the way from a start. If a cycle passes through the
    /// first start, then this search has at least one afterwards, whatever work it had left.
    pub fn explore(&mut self, starts: &[u32], may_lead_back: impl Fn(u32, Vertex) -> bool) {
        // A search for a short cycle is cheap and one for a long cycle is not, so the limit on the
        // length grows only while nothing is found.
        let mut length_max = 2;
        let mut has_found = false;
        while !has_found && !self.is_spent() && length_max < 2 * self.graph.node_count() {
            let mut was_cut_short = false;
            for &start in starts {
                if self.is_spent() {
                    break;
                }
                if let Some(cycle) = self.cycle_through(start, length_max, &may_lead_back) {
                    length_max = cycle.0.len();
                    has_found = true;
                    self.keep(cycle);
                }
                was_cut_short |= self.queue.last().is_some_and(|last| last.depth == length_max);
            }
            if !was_cut_short {
                break;
            }
            length_max *= 2;
        }
        if self.found.is_empty()
            && self.rule != Rule::OneAntiDependency
            && let Some(&start) = starts.first()
            && let Some(cycle) = self.cycle_through(start, usize::MAX, &may_lead_back)
        {
            self.keep(cycle);
        }
    }

    pub fn is_spent(&self) -> bool {
        self.edges_followed > EDGES_FOLLOWED_MAX
    }

    pub fn into_cycles(self) -> Vec<Cycle> {
        self.found
    }

    fn keep(&mut self, walk: Cycle) {
        let cycle = self.tidy(walk);
        match self.found.iter_mut().find(|known| known.kind() == cycle.kind()) {
            Some(known) if cycle.0.len() < known.0.len() => *known = cycle,
            Some(_) => {}
            None => self.found.push(cycle),
        }
    }

    /// A shortest way from `start` back to it, of at most `length_max` edges.
    fn cycle_through(
        &mut self,
        start: u32,
        length_max: usize,
        may_lead_back: &impl Fn(u32, Vertex) -> bool,
    ) -> Option<Cycle> {
        let graph = self.graph;
        let basis = self.rule.basis();
        let origin = Vertex::new(start, false);
        self.round += 1;
        self.queue.clear();
        self.queue.push(Visit { vertex: origin, depth: 0, arrival: None });
        let mut at = 0;
        while let Some(&Visit { vertex, depth, .. }) = self.queue.get(at)
            && depth < length_max
        {
            let node = vertex.node();
            // The order of a client or of real time is transitive, and has far too many edges to
            // store them all. The one that closes a cycle is asked for here.
            if precedes(self.history, node, start, basis) {
                return Some(self.path_to(at, Dependency::precedes(node, start, basis)));
            }
            for edge in graph.edges(node) {
                self.edges_followed += 1;
                let Some(next) = self.rule.follow(vertex, edge) else { continue };
                if !may_lead_back(start, next) {
                    continue;
                }
                if !graph.is_hub(edge.to) {
                    let dependency = edge.dependency(node, edge);
                    if self.arrive(at, dependency, next) {
                        return Some(self.path_to(at, dependency));
                    }
                } else if self.is_first_arrival(next) {
                    for last in graph.edges(edge.to) {
                        self.edges_followed += 1;
                        let dependency = edge.dependency(node, last);
                        let beyond = Vertex::new(last.to, next.is_marked());
                        if may_lead_back(start, beyond) && self.arrive(at, dependency, beyond) {
                            return Some(self.path_to(at, dependency));
                        }
                    }
                }
            }
            at += 1;
        }
        None
    }

    /// Steps from the visit at the place `from` in the queue to `vertex`. True if that is the goal.
    fn arrive(&mut self, from: usize, dependency: Dependency, vertex: Vertex) -> bool {
        if vertex == self.rule.goal(self.queue[0].vertex.node()) {
            return true;
        }
        if self.is_first_arrival(vertex) {
            let depth = self.queue[from].depth + 1;
            self.queue.push(Visit { vertex, depth, arrival: Some((from, dependency)) });
        }
        false
    }

    fn is_first_arrival(&mut self, vertex: Vertex) -> bool {
        std::mem::replace(&mut self.reached_in[vertex.index()], self.round) != self.round
    }

    /// The dependencies that lead to the visit at the place `at` in the queue, and then `last`.
    fn path_to(&self, mut at: usize, last: Dependency) -> Cycle {
        let mut path = vec![last];
        while let Some((previous, dependency)) = self.queue[at].arrival {
            path.push(dependency);
            at = previous;
        }
        path.reverse();
        Cycle(path)
    }

    /// Makes of a closed walk a cycle that is easy to read and is named for its gravest reading.
    fn tidy(&mut self, walk: Cycle) -> Cycle {
        let Cycle(mut dependencies) = self.without_detours(walk);
        // Edges of order that follow one another are made one, also across the end of the list.
        let on_a_key = dependencies.iter().position(|d| d.kind != EdgeKind::Precedes);
        dependencies.rotate_left(on_a_key.unwrap_or(0));
        let mut tidied: Vec<Dependency> = Vec::new();
        for dependency in dependencies {
            let dependency = self.gravest_beside(dependency);
            match tidied.last_mut() {
                Some(last) if last.kind == EdgeKind::Precedes && dependency.kind == last.kind => {
                    last.to = dependency.to;
                    last.basis = last.basis.max(dependency.basis);
                }
                _ => tidied.push(dependency),
            }
        }
        let earliest = (0..tidied.len()).min_by_key(|&at| tidied[at].from.transaction);
        tidied.rotate_left(earliest.unwrap_or(0));
        Cycle(tidied)
    }

    /// A walk may pass a transaction twice, once with each mark. It is then two closed walks, and
    /// the rule admits at least one of them.
    fn without_detours(&self, mut walk: Cycle) -> Cycle {
        loop {
            let mut places = FxHashMap::default();
            let mut transactions = walk.transactions().enumerate();
            let detour = transactions.find_map(|(at, node)| Some(places.insert(node, at)?..at));
            drop(transactions);
            let Some(detour) = detour else { return walk };
            let inner = Cycle(walk.0.drain(detour).collect());
            if self.rule.admits(&inner) {
                return inner;
            }
        }
    }

    /// Of the stored edges between the same two transactions, the one that asks least of a level.
    fn gravest_beside(&mut self, dependency: Dependency) -> Dependency {
        let from = dependency.from.transaction;
        let mut gravest = dependency;
        for edge in self.graph.edges(from) {
            self.edges_followed += 1;
            if edge.to == dependency.to.transaction
                && edge.basis == Basis::Data
                && (edge.basis, edge.kind) < (gravest.basis, gravest.kind)
            {
                gravest = edge.dependency(from, edge);
            }
        }
        gravest
    }
}
