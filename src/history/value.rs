//! Values as machine words, so that an operation needs no allocation of its own.

use std::ops::Range;

/// Any JSON value. Equal values have equal words: an integer is held inline with the low bit set,
/// and anything else is an index into the history's `Values`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(i64);

impl Value {
    /// No value at all, as opposed to a null.
    pub const MISSING: Value = Value(-2);
    /// Stands for a value that has no word in the history, and so equals none that has.
    pub const UNKNOWN: Value = Value(-6);
    pub const NULL: Value = Symbol::NONE.value();
    pub const EMPTY_STRING: Value = Symbol(1).value();

    pub fn integer(number: i64) -> Option<Value> {
        number.checked_mul(2).map(|double| Value(double | 1))
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.0 & 1 == 1).then_some(self.0 >> 1)
    }

    /// The index into the history's `Values`, unless the value is an integer or missing.
    pub(super) fn index(self) -> Option<usize> {
        usize::try_from(self.0 >> 1).ok().filter(|_| self.as_integer().is_none())
    }

    /// This value, or `other` if this one is missing.
    pub fn or(self, other: Value) -> Value {
        if self == Value::MISSING { other } else { self }
    }
}

/// A name that repeats: of a function, node, system, read mode or error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(pub(super) u32);

impl Symbol {
    pub const NONE: Symbol = Symbol(0);
    pub const NEMESIS: Symbol = Symbol(2);
    pub const MISMATCH: Symbol = Symbol(3);
    /// The texts of the constants here and in [`Value`], by index.
    pub(super) const PRESET: [&str; 4] = ["null", "\"\"", "\"nemesis\"", "\"mismatch\""];

    pub const fn value(self) -> Value {
        Value((self.0 as i64) << 1)
    }

    pub fn or(self, other: Symbol) -> Symbol {
        if self == Symbol::NONE { other } else { self }
    }
}

/// An event's `value`. A list of two is held apart, since it may be a CAS or a keyed value, and so
/// are the steps of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Payload(pub(super) Value, Value);

impl Payload {
    pub const NULL: Payload = Payload::one(Value::NULL);
    /// As the second word, it says that the first holds the two ends of a range of steps. An enum
    /// would say so more plainly, but would make every operation a word larger.
    const STEPS: Value = Value(-4);

    pub const fn one(value: Value) -> Payload {
        Payload(value, Value::MISSING)
    }

    pub fn two(first: Value, second: Value) -> Payload {
        Payload(first, second)
    }

    pub(super) fn of_steps(steps: Range<u32>) -> Payload {
        Payload(Value(i64::from(steps.start) << 32 | i64::from(steps.end)), Payload::STEPS)
    }

    pub fn pair(self) -> Option<(Value, Value)> {
        (self.1 != Value::MISSING && self.1 != Payload::STEPS).then_some((self.0, self.1))
    }

    pub fn single(self) -> Option<Value> {
        (self.1 == Value::MISSING).then_some(self.0)
    }

    /// Where the steps of a transaction are among the history's `Steps`.
    pub fn steps(self) -> Option<Range<u32>> {
        let Value(ends) = self.0;
        (self.1 == Payload::STEPS).then_some((ends >> 32) as u32..ends as u32)
    }
}
