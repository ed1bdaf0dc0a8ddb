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

/// The `error` of a CAS that the server refused because it saw another value.
pub(crate) const MISMATCH: &str = "mismatch";

// The errors that keelhaul itself writes begin with these words. Like `MISMATCH` they are part of
// the bundle's format: analysis tells a client's trouble from a server's by them.
/// No connection to the server could be made.
pub(crate) const CANNOT_CONNECT: &str = "cannot connect: ";
/// A client program could not be started, or did not get through `init`.
pub(crate) const CANNOT_START_CLIENT: &str = "cannot start the client: ";
/// A client program ended, hung or printed something other than a reply, and was started again.
pub(crate) const CLIENT_RESTARTED: &str = "the client ";
/// A client program hung. It may have been waiting for a server that did.
pub(crate) const CLIENT_HUNG: &str = "the client gave no reply in time";
