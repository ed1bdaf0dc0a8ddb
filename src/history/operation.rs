//! One operation: a call and what became of it.

use super::{Payload, Symbol, Value};

/// The rank of a completion that never came.
pub(crate) const NEVER: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    /// The ranks of the call and of the completion. An event's rank is its place in the order of
    /// all events, so no two share one.
    pub call: u32,
    pub ret: u32,
    /// An index into the history's keys.
    pub key: u32,
    pub function: Function,
    pub outcome: Outcome,
    /// What a read or transaction returned, or what any other operation was asked to do.
    pub value: Payload,
    /// The value that a mismatch saw, or [`Value::MISSING`].
    pub observed: Value,
    /// The `index` of the invoke, by which users find it.
    pub index: u64,
    /// The line of the file on which the invoke starts.
    pub line: u32,
    pub call_time: Time,
    pub ret_time: Time,
    pub process: Value,
    pub f: Symbol,
    pub node: Symbol,
    pub mode: Symbol,
    pub error: Symbol,
}

/// Recorded nanoseconds, or none, in half the space of an `Option`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub i64);

impl Time {
    pub const NONE: Time = Time(i64::MIN);

    pub fn get(self) -> Option<i64> {
        (self != Time::NONE).then_some(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Ok,
    /// The operation had no effect, and tells nothing.
    Fail,
    /// A CAS that saw another value than it expected.
    Mismatch,
    /// The operation may take effect at any time after its call, or never.
    Info,
}

impl Outcome {
    /// The `type` of the completion.
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Ok => "ok",
            Outcome::Fail | Outcome::Mismatch => "fail",
            Outcome::Info => "info",
        }
    }
}

/// What an `f` means to the built-in models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Read,
    Write,
    Cas,
    Delete,
    Get,
    Put,
    Append,
    Acquire,
    Release,
    Txn,
    Other,
}

impl Function {
    pub fn named(name: &[u8]) -> Function {
        match name {
            b"read" | b"r" => Function::Read,
            b"write" | b"w" => Function::Write,
            b"cas" | b"compare-and-set" => Function::Cas,
            b"delete" => Function::Delete,
            b"get" => Function::Get,
            b"put" => Function::Put,
            b"append" => Function::Append,
            b"acquire" | b"lock" => Function::Acquire,
            b"release" | b"unlock" => Function::Release,
            b"txn" => Function::Txn,
            _ => Function::Other,
        }
    }

    pub fn writes_its_value(self) -> bool {
        matches!(self, Function::Write | Function::Put | Function::Append)
    }

    pub fn is_read(self) -> bool {
        matches!(self, Function::Read | Function::Get)
    }
}
