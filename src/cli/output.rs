//! Writing to a terminal or a pipe that may have gone away.
//!
//! `println!` panics on a closed pipe, which would lose the exit code or, in a run, the heal.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

use crate::report::printable;

/// Prints a result on stdout.
pub(super) fn result(text: impl Display) {
    let _ = writeln!(stdout(), "{}", printable(&text.to_string()));
}

/// Prints progress, a warning or an error on stderr.
pub(super) fn notice(text: impl Display) {
    let _ = writeln!(stderr(), "{}", printable(&text.to_string()));
}
