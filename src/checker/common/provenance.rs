//! Whatever else a check demands, a value that was seen must have been written.

use std::collections::HashMap;

use super::collector::Collector;
use super::recorded_op::RecordedOp;
use crate::checker::describe;
#[cfg(feature = "controller")]
use crate::checker::report::Report;
use crate::checker::report::ViolationKind::{FailedWriteSeen, FutureValue, UnwrittenValue};
use crate::history::{Outcome, Payload};

/// Checks that each read saw only what a write, a claim or a commit put on its key.
pub(in crate::checker) fn check_reads(keys: &[Vec<RecordedOp>], collector: &mut Collector) {
    for ops in keys {
        let mut writers = HashMap::new();
        for &op in ops {
            let written = if op.is("commit") {
                op.json_value()[1].clone()
            } else if op.is("write") || op.is("claim") {
                op.json_value()
            } else {
                continue;
            };
            keep_likeliest_writer(writers.entry(written).or_insert(op), op);
        }
        for &read in ops.iter().filter(|op| op.is_ok("read") && op.value != Payload::NULL) {
            let seen = read.json_value();
            let observation =
                || format!("A read {} returned {}", read.place(), describe::json(&seen));
            check_written(read, writers.get(&seen), observation, collector);
        }
    }
}

/// Of several writes of one value, the earliest that did not fail best explains seeing the value.
pub(in crate::checker) fn keep_likeliest_writer<'a>(
    likeliest: &mut RecordedOp<'a>,
    later: RecordedOp<'a>,
) {
    if likeliest.outcome == Outcome::Fail {
        *likeliest = later;
    }
}

/// Checks that the value which `observer` saw has a `writer`, which had begun and did not fail.
/// `observation` starts the explanation, as in "A read on n1 (#4) returned 7".
pub(in crate::checker) fn check_written(
    observer: RecordedOp,
    writer: Option<&RecordedOp>,
    observation: impl Fn() -> String,
    collector: &mut Collector,
) {
    let Some(&writer) = writer else {
        let text = format!("{}, which nothing wrote.", observation());
        return collector.violation(UnwrittenValue, &[observer], text);
    };
    if writer.outcome == Outcome::Fail {
        let text = format!(
            "{}, whose write {} is recorded as failed. That error may have been misclassified.",
            observation(),
            writer.place()
        );
        collector.violation(FailedWriteSeen, &[observer, writer], text);
    } else if observer.ret < writer.call {
        let text = format!("{}, whose write {} began only later.", observation(), writer.place());
        collector.violation(FutureValue, &[observer, writer], text);
    }
}

/// A check's `own_phrase` for a failure, unless this file found all of the violations. The
/// headline must not blame a lock, say, when only a value was wrong.
#[cfg(feature = "controller")]
pub(in crate::checker) fn failure_phrase_or(report: &Report, own_phrase: &str) -> String {
    let mut kinds = report.violations.iter().map(|violation| violation.kind);
    if kinds.all(|kind| matches!(kind, UnwrittenValue | FailedWriteSeen | FutureValue)) {
        "showed a value that had not been written".to_owned()
    } else {
        own_phrase.to_owned()
    }
}
