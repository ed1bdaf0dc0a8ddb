//! Strongly connected components, by Tarjan's algorithm with a stack of its own.
//!
//! petgraph's version recurses, and a path here may be millions of transactions long.

use super::graph::{Edges, Graph};
use super::rule::{Rule, Vertex};

const UNASSIGNED: u32 = u32::MAX;

/// The components of the vertices that can be reached from some roots.
pub(super) struct Components {
    /// The number of each vertex's component.
    numbers: Vec<u32>,
    /// The vertices, each component's together. No edge leads to a later component.
    pub successors_first: Vec<Vertex>,
    /// The components of more than one vertex, which are those with a cycle, the smallest first.
    pub cyclic: Vec<Vec<Vertex>>,
}

/// A vertex on the path of the depth-first search.
struct Frame<'a> {
    vertex: Vertex,
    edges: Edges<'a>,
    /// The lowest rank of an unassigned vertex that is known to be reachable from this one.
    lowest_rank: u32,
}

impl Components {
    /// Explores what the `roots`, which are nodes, reach under `rule`.
    pub fn find(graph: &Graph, rule: Rule, roots: impl Iterator<Item = u32>) -> Components {
        let vertices = Vertex::count(graph.node_count());
        let mut components = Components {
            numbers: vec![UNASSIGNED; vertices],
            successors_first: Vec::new(),
            cyclic: Vec::new(),
        };
        // A vertex's rank is its place on the stack `unassigned`, from 1. Unvisited ones have 0.
        let mut ranks = vec![0u32; vertices];
        let mut unassigned = Vec::new();
        let mut path: Vec<Frame> = Vec::new();
        for root in roots {
            let mut entering = Some(Vertex::new(root, false)).filter(|v| ranks[v.index()] == 0);
            loop {
                if let Some(vertex) = entering.take() {
                    unassigned.push(vertex);
                    let rank = unassigned.len() as u32;
                    ranks[vertex.index()] = rank;
                    path.push(Frame {
                        vertex,
                        edges: graph.edges(vertex.node()),
                        lowest_rank: rank,
                    });
                }
                let Some(frame) = path.last_mut() else { break };
                if let Some(edge) = frame.edges.next() {
                    let Some(next) = rule.follow(frame.vertex, edge) else { continue };
                    if ranks[next.index()] == 0 {
                        entering = Some(next);
                    } else if components.numbers[next.index()] == UNASSIGNED {
                        frame.lowest_rank = frame.lowest_rank.min(ranks[next.index()]);
                    }
                    continue;
                }
                let lowest_rank = frame.lowest_rank;
                if lowest_rank == ranks[frame.vertex.index()] {
                    components.assign(&unassigned[lowest_rank as usize - 1..]);
                    unassigned.truncate(lowest_rank as usize - 1);
                }
                path.pop();
                if let Some(parent) = path.last_mut() {
                    parent.lowest_rank = parent.lowest_rank.min(lowest_rank);
                }
            }
        }
        components.cyclic.sort_by_key(|members| (members.len(), members[0].node()));
        components
    }

    fn assign(&mut self, members: &[Vertex]) {
        let number = self.successors_first.len() as u32;
        for member in members {
            self.numbers[member.index()] = number;
        }
        self.successors_first.extend_from_slice(members);
        if members.len() > 1 {
            let mut members = members.to_vec();
            members.sort_unstable_by_key(|member| member.index());
            self.cyclic.push(members);
        }
    }

    /// The number of the component of `vertex`. It is below the number of vertices explored, if
    /// `vertex` is one of them.
    #[inline]
    pub fn of(&self, vertex: Vertex) -> usize {
        self.numbers[vertex.index()] as usize
    }

    /// The nodes that lie on some cycle.
    pub fn cyclic_nodes(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.cyclic.iter().flatten().map(|vertex| vertex.node())
    }
}
