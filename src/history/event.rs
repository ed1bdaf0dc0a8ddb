//! One line of the history that a run records.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::time::Nanos;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub index: u64,
    pub time: Nanos,
    pub process: u64,
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub f: Cow<'static, str>,
    pub key: String,
    pub value: Value,
    pub node: String,
    pub system: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What a refused CAS saw, where the store says. `null` is an absent key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Value>,
}

impl Event {
    /// Makes the event the completion of an operation that certainly had no effect.
    pub fn refuse(&mut self, error: &str) {
        self.kind = EventKind::Fail;
        self.error = Some(error.to_owned());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EventKind {
    Invoke,
    Ok,
    /// The operation certainly had no effect.
    Fail,
    /// The operation may take effect at any later time.
    Info,
}
