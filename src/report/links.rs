//! Paths and links from an index, a sweep's page or a hunt's to the runs under its folder.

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
    let path = relative(&run.path, folder);
    if run.path.join(REPORT).is_file() {
        return Some(to_report(&path));
    }
    run.path.is_file().then(|| format!("./{}", utf8_percent_encode(&path, ESCAPED_IN_LINKS)))
}

/// A link to the report of the bundle at a relative path. A bundle can be moved, so its report
/// learns only from the link how many folders up the way back is.
pub(super) fn to_report(bundle: &str) -> String {
    let file = Path::new(bundle).join(REPORT);
    let depth = Path::new(bundle).components().count();
    format!("./{}#up={depth}", utf8_percent_encode(&file.to_string_lossy(), ESCAPED_IN_LINKS))
}
