//! A run's verdict in an index, where a known failure is told from both a pass and a failure.

use crate::analysis::Outcome;
use crate::analysis::runs::Run;
use crate::scenario::known::Known;

/// The worst comes first. The names are classes in style.css.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub(super) enum RunStanding {
    Fail,
    Error,
    Unknown,
    Known,
    Pass,
}

impl RunStanding {
    pub fn of(run: &Run, known: &[Known]) -> RunStanding {
        match run.outcome(known) {
            Outcome::Fail => RunStanding::Fail,
            Outcome::Error => RunStanding::Error,
            Outcome::Unknown => RunStanding::Unknown,
            Outcome::Pass if run.verdict == Outcome::Pass => RunStanding::Pass,
            Outcome::Pass => RunStanding::Known,
        }
    }

    /// What follows a count of runs, as in `2 failed`.
    pub fn phrase(self) -> &'static str {
        match self {
            RunStanding::Fail => "failed",
            RunStanding::Error => "had harness trouble",
            RunStanding::Unknown => "undecided",
            RunStanding::Known => "failed as known",
            RunStanding::Pass => "passed",
        }
    }

    /// What the grid shows, so that colour is not the only sign.
    pub fn sign(self) -> char {
        match self {
            RunStanding::Fail => '✕',
            RunStanding::Error => '!',
            RunStanding::Unknown => '?',
            RunStanding::Known => 'k',
            RunStanding::Pass => '✓',
        }
    }
}
