//! The wording of errors in keys and values.

use crate::config_error::Problem;

/// A name that is at least this like a valid one, from 0 to 1, is taken for a misspelling of it.
const LIKENESS_OF_A_MISSPELLING: f64 = 0.7;

/// Phrases of serde's messages, each with what a user is told instead.
const REPLACEMENTS: [(&str, &str); 11] = [
    ("expected a duration", "expected a duration with its unit, such as \"30s\""),
    ("a nonzero usize", "a whole number above zero"),
    ("a nonzero u16", "a whole number from 1 to 65535"),
    ("a nonzero u32", "a whole number above zero"),
    ("a nonzero u64", "a whole number above zero"),
    ("expected u8", "expected a whole number, such as 25"),
    ("expected u16", "expected a whole number, such as 404"),
    ("expected struct Shape", "expected a reply such as { status = 404 }"),
    ("expected a map", "expected a table, such as { name = value }"),
    ("expected a sequence", "expected a list, such as [\"a\", \"b\"]"),
    ("map, expected a string", "a table, expected text. A key with a dot in it needs quotes"),
];

/// Says that there is no `noun` called `name`, and suggests the nearest of the `valid` names.
pub(crate) fn unknown<S: AsRef<str>>(noun: &str, name: &str, valid: &[S]) -> String {
    let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
    let mut message = format!("unknown {noun} `{name}`");
    let likeness = |candidate: &str| strsim::jaro_winkler(name, candidate);
    let Some(nearest) = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) else {
        return message;
    };
    if likeness(nearest) >= LIKENESS_OF_A_MISSPELLING {
        message += &format!("; did you mean `{nearest}`?");
    } else {
        message += ".";
    }
    format!("{message} The choices are: {}", valid.join(", "))
}

pub(crate) fn explain(problem: Problem) -> String {
    match problem {
        Problem::Invalid(why) => reword(&why),
        Problem::Unknown(noun, name, valid) => unknown(noun, &name, &valid),
    }
}

/// Puts a message from serde into words for someone who writes TOML and not Rust.
pub(super) fn reword(message: &str) -> String {
    let opening = message.split('`').next();
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match (opening, quoted.split_first()) {
        (Some("unknown field "), Some((name, valid))) => unknown("key", name, valid),
        (Some("unknown variant "), Some((name, valid))) => unknown("value", name, valid),
        (Some("missing field "), Some((name, _))) => format!("the key `{name}` is missing; add it"),
        _ => REPLACEMENTS
            .iter()
            .fold(message.to_owned(), |message, (theirs, ours)| message.replace(theirs, ours)),
    }
}
