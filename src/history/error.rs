//! Why a history could not be read.

use std::fmt;

/// A history that is damaged, unreadable or in no known format.
#[derive(Debug)]
pub struct ReadError {
    file: Option<String>,
    line: Option<u32>,
    message: String,
}

impl ReadError {
    pub(super) fn new(message: impl Into<String>) -> ReadError {
        ReadError { file: None, line: None, message: message.into() }
    }

    pub(super) fn at(line: u32, message: impl Into<String>) -> ReadError {
        ReadError { line: Some(line), ..ReadError::new(message) }
    }

    pub(super) fn in_file(self, file: String) -> ReadError {
        ReadError { file: Some(file), ..self }
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.line.map(u64::from)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}: ")?;
        }
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ReadError {}
