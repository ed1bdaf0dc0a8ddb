//! The names of the reports' files, beside those that `bundle` names.

pub(crate) const JUNIT: &str = "junit.xml";
pub(crate) const MARKDOWN: &str = "summary.md";
/// The page of a folder of runs, of a sweep or of a hunt.
pub(crate) const INDEX_PAGE: &str = "index.html";
pub(crate) const RUNS_CSV: &str = "runs.csv";
pub(crate) const SWEEP_CSV: &str = "sweep.csv";
pub(crate) const HUNT_JSON: &str = "hunt.json";
