//! Reads the fields of a client program's reply.

use serde::Deserialize;
use serde_json::Value;

use crate::history::excerpt;
use crate::systems::config::plain_text;
use crate::workload::{OpError, Reply};

const ERROR_CHARS: usize = 200;

pub(super) fn error_text(reply: &Value) -> String {
    reply["error"].as_str().unwrap_or("it gave no `error`").chars().take(ERROR_CHARS).collect()
}

/// The error for a reply whose field `name` is missing, or is not what the request calls for.
pub(super) fn unfitting(reply: &Value, name: &str) -> OpError {
    let reply = reply.to_string();
    OpError::Unknown(format!("the client's reply {} has no fitting `{name}`", excerpt(&reply)))
}

pub(super) fn field<'a, T: Deserialize<'a>>(reply: &'a Value, name: &str) -> Reply<T> {
    T::deserialize(&reply[name]).map_err(|_| unfitting(reply, name))
}

/// Reads what a key holds, from some part of `reply`: a number, or null for an absent key.
pub(super) fn stored_number(value: Option<&Value>, reply: &Value) -> Reply<Option<u64>> {
    let value = value.ok_or_else(|| unfitting(reply, "value"))?;
    Option::deserialize(value)
        .map_err(|_| OpError::garbage(&plain_text(value), unfitting(reply, "value").to_string()))
}
