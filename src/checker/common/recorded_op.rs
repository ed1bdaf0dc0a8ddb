//! An operation that can be asked about by name.

use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::checker::describe;
use crate::checker::error::Error;
use crate::history::{History, Operation, Outcome, Symbol, Value, excerpt};

/// An operation, with the history that gives its symbols their meaning.
#[derive(Clone, Copy)]
pub(in crate::checker) struct RecordedOp<'a> {
    pub history: &'a History,
    /// The operation's position among those of the history.
    pub position: usize,
}

/// The operations on each key that has any, in the order of their calls.
pub(in crate::checker) fn by_key(history: &History) -> Vec<Vec<RecordedOp<'_>>> {
    let mut keys = vec![Vec::new(); history.keys.len()];
    for (position, operation) in history.operations.iter().enumerate() {
        keys[operation.key as usize].push(RecordedOp { history, position });
    }
    keys.retain(|ops| !ops.is_empty());
    keys
}

impl Deref for RecordedOp<'_> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        &self.history.operations[self.position]
    }
}

impl RecordedOp<'_> {
    /// Whether the operation's `f` is this one.
    pub fn is(&self, f: &str) -> bool {
        self.history.values.name(self.f).is_some_and(|name| name == f)
    }

    pub fn is_ok(&self, f: &str) -> bool {
        self.outcome == Outcome::Ok && self.is(f)
    }

    pub fn has_mode(&self, mode: &str) -> bool {
        self.history.values.name(self.mode).is_some_and(|name| name == mode)
    }

    pub fn has_error(&self, error: &str) -> bool {
        self.history.values.name(self.error).is_some_and(|name| name == error)
    }

    /// Whether this operation was acknowledged before `other` began.
    pub fn precedes(&self, other: &RecordedOp) -> bool {
        self.outcome == Outcome::Ok && self.ret < other.call
    }

    pub fn json_value(&self) -> Json {
        self.history.values.payload_json(self.value)
    }

    /// The operation's value, which must have the form that its workload records.
    pub fn parse_value<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let json = self.json_value();
        T::deserialize(&json).map_err(|error| {
            let value = describe::json(&json);
            let message = format!(
                "this workload records no value like {value} ({error}); see docs/workloads.md"
            );
            Error::at(self, message)
        })
    }

    pub fn key_name(&self) -> String {
        let key = self.history.keys[self.key as usize];
        excerpt(&self.history.values.label(key.name))
    }

    /// What the operation works on, as in `the set s1`, or `the set` in a history without keys.
    pub fn subject(&self, noun: &str) -> String {
        if self.history.keys[self.key as usize].name == Value::NULL {
            return format!("the {noun}");
        }
        format!("the {noun} {}", self.key_name())
    }

    pub fn node_name(&self) -> String {
        self.history.values.name(self.node).map_or("a node".to_owned(), |name| excerpt(&name))
    }

    /// Where to find the operation, as in `on n2 (#41)`, or `(#41)` if it names no node.
    pub fn place(&self) -> String {
        if self.node == Symbol::NONE {
            return format!("(#{})", self.index);
        }
        format!("on {} (#{})", self.node_name(), self.index)
    }
}
