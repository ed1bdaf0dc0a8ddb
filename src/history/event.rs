//! One line of the history that a run records.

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
    pub f: Function,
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
    /// Makes it a completion that certainly had no effect.
    pub fn refuse(&mut self, error: &str) {
        (self.kind, self.error) = (EventKind::Fail, Some(error.to_owned()));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EventKind {
    Invoke,
    Ok,
    /// Certainly had no effect.
    Fail,
    /// May take effect at any later time.
    Info,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Function {
    Read,
    Write,
    Cas,
    Delete,
    Txn,
    Insert,
    List,
    Watch,
    Grant,
    Claim,
    Renew,
    Revoke,
    Commit,
}
