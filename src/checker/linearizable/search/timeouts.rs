//! Operations that timed out. They never close, so they take no slots: those with one effect form
//! a **class**, and a configuration only counts how many of each class it has spent.

use std::ops::Range;

use crate::checker::linearizable::op::{Kind, Op, State};

/// A list of classes and their counts, kept in [`Timeouts`] and shared by many configurations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spent {
    start: u32,
    len: u32,
    pub total: u32,
}

pub(super) struct Timeouts {
    /// Positions of operations, by class and then by call.
    members: Vec<u32>,
    /// Each class's members, and the one state in which they are legal. Sorted by that state.
    classes: Vec<(Option<State>, Range<u32>)>,
    counts: Vec<(u32, u32)>,
}

impl Timeouts {
    pub fn new(ops: &[Op]) -> Timeouts {
        let class = |at: &u32| (ops[*at as usize].needs(), ops[*at as usize].effect());
        let is_idle = |op: &Op| op.is_observer() || (op.kind == Kind::Cas && op.old == op.new);
        let mut members: Vec<_> = (0..)
            .zip(ops)
            .filter_map(|(at, op)| (!op.is_completed() && !is_idle(op)).then_some(at))
            .collect();
        members.sort_by_key(class);
        let mut end = 0;
        let classes = members.chunk_by(|a, b| class(a) == class(b)).map(|chunk| {
            end += chunk.len() as u32;
            (class(&chunk[0]).0, end - chunk.len() as u32..end)
        });
        Timeouts { classes: classes.collect(), members, counts: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// The classes that may be legal in `state`.
    pub fn classes_for(&self, state: State) -> impl Iterator<Item = u32> + use<> {
        let end = |guard| self.classes.partition_point(|class| class.0 <= guard) as u32;
        let start = self.classes.partition_point(|class| class.0 < Some(state)) as u32;
        (0..end(None)).chain(start..end(Some(state)))
    }

    /// The first member of `class` that is not spent, if it is among the `called`.
    pub fn next(&self, class: u32, spent: Spent, called: u32) -> Option<u32> {
        let counts = self.counts(spent);
        let count = counts.binary_search_by_key(&class, |entry| entry.0).map_or(0, |i| counts[i].1);
        let position = self.classes[class as usize].1.clone().nth(count as usize)?;
        Some(self.members[position as usize]).filter(|&at| at < called)
    }

    /// `spent` and one more of `class`.
    pub fn spend(&mut self, spent: Spent, class: u32) -> Spent {
        let start = self.counts.len();
        self.counts.extend_from_within(spent.start as usize..(spent.start + spent.len) as usize);
        match self.counts[start..].binary_search_by_key(&class, |entry| entry.0) {
            Ok(index) => self.counts[start + index].1 += 1,
            Err(index) => self.counts.insert(start + index, (class, 1)),
        }
        let len = (self.counts.len() - start) as u32;
        Spent { start: start as u32, len, total: spent.total + 1 }
    }

    /// Takes back the latest [`Timeouts::spend`], which nothing refers to.
    pub fn discard(&mut self, spent: Spent) {
        self.counts.truncate(spent.start as usize);
    }

    /// Whether `less` has spent no more than `more` of any class.
    pub fn is_within(&self, less: Spent, more: Spent) -> bool {
        if less == more || less.total == 0 {
            return true;
        }
        let mut theirs = self.counts(more).iter();
        less.total <= more.total
            && less.len <= more.len
            && self.counts(less).iter().all(|&(class, count)| {
                theirs.find(|entry| entry.0 >= class).is_some_and(|e| e.0 == class && e.1 >= count)
            })
    }

    fn counts(&self, spent: Spent) -> &[(u32, u32)] {
        &self.counts[spent.start as usize..][..spent.len as usize]
    }

    /// Whether offsets of 32 bits are about to run out.
    pub fn is_full(&self) -> bool {
        self.counts.len() > 1 << 31
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.counts[..]) + size_of_val(&self.classes[..])
    }
}
