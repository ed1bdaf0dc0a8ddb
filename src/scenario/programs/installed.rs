//! Which versions of a program the controller has.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::wanted::UploadKind;
use crate::scenario::program_search::{cache, copies};
use crate::systems::System;
use crate::version::Version;

/// The versions of a system's server that a run can use without a download.
pub(crate) fn installed_versions(system: &'static System) -> BTreeSet<Version> {
    let name = system.program_name();
    let mut versions = BTreeSet::new();
    for entry in std::fs::read_dir(cache()).into_iter().flatten().flatten() {
        if entry.path().is_file() {
            versions.extend(version_in_name(&entry.file_name().to_string_lossy(), name));
        }
    }
    for file in copies(name) {
        let reported = reported_version(UploadKind::Server(system), &file);
        versions.extend(reported.as_deref().and_then(Version::find));
    }
    versions
}

/// The cache has `PROGRAM-VERSION` from scripts/setup, and `PROGRAM-VERSION-linux-ARCHITECTURE`
/// from downloads.
fn version_in_name(file_name: &str, program: &str) -> Option<Version> {
    let suffix = file_name.strip_prefix(program)?.strip_prefix('-')?;
    let written = suffix.split("-linux-").next()?;
    Version::find(written).filter(|version| version.to_string() == written)
}

/// Runs a copy of a program to ask for its version.
pub(super) fn reported_version(kind: UploadKind, file: &Path) -> Option<String> {
    let script = kind.version_script(&file.to_string_lossy()).ok()??;
    let output = Command::new("sh").args(["-c", &script]).output().ok()?;
    Version::find_text(&String::from_utf8_lossy(&output.stdout))
}
