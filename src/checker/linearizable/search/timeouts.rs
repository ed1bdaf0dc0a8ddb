//! Operations that timed out. They never close, so they take no slots: those with one effect form
//! a **class**, and a configuration only counts how many of each class it has spent.

use std::ops::Range;

use crate::checker::linearizable::op::{Op, OpKind, StateId};

/// The timeouts that a configuration has fired: a range of [`TimeoutPool::counts`], sorted by
/// class, which many configurations share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SpentTimeouts {
    start: u32,
    len: u32,
    /// The sum of the counts.
    pub total: u32,
}

struct TimeoutClass {
    /// The one state in which the class's operations are legal, if there is only one.
    needs: Option<StateId>,
    /// A range of [`TimeoutPool::members`].
    members: Range<u32>,
}

#[derive(Clone, Copy)]
struct ClassCount {
    class: u32,
    count: u32,
}

pub(super) struct TimeoutPool {
    /// The positions of the timeouts, by class and then by call.
    members: Vec<u32>,
    /// Sorted by the state that they need, with those that need none first.
    classes: Vec<TimeoutClass>,
    /// The lists of all [`SpentTimeouts`], one after another.
    counts: Vec<ClassCount>,
}

impl TimeoutPool {
    pub fn new(ops: &[Op]) -> TimeoutPool {
        // A timeout that can change nothing is never worth firing.
        let is_idle = |op: &Op| op.is_observer() || (op.kind == OpKind::Cas && op.old == op.new);
        let timeouts = (0..).zip(ops).filter(|(_, op)| !op.is_completed() && !is_idle(op));
        let mut members: Vec<u32> = timeouts.map(|(at, _)| at).collect();
        let class_key = |at: &u32| (ops[*at as usize].needs(), ops[*at as usize].effect());
        members.sort_by_key(class_key);

        let mut classes = Vec::new();
        let mut start = 0;
        for chunk in members.chunk_by(|a, b| class_key(a) == class_key(b)) {
            let end = start + chunk.len() as u32;
            classes
                .push(TimeoutClass { needs: ops[chunk[0] as usize].needs(), members: start..end });
            start = end;
        }
        TimeoutPool { members, classes, counts: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// The classes that may be legal in `state`: those that need no state, and those that need it.
    pub fn classes_for(&self, state: StateId) -> impl Iterator<Item = u32> + use<> {
        let end_of = |needs| self.classes.partition_point(|class| class.needs <= needs) as u32;
        let start = self.classes.partition_point(|class| class.needs < Some(state)) as u32;
        (0..end_of(None)).chain(start..end_of(Some(state)))
    }

    /// The first member of `class` that is not `spent`, if it is among the first `called`
    /// operations. Members are spent in the order of their calls, as they differ in nothing else.
    pub fn next_unspent(&self, class: u32, spent: SpentTimeouts, called: u32) -> Option<u32> {
        let counts = self.counts_of(spent);
        let found = counts.binary_search_by_key(&class, |entry| entry.class);
        let spent_of_class = found.map_or(0, |index| counts[index].count);
        let member = self.classes[class as usize].members.clone().nth(spent_of_class as usize)?;
        Some(self.members[member as usize]).filter(|&at| at < called)
    }

    /// `spent` and one more of `class`.
    pub fn spend(&mut self, spent: SpentTimeouts, class: u32) -> SpentTimeouts {
        let start = self.counts.len();
        self.counts.extend_from_within(spent.start as usize..(spent.start + spent.len) as usize);
        match self.counts[start..].binary_search_by_key(&class, |entry| entry.class) {
            Ok(index) => self.counts[start + index].count += 1,
            Err(index) => self.counts.insert(start + index, ClassCount { class, count: 1 }),
        }
        let len = (self.counts.len() - start) as u32;
        SpentTimeouts { start: start as u32, len, total: spent.total + 1 }
    }

    /// Frees the result of the latest [`TimeoutPool::spend`], when no configuration has kept it.
    pub fn discard(&mut self, spent: SpentTimeouts) {
        self.counts.truncate(spent.start as usize);
    }

    /// Whether `less` has spent no more than `more` of any class.
    pub fn is_within(&self, less: SpentTimeouts, more: SpentTimeouts) -> bool {
        if less == more || less.total == 0 {
            return true;
        }
        if less.total > more.total || less.len > more.len {
            return false;
        }
        // Both lists are sorted by class, so one pass over each suffices.
        let mut more_counts = self.counts_of(more).iter();
        self.counts_of(less).iter().all(|own| {
            let other = more_counts.find(|other| other.class >= own.class);
            other.is_some_and(|other| other.class == own.class && other.count >= own.count)
        })
    }

    fn counts_of(&self, spent: SpentTimeouts) -> &[ClassCount] {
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
