//! The [`Model`] trait, and the machine that lets the search run any implementation of it.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::machine::{Machine, Problem};
use super::op::{DEAD, NEVER, Op, OpKind, StateId};

/// The bytes of the hash and the index that the table of states keeps for each.
const TABLE_BYTES_PER_STATE: usize = 32;

/// A sequential specification: what an object does when operations come one at a time.
pub trait Model {
    /// The object's state. The search keeps many, so large ones should share structure.
    type State: Clone + Eq + Hash;
    /// An operation together with its result.
    type Op;

    /// The state before any operation.
    fn init(&self) -> Self::State;

    /// The state after `op`, or `None` if `op` cannot have had its result in `state`.
    /// Equal arguments must give equal answers.
    fn step(&self, state: &Self::State, op: &Self::Op) -> Option<Self::State>;

    /// Whether `op` leaves every state as it is. Saying so makes counterexamples smaller.
    fn is_read_only(&self, _op: &Self::Op) -> bool {
        false
    }

    /// A state that accepts every sequence of operations which any state accepts, if there is one.
    /// With it, a violation late in a long history is found and shown without what came before.
    fn any_state(&self) -> Option<Self::State> {
        None
    }

    /// The bytes that `state` holds on the heap and shares with no other, for the memory limit.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        256
    }
}

/// An operation of a [`Model`], with the fields of the [`Op`] that will stand for it.
pub(super) struct TimedOp<'a, T> {
    pub id: u32,
    pub call: u32,
    pub ret: u32,
    pub op: &'a T,
}

/// The problem of `operations`, which must be sorted by call.
pub(super) fn problem<'a, M: Model>(
    model: &'a M,
    operations: impl Iterator<Item = TimedOp<'a, M::Op>>,
) -> Problem<'a> {
    let mut machine = Interpreter { model, ops: Vec::new(), states: IndexSet::default(), bytes: 0 };
    let mut ops = Vec::new();
    for TimedOp { id, call, ret, op } in operations {
        let kind = if model.is_read_only(op) { OpKind::Query } else { OpKind::Update };
        // A query that timed out changed nothing and showed nothing.
        if kind == OpKind::Update || ret != NEVER {
            let token = machine.ops.len() as u32;
            ops.push(Op { call, ret, kind, old: DEAD, new: token, id });
            machine.ops.push(op);
        }
    }
    Problem { ops, init: machine.id_of(model.init()), machine: Box::new(machine) }
}

/// Runs a model for the search, and numbers the model's states as the search meets them.
struct Interpreter<'a, M: Model> {
    model: &'a M,
    /// Indexed by token.
    ops: Vec<&'a M::Op>,
    states: IndexSet<M::State, FxBuildHasher>,
    bytes: usize,
}

impl<M: Model> Interpreter<'_, M> {
    fn id_of(&mut self, state: M::State) -> StateId {
        let (index, is_new) = self.states.insert_full(state);
        if is_new {
            let heap_bytes = self.model.heap_bytes(&self.states[index]);
            self.bytes += size_of::<M::State>() + TABLE_BYTES_PER_STATE + heap_bytes;
        }
        index as StateId
    }
}

impl<M: Model> Machine for Interpreter<'_, M> {
    fn apply(&mut self, state: StateId, token: u32) -> Option<StateId> {
        let after = self.model.step(&self.states[state as usize], self.ops[token as usize])?;
        Some(self.id_of(after))
    }

    fn any_states(&mut self, _: &[Op]) -> Option<Vec<StateId>> {
        self.model.any_state().map(|state| vec![self.id_of(state)])
    }

    fn accepts(&self, ops: &[Op], order: &[u32], _: StateId) -> bool {
        let mut steps = order.iter().map(|&at| self.ops[ops[at as usize].new as usize]);
        steps.try_fold(self.model.init(), |state, op| self.model.step(&state, op)).is_some()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
