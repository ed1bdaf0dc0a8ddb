//! What can be wrong with one key of a scenario, a schedule or a system's file.

#[derive(Debug, PartialEq)]
pub(crate) enum Problem {
    Invalid(String),
    /// A noun, a name, and the names that there are.
    Unknown(&'static str, String, Vec<String>),
}

/// The error names the key that has the problem.
pub(crate) type Checked<T> = Result<T, (String, Problem)>;

/// Fails on `key` unless `holds`.
pub(crate) fn require(holds: bool, key: &str, why: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err((key.to_owned(), Problem::Invalid(why.to_owned()))) }
}

pub(crate) fn unknown(
    key: &str,
    noun: &'static str,
    name: &str,
    valid: impl IntoIterator<Item = impl ToString>,
) -> (String, Problem) {
    let valid = valid.into_iter().map(|name| name.to_string()).collect();
    (key.to_owned(), Problem::Unknown(noun, name.to_owned(), valid))
}
