//! Why a history cannot be checked at all.

use std::fmt;

use super::describe;
use crate::history::{History, Operation};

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
             get, put and append (kv), acquire and release (mutex), and txn (multi-register)"
        );
        Error::at(operation, message)
    }
}
