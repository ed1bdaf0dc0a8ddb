//! How a system declares what its log lines mean.

use crate::leadership::{Fact, KnownIssues, Term};
use crate::version::Version;

/// The log lines of one system.
pub(crate) struct Dialect {
    pub system: &'static str,
    /// Where systems share rules, one of these before the rule's phrase tells them apart.
    pub marks: &'static [&'static str],
    pub rules: &'static Rules,
    pub known_issues: fn(Option<Version>) -> KnownIssues,
}

/// The lines of one Raft library and the products built on it.
pub(crate) struct Rules {
    pub name: &'static str,
    pub table: &'static [Rule],
}

impl PartialEq for Rules {
    fn eq(&self, other: &Rules) -> bool {
        self.name == other.name
    }
}

/// A phrase, in any case, and how to read a message that holds it.
pub(crate) struct Rule(pub &'static str, pub for<'a> fn(Message<'a>) -> Option<Reading<'a>>);

/// A message on either side of a rule's phrase. JSON has been turned into `text: key=value`.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub before: &'a str,
    pub after: &'a str,
}

/// The names by which a line knows a node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Alias<'a> {
    pub name: Option<&'a str>,
    /// Its Raft address, with the port.
    pub address: Option<&'a str>,
    pub id: Option<&'a str>,
}

#[derive(Debug, Default)]
pub(crate) struct Reading<'a> {
    pub fact: Option<Fact>,
    pub weight: Weight,
    pub term: Option<Term>,
    /// The node that wrote the line.
    pub own: Alias<'a>,
    pub peer: Alias<'a>,
    /// Other nodes whose names the line ties together.
    pub others: Vec<Alias<'a>>,
    pub version: Option<Version>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Weight {
    #[default]
    Primary,
    /// Repeats the line before, unless that one was filtered out.
    Repeat,
    /// Comes late and out of order, so it counts only in a log with no lines from Raft.
    Fallback,
}

impl<'a> Message<'a> {
    /// The value of `key=value` or `key="some value"`.
    pub fn field(&self, key: &str) -> Option<&'a str> {
        let text = self.after;
        let is_key =
            |&at: &usize| text[..at].ends_with(' ') && text[at + key.len()..].starts_with('=');
        let value =
            &text[text.match_indices(key).map(|(at, _)| at).find(is_key)? + key.len() + 1..];
        let value = match value.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?.0,
            None => value.split(' ').next()?,
        };
        Some(value).filter(|value| !value.is_empty())
    }
}

/// The word that follows `phrase` in `text`.
pub(crate) fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    text.split_once(phrase)?
        .1
        .split([' ', ',', ']', ')', '}', '"', '\''])
        .next()
        .filter(|word| !word.is_empty())
}

impl Alias<'_> {
    pub fn known(&self) -> usize {
        [self.name, self.address, self.id].iter().flatten().count()
    }
}

impl Reading<'_> {
    pub fn of(fact: Fact) -> Self {
        Reading { fact: Some(fact), ..Reading::default() }
    }

    /// How much was understood, to choose between two ways of mending a wrapped line.
    pub fn detail(&self) -> usize {
        let given = [self.fact.is_some(), self.term.is_some(), self.version.is_some()];
        let aliases = self.others.iter().chain([&self.own, &self.peer]).map(Alias::known);
        given.iter().filter(|&&given| given).count() + aliases.sum::<usize>()
    }
}
