//! Violations that show without a search, whether or not values repeat.

use super::op::{Kind, Op, State, state_count};
use super::relax::Clue;

/// Successful CASes that each replaced one value, although it was there once at most.
pub(super) fn fork(ops: &[Op], init: State) -> Option<Vec<&Op>> {
    let replaces = |op: &&Op| op.kind == Kind::Cas && op.is_completed() && op.new != op.old;
    let mut sources = vec![0u32; state_count(ops, Some(init))];
    sources[init as usize] = 1;
    for value in ops.iter().filter_map(Op::makes) {
        sources[value as usize] += 1;
    }
    let mut replaced = vec![false; sources.len()];
    let second = ops.iter().filter(replaces).find(|op| {
        sources[op.old as usize] <= 1 && std::mem::replace(&mut replaced[op.old as usize], true)
    })?;
    Some(ops.iter().filter(replaces).filter(|op| op.old == second.old).collect())
}

/// The first operation that saw a value which no write can have left there for it.
///
/// Either no write of the value had been called, or all had returned before the call of an
/// operation that left another value, and that operation returned before this one was called.
pub(super) fn impossible_value(ops: &[Op], init: Option<State>) -> Option<Clue> {
    let mut returns: Vec<_> =
        (0..).zip(ops).filter(|(_, op)| op.is_completed()).map(|(at, op)| (op.ret, at)).collect();
    returns.sort_unstable();
    // For each value, the first time by which all its writes called so far have returned.
    let mut written = vec![init.is_none().then_some(0); state_count(ops, init)];
    if let Some(init) = init {
        written[init as usize] = Some(0);
    }
    let mut latest = Latest::default();
    let mut displaced = vec![None; ops.len()];
    let mut called = 0;
    for (now, at) in returns {
        while let Some(op) = ops.get(called).filter(|op| op.call <= now) {
            displaced[called] = op.needs().and_then(|value| latest.call_leaving_other_than(value));
            if let Some(value) = op.makes() {
                let by = Some(op.ret.saturating_add(1));
                written[value as usize] = written[value as usize].max(by);
            }
            called += 1;
        }
        let op: &Op = &ops[at];
        match op.needs().map(|value| written[value as usize]) {
            Some(None) => return Some(Clue::among([op])),
            Some(Some(by)) if displaced[at] >= Some(by) => return Some(stale(ops, op, by)),
            _ => latest.add(op),
        }
    }
    None
}

/// Picks the clearest proof that `observer` was stale: the first write to replace its value.
fn stale(ops: &[Op], observer: &Op, written_by: u32) -> Clue {
    let proves = |op: &&Op| {
        op.call >= written_by
            && op.ret < observer.call
            && op.leaves().is_some_and(|value| value != observer.old)
    };
    let proof = ops.iter().filter(proves).min_by_key(|op| (op.is_observer(), op.ret));
    Clue { since: proof.map(|op| op.call), ..Clue::among(proof.into_iter().chain([observer])) }
}

/// Among returned operations, the latest call, and the latest that left a different value.
#[derive(Default)]
struct Latest([Option<(u32, State)>; 2]);

impl Latest {
    fn add(&mut self, op: &Op) {
        let Some(value) = op.leaves() else { return };
        let [first, second] = &mut self.0;
        let mut entry = Some((op.call, value));
        let is_same = first.is_some_and(|(_, other)| other == value);
        if entry > *first {
            std::mem::swap(first, &mut entry);
        }
        if !is_same {
            *second = entry.max(*second);
        }
    }

    fn call_leaving_other_than(&self, value: State) -> Option<u32> {
        self.0.iter().flatten().find(|entry| entry.1 != value).map(|entry| entry.0)
    }
}
