//! The key `when`: an event that a fault waits for, so that it strikes right after that event.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::target::Target;

/// The value of `when`, as it is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`when` is \"elected\", \"term-rises\", { log = \"PATTERN\" } with an optional \
                 `on`, or { confirmed = \"STEP\" }"
)]
pub(crate) enum WrittenTrigger {
    Election(ElectionEvent),
    Log { log: String, on: Option<String> },
    Confirmed { confirmed: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ElectionEvent {
    Elected,
    TermRises,
}

/// A step's `when`, with its names looked up.
#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    /// Some server logs the event, by the rules in its system's file.
    Election(ElectionEvent),
    /// One of the nodes that fit `on` logs a line that matches.
    Log { pattern: Regex, on: Target },
    /// The fault of the step with this name is confirmed.
    Confirmed(String),
}

/// The words that follow "when".
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Trigger::Election(ElectionEvent::Elected) => write!(f, "a leader is elected"),
            Trigger::Election(ElectionEvent::TermRises) => write!(f, "a term rises"),
            Trigger::Log { pattern, .. } => write!(f, "a log matches `{pattern}`"),
            Trigger::Confirmed(step) => write!(f, "the fault of the step {step} is confirmed"),
        }
    }
}
