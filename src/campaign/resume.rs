//! Going on where an earlier command stopped: which runs are kept, and which are made again.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::analysis::Outcome;
use crate::bundle::SUMMARY;

/// The part of a summary that says how far its run got.
#[derive(Deserialize)]
pub(super) struct Completion {
    pub verdict: Outcome,
    complete: bool,
    #[serde(default)]
    pub interrupted: bool,
}

impl Completion {
    /// Whether the run reached a verdict on its system. Any other run is made again on resuming.
    pub fn is_final(&self) -> bool {
        self.complete && !self.interrupted && self.verdict != Outcome::Error
    }
}

/// The fields of a bundle's summary that `T` names, or None if it has no readable summary.
pub(super) fn read_summary<T: DeserializeOwned>(bundle: &Path) -> Option<T> {
    let text = fs::read(bundle.join(SUMMARY)).ok()?;
    serde_json::from_slice(&text).ok()
}

/// The verdict of the run in `bundle`, unless that run is yet to be made, or to be made again.
pub(super) fn final_verdict(bundle: &Path) -> Option<Outcome> {
    let completion: Completion = read_summary(bundle)?;
    completion.is_final().then_some(completion.verdict)
}

/// Moves what an unfinished run recorded into the folder `unfinished`, to make room for the next.
pub(super) fn set_aside(bundle: &Path, unfinished: &Path) -> Result<()> {
    if !bundle.exists() {
        return Ok(());
    }
    let name = bundle.file_name().unwrap_or_default().to_string_lossy();
    let mut numbered = (1..).map(|attempt| unfinished.join(format!("{name}.{attempt}")));
    let free = numbered.find(|path| !path.exists()).unwrap_or_default();
    fs::create_dir_all(unfinished)
        .and_then(|()| fs::rename(bundle, free))
        .with_context(|| format!("cannot move {} aside", bundle.display()))
}
