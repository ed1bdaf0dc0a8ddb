//! One key's operations, in the form that every algorithm of the linearizability check works on.
//!
//! Slices of [`Op`] are always sorted by call. An *order* is a list of positions in such a slice,
//! and a variable named `at` is one such position.

pub(super) use crate::history::NEVER;

/// A state of the model, by number. For a register, each value is a state.
pub(super) type StateId = u32;

/// Stands for every state that no operation looks for. It also fills a field that is not used.
pub(super) const DEAD: StateId = 0;

/// The first four kinds are *plain*: `old` and `new` say all that there is to say about them. For
/// the other kinds, `new` is a token that only the model's machine can interpret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OpKind {
    /// Saw `old`.
    Read,
    /// Saw anything but `old`: a CAS that was refused.
    Mismatch,
    /// Set `new`, whatever was there: a *blind* write.
    Write,
    /// Saw `old` and set `new`.
    Cas,
    /// Legal in every state, with an effect that the machine knows.
    Append,
    /// Changes nothing, and is legal where the machine says so.
    Query,
    /// Both its legality and its effect are up to the machine.
    Update,
}

/// An operation that took effect within the closed interval from `call` to `ret`. If `ret` is
/// [`NEVER`], the operation is a *timeout*, and need not have taken effect at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Op {
    pub call: u32,
    pub ret: u32,
    pub kind: OpKind,
    pub old: StateId,
    pub new: StateId,
    /// The operation's position in its history, which grows with `call`.
    pub id: u32,
}

impl Op {
    pub fn is_completed(&self) -> bool {
        self.ret != NEVER
    }

    /// Whether the operation leaves every state as it is. The others are *mutators*.
    pub fn is_observer(&self) -> bool {
        matches!(self.kind, OpKind::Read | OpKind::Mismatch | OpKind::Query)
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.kind, OpKind::Read | OpKind::Mismatch | OpKind::Write | OpKind::Cas)
    }

    /// The one state in which the operation is legal, if there is only one.
    pub fn needs(&self) -> Option<StateId> {
        matches!(self.kind, OpKind::Read | OpKind::Cas).then_some(self.old)
    }

    /// The state that the operation writes, if that is always the same.
    pub fn makes(&self) -> Option<StateId> {
        matches!(self.kind, OpKind::Write | OpKind::Cas).then_some(self.new)
    }

    /// The state that holds right after the operation, if that is always the same.
    pub fn leaves(&self) -> Option<StateId> {
        self.makes().or(self.needs())
    }

    /// Operations with equal effects are interchangeable, but for their intervals.
    pub fn effect(&self) -> (OpKind, StateId, StateId) {
        (self.kind, self.old, self.new)
    }
}

/// One more than the greatest state that plain `ops` or `init` mention.
pub(super) fn state_count(ops: &[Op], init: Option<StateId>) -> usize {
    ops.iter().map(|op| op.old.max(op.new)).chain(init).max().unwrap_or(DEAD) as usize + 1
}
