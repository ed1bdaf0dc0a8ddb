//! Checking against a model of your own.

use std::time::Instant;

use super::model::{self, Model, TimedOp};
use super::op::NEVER;
use super::rounds::{self, KeyVerdict};
use super::shrink;
use crate::checker::budget::{Budget, Limit};
use crate::checker::options::Options;
use crate::checker::report::Verdict;

/// An operation of a [`Model`] and when it ran. Equal times are concurrent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation<T> {
    call: i64,
    ret: Option<i64>,
    op: T,
}

impl<T> Operation<T> {
    /// An operation that took effect at some moment from `call` to `ret`.
    ///
    /// # Panics
    /// If `ret` is before `call`.
    pub fn completed(call: i64, ret: i64, op: T) -> Operation<T> {
        assert!(call <= ret, "an operation called at {call} cannot return at {ret}");
        Operation { call, ret: Some(ret), op }
    }

    /// An operation that may take effect at any moment from `call` on, or never.
    pub fn timed_out(call: i64, op: T) -> Operation<T> {
        Operation { call, ret: None, op }
    }
}

/// The result of [`check_model`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelReport {
    /// The verdict.
    pub verdict: Verdict,
    /// On `fail`, the positions of the operations whose results conflict, in the order of calls.
    pub conflict: Vec<usize>,
    /// On `unknown`, why.
    pub reason: Option<String>,
}

impl ModelReport {
    fn unknown(reason: String) -> ModelReport {
        ModelReport { verdict: Verdict::Unknown, conflict: Vec::new(), reason: Some(reason) }
    }
}

/// Checks whether `operations`, in any order, are linearizable for `model`.
///
/// Of `options`, only the limits apply. Independent objects are best checked one by one.
pub fn check_model<M: Model>(
    model: &M,
    operations: &[Operation<M::Op>],
    options: &Options,
) -> ModelReport {
    let budget = Budget::new(options, Instant::now());
    if operations.iter().all(|operation| operation.ret.is_none()) {
        return ModelReport::unknown(
            "no operation completed, so there was nothing to check".into(),
        );
    }
    let mut by_call: Vec<_> = (0..operations.len()).collect();
    by_call.sort_by_key(|&position| operations[position].call);
    // The calls get the even ranks. A return gets the odd rank after the last call that is no
    // later than it, which makes equal times concurrent.
    let rank_of_return = |ret| {
        let calls = by_call.partition_point(|&position| operations[position].call <= ret);
        2 * calls as u32 - 1
    };
    let timed = (0..).zip(&by_call).map(|(id, &position)| {
        let Operation { ret, op, .. } = &operations[position];
        TimedOp { id, call: 2 * id, ret: ret.map_or(NEVER, rank_of_return), op }
    });
    let mut problem = model::problem(model, timed);

    let undecided = |limit: Limit| ModelReport::unknown(limit.reason("the history", options));
    match rounds::judge(&mut problem, budget) {
        KeyVerdict::Valid => {
            ModelReport { verdict: Verdict::Pass, conflict: Vec::new(), reason: None }
        }
        KeyVerdict::Undecided(limit) => undecided(limit),
        KeyVerdict::Invalid(relaxation) => {
            let shrunk = shrink::shrink(&mut problem, &relaxation, shrink::budget_after(budget));
            let Some(counterexample) = shrunk else { return undecided(Limit::Defect) };
            let conflict = counterexample.conflicting().map(|op| by_call[op.id as usize]).collect();
            ModelReport { verdict: Verdict::Fail, conflict, reason: None }
        }
    }
}
