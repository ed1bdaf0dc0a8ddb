//! Writing to a terminal or a pipe that may have gone away.
//!
//! `println!` panics on a closed pipe, which would lose the exit code or, in a run, the heal.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};
use std::path::Path;

use anyhow::{Context, Result};

use crate::report::printable;

/// Writes a file that a flag named.
pub(super) fn file(path: &Path, content: &str) -> Result<()> {
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}

/// Prints a result on stdout.
pub(super) fn result(text: impl Display) {
    let _ = writeln!(stdout(), "{}", printable(&text.to_string()));
}

/// Prints progress or advice on stderr.
pub(super) fn notice(text: impl Display) {
    let _ = writeln!(stderr(), "{}", printable(&text.to_string()));
}

/// Prints an error on stderr, with all its causes.
pub(super) fn error(error: impl Display) {
    notice(format_args!("error: {error:#}"));
}

/// Prints a warning on stderr.
pub(super) fn warning(text: impl Display) {
    notice(format_args!("warning: {text}"));
}
