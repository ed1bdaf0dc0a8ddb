//! Relaxations: changes that keep every valid history valid.
//!
//! If a relaxed history is invalid, so was the original. Deleting a write is no relaxation, since
//! a write explains reads as well as constraining them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::op::{Kind, NEVER, Op, State};

/// Where a violation lies: a relaxation that should keep it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Clue {
    pub since: Option<u32>,
    pub until: u32,
    /// The ids of the only operations whose replies matter.
    pub replies: Option<Vec<u32>>,
}

impl Clue {
    pub const ANYWHERE: Clue = Clue { since: None, until: NEVER - 1, replies: None };

    pub fn among<'a>(ops: impl IntoIterator<Item = &'a Op>) -> Clue {
        let ops: Vec<_> = ops.into_iter().filter(|op| op.is_completed()).collect();
        let until = ops.iter().map(|op| op.ret).max().unwrap_or(Clue::ANYWHERE.until);
        Clue { since: None, until, replies: Some(ops.iter().map(|op| op.id).collect()) }
    }

    /// With `since`, the result must be checked from every initial state.
    pub fn apply(&self, ops: &[Op]) -> Vec<Op> {
        let start = self.since.unwrap_or(0);
        // A stretch of any linearization fits a stretch of the history. What straddles either
        // end may have happened outside it, so it becomes optional.
        let called = &ops[..ops.partition_point(|op| op.call <= self.until)];
        forget(called.iter().filter(|op| op.ret >= start), |op| {
            op.call < start
                || op.ret > self.until
                || self.replies.as_ref().is_some_and(|replies| !replies.contains(&op.id))
        })
    }
}

/// Forgets replies: an observer vanishes, and a mutator becomes one that timed out.
pub(super) fn forget<'a>(
    ops: impl IntoIterator<Item = &'a Op>,
    which: impl Fn(&Op) -> bool,
) -> Vec<Op> {
    let relax = |op: &Op| match which(op) {
        true => (!op.is_observer()).then_some(Op { ret: NEVER, ..*op }),
        false => Some(*op),
    };
    ops.into_iter().filter_map(relax).collect()
}

/// Drops the timed-out operations whose value nothing could see, even through timed-out CASes.
///
/// A mismatch can be explained by any write at all, and a machine's steps are opaque, so with
/// either nothing is dropped.
pub(super) fn drop_unobserved(ops: &mut Vec<Op>) {
    if ops.iter().any(|op| !op.is_plain() || op.kind == Kind::Mismatch) {
        return;
    }
    let mut sources = FxHashMap::<State, Vec<State>>::default();
    for op in ops.iter().filter(|op| op.kind == Kind::Cas && !op.is_completed()) {
        sources.entry(op.new).or_default().push(op.old);
    }
    let mut pending: Vec<_> =
        ops.iter().filter(|op| op.is_completed()).filter_map(Op::needs).collect();
    let mut wanted = FxHashSet::default();
    while let Some(state) = pending.pop() {
        if wanted.insert(state) {
            pending.extend(sources.remove(&state).unwrap_or_default());
        }
    }
    ops.retain(|op| op.is_completed() || (wanted.contains(&op.new) && op.needs() != op.makes()));
}
