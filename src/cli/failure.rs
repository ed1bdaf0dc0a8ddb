//! The errors that end a command, each with its exit code.

use super::output;
use crate::campaign::{Exit, TrialError};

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

    pub fn of_trial(error: TrialError) -> Failure {
        match error {
            TrialError::Folder(cause) => Failure::input(cause),
            TrialError::Harness(cause) => cause.into(),
        }
    }

    /// Prints the error, and gives its exit code.
    pub fn print(self) -> Exit {
        output::error(&self.error);
        self.exit
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure { exit: Exit::HarnessError, error: error.into() }
    }
}
