//! The [`Check`] trait: one way to judge a history.
//!
//! To add a check, implement the trait in a file of its own, give its model a variant of
//! `ModelKind`, and add a line to `registry.rs`. The crate does not compile until the variant has
//! that line.

use std::time::Duration;

use super::budget::Budget;
use super::error::Error;
#[cfg(feature = "controller")]
use super::isolation_level::IsolationLevel;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::{IsolationReport, SetTotals, Totals, Verdict, Violation, ViolationKind};
use super::shape::HistoryShape;
use crate::history::History;

pub(crate) trait Check {
    /// The name under which a run reports this check, as in the `check` field of a finding.
    fn name(&self) -> &'static str;

    /// Every kind of violation that [`Check::judge`] may report.
    fn kinds(&self) -> &'static [ViolationKind];

    /// Whether a history of this shape is meant for this check, when the user names no model.
    fn recognises(&self, shape: &HistoryShape) -> bool;

    /// Looks for violations. Running out of `budget` is a doubt among the findings; the error is
    /// for an operation or an option that does not fit the check.
    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error>;

    /// What a run's headline says of a system that passed.
    #[cfg(feature = "controller")]
    fn pass_claim(&self, coverage: RunCoverage) -> PassClaim;

    /// What a run's headline says of a system that failed. It follows the system's name, as in
    /// "etcd 3.4 *let two clients hold a lock*".
    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String;

    /// Whether a pass means little unless the run read its keys, both under load and at the end.
    /// A check that raises its own doubts about what was never observed does not need this.
    #[cfg(feature = "controller")]
    fn relies_on_reads(&self) -> bool {
        false
    }
}

/// What a check found in a history.
#[derive(Default)]
pub(crate) struct Findings {
    pub violations: Vec<Violation>,
    /// Why the history cannot be said to pass, a sentence for each reason.
    pub doubts: Vec<String>,
    /// How many keys the operations used.
    pub keys: usize,
    /// The time spent on shrinking and describing violations, after the verdict was known.
    pub explain_time: Duration,
    pub isolation: Option<IsolationReport>,
    pub set_totals: Option<SetTotals>,
    pub totals: Option<Totals>,
}

impl Findings {
    /// A violation is certain, whatever else stayed in doubt.
    pub fn verdict(&self) -> Verdict {
        if !self.violations.is_empty() {
            Verdict::Fail
        } else if !self.doubts.is_empty() {
            Verdict::Unknown
        } else {
            Verdict::Pass
        }
    }
}

/// How much a run observed, which bounds what its headline may claim.
#[cfg(feature = "controller")]
#[derive(Clone, Copy)]
pub(crate) struct RunCoverage {
    /// Whether every node's own copy of the data was compared with the cluster's.
    pub every_replica_compared: bool,
    /// The level that transactions were held to.
    pub isolation: IsolationLevel,
}

/// What a pass shows, in words that follow the system's name.
#[cfg(feature = "controller")]
#[derive(Clone, Copy)]
pub(crate) enum PassClaim {
    /// An adjective, as in "etcd stayed *linearizable*".
    Stayed(&'static str),
    /// A phrase in the past tense, as in "etcd *kept every lease to its time*".
    Did(&'static str),
}
