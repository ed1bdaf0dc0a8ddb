//! `--known FILE`: failures that are expected, and must wake nobody.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::sources::{KeyPath, Sources, path, unknown};

/// Each check, with those kinds of its findings that may be expected. Harness trouble never is.
const CHECKS: [(&str, &str); 7] = [
    (
        "linearizability",
        "stale-read stale-cas fork unwritten-value future-value failed-write-seen false-mismatch no-order undecided",
    ),
    ("set", "lost-write diverged unwritten-value failed-write-seen undecided"),
    (
        "watch",
        "missed-final-state missed-event event-out-of-order diverged unwritten-value failed-write-seen undecided",
    ),
    ("lease", "unknown-lease early-expiry late-expiry undecided"),
    ("lock", "double-acquire undecided"),
    ("stability", "flap two-leaders no-recovery no-leader unlogged-election"),
    ("run", "exit panic unmet-check unconfirmed-fault skipped-step too-few-operations no-recovery"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownFile {
    #[serde(default)]
    known: Vec<Known>,
}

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

impl Known {
    pub fn kinds(&self) -> &[String] {
        match &self.kind {
            Kinds::One(kind) => std::slice::from_ref(kind),
            Kinds::Any(kinds) => kinds,
        }
    }
}

pub(crate) fn load(file: Option<&Path>) -> Result<Vec<Known>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let (label, mut sources) = (file.display().to_string(), Sources::default());
    let text = super::text_file::read(file)
        .with_context(|| format!("cannot read the known failures in {label}"))?;
    let table = sources.add_file(&label, &text, KeyPath::new())?;
    let known = sources.deserialize::<KnownFile>(table)?.known;
    for (at, entry) in known.iter().enumerate() {
        let flaw =
            |key: &str, message: &str| Err(sources.error(&path(&[&"known", &at, &key]), message));
        let kinds: Vec<&str> = match CHECKS.iter().find(|(check, _)| *check == entry.check) {
            Some((_, kinds)) => kinds.split_whitespace().collect(),
            None => {
                return flaw(
                    "check",
                    &unknown("check", &entry.check, &CHECKS.map(|(check, _)| check)),
                );
            }
        };
        match entry.kinds().iter().find(|kind| !kinds.contains(&kind.as_str())) {
            Some(kind) => {
                return flaw(
                    "kind",
                    &unknown(&format!("kind of {} finding", entry.check), kind, &kinds),
                );
            }
            None if entry.kinds().is_empty() => return flaw("kind", "name at least one kind"),
            None if entry.reason.trim().is_empty() => {
                return flaw("reason", "say why this failure is expected");
            }
            None if entry.scenario.ends_with(".toml") => {
                return flaw("scenario", "give the scenario's name, without a folder or .toml");
            }
            None => {}
        }
    }
    Ok(known)
}
