//! The version of a server.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The first `1.2.3` in a text, such as the output of `--version`.
    pub fn find(text: &str) -> Option<Version> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let numbers: Vec<u32> =
                word.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let [major, minor, patch] = numbers[..] else { return None };
            Some(Version(major, minor, patch))
        })
    }

    /// Like [`Version::find`], but also finds a version of two numbers, such as PostgreSQL's 17.2.
    pub fn find_text(text: &str) -> Option<String> {
        let mut words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let short = words.find(|word| word.contains('.') && Version::is_numbers(word));
        Version::find(text).map(|version| version.to_string()).or(short.map(String::from))
    }

    /// Whether a text is only numbers with dots between them, such as `17` or `17.2`.
    pub fn is_numbers(text: &str) -> bool {
        text.split('.')
            .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
