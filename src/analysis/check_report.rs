//! What one check says of one system, as data that every report renders in the same way.

use crate::checker::Verdict;

pub(crate) struct CheckReport {
    /// The check's key in summary.json, its case in junit.xml, and the `check` of its findings.
    pub name: &'static str,
    /// None if the check cannot judge this system. Its findings then belong to the check `run`.
    pub verdict: Option<Verdict>,
    /// One line on what was measured, or on why there is no verdict.
    pub summary: String,
    /// If the system failed, the headline's words after its name, as in "etcd *did not recover*".
    pub failure: Option<String>,
    /// The check's entry under `checks` in summary.json.
    pub details: serde_json::Value,
}
