//! Writing to a terminal or a pipe that may have gone away.
//!
//! `println!` panics on a closed pipe, which would lose the exit code or, in a run, the heal.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

/// Prints a result on stdout.
pub(super) fn result(text: impl Display) {
    let _ = writeln!(stdout(), "{}", printable(text));
}

/// Prints progress, a warning or an error on stderr.
pub(super) fn notice(text: impl Display) {
    let _ = writeln!(stderr(), "{}", printable(text));
}

/// Text from servers and files must not steer the terminal.
fn printable(text: impl Display) -> String {
    let steers = |c: char| c.is_ascii_control() && !matches!(c, '\n' | '\t' | '\x7f');
    text.to_string().replace(steers, "\u{fffd}")
}
