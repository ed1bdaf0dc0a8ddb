//! How an operation is to appear in the history.

use serde_json::Value;

use super::op_error::Garbage;
use crate::history::event::Event;

pub(super) struct Call<'a> {
    pub f: &'static str,
    pub key: &'a str,
    /// The `value` of the invoke.
    pub value: Value,
    /// An operation that only reads has certainly had no effect, even if it gets no reply.
    pub only_reads: bool,
    /// The read mode to record in place of the workload's.
    pub mode: Option<&'static str>,
    /// Puts a value that no client can have written into the completion, so that the check finds
    /// it. Without this, such a reply counts as no reply.
    pub describe_garbage: Option<fn(&Garbage, &mut Event)>,
}

impl<'a> Call<'a> {
    /// An operation that may change the store.
    pub fn change(f: &'static str, key: &'a str, value: Value) -> Call<'a> {
        Call { f, key, value, only_reads: false, mode: None, describe_garbage: None }
    }

    /// An operation that changes nothing.
    pub fn read(f: &'static str, key: &'a str) -> Call<'a> {
        Call { only_reads: true, ..Call::change(f, key, Value::Null) }
    }

    pub fn on_garbage(self, describe: fn(&Garbage, &mut Event)) -> Call<'a> {
        Call { describe_garbage: Some(describe), ..self }
    }
}
