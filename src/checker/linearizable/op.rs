//! One key's operations in the form that every algorithm here works on.
//!
//! Slices of [`Op`] are always sorted by call. An order is a list of positions in such a slice.

use super::relax;
pub(super) use crate::history::NEVER;

/// A state of the model, by number.
pub(super) type State = u32;

/// Stands for every state that no operation mentions.
pub(super) const DEAD: State = 0;
/// The initial state of a projection.
pub(super) const PROJECTED_INIT: State = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// Saw `old`.
    Read,
    /// Saw anything but `old`.
    Mismatch,
    /// Set `new`, whatever was there.
    Write,
    /// Saw `old` and set `new`.
    Cas,
    /// Legal in every state. The [`Machine`] knows its effect by the token `new`.
    Append,
    /// Changes nothing. The [`Machine`] knows where it is legal by the token `new`.
    Query,
    /// Anything else, likewise.
    Update,
}

/// The closed interval from `call` to `ret`. If `ret` is [`NEVER`], it need not happen at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Op {
    pub call: u32,
    pub ret: u32,
    pub kind: Kind,
    pub old: State,
    pub new: State,
    /// The operation's position in its history, which grows with `call`.
    pub id: u32,
}

impl Op {
    pub fn is_completed(&self) -> bool {
        self.ret != NEVER
    }

    pub fn is_observer(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::Mismatch | Kind::Query)
    }

    /// Whether `old` and `new` say all there is to say.
    pub fn is_plain(&self) -> bool {
        self.kind <= Kind::Cas
    }

    /// The one state in which it is legal.
    pub fn needs(&self) -> Option<State> {
        matches!(self.kind, Kind::Read | Kind::Cas).then_some(self.old)
    }

    /// The one state that it writes.
    pub fn makes(&self) -> Option<State> {
        matches!(self.kind, Kind::Write | Kind::Cas).then_some(self.new)
    }

    /// The one state that holds right after it.
    pub fn leaves(&self) -> Option<State> {
        self.makes().or(self.needs())
    }

    /// Operations with equal effects are interchangeable, but for their intervals.
    pub fn effect(&self) -> (Kind, State, State) {
        (self.kind, self.old, self.new)
    }

    /// The state after it, or `None` if it is illegal in `state`.
    #[inline]
    pub fn step(&self, state: State, machine: &mut dyn Machine) -> Option<State> {
        match self.kind {
            Kind::Read => (state == self.old).then_some(state),
            Kind::Mismatch => (state != self.old).then_some(state),
            Kind::Write => Some(self.new),
            Kind::Cas => (state == self.old).then_some(self.new),
            Kind::Append | Kind::Query | Kind::Update => machine.apply(state, self.new),
        }
    }
}

/// One more than the greatest state that plain `ops` or `init` mention.
pub(super) fn state_count(ops: &[Op], init: Option<State>) -> usize {
    ops.iter().map(|op| op.old.max(op.new)).chain(init).max().unwrap_or(DEAD) as usize + 1
}

/// What a model adds to the plain kinds of operation. The defaults suit a register.
pub(super) trait Machine {
    /// The step of an operation that is not plain.
    fn apply(&mut self, _state: State, _token: u32) -> Option<State> {
        None
    }

    /// States that between them stand for every state, if the model can name such.
    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<State>> {
        let mut states: Vec<_> = ops.iter().map(|op| op.old).chain([DEAD]).collect();
        states.sort_unstable();
        states.dedup();
        Some(states)
    }

    /// Drops timed-out operations that nothing among `ops` could have seen.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        relax::drop_unobserved(ops);
    }

    /// Rewrites timed-out operations that are not plain into what is easier to search, as the
    /// rules of the search do for plain ones. `from_init` is false if any initial state will do.
    fn tighten(&self, _ops: &mut [Op], _from_init: bool) {}

    /// Plain operations, one for each of `ops`, that are linearizable exactly if `ops` are.
    fn simplify(&self, _ops: &[Op], _init: State) -> Option<Vec<Op>> {
        None
    }

    /// Plain histories, each starting from [`PROJECTED_INIT`], that are linearizable if `ops` are.
    fn projections(&self, _ops: &[Op]) -> Vec<Vec<Op>> {
        Vec::new()
    }

    /// Whether the model itself accepts this sequence, by no shortcut of the algorithms.
    fn accepts(&self, ops: &[Op], order: &[u32], init: State) -> bool {
        order.iter().try_fold(init, |state, &at| ops[at as usize].step(state, &mut Plain)).is_some()
    }

    /// The memory that it has taken for states.
    fn bytes(&self) -> usize {
        0
    }
}

/// The machine of operations that need none.
pub(super) struct Plain;

impl Machine for Plain {}

/// One key, ready to be checked.
pub(super) struct Problem<'a> {
    pub ops: Vec<Op>,
    pub init: State,
    pub machine: Box<dyn Machine + 'a>,
}

impl Problem<'_> {
    /// The definition of linearizability, applied to a proposed order.
    pub fn is_linearized_by(&self, order: &[u32]) -> bool {
        let mut placed = vec![false; self.ops.len()];
        let mut latest_call = 0;
        for &at in order {
            let op = &self.ops[at as usize];
            if op.ret < latest_call || std::mem::replace(&mut placed[at as usize], true) {
                return false;
            }
            latest_call = latest_call.max(op.call);
        }
        self.ops.iter().zip(placed).all(|(op, placed)| placed || !op.is_completed())
            && self.machine.accepts(&self.ops, order, self.init)
    }
}
