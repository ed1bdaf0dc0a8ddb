//! The pruning rules that rewrite the operations before the search begins.

use rustc_hash::FxHashMap;

use crate::checker::linearizable::op::{DEAD, Kind, Machine, Op, State, state_count};

/// Equivalent operations in the same positions, and the states to start from.
/// `None` if any state should do but the machine cannot name them.
pub(super) fn prepare(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
) -> Option<(Vec<Op>, Vec<State>)> {
    let mut ops = ops.to_vec();
    if !ops.iter().all(Op::is_plain) {
        machine.tighten(&mut ops, init.is_some());
        let inits = init.map(|init| vec![init]).or_else(|| machine.any_states(&ops))?;
        return Some((ops, inits));
    }
    let live = merge_dead_values(&mut ops);
    let Some(init) = init else {
        return Some((ops, (0..=live.len() as State).collect()));
    };
    let init = live.get(&init).copied().unwrap_or(DEAD);
    settle(&mut ops, init);
    Some((ops, vec![init]))
}

/// **Dead.** Values that no operation looks for become one value, since nothing can tell them
/// apart. More writes are then twins. A mismatch looks for its value, and so does a CAS that
/// timed out. Returns the new numbers of the other values.
fn merge_dead_values(ops: &mut [Op]) -> FxHashMap<State, State> {
    let mut live = FxHashMap::default();
    for op in ops.iter_mut().filter(|op| op.kind != Kind::Write) {
        let fresh = live.len() as State + 1;
        op.old = *live.entry(op.old).or_insert(fresh);
    }
    for op in ops.iter_mut().filter(|op| !op.is_observer()) {
        op.new = live.get(&op.new).copied().unwrap_or(DEAD);
    }
    live
}

/// **Settle.** The only writer of a value happened before anyone saw that value, so it returns
/// no later than they do. The initial value needs no writer, and is exempt.
fn settle(ops: &mut [Op], init: State) {
    let mut writers = vec![(0u32, 0); state_count(ops, Some(init))];
    for (at, op) in ops.iter().enumerate() {
        if let Some(value) = op.makes() {
            writers[value as usize] = (writers[value as usize].0 + 1, at);
        }
    }
    // Earliest return first, so that a chain of CASes is walked once.
    let mut observers: Vec<_> = (0..ops.len()).filter(|&at| ops[at].is_completed()).collect();
    observers.retain(|&at| ops[at].needs().is_some_and(|value| writers[value as usize].0 == 1));
    observers.sort_unstable_by_key(|&at| ops[at].ret);
    for mut at in observers {
        while let Some(value) = ops[at].needs().filter(|&value| value != init) {
            let (1, writer) = writers[value as usize] else { break };
            let deadline = ops[at].ret.max(ops[writer].call);
            if deadline >= ops[writer].ret {
                break;
            }
            ops[writer].ret = deadline;
            at = writer;
        }
    }
}
