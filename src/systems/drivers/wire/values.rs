//! The values of workloads, from the text in which a store gives them.

use serde_json::Value;

use crate::workload::{OpError, Reply, stored_value, written_number};

/// The number that a read gave as `text`. None stands for an absent key.
pub(crate) fn register_value(text: Option<String>) -> Reply<Option<u64>> {
    let Some(text) = text else { return Ok(None) };
    let hint = || "what `read` gives is not the number that was written".to_owned();
    written_number(&text).map(Some).ok_or_else(|| OpError::garbage(&text, hint()))
}

/// What an account holds. Unlike other values, a balance may be negative.
pub(crate) fn balance(text: Option<String>) -> Value {
    let Some(text) = text else { return Value::Null };
    text.parse::<i64>().map_or_else(|_| stored_value(&text), Value::from)
}
