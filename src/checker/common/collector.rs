//! Gathers a check's violations and doubts while it walks the history.

use std::collections::HashSet;

use super::recorded_op::RecordedOp;
use crate::checker::budget::{Budget, Limit};
use crate::checker::check::Findings;
use crate::checker::describe;
use crate::checker::options::Options;
use crate::checker::report::{Violation, ViolationKind};

/// The most doubts that are spelled out. The rest are counted.
const DOUBTS_MAX: usize = 3;

pub(in crate::checker) struct Collector<'a> {
    options: &'a Options,
    budget: Budget,
    violations: Vec<Violation>,
    violated_keys: HashSet<u32>,
    doubts: Vec<String>,
    /// Whether some operation could have shown a violation. Without one, a pass would be empty.
    is_exercised: bool,
    ran_out_of_time: bool,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a Options, budget: Budget) -> Collector<'a> {
        Collector {
            options,
            budget,
            violations: Vec::new(),
            violated_keys: HashSet::new(),
            doubts: Vec::new(),
            is_exercised: false,
            ran_out_of_time: false,
        }
    }

    /// Records a violation on the key of the first of `ops`, unless that key has one already.
    pub fn violation(&mut self, kind: ViolationKind, ops: &[RecordedOp], explanation: String) {
        let history = ops[0].history;
        if !self.violated_keys.insert(ops[0].key) {
            return;
        }
        let mut details: Vec<_> =
            ops.iter().map(|op| describe::detail(history, op.position, false)).collect();
        details.sort_by_key(|detail| detail.position);
        details.dedup_by_key(|detail| detail.position);
        let (key, system) = describe::key_and_system(history, &ops[0]);
        let operations = details.iter().map(|detail| detail.index).collect();
        let anomaly = None;
        self.violations.push(Violation {
            key,
            kind,
            explanation,
            operations,
            details,
            system,
            anomaly,
        });
    }

    pub fn doubt(&mut self, reason: String) {
        self.doubts.push(reason);
    }

    /// Notes that the check has met an operation which could have shown a violation.
    pub fn mark_exercised(&mut self) {
        self.is_exercised = true;
    }

    /// Whether the check must stop here, and leave the rest of the history in doubt.
    pub fn is_out_of_time(&mut self) -> bool {
        self.ran_out_of_time |= self.budget.is_late();
        self.ran_out_of_time
    }

    /// The findings of the check called `check_name`, in a history of so many `keys`.
    pub fn finish(self, check_name: &str, keys: usize) -> Findings {
        let mut doubts = self.doubts;
        if doubts.len() > DOUBTS_MAX {
            let more = doubts.drain(DOUBTS_MAX..).count();
            doubts.push(format!("there are {more} more such doubts"));
        }
        if self.ran_out_of_time {
            doubts.push(Limit::Time.reason("the history", self.options));
        }
        if !self.is_exercised && doubts.is_empty() && self.violations.is_empty() {
            doubts.push(format!("nothing succeeded that the {check_name} model could check"));
        }
        Findings { violations: self.violations, doubts, keys, ..Findings::default() }
    }
}
