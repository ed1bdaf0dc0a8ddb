//! Checking against a model of your own.

use std::hash::Hash;
use std::time::Instant;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::op::{DEAD, Kind, Machine, NEVER, Op, Problem, State};
use super::{rounds, shrink};
use crate::checker::budget::{Budget, Limit};
use crate::checker::options::Options;
use crate::checker::report::Verdict;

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

/// An operation of a [`Model`] and when it ran. Equal times are concurrent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation<T> {
    call: i64,
    ret: Option<i64>,
    op: T,
}

impl<T> Operation<T> {
    /// An operation that took effect at some moment from `call` to `ret`.
    ///
    /// # Panics
    /// If `ret` is before `call`.
    pub fn completed(call: i64, ret: i64, op: T) -> Operation<T> {
        assert!(call <= ret, "an operation called at {call} cannot return at {ret}");
        Operation { call, ret: Some(ret), op }
    }

    /// An operation that may take effect at any moment from `call` on, or never.
    pub fn timed_out(call: i64, op: T) -> Operation<T> {
        Operation { call, ret: None, op }
    }
}

/// The result of [`check_model`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelReport {
    /// The verdict.
    pub verdict: Verdict,
    /// On `fail`, the positions of the operations whose results conflict, in the order of calls.
    pub conflict: Vec<usize>,
    /// On `unknown`, why.
    pub reason: Option<String>,
}

/// Checks whether `operations`, in any order, are linearizable for `model`.
///
/// Of `options`, only the limits apply. Independent objects are best checked one by one.
pub fn check_model<M: Model>(
    model: &M,
    operations: &[Operation<M::Op>],
    options: &Options,
) -> ModelReport {
    let mut budget = Budget::new(options, Instant::now());
    let report = |verdict, conflict, reason| ModelReport { verdict, conflict, reason };
    if operations.iter().all(|operation| operation.ret.is_none()) {
        let reason = "no operation completed, so there was nothing to check";
        return report(Verdict::Unknown, Vec::new(), Some(reason.into()));
    }
    let mut positions: Vec<_> = (0..operations.len()).collect();
    positions.sort_by_key(|&position| operations[position].call);
    // Calls are ranked by their order, and a return falls between the calls around it.
    let rank = |ret| 2 * positions.partition_point(|&at| operations[at].call <= ret) as u32 - 1;
    let timed = (0..).zip(&positions).map(|(id, &position)| {
        let Operation { ret, op, .. } = &operations[position];
        (id, 2 * id, ret.map_or(NEVER, rank), op)
    });
    let mut problem = problem(model, timed);
    let finding = rounds::judge(&mut problem, &mut budget).and_then(|clue| {
        let shrunk =
            clue.map(|clue| shrink::shrink(&mut problem, clue, shrink::budget_after(budget)));
        shrunk.map(|shrunk| shrunk.ok_or(Limit::Defect)).transpose()
    });
    match finding {
        Ok(None) => report(Verdict::Pass, Vec::new(), None),
        Ok(Some(counterexample)) => {
            let conflict = counterexample.conflicting().map(|op| positions[op.id as usize]);
            report(Verdict::Fail, conflict.collect(), None)
        }
        Err(limit) => {
            let reason = limit.reason("the history", options);
            report(Verdict::Unknown, Vec::new(), Some(reason))
        }
    }
}

/// A problem from the id, call and return of each operation, sorted by call.
pub(super) fn problem<'a, M: Model>(
    model: &'a M,
    timed: impl Iterator<Item = (u32, u32, u32, &'a M::Op)>,
) -> Problem<'a> {
    let mut machine = Interpreter { model, ops: Vec::new(), states: IndexSet::default(), bytes: 0 };
    let mut ops = Vec::new();
    for (id, call, ret, op) in timed {
        let kind = if model.is_read_only(op) { Kind::Query } else { Kind::Update };
        if kind == Kind::Update || ret != NEVER {
            ops.push(Op { call, ret, kind, old: DEAD, new: machine.ops.len() as u32, id });
            machine.ops.push(op);
        }
    }
    Problem { ops, init: machine.number(model.init()), machine: Box::new(machine) }
}

/// Numbers a model's states as the search meets them.
struct Interpreter<'a, M: Model> {
    model: &'a M,
    ops: Vec<&'a M::Op>,
    states: IndexSet<M::State, FxBuildHasher>,
    bytes: usize,
}

impl<M: Model> Interpreter<'_, M> {
    fn number(&mut self, state: M::State) -> State {
        let (number, is_new) = self.states.insert_full(state);
        if is_new {
            // A hash and an index in the table come with each state.
            self.bytes += size_of::<M::State>() + 32 + self.model.heap_bytes(&self.states[number]);
        }
        number as State
    }
}

impl<M: Model> Machine for Interpreter<'_, M> {
    fn apply(&mut self, state: State, token: u32) -> Option<State> {
        let after = self.model.step(&self.states[state as usize], self.ops[token as usize])?;
        Some(self.number(after))
    }

    fn any_states(&mut self, _: &[Op]) -> Option<Vec<State>> {
        self.model.any_state().map(|state| vec![self.number(state)])
    }

    fn accepts(&self, ops: &[Op], order: &[u32], _: State) -> bool {
        let mut steps = order.iter().map(|&at| self.ops[ops[at as usize].new as usize]);
        steps.try_fold(self.model.init(), |state, op| self.model.step(&state, op)).is_some()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
