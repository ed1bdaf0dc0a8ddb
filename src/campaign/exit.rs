//! Exit codes, which are Jepsen's.

use std::process::ExitStatus;

use strum::IntoEnumIterator;

use crate::analysis::Outcome;
use crate::checker::Verdict;

/// How a command ended. Across several inputs or runs, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub(crate) enum Exit {
    Pass,
    Unknown,
    Interrupted,
    BadInput,
    HarnessError,
    Fail,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Exit::Pass => 0,
            Exit::Fail => 1,
            Exit::Unknown => 2,
            Exit::Interrupted => 130,
            Exit::BadInput => 254,
            Exit::HarnessError => 255,
        }
    }
}

impl From<ExitStatus> for Exit {
    /// How a child keelhaul ended. A signal, or a code that it never gives, is a harness error.
    fn from(status: ExitStatus) -> Exit {
        let has_this_code = |exit: &Exit| status.code() == Some(exit.code().into());
        Exit::iter().find(has_this_code).unwrap_or(Exit::HarnessError)
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        Outcome::from(verdict).into()
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Exit {
        match outcome {
            Outcome::Pass => Exit::Pass,
            Outcome::Unknown => Exit::Unknown,
            Outcome::Error => Exit::HarnessError,
            Outcome::Fail => Exit::Fail,
        }
    }
}
