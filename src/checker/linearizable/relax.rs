//! Relaxations: changes that keep every valid history valid.
//!
//! If a relaxed history is invalid, so was the original. Deleting a write is no relaxation, since
//! a write explains reads as well as constraining them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::op::{NEVER, Op, OpKind, StateId};

/// A way to relax a history. Whatever finds a violation returns the relaxation that should still
/// show it, which tells the shrinker where to look.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Relaxation {
    /// The time at which the history is made to start, from any state.
    pub since: Option<u32>,
    /// The time at which the history is made to end.
    pub until: u32,
    /// The ids of the only operations whose replies are kept. `None` keeps all.
    pub replies: Option<Vec<u32>>,
}

impl Relaxation {
    /// Leaves the history as it is, for a violation that may lie anywhere.
    pub const NONE: Relaxation = Relaxation { since: None, until: NEVER - 1, replies: None };

    /// Keeps the replies of `ops` alone, and ends the history with the last of them.
    pub fn keeping_only<'a>(ops: impl IntoIterator<Item = &'a Op>) -> Relaxation {
        let ops: Vec<_> = ops.into_iter().filter(|op| op.is_completed()).collect();
        let until = ops.iter().map(|op| op.ret).max().unwrap_or(Relaxation::NONE.until);
        Relaxation { since: None, until, replies: Some(ops.iter().map(|op| op.id).collect()) }
    }

    /// The relaxed history. If `since` is set, it must be checked from every initial state.
    pub fn apply(&self, ops: &[Op]) -> Vec<Op> {
        let start = self.since.unwrap_or(0);
        // A stretch of any linearization fits a stretch of the history. An operation that
        // straddles either end may have taken effect outside the stretch, so it becomes optional.
        let called = &ops[..ops.partition_point(|op| op.call <= self.until)];
        forget_replies(called.iter().filter(|op| op.ret >= start), |op| {
            op.call < start
                || op.ret > self.until
                || self.replies.as_ref().is_some_and(|replies| !replies.contains(&op.id))
        })
    }
}

/// Forgets the chosen operations' replies: an observer vanishes, and a mutator becomes a timeout.
pub(super) fn forget_replies<'a>(
    ops: impl IntoIterator<Item = &'a Op>,
    is_chosen: impl Fn(&Op) -> bool,
) -> Vec<Op> {
    let relax = |op: &Op| {
        if !is_chosen(op) {
            Some(*op)
        } else if op.is_observer() {
            None
        } else {
            Some(Op { ret: NEVER, ..*op })
        }
    };
    ops.into_iter().filter_map(relax).collect()
}

/// Drops the timeouts whose value no completed operation saw, either directly or through a chain
/// of timed-out CASes. Any linearization stays legal without them.
///
/// Any write at all can explain a mismatch, and only a machine knows what its operations see. So a
/// history with either loses nothing.
pub(super) fn drop_unobserved(ops: &mut Vec<Op>) {
    if ops.iter().any(|op| !op.is_plain() || op.kind == OpKind::Mismatch) {
        return;
    }
    // For each value, the values that a timed-out CAS could have turned into it.
    let mut sources = FxHashMap::<StateId, Vec<StateId>>::default();
    for op in ops.iter().filter(|op| op.kind == OpKind::Cas && !op.is_completed()) {
        sources.entry(op.new).or_default().push(op.old);
    }
    let mut pending: Vec<_> =
        ops.iter().filter(|op| op.is_completed()).filter_map(Op::needs).collect();
    let mut observed = FxHashSet::default();
    while let Some(state) = pending.pop() {
        if observed.insert(state) {
            pending.extend(sources.remove(&state).unwrap_or_default());
        }
    }
    // A CAS from a value to itself changes nothing, so it is never needed.
    ops.retain(|op| op.is_completed() || (observed.contains(&op.new) && op.needs() != op.makes()));
}
