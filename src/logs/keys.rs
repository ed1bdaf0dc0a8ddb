//! The keys of a system's file that concern its logs, as written. docs/log-rules.md explains them.
//!
//! A system's schema embeds these keys by accepting them unread, and giving the same text to
//! `LogFormat::parse`. Serde's `flatten` would lose the places of errors.

use std::ops::Range;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::config_error::Problem;
use crate::leadership::Basis;

pub(super) type Text = Spanned<String>;

/// What is wrong with a file, and at which bytes.
pub(super) type KeyError = (Range<usize>, Problem);

#[derive(Deserialize)]
pub(super) struct LogKeys {
    pub name: String,
    pub title: Option<String>,
    #[serde(default)]
    pub log: Vec<Spanned<RuleKeys>>,
    #[serde(default)]
    pub upload: IndexMap<String, String>,
    pub log_rules: Option<Text>,
    #[serde(default)]
    pub log_marks: Vec<String>,
    pub log_time: Option<Text>,
    #[serde(default)]
    pub remedy: Vec<RemedyKeys>,
    #[serde(default)]
    pub known_bug: Vec<KnownBugKeys>,
}

/// One `[[log]]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleKeys {
    pub pattern: Option<Text>,
    #[serde(default)]
    pub phrases: Vec<Text>,
    pub before: Option<Text>,
    pub after: Option<Text>,
    #[serde(default)]
    pub quoted: bool,
    #[serde(default)]
    pub details: Vec<Text>,
    pub members: Option<Text>,
    pub means: Meaning,
    pub signal: Option<Text>,
    #[serde(default)]
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Meaning {
    Won,
    Lost,
    Campaigned,
    Canvassed,
    TimedOut,
    Started,
    Stopping,
    Transferring,
    LostQuorum,
    Outranked,
    SawNewerTerm,
    SawNewerLeader,
    HeardElected,
    RefusedNonvoter,
    LostContact,
    RegainedContact,
    Removed,
    AddedNonvoter,
    Promoted,
    /// One of the three before, according to the peer's entry in the line's list of members.
    Reconfigured,
    Signal,
    /// The line only gives names or a version.
    Nothing,
}

/// How far a line about a node's role is believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Weight {
    #[default]
    Primary,
    /// It repeats a win that an earlier line gave, unless that line is missing.
    Repeat,
    /// It comes late and out of order, so it counts only in a log with no other lines about roles.
    Fallback,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RemedyKeys {
    #[serde(rename = "for")]
    pub causes: Vec<Text>,
    pub text: String,
    #[serde(default)]
    pub basis: Basis,
    pub since: Option<Text>,
    pub before: Option<Text>,
    #[serde(default)]
    pub needs_version: bool,
    pub switch: Option<String>,
    /// The text and the basis complete the general advice to raise the election timeout.
    #[serde(default)]
    pub longer_timeout: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KnownBugKeys {
    pub name: String,
    pub causes: Text,
    /// The first and the last version of each range that has the bug.
    pub versions: Vec<Spanned<Vec<Text>>>,
    pub affected: String,
    pub remedy: String,
}

pub(super) fn from_toml<T: DeserializeOwned>(source: &str) -> Result<T, KeyError> {
    toml::from_str(source).map_err(|error| {
        (error.span().unwrap_or_default(), Problem::Invalid(error.message().to_owned()))
    })
}

pub(super) fn invalid<T>(value: &Spanned<T>, why: &str) -> KeyError {
    (value.span(), Problem::Invalid(why.to_owned()))
}

/// The error for `name`, which is written at `span` and is not among `known`.
pub(super) fn unknown<'a>(
    span: Range<usize>,
    noun: &'static str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> KeyError {
    let known = known.into_iter().map(String::from).collect();
    (span, Problem::Unknown(noun, name.to_owned(), known))
}
