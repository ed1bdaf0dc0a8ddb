//! The names of a bundle's files.

pub(crate) const RESULTS: &str = "results";
pub(crate) const MANIFEST: &str = "run.json";
pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const SCENARIO: &str = "scenario.toml";
pub(crate) const SCHEDULE: &str = "schedule.toml";
pub(crate) const HISTORY: &str = "history.jsonl";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const LOG: &str = "keelhaul.log";
pub(super) const OBSERVATIONS: &str = "observations.jsonl";
pub(super) const FAULTS: &str = "faults.jsonl";

/// The path of the server's log within a node's folder or, given its name, of another process's.
pub(crate) fn process_log(process: Option<&str>) -> String {
    process.map_or("server.log".to_owned(), |process| format!("processes/{process}.log"))
}
