//! The pruning rules that rewrite the operations before the search begins.

use rustc_hash::FxHashMap;

use crate::checker::linearizable::machine::Machine;
use crate::checker::linearizable::op::{DEAD, Op, OpKind, StateId, state_count};

/// Equivalent operations in the same positions, and the states to start from.
/// `None` if any state should do but the machine cannot name them.
pub(super) fn prepare(
    ops: &[Op],
    init: Option<StateId>,
    machine: &mut dyn Machine,
) -> Option<(Vec<Op>, Vec<StateId>)> {
    let mut ops = ops.to_vec();
    if !ops.iter().all(Op::is_plain) {
        machine.tighten(&mut ops, init.is_some());
        let inits = init.map(|init| vec![init]).or_else(|| machine.any_states(&ops))?;
        return Some((ops, inits));
    }
    let live = merge_dead_values(&mut ops);
    let Some(init) = init else {
        return Some((ops, (0..=live.len() as StateId).collect()));
    };
    let init = live.get(&init).copied().unwrap_or(DEAD);
    settle(&mut ops, init);
    Some((ops, vec![init]))
}

/// **Dead.** The values that no operation looks for become the one value [`DEAD`], because nothing
/// can tell them apart. Their writes are then twins, of which the search fires only one.
///
/// A mismatch looks for its expected value, and so does a CAS that timed out. Returns the new
/// numbers of the values that stay live.
fn merge_dead_values(ops: &mut [Op]) -> FxHashMap<StateId, StateId> {
    let mut live = FxHashMap::default();
    for op in ops.iter_mut().filter(|op| op.kind != OpKind::Write) {
        let fresh = live.len() as StateId + 1;
        op.old = *live.entry(op.old).or_insert(fresh);
    }
    for op in ops.iter_mut().filter(|op| !op.is_observer()) {
        op.new = live.get(&op.new).copied().unwrap_or(DEAD);
    }
    live
}

#[derive(Clone, Copy, Default)]
struct Writers {
    count: u32,
    /// The position of the last of them.
    last: usize,
}

/// **Settle.** The only writer of a value is made to return no later than the value's first
/// observer does, because it must have taken effect before that observer. A timeout that was seen
/// thus becomes a completed operation. The initial value needs no writer, and is exempt.
fn settle(ops: &mut [Op], init: StateId) {
    let mut writers = vec![Writers::default(); state_count(ops, Some(init))];
    for (at, op) in ops.iter().enumerate() {
        if let Some(value) = op.makes() {
            writers[value as usize].count += 1;
            writers[value as usize].last = at;
        }
    }
    let sole_writer = |value: StateId| {
        let Writers { count, last } = writers[value as usize];
        (count == 1).then_some(last)
    };
    let mut observers: Vec<_> = (0..ops.len()).filter(|&at| ops[at].is_completed()).collect();
    observers.retain(|&at| ops[at].needs().and_then(sole_writer).is_some());
    // Taking the earliest return first means that a chain of CASes is walked only once.
    observers.sort_unstable_by_key(|&at| ops[at].ret);
    for mut observer in observers {
        while let Some(value) = ops[observer].needs().filter(|&value| value != init) {
            let Some(writer) = sole_writer(value) else { break };
            let deadline = ops[observer].ret.max(ops[writer].call);
            if deadline >= ops[writer].ret {
                break;
            }
            ops[writer].ret = deadline;
            // If the writer is a CAS, it has in turn observed the value before.
            observer = writer;
        }
    }
}
