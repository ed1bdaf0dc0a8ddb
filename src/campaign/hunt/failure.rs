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
        FailureKind {
            check: finding.check.clone(),
            kind: finding.kind.clone(),
            signature: finding.last_words().map(shape).unwrap_or_default(),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(message: &str) -> FailureKind {
        let text = format!("etcd on n1 exited:\n  | panic: {message}\n  | zap/entry.go:264 +0x3ec");
        let finding =
            serde_json::json!({"verdict": "fail", "check": RUN, "kind": "exit", "text": text});
        FailureKind::of(&serde_json::from_value(finding).unwrap())
    }

    #[test]
    fn crashes_are_told_apart_by_their_messages_and_not_by_their_numbers() {
        assert_eq!(crash("tocommit(248) is out of range"), crash("tocommit(7) is out of range"));
        assert_ne!(crash("tocommit(248) is out of range"), crash("cannot open the database"));
    }
}
