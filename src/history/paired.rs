//! A history as the checks see it: each call paired with its completion.

use std::time::Duration;

use super::operation::Operation;
use super::value::{Symbol, Value};
use super::values::Values;

/// Operations, each a call paired with its completion, in the order of their calls.
#[derive(Clone, Debug)]
pub struct History {
    pub(crate) operations: Vec<Operation>,
    pub(crate) keys: Vec<KeyId>,
    pub(crate) values: Values,
    pub(crate) read_time: Duration,
    /// Whether only completions were recorded. Each process's operations are then in order, but
    /// nothing says which operations of different processes overlapped, so all of them do.
    pub(crate) lacks_calls: bool,
    pub(super) warnings: Vec<String>,
}

/// What tells one key from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KeyId {
    pub system: Symbol,
    /// Null in a history without keys.
    pub name: Value,
}

impl History {
    /// What was odd about the input without making it unreadable, such as a cut-off last line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
