//! Exit codes, which are Jepsen's, and the errors that lead to them.

use crate::checker::Verdict;

/// How a command ended. Across inputs and runs the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Pass,
    Unknown,
    Interrupted,
    BadInput,
    HarnessError,
    Fail,
}

impl Exit {
    /// From another keelhaul's exit code. Any that it would not give is a harness error.
    pub fn of(code: Option<i32>) -> Exit {
        let all = [Exit::Pass, Exit::Unknown, Exit::Interrupted, Exit::BadInput, Exit::Fail];
        all.into_iter().find(|exit| code == Some(exit.code().into())).unwrap_or(Exit::HarnessError)
    }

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

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Pass => Exit::Pass,
            Verdict::Fail => Exit::Fail,
            Verdict::Unknown => Exit::Unknown,
        }
    }
}

/// An error that ends a command. `?` makes a harness error; [`Failure::input`] blames the input.
#[derive(Debug)]
pub(super) struct Failure {
    pub exit: Exit,
    pub error: anyhow::Error,
}

impl Failure {
    pub fn input(error: impl Into<anyhow::Error>) -> Failure {
        Failure { exit: Exit::BadInput, error: error.into() }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure { exit: Exit::HarnessError, error: error.into() }
    }
}
