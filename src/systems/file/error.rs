//! Mistakes in a system's file, with their places.

use std::ops::Range;

use toml::Spanned;

use crate::config_error::Problem;

/// A string from a system's file, with the bytes of the file at which it is written.
pub(crate) type Text = Spanned<String>;

/// What is wrong with a system's file, and at which bytes.
#[derive(Debug)]
pub(crate) struct FileError {
    pub span: Range<usize>,
    pub problem: Problem,
}

impl FileError {
    pub fn invalid<T>(at: &Spanned<T>, why: &str) -> FileError {
        FileError { span: at.span(), problem: Problem::Invalid(why.to_owned()) }
    }

    /// For a `name` that is not among the `valid` ones. `noun` says what it should name.
    pub fn unknown(
        name: &Text,
        noun: &'static str,
        valid: impl IntoIterator<Item = impl ToString>,
    ) -> FileError {
        let valid = valid.into_iter().map(|name| name.to_string()).collect();
        let problem = Problem::Unknown(noun, name.get_ref().clone(), valid);
        FileError { span: name.span(), problem }
    }
}

impl From<toml::de::Error> for FileError {
    fn from(error: toml::de::Error) -> FileError {
        let problem = Problem::Invalid(error.message().to_owned());
        FileError { span: error.span().unwrap_or_default(), problem }
    }
}

/// Fails at the place of `at`, unless `holds`.
pub(crate) fn require<T>(holds: bool, at: &Spanned<T>, why: &str) -> Result<(), FileError> {
    if holds { Ok(()) } else { Err(FileError::invalid(at, why)) }
}
