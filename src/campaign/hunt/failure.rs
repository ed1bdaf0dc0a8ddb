//! What makes two failing runs the same failure.

use serde::{Deserialize, Serialize};

use crate::analysis::behaviours::shape;
use crate::analysis::runs::Run;
use crate::analysis::{Finding, Outcome, RUN, STABILITY};
use crate::scenario::known::Known;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailureKind {
    pub check: String,
    pub kind: String,
    /// For a server that crashed, the wording of what it said. It is empty for any other failure.
    pub signature: String,
}

impl FailureKind {
    fn of(finding: &Finding) -> FailureKind {
        let last_quoted_line = finding.text.lines().skip(1).last().filter(|_| finding.check == RUN);
        FailureKind {
            check: finding.check.clone(),
            kind: finding.kind.clone(),
            signature: last_quoted_line.map(shape).unwrap_or_default(),
        }
    }

    /// The failures of a run that are not `known`, each once. Those in its history come first.
    pub fn all_in(run: &Run, known: &[Known]) -> Vec<FailureKind> {
        let mut kinds = Vec::new();
        for finding in run.unexcused(known).filter(|finding| finding.outcome == Outcome::Fail) {
            let kind = FailureKind::of(finding);
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds.sort_by_key(FailureKind::depends_on_timing);
        kinds
    }

    /// The run's finding of this failure, if it has one.
    pub fn find_in<'a>(&self, run: &'a Run) -> Option<&'a Finding> {
        let mut failures = run.reasons().filter(|finding| finding.outcome == Outcome::Fail);
        failures.find(|finding| FailureKind::of(finding) == *self)
    }

    /// Whether a starved machine alone could cause it. No lack of CPU excuses a wrong history.
    pub fn depends_on_timing(&self) -> bool {
        [RUN, STABILITY, "availability", "lease", "watch"].contains(&self.check.as_str())
    }
}
