//! A run's verdict, and the findings that it rests on.

use serde::{Deserialize, Serialize};

use crate::checker::Verdict;
use crate::time::Nanos;

/// The name of the check of the run itself: its faults, its servers and its recordings.
pub(crate) const RUN: &str = "run";
/// The check of a system's leaders.
pub(crate) const STABILITY: &str = "stability";
/// The kind of finding that a schedule's `check` step gives when it does not hold.
pub(crate) const UNMET_CHECK: &str = "unmet-check";

/// A run's verdict. The variants are in order of severity, and the most severe finding decides.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Unknown,
    /// The harness failed.
    Error,
    Fail,
}

impl Outcome {
    /// Whether the run says something of the system, one way or the other.
    pub fn is_decisive(self) -> bool {
        matches!(self, Outcome::Pass | Outcome::Fail)
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Pass => Outcome::Pass,
            Verdict::Unknown => Outcome::Unknown,
            Verdict::Fail => Outcome::Fail,
        }
    }
}

/// A reason why a run did not pass, or a warning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// `pass` for a warning.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    pub check: String,
    /// The sort of finding, which stays the same whatever the keys, nodes and times.
    pub kind: String,
    pub system: Option<String>,
    pub time: Option<Nanos>,
    pub text: String,
}

impl Finding {
    /// Of the log lines that the finding of a crash quotes, the one that tells crashes apart: the
    /// panic's message, since the stack below it is mostly the logger's, or else the last line.
    pub fn last_words(&self) -> Option<&str> {
        let quoted = self.text.lines().skip(1).filter(|_| self.check == RUN);
        let mut panics = quoted.clone().filter(|line| line.contains("panic"));
        panics.next().or(quoted.last())
    }

    /// A finding of the check [`RUN`]. The caller of a system's check fills in the system, and the
    /// check's own name.
    pub(super) fn new(
        outcome: Outcome,
        kind: impl ToString,
        time: Option<Nanos>,
        text: impl Into<String>,
    ) -> Finding {
        Finding {
            outcome,
            check: RUN.to_owned(),
            kind: kind.to_string(),
            system: None,
            time,
            text: text.into(),
        }
    }

    pub fn is_warning(&self) -> bool {
        self.outcome == Outcome::Pass
    }

    pub fn label(&self) -> String {
        if self.is_warning() { "warning".to_owned() } else { self.outcome.to_string() }
    }
}
