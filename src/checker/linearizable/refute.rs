//! Violations that show without a search, whether or not values repeat.

use super::op::{Op, OpKind, StateId, state_count};
use super::relax::Relaxation;

/// Successful CASes that all replaced one value, although that value was there once at most.
pub(super) fn fork(ops: &[Op], init: StateId) -> Option<Vec<&Op>> {
    let mut times_written = vec![0u32; state_count(ops, Some(init))];
    times_written[init as usize] = 1;
    for value in ops.iter().filter_map(Op::makes) {
        times_written[value as usize] += 1;
    }
    let replaces = |op: &&Op| op.kind == OpKind::Cas && op.is_completed() && op.new != op.old;
    let mut is_replaced = vec![false; times_written.len()];
    for cas in ops.iter().filter(replaces) {
        let value = cas.old as usize;
        if is_replaced[value] && times_written[value] <= 1 {
            return Some(ops.iter().filter(replaces).filter(|op| op.old == cas.old).collect());
        }
        is_replaced[value] = true;
    }
    None
}

/// Finds the first operation that saw a value which no write can have left there for it.
///
/// Either no write of the value had been called. Or the value was stale: all its writes had
/// returned before the call of an operation that left another value, and that operation returned
/// before the observer was called. Without `init`, any value may have been there from the start.
pub(super) fn impossible_value(ops: &[Op], init: Option<StateId>) -> Option<Relaxation> {
    let completed = (0..).zip(ops).filter(|(_, op)| op.is_completed());
    let mut returns: Vec<_> = completed.map(|(at, op)| (op.ret, at)).collect();
    returns.sort_unstable();
    // For each value, the first time by which all its writes called so far have returned, or
    // `None` if none has been called.
    let mut written_by = vec![init.is_none().then_some(0); state_count(ops, init)];
    if let Some(init) = init {
        written_by[init as usize] = Some(0);
    }
    // For each operation that needs a value, the latest call among the operations that preceded it
    // and left another value.
    let mut displaced_at = vec![None; ops.len()];
    let mut latest_calls = LatestCalls::default();
    let mut called = 0;
    for (now, at) in returns {
        while let Some(op) = ops.get(called).filter(|op| op.call <= now) {
            displaced_at[called] =
                op.needs().and_then(|value| latest_calls.leaving_other_than(value));
            if let Some(value) = op.makes() {
                let after_return = Some(op.ret.saturating_add(1));
                written_by[value as usize] = written_by[value as usize].max(after_return);
            }
            called += 1;
        }
        let op: &Op = &ops[at];
        if let Some(value) = op.needs() {
            let Some(written_by) = written_by[value as usize] else {
                return Some(Relaxation::keeping_only([op]));
            };
            if displaced_at[at] >= Some(written_by) {
                return Some(proof_of_staleness(ops, op, written_by));
            }
        }
        latest_calls.add(op);
    }
    None
}

/// Picks the clearest proof that `observer` was stale: the first write to replace its value.
fn proof_of_staleness(ops: &[Op], observer: &Op, written_by: u32) -> Relaxation {
    let proves = |op: &&Op| {
        op.call >= written_by
            && op.ret < observer.call
            && op.leaves().is_some_and(|value| value != observer.old)
    };
    let proof = ops.iter().filter(proves).min_by_key(|op| (op.is_observer(), op.ret));
    let relaxation = Relaxation::keeping_only(proof.into_iter().chain([observer]));
    Relaxation { since: proof.map(|op| op.call), ..relaxation }
}

/// Two of the operations that have returned, each as its call and the value that it left. Whatever
/// value is asked about, one of the two is the latest to have left another.
#[derive(Default)]
struct LatestCalls {
    latest: Option<(u32, StateId)>,
    /// The latest among those that left another value than `latest` did.
    runner_up: Option<(u32, StateId)>,
}

impl LatestCalls {
    fn add(&mut self, op: &Op) {
        let Some(value) = op.leaves() else { return };
        let entry = Some((op.call, value));
        let leaves_same_value = self.latest.is_some_and(|(_, left)| left == value);
        let earlier = entry.min(self.latest);
        self.latest = entry.max(self.latest);
        if !leaves_same_value {
            self.runner_up = earlier.max(self.runner_up);
        }
    }

    fn leaving_other_than(&self, value: StateId) -> Option<u32> {
        let differs = |&(_, left): &(u32, StateId)| left != value;
        let (call, _) = self.latest.filter(differs).or(self.runner_up.filter(differs))?;
        Some(call)
    }
}
