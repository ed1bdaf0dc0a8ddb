//! Which cycles a search is after.
//!
//! Some rules depend on the edges that a path has already taken. A search therefore walks over
//! **vertices**, each a node of the graph together with one bit of memory, its mark.

use super::anomaly::{Cycle, CycleClass};
use super::graph::{Basis, Edge, EdgeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vertex(u32);

impl Vertex {
    pub fn new(node: u32, is_marked: bool) -> Vertex {
        Vertex(node << 1 | u32::from(is_marked))
    }

    /// How many vertices a graph of so many `nodes` has.
    pub fn count(nodes: usize) -> usize {
        nodes * 2
    }

    pub fn node(self) -> u32 {
        self.0 >> 1
    }

    pub fn is_marked(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    WritesOnly,
    NoAntiDependency,
    /// The mark says that the path has taken its one anti-dependency.
    OneAntiDependency,
    /// The cycles that snapshot isolation forbids (Cerone and Gotsman, JACM 2018). The mark says
    /// that the last edge was an anti-dependency.
    NoAdjacentAntiDependencies,
    /// Every edge that holds at a level which promises this much.
    Any(Basis),
}

impl Rule {
    pub fn basis(self) -> Basis {
        match self {
            Rule::Any(basis) => basis,
            _ => Basis::Data,
        }
    }

    /// Where `edge` leads from the vertex `from`, unless the rule forbids taking it.
    #[inline]
    pub fn follow(self, from: Vertex, edge: &Edge) -> Option<Vertex> {
        if edge.basis > self.basis() {
            return None;
        }
        let is_anti_dependency = edge.kind == EdgeKind::ReadWrite;
        let is_marked = match self {
            Rule::WritesOnly if edge.kind != EdgeKind::WriteWrite => return None,
            Rule::NoAntiDependency if is_anti_dependency => return None,
            Rule::WritesOnly | Rule::NoAntiDependency | Rule::Any(_) => false,
            _ if is_anti_dependency && from.is_marked() => return None,
            Rule::OneAntiDependency => is_anti_dependency || from.is_marked(),
            Rule::NoAdjacentAntiDependencies => {
                is_anti_dependency || edge.kind == EdgeKind::FromHub
            }
        };
        Some(Vertex::new(edge.to, is_marked))
    }

    /// The vertex at which a path from the unmarked vertex of `node` has become a cycle.
    pub fn goal(self, node: u32) -> Vertex {
        Vertex::new(node, self == Rule::OneAntiDependency)
    }

    /// Whether a cycle of edges that the rule allows is also put together as the rule demands.
    pub fn admits(self, cycle: &Cycle) -> bool {
        match self {
            Rule::OneAntiDependency => cycle.class() == CycleClass::GSingle,
            Rule::NoAdjacentAntiDependencies => cycle.class() != CycleClass::G2Item,
            Rule::WritesOnly | Rule::NoAntiDependency | Rule::Any(_) => true,
        }
    }
}
