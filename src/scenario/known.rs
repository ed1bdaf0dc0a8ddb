//! `--known FILE`: failures that are expected, and must wake nobody.

use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;

use super::messages::{explain, unknown};
use super::sources::{KeyPath, Sources, path};
use super::text_file;
use crate::checker;
use crate::config_error::{Checked, Problem, require};

/// The checks that do not judge a history, each with the kinds of its findings that may be
/// expected. Trouble with the harness never is.
const CHECKS_OF_A_RUN: [(&str, &[&str]); 3] = [
    ("stability", &["flap", "two-leaders", "no-recovery", "no-leader", "unlogged-election"]),
    ("availability", &["unavailable", "unreached"]),
    (
        "run",
        &[
            "exit",
            "panic",
            "unmet-check",
            "unconfirmed-fault",
            "skipped-step",
            "too-few-operations",
            "no-recovery",
        ],
    ),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownFile {
    #[serde(default)]
    known: Vec<Known>,
}

/// One expected failure.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Known {
    pub scenario: String,
    pub check: String,
    pub kind: Kinds,
    pub reason: String,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`kind` is a kind of finding, such as \"stale-read\", or a list of them"
)]
pub(crate) enum Kinds {
    One(String),
    Any(Vec<String>),
}

pub(crate) fn load(file: Option<&Path>) -> Result<Vec<Known>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let label = file.display().to_string();
    let text = text_file::read(file)
        .with_context(|| format!("cannot read the known failures in {label}"))?;
    let mut sources = Sources::default();
    let table = sources.add_file(&label, &text, KeyPath::new())?;
    let entries = sources.deserialize::<KnownFile>(table)?.known;
    for (index, entry) in entries.iter().enumerate() {
        entry.validate().map_err(|(key, problem)| {
            sources.error(&path(&[&"known", &index, &key]), &explain(problem))
        })?;
    }
    Ok(entries)
}

impl Known {
    pub fn kinds(&self) -> &[String] {
        match &self.kind {
            Kinds::One(kind) => std::slice::from_ref(kind),
            Kinds::Any(kinds) => kinds,
        }
    }

    fn validate(&self) -> Checked<()> {
        let checks = kinds_by_check();
        let Some(valid_kinds) = checks.get(self.check.as_str()) else {
            return Err(crate::config_error::unknown("check", "check", &self.check, checks.keys()));
        };
        if let Some(kind) = self.kinds().iter().find(|kind| !valid_kinds.contains(kind)) {
            let why = unknown(&format!("kind of {} finding", self.check), kind, valid_kinds);
            return Err(("kind".to_owned(), Problem::Invalid(why)));
        }
        require(!self.kinds().is_empty(), "kind", "name at least one kind")?;
        require(!self.reason.trim().is_empty(), "reason", "say why this failure is expected")?;
        require(
            !self.scenario.ends_with(".toml"),
            "scenario",
            "give the scenario's name, without a folder or .toml",
        )
    }
}

/// Each check's name, with the kinds of its findings that may be expected.
fn kinds_by_check() -> IndexMap<&'static str, Vec<String>> {
    let mut checks: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (name, violations) in checker::violation_kinds() {
        let kinds = checks.entry(name).or_insert_with(|| vec!["undecided".to_owned()]);
        for violation in violations.iter().map(ToString::to_string) {
            if !kinds.contains(&violation) {
                kinds.push(violation);
            }
        }
    }
    for (name, kinds) in CHECKS_OF_A_RUN {
        checks.insert(name, kinds.iter().map(ToString::to_string).collect());
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(check: &str, kind: &str) -> Known {
        Known {
            scenario: "any".to_owned(),
            check: check.to_owned(),
            kind: Kinds::One(kind.to_owned()),
            reason: "It is documented".to_owned(),
        }
    }

    #[test]
    fn every_kind_that_was_released_is_taken_and_a_kind_of_another_check_is_not() {
        let released = [
            ("linearizability", "stale-read stale-cas fork unwritten-value future-value"),
            ("linearizability", "failed-write-seen false-mismatch no-order undecided"),
            ("set", "lost-write diverged unwritten-value failed-write-seen undecided"),
            ("watch", "missed-final-state missed-event event-out-of-order diverged"),
            ("watch", "unwritten-value failed-write-seen undecided"),
            ("lease", "unknown-lease early-expiry late-expiry undecided"),
            ("lock", "double-acquire undecided"),
        ];
        for (check, kinds) in released {
            for kind in kinds.split(' ') {
                assert_eq!(entry(check, kind).validate(), Ok(()));
            }
        }
        assert_eq!(entry("availability", "unavailable").validate(), Ok(()));
        assert!(entry("lock", "stale-read").validate().is_err());
    }
}
