//! The graph whose edges say that one transaction must come before another.
//!
//! The first nodes are the transactions, numbered by their position in the history. Further nodes
//! are **hubs**, which stand for an edge from each of many readers to each of many writers.

use super::accesses::Access;

/// Why one transaction comes before another. Of two edges between the same transactions, the kind
/// that is listed first gives the graver anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EdgeKind {
    /// The second overwrote what the first wrote, or appended after it.
    WriteWrite,
    /// The second read what the first wrote.
    WriteRead,
    /// Both appended to one key in an order that no read shows, and this order is being tried.
    AssumedWriteWrite,
    /// The first read a key and missed the second's write: an anti-dependency.
    ReadWrite,
    /// The first ended before the second began.
    Precedes,
    /// The second half of a [`EdgeKind::ReadWrite`] that passes through a hub.
    FromHub,
}

/// What a level must promise for an edge to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Basis {
    /// The edge follows from the values alone.
    Data,
    /// The order of each client's transactions.
    Session,
    /// The order of all transactions in real time.
    RealTime,
}

/// An edge between two transactions, with the steps that give rise to it. The steps of an edge of
/// the kind [`EdgeKind::Precedes`] mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dependency {
    pub from: Access,
    pub to: Access,
    pub kind: EdgeKind,
    pub basis: Basis,
}

impl Dependency {
    pub fn precedes(from: u32, to: u32, basis: Basis) -> Dependency {
        let from = Access { transaction: from, step: 0 };
        let to = Access { transaction: to, step: 0 };
        Dependency { from, to, kind: EdgeKind::Precedes, basis }
    }
}

/// An edge as it is stored: in one array, linked to the next edge that leaves the same node.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: u32,
    pub kind: EdgeKind,
    pub basis: Basis,
    from_step: u32,
    to_step: u32,
    next: u32,
}

impl Edge {
    /// The dependency that leaves `from` by this edge, and reaches a transaction by `last`. The two
    /// edges are the same unless there is a hub between them.
    pub fn dependency(&self, from: u32, last: &Edge) -> Dependency {
        Dependency {
            from: Access { transaction: from, step: self.from_step },
            to: Access { transaction: last.to, step: last.to_step },
            kind: self.kind,
            basis: self.basis,
        }
    }
}

/// Ends the list of a node's edges.
const NO_EDGE: u32 = u32::MAX;

pub(super) struct Graph {
    transactions: usize,
    first_edges: Vec<u32>,
    edges: Vec<Edge>,
}

impl Graph {
    pub fn new(transactions: usize) -> Graph {
        Graph { transactions, first_edges: vec![NO_EDGE; transactions], edges: Vec::new() }
    }

    pub fn node_count(&self) -> usize {
        self.first_edges.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.first_edges[..]) + size_of_val(&self.edges[..])
    }

    pub fn is_hub(&self, node: u32) -> bool {
        node as usize >= self.transactions
    }

    #[inline]
    pub fn edges(&self, node: u32) -> Edges<'_> {
        Edges { edges: &self.edges, next: self.first_edges[node as usize] }
    }

    /// Adds the edge, unless it leads from a transaction to itself.
    #[inline]
    pub fn add(&mut self, Dependency { from, to, kind, basis }: Dependency) {
        if from.transaction == to.transaction {
            return;
        }
        let first_edge = &mut self.first_edges[from.transaction as usize];
        let next = std::mem::replace(first_edge, self.edges.len() as u32);
        let from_step = from.step;
        self.edges.push(Edge {
            to: to.transaction,
            kind,
            basis,
            from_step,
            to_step: to.step,
            next,
        });
    }

    /// Adds an edge that follows from the values alone.
    #[inline]
    pub fn link(&mut self, from: Access, kind: EdgeKind, to: Access) {
        self.add(Dependency { from, to, kind, basis: Basis::Data });
    }

    /// Says that each of `reads` missed each of `writes`, with edges that grow as their sum. Both
    /// are in the order of their transactions.
    pub fn link_missed_writes(&mut self, reads: &[Access], writes: &[Access]) {
        if reads.is_empty() || writes.is_empty() {
            return;
        }
        let hub = Access { transaction: self.first_edges.len() as u32, step: 0 };
        self.first_edges.push(NO_EDGE);
        for &write in writes {
            self.link(hub, EdgeKind::FromHub, write);
        }
        // The hub would lead a reader that is among the writers back to itself. The first of those
        // gets an edge to each writer. A second one is a lost update, which already rules out every
        // level that heeds these edges, so one edge is enough for it.
        let mut first_own_write = None;
        for &read in reads {
            let own_write = writes.binary_search_by_key(&read.transaction, |w| w.transaction);
            match (own_write, first_own_write) {
                (Err(_), _) => self.link(read, EdgeKind::ReadWrite, hub),
                (Ok(_), Some(write)) => self.link(read, EdgeKind::ReadWrite, write),
                (Ok(own), None) => {
                    first_own_write = Some(writes[own]);
                    for &write in writes {
                        self.link(read, EdgeKind::ReadWrite, write);
                    }
                }
            }
        }
    }
}

/// The edges that leave one node.
pub(super) struct Edges<'a> {
    edges: &'a [Edge],
    next: u32,
}

impl<'a> Iterator for Edges<'a> {
    type Item = &'a Edge;

    #[inline]
    fn next(&mut self) -> Option<&'a Edge> {
        let edge = self.edges.get(self.next as usize)?;
        self.next = edge.next;
        Some(edge)
    }
}
