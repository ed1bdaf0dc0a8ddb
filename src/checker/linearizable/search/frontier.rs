//! The configurations that a search has reached, and the queue of those it has yet to expand.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::mask::Mask;
use super::timeouts::{SpentTimeouts, TimeoutPool};
use crate::checker::linearizable::op::StateId;

/// In place of a configuration's id or an operation's position, where there is none.
pub(super) const NONE: u32 = u32::MAX;

/// How many levels the search goes back for another way before it spends a timeout. A timeout that
/// is spent needlessly may be missed thousands of levels later, too far on to find the mistake.
const TIMEOUT_PRICE: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Configuration<const N: usize> {
    pub level: u32,
    pub state: StateId,
    /// The slots of the open operations that still have to be placed.
    pub must: Mask<N>,
    /// The slots of the open mutators that have not been fired.
    pub may: Mask<N>,
    pub spent: SpentTimeouts,
    /// Whether `state` comes from a blind write at this level that nothing has observed.
    pub is_unseen: bool,
    /// The id of the stored configuration that this one came from, or [`NONE`].
    pub parent: u32,
    /// The operation that was fired from the parent, or [`NONE`].
    pub fired: u32,
}

impl<const N: usize> Configuration<N> {
    /// **Dominance.** Of two configurations with one level and state, the first makes the `other`
    /// needless if it has no more to place, no less that it may fire, and no more timeouts spent.
    /// It can then copy whatever the other goes on to do. So a timeout is spent only when needed.
    #[inline]
    fn dominates(&self, other: &Self, timeouts: &TimeoutPool) -> bool {
        self.must.is_subset(&other.must)
            && other.may.is_subset(&self.may)
            && timeouts.is_within(self.spent, other.spent)
    }
}

/// Which operations to fire from a configuration. Timeouts wait until the others have failed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Candidates {
    Timeouts,
    Completed,
}

struct StoredConfiguration<const N: usize> {
    configuration: Configuration<N>,
    /// The id of the next undominated configuration with the same level and state, or [`NONE`].
    next_rival: u32,
    is_dominated: bool,
}

#[derive(Default)]
pub(super) struct Frontier<const N: usize> {
    /// Indexed by id. Dominated configurations stay, since the witness may lead through them.
    stored: Vec<StoredConfiguration<N>>,
    /// For each level and state, the head of the list that `next_rival` links.
    first_rival: FxHashMap<(u32, StateId), u32>,
    /// A priority, an id and what to fire. Among equal priorities the oldest comes first.
    queue: BinaryHeap<(u64, Reverse<u32>, Candidates)>,
}

impl<const N: usize> Frontier<N> {
    pub fn get(&self, id: u32) -> &Configuration<N> {
        &self.stored[id as usize].configuration
    }

    pub fn len(&self) -> usize {
        self.stored.len()
    }

    /// Whether ids of 32 bits are about to run out.
    pub fn is_full(&self) -> bool {
        self.stored.len() > 1 << 31
    }

    /// Stores and queues `new` and returns its id, unless a rival dominates it. The rivals that
    /// `new` dominates are retired.
    pub fn admit(
        &mut self,
        new: &Configuration<N>,
        timeouts: &TimeoutPool,
        work: &mut u64,
    ) -> Option<u32> {
        let first_rival = self.first_rival.entry((new.level, new.state)).or_insert(NONE);
        let mut previous_id = NONE;
        let mut rival_id = *first_rival;
        while let Some(rival) = self.stored.get_mut(rival_id as usize) {
            *work += 1;
            if rival.configuration.dominates(new, timeouts) {
                return None;
            }
            let next_id = rival.next_rival;
            if new.dominates(&rival.configuration, timeouts) {
                rival.is_dominated = true;
                match self.stored.get_mut(previous_id as usize) {
                    Some(previous) => previous.next_rival = next_id,
                    None => *first_rival = next_id,
                }
            } else {
                previous_id = rival_id;
            }
            rival_id = next_id;
        }
        let id = self.stored.len() as u32;
        let next_rival = std::mem::replace(first_rival, id);
        self.stored.push(StoredConfiguration {
            configuration: *new,
            next_rival,
            is_dominated: false,
        });
        self.enqueue(id, Candidates::Completed);
        Some(id)
    }

    /// Queues a configuration. The furthest level comes first, less the price of the timeouts
    /// spent. Among equals, the one with most that it may fire and least to place comes first.
    pub fn enqueue(&mut self, id: u32, candidates: Candidates) {
        let Configuration { level, must, may, spent, .. } = self.get(id);
        let timeouts_spent = u64::from(spent.total) + u64::from(candidates == Candidates::Timeouts);
        // The two offsets keep the differences positive, so that both pack into one word.
        let headway = (1 << 40) + u64::from(*level) - TIMEOUT_PRICE * timeouts_spent;
        let freedom = u64::from(0x8000 + may.len() - must.len());
        self.queue.push((headway << 16 | freedom, Reverse(id), candidates));
    }

    /// The id of the next configuration to expand, and what to fire from it.
    pub fn pop(&mut self) -> Option<(u32, Candidates)> {
        loop {
            let (_, Reverse(id), candidates) = self.queue.pop()?;
            if !self.stored[id as usize].is_dominated {
                return Some((id, candidates));
            }
        }
    }

    pub fn bytes(&self) -> usize {
        // An entry of the hash table takes about 15 bytes. While the table grows, it holds its old
        // array and the doubled one at once, which makes three times its capacity.
        let table = self.first_rival.capacity() * 3 * 15;
        size_of_val(&self.stored[..]) + size_of_val(self.queue.as_slice()) + table
    }
}
