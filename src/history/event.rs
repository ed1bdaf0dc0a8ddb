//! One line of the history that a run records.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Nanoseconds from the origin of a run or a log.
pub(crate) type Nanos = i64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000 * MILLISECOND;

pub(crate) fn nanos(duration: std::time::Duration) -> Nanos {
    Nanos::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}

/// A length of time as people say it: `2 ms`, `3.2 s`, `4 min 10 s`.
pub(crate) fn spoken(length: Nanos) -> String {
    let seconds = length / SECOND;
    match seconds {
        0 if length == 0 => "0 s".to_owned(),
        0 if length < MILLISECOND => format!("{:.1} ms", length as f64 / 1e6),
        ..=0 => format!("{} ms", (length + MILLISECOND / 2) / MILLISECOND),
        1..120 => format!("{:.1} s", length as f64 / 1e9).replace(".0 ", " "),
        120..7200 => format!("{} min {} s", seconds / 60, seconds % 60).replace(" 0 s", ""),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// `1 loss`, `2 losses`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `n1`, `n1 and n2`, `n1, n2 and n3`.
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// `1,698`.
pub(crate) fn with_commas(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", with_commas(count / 1000), count % 1000),
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_spoken_in_a_fitting_unit() {
        let lengths = [400_000, 2_100_000, 3_240_000_000, 60 * SECOND, 250 * SECOND, 7500 * SECOND];
        assert_eq!(
            lengths.map(spoken),
            ["0.4 ms", "2 ms", "3.2 s", "60 s", "4 min 10 s", "2 h 5 min"]
        );
    }
}
