//! The version of a server.

use std::fmt;

use versions::Mess;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// The first `1.2.3` in a text, such as the output of `--version`.
    pub fn find(text: &str) -> Option<Version> {
        numeric_words(text).find_map(|word| {
            let [major, minor, patch] = numbers(word)?[..] else { return None };
            Some(Version(major, minor, patch))
        })
    }

    /// Like [`Version::find`], but also finds a version of two numbers, such as PostgreSQL's 17.2.
    pub fn find_text(text: &str) -> Option<String> {
        let short =
            numeric_words(text).find(|word| word.contains('.') && Version::is_numbers(word));
        Version::find(text).map(|version| version.to_string()).or(short.map(String::from))
    }

    /// Whether a text is only numbers with dots between them, such as `17` or `17.2`.
    pub fn is_numbers(text: &str) -> bool {
        numbers(text).is_some()
    }
}

/// The stretches of a text that hold only digits and dots.
fn numeric_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_digit() && letter != '.')
}

/// The numbers of a version that has nothing but numbers and dots.
fn numbers(text: &str) -> Option<Vec<u32>> {
    // Of the crate's types, only this one takes a leading zero, as in 22.04, for a number.
    let version = Mess::new(text).filter(|version| version.next.is_none())?;
    (0..version.chunks.len()).map(|index| version.nth(index)).collect()
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
