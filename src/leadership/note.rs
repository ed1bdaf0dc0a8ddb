//! A reason for a timeline's verdict, or a warning.

use std::fmt;

use crate::checker::Verdict;
use crate::time::Nanos;

/// The kind of the note that says that one fault forced many losses.
pub(crate) const REPEATED_LOSSES: &str = "repeated-losses";

/// In JSON a note is only its text.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// `pass` for a warning.
    pub verdict: Verdict,
    pub kind: &'static str,
    pub time: Option<Nanos>,
    pub text: String,
}

impl serde::Serialize for Note {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
