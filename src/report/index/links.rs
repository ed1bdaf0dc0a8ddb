//! Paths and links from an index to the runs under its folder.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::analysis::runs::Run;
use crate::bundle::REPORT;

const ESCAPED_IN_LINKS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub(super) fn relative(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned()
}

/// A link to a run's report, or else to its archive. A pruned run has neither.
pub(super) fn to_run(run: &Run, folder: &Path) -> Option<String> {
    let file = [run.path.join(REPORT), run.path.clone()].into_iter().find(|file| file.is_file())?;
    Some(format!("./{}", utf8_percent_encode(&relative(&file, folder), ESCAPED_IN_LINKS)))
}
