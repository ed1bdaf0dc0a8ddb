//! `--known FILE`: failures that are expected, and must wake nobody.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::sources::{KeyPath, Sources, path};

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
    let text = std::fs::read_to_string(file)
        .with_context(|| format!("cannot read the known failures in {label}"))?;
    let table = sources.add_file(&label, &text, KeyPath::new())?;
    let known = sources.deserialize::<KnownFile>(table)?.known;
    match known.iter().position(|known| known.reason.trim().is_empty()) {
        Some(at) => {
            Err(sources
                .error(&path(&[&"known", &at, &"reason"]), "say why this failure is expected"))
        }
        None => Ok(known),
    }
}
