//! An exact linearizability checker, a checker of transactions' isolation levels, and the checks of
//! keelhaul's other workloads.
//!
//! [`check()`] splits a history by key and decides each key by the cheapest method that applies.
//! A `pass` rests on an order of operations that was replayed through the model, and a `fail` on a
//! small counterexample that was checked again. When a limit is reached, the verdict is `unknown`.

mod bank;
mod budget;
mod check;
mod common;
mod counter;
mod describe;
mod error;
mod isolation;
mod isolation_level;
mod jepsen_set;
mod lease;
mod linearizable;
mod lock;
mod model_kind;
mod options;
mod registry;
mod report;
mod set;
mod shape;
mod watch;

use std::time::Instant;

pub use error::Error;
pub use isolation_level::IsolationLevel;
pub use linearizable::{Model, ModelReport, Operation, check_model};
pub use model_kind::ModelKind;
pub use options::Options;
pub use report::{
    Detail, IsolationReport, Key, Report, Seconds, Verdict, Violation, ViolationKind,
};
#[cfg(feature = "controller")]
pub(crate) use {
    check::{PassClaim, RunCoverage},
    describe::{detail, duration, steps},
    lease::NO_LEASE,
    registry::violation_kinds,
    report::{CycleEdge, CycleEdgeKind},
    set::OWN_COPY,
};

use crate::history::History;
use budget::Budget;

/// Checks `history` against the model that `options` name, or else the one that its operations
/// suggest. The error is for operations that fit no model.
pub fn check(history: &History, options: &Options) -> Result<Report, Error> {
    let started = Instant::now();
    let model = match options.model {
        Some(model) => model,
        None => match registry::recognise(history)? {
            // A level asks of reads and writes what linearizability cannot answer.
            ModelKind::MultiRegister if options.isolation.is_some() => ModelKind::RwRegister,
            recognised => recognised,
        },
    };
    let check = model.check();
    let findings = check.judge(history, options, Budget::new(options, started))?;
    debug_assert!(
        findings.violations.iter().all(|violation| check.kinds().contains(&violation.kind)),
        "the {} check reported a kind of violation that it does not declare",
        check.name()
    );
    Ok(Report {
        verdict: findings.verdict(),
        operations: history.operations.len(),
        keys: findings.keys,
        seconds: Seconds {
            read: history.read_time.as_secs_f64(),
            check: started.elapsed().saturating_sub(findings.explain_time).as_secs_f64(),
            explain: findings.explain_time.as_secs_f64(),
        },
        violations: findings.violations,
        model,
        reasons: findings.doubts,
        isolation: findings.isolation,
        set: findings.set_totals,
        totals: findings.totals,
    })
}
