//! The lock check: only one holder of a lock commits at a time.
//!
//! Each holder reads a value and commits a new, unique one. So two commits from one value mean
//! that each holder read before the other had written.

use std::collections::HashMap;

use super::budget::Budget;
use super::check::{Check, Findings};
#[cfg(feature = "controller")]
use super::check::{PassClaim, RunCoverage};
use super::common::collector::Collector;
use super::common::provenance;
use super::common::recorded_op::{self, RecordedOp};
use super::describe;
use super::error::Error;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::ViolationKind::{
    self, DoubleAcquire, FailedWriteSeen, FutureValue, UnwrittenValue,
};
use super::shape::HistoryShape;
use crate::history::History;

pub(super) struct LockCheck;

impl Check for LockCheck {
    fn name(&self) -> &'static str {
        "lock"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[DoubleAcquire, UnwrittenValue, FailedWriteSeen, FutureValue]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("commit")
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let locks = recorded_op::by_key(history);
        let mut collector = Collector::new(options, budget);
        provenance::check_reads(&locks, &mut collector);
        for ops in &locks {
            if collector.is_out_of_time() {
                break;
            }
            check_lock(ops, &mut collector)?;
        }
        Ok(collector.finish(self.name(), locks.len()))
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Did("let one holder of a lock commit at a time")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        provenance::failure_phrase_or(report, "let two clients hold a lock")
    }
}

fn check_lock(ops: &[RecordedOp], collector: &mut Collector) -> Result<(), Error> {
    let mut commits_by_value_read = HashMap::new();
    for &commit in ops.iter().filter(|op| op.is_ok("commit")) {
        // Exclusion is only put to the test from the second holder on.
        if !commits_by_value_read.is_empty() {
            collector.mark_exercised();
        }
        let (value_read, _value_written) = commit.parse_value::<(Option<u64>, u64)>()?;
        if let Some(earlier) = commits_by_value_read.insert(value_read, commit) {
            report_two_holders(ops, earlier, commit, value_read, collector);
            break;
        }
    }
    Ok(())
}

fn report_two_holders(
    ops: &[RecordedOp],
    earlier: RecordedOp,
    later: RecordedOp,
    value_read: Option<u64>,
    collector: &mut Collector,
) {
    let earlier_claim = claim_before(ops, earlier);
    let later_claim = claim_before(ops, later);
    let value_read = value_read.map_or("an absent key".to_owned(), |value| value.to_string());
    let mut text = format!(
        "Two clients held the lock at once: both read {value_read} under it, and both committed, \
         {} and {}, so an update was lost.",
        earlier.place(),
        later.place(),
    );
    if let Some(committed) = later.call_time.get()
        && let Some(claimed) = later_claim.ret_time.get()
    {
        let held_for = describe::duration(committed.saturating_sub(claimed) as f64);
        text += &format!(" The later commit came {held_for} after its claim.");
    }
    collector.violation(DoubleAcquire, &[later, earlier, earlier_claim, later_claim], text);
}

/// The claim under which `commit` was made, or the lock's first operation if none is recorded.
fn claim_before<'a>(ops: &[RecordedOp<'a>], commit: RecordedOp) -> RecordedOp<'a> {
    let is_its_claim = |op: &&RecordedOp| {
        op.process == commit.process && op.call < commit.call && op.is_ok("claim")
    };
    *ops.iter().rfind(is_its_claim).unwrap_or(&ops[0])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::checker::common::testing::{Judgement, judge, judge_with};
    use crate::checker::report::Verdict;

    const TWO_COMMITS: [&str; 2] = ["0 a commit m ok [null,1]", "1 b commit m ok [1,2]"];

    fn after_two_commits(line: &str) -> Judgement {
        judge(&LockCheck, &[&TWO_COMMITS[..], &[line]].concat())
    }

    #[test]
    fn two_acknowledged_commits_from_one_value_are_a_violation() {
        assert_eq!(after_two_commits("2 c commit m ok [2,3]"), Ok(Verdict::Pass));
        assert_eq!(after_two_commits("2 c commit m info [1,3]"), Ok(Verdict::Pass));
        assert_eq!(after_two_commits("2 c commit m ok [1,3]"), Err(DoubleAcquire));
    }

    #[test]
    fn a_read_sees_only_what_was_committed() {
        assert_eq!(after_two_commits(r#"2 c read m ok "x""#), Err(UnwrittenValue));
    }

    #[test]
    fn one_holder_alone_shows_nothing() {
        assert_eq!(judge(&LockCheck, &["0 a commit m ok [null,1]"]), Ok(Verdict::Unknown));
        assert_eq!(judge(&LockCheck, &["0 a commit m fail [null,1]"]), Ok(Verdict::Unknown));
    }

    #[test]
    fn running_out_of_time_is_no_pass() {
        let no_time = Options { time_limit: Some(Duration::ZERO), ..Options::default() };
        assert_eq!(judge(&LockCheck, &TWO_COMMITS), Ok(Verdict::Pass));
        assert_eq!(judge_with(&LockCheck, &TWO_COMMITS, &no_time), Ok(Verdict::Unknown));
    }
}
