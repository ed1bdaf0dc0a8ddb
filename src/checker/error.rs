//! Why a history cannot be checked at all.

use std::fmt;

use super::describe;
use crate::history::{History, Operation, Outcome, Payload};

/// An operation or an initial state that does not fit the model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Error {
        Error(message.into())
    }

    /// An error that names the line of `operation`.
    pub(super) fn at(operation: &Operation, message: impl fmt::Display) -> Error {
        Error(format!("line {}: {message}", operation.line))
    }

    pub(super) fn unknown_function(history: &History, operation: &Operation) -> Error {
        let f = describe::value(history, operation.f.value());
        let message = format!(
            "no model has the f {f}; they know read, write, cas and delete (register), \
             get, put and append (kv), acquire and release (mutex), txn (transactions), \
             add (set and counter) and transfer (bank)"
        );
        Error::at(operation, message)
    }

    /// An error that names the first read to return a value, in a history that has one.
    pub(super) fn no_registers_history(history: &History) -> Error {
        let has_result = |op: &&Operation| {
            op.function.is_read() && op.outcome == Outcome::Ok && op.value != Payload::NULL
        };
        let read = history.operations.iter().find(has_result).unwrap_or(&history.operations[0]);
        let value = describe::json(&history.values.payload_json(read.value));
        let message = format!(
            "this read returns {value}, but nothing writes a list or a map, so the history fits \
             no model; if it is a register's all the same, pass --model register"
        );
        Error::at(read, message)
    }
}
