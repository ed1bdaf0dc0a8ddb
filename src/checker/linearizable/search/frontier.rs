//! The configurations that a search has reached, and the queue of those it has yet to expand.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::mask::Mask;
use super::timeouts::{Spent, Timeouts};
use crate::checker::linearizable::op::State;

pub(super) const NONE: u32 = u32::MAX;

/// How many levels the search goes back for another way before it spends a timeout. One that is
/// spent needlessly may be missed thousands of levels later, too far on to find the mistake.
const TIMEOUT_PRICE: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Configuration<const N: usize> {
    pub level: u32,
    pub state: State,
    pub must: Mask<N>,
    pub may: Mask<N>,
    pub spent: Spent,
    /// Whether `state` comes from a write at this level that nothing has observed.
    pub unseen: bool,
    /// The stored configuration that it came from, and the operation fired there, or [`NONE`].
    pub parent: u32,
    pub fired: u32,
}

/// Which operations to fire from a configuration. Timeouts wait until the others have failed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Timeouts,
    Completed,
}

struct Node<const N: usize> {
    configuration: Configuration<N>,
    /// The next node with the same level and state.
    rival: u32,
    dominated: bool,
}

#[derive(Default)]
pub(super) struct Frontier<const N: usize> {
    nodes: Vec<Node<N>>,
    rivals: FxHashMap<(u32, State), u32>,
    queue: BinaryHeap<(u64, Reverse<u32>, Stage)>,
}

impl<const N: usize> Frontier<N> {
    pub fn get(&self, id: u32) -> &Configuration<N> {
        &self.nodes[id as usize].configuration
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Stores and queues `new`, unless another dominates it.
    ///
    /// **Dominance.** With equal states, a configuration that owes no more and can still fire no
    /// less can copy whatever the other goes on to do. So a timeout is spent only when needed.
    pub fn admit(
        &mut self,
        new: &Configuration<N>,
        pool: &Timeouts,
        work: &mut u64,
    ) -> Option<u32> {
        let dominates = |a: &Configuration<N>, b: &Configuration<N>| {
            a.must.is_subset(&b.must) && b.may.is_subset(&a.may) && pool.is_within(a.spent, b.spent)
        };
        let first = self.rivals.entry((new.level, new.state)).or_insert(NONE);
        let (mut previous, mut id) = (NONE, *first);
        while let Some(node) = self.nodes.get_mut(id as usize) {
            *work += 1;
            if dominates(&node.configuration, new) {
                return None;
            }
            let next = node.rival;
            if dominates(new, &node.configuration) {
                node.dominated = true;
                *self.nodes.get_mut(previous as usize).map_or(&mut *first, |n| &mut n.rival) = next;
            } else {
                previous = id;
            }
            id = next;
        }
        let id = self.nodes.len() as u32;
        let rival = std::mem::replace(first, id);
        self.nodes.push(Node { configuration: *new, rival, dominated: false });
        self.enqueue(id, Stage::Completed);
        Some(id)
    }

    /// The furthest level comes first, less the price of the timeouts spent, then the most freedom.
    pub fn enqueue(&mut self, id: u32, stage: Stage) {
        let Configuration { level, must, may, spent, .. } = self.get(id);
        let spent = u64::from(spent.total) + u64::from(stage == Stage::Timeouts);
        let headway = (1 << 40) + u64::from(*level) - TIMEOUT_PRICE * spent;
        let priority = headway << 16 | u64::from(0x8000 + may.len() - must.len());
        self.queue.push((priority, Reverse(id), stage));
    }

    pub fn pop(&mut self) -> Option<(u32, Stage)> {
        let mut entries = std::iter::from_fn(|| self.queue.pop());
        let (_, Reverse(id), stage) = entries.find(|e| !self.nodes[e.1.0 as usize].dominated)?;
        Some((id, stage))
    }

    pub fn bytes(&self) -> usize {
        // A hash table holds its old and its doubled array at once while it grows.
        let table = self.rivals.capacity() * 3 * 15;
        size_of_val(&self.nodes[..]) + size_of_val(self.queue.as_slice()) + table
    }
}
