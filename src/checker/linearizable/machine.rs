//! The state machine that gives operations their meaning, and the problem that the two make.

use super::op::{DEAD, Op, OpKind, StateId};
use super::relax;

/// The initial state of each of [`Machine::projections`].
pub(super) const PROJECTED_INIT: StateId = 1;

/// What a model adds to the plain kinds of operation. The defaults suit a register.
pub(super) trait Machine {
    /// The state after an operation that is not plain, or `None` if it is illegal in `state`.
    fn apply(&mut self, _state: StateId, _token: u32) -> Option<StateId> {
        None
    }

    /// States that between them stand for every state, if the model can name such. A search that
    /// starts in the middle of a history starts from these.
    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<StateId>> {
        let mut states: Vec<_> = ops.iter().map(|op| op.old).chain([DEAD]).collect();
        states.sort_unstable();
        states.dedup();
        Some(states)
    }

    /// Drops the timeouts whose effect nothing among `ops` could have seen.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        relax::drop_unobserved(ops);
    }

    /// Rewrites the timeouts that are not plain into equivalents that are easier to search, as
    /// `search::prune` does for plain ones. `from_init` is false if any initial state will do.
    fn tighten(&self, _ops: &mut [Op], _from_init: bool) {}

    /// Plain operations, one for each of `ops`, that are linearizable exactly if `ops` are.
    fn simplify(&self, _ops: &[Op], _init: StateId) -> Option<Vec<Op>> {
        None
    }

    /// Plain histories, each starting from [`PROJECTED_INIT`], that are linearizable if `ops` are.
    /// A violation in one of them is therefore a violation in `ops`.
    fn projections(&self, _ops: &[Op]) -> Vec<Vec<Op>> {
        Vec::new()
    }

    /// Whether the model accepts the operations in this order. An implementation must use none of
    /// the shortcuts above, since this is what catches their mistakes.
    fn accepts(&self, ops: &[Op], order: &[u32], init: StateId) -> bool {
        let step = |state, &at: &u32| ops[at as usize].step(state, &mut PlainMachine);
        order.iter().try_fold(init, step).is_some()
    }

    /// The memory that the machine has taken for its states.
    fn bytes(&self) -> usize {
        0
    }
}

/// The machine of a history whose operations are all plain.
pub(super) struct PlainMachine;

impl Machine for PlainMachine {}

impl Op {
    /// The state after the operation, or `None` if the operation is illegal in `state`.
    #[inline]
    pub fn step(&self, state: StateId, machine: &mut dyn Machine) -> Option<StateId> {
        match self.kind {
            OpKind::Read => (state == self.old).then_some(state),
            OpKind::Mismatch => (state != self.old).then_some(state),
            OpKind::Write => Some(self.new),
            OpKind::Cas => (state == self.old).then_some(self.new),
            OpKind::Append | OpKind::Query | OpKind::Update => machine.apply(state, self.new),
        }
    }
}

/// One key, ready to be checked.
pub(super) struct Problem<'a> {
    pub ops: Vec<Op>,
    pub init: StateId,
    pub machine: Box<dyn Machine + 'a>,
}

impl Problem<'_> {
    /// The definition of linearizability, applied to a proposed order: it keeps real time, has
    /// every completed operation once and no timeout twice, and is accepted by the model.
    pub fn is_linearized_by(&self, order: &[u32]) -> bool {
        let mut is_placed = vec![false; self.ops.len()];
        let mut latest_call = 0;
        for &at in order {
            let op = &self.ops[at as usize];
            if op.ret < latest_call || is_placed[at as usize] {
                return false;
            }
            is_placed[at as usize] = true;
            latest_call = latest_call.max(op.call);
        }
        let is_whole =
            self.ops.iter().zip(is_placed).all(|(op, placed)| placed || !op.is_completed());
        is_whole && self.machine.accepts(&self.ops, order, self.init)
    }

    /// The operation with this id, as it was before any relaxation.
    pub fn original(&self, id: u32) -> Option<&Op> {
        let at = self.ops.binary_search_by_key(&id, |op| op.id).ok()?;
        Some(&self.ops[at])
    }
}
