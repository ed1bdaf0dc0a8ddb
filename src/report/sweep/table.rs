//! What a sweep has measured so far.

use std::fmt;

use crate::analysis::Outcome;

pub(crate) struct SweepTable {
    pub scenario: String,
    pub axes: Vec<SweepAxis>,
    pub rows: Vec<SweepRow>,
}

/// A key of the scenario, with the values that it takes.
pub(crate) struct SweepAxis {
    pub path: String,
    pub values: Vec<String>,
}

/// One system of one run, or a whole run that has measured nothing.
#[derive(Clone, Debug)]
pub(crate) struct SweepRow {
    /// One for each axis.
    pub values: Vec<String>,
    pub repeat: usize,
    pub status: RunStatus,
    /// Relative to the sweep's folder.
    pub bundle: Option<String>,
    pub system: Option<String>,
    pub measured: Measurements,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RunStatus {
    NotRun,
    Interrupted,
    Ended(Outcome),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Measurements {
    pub losses: Option<u64>,
    pub needless_losses: Option<u64>,
    pub storm_seconds: Option<f64>,
    /// The storm ended only when the fault did.
    pub storm_outlasted_fault: Option<bool>,
    pub unavailable_seconds: Option<f64>,
    pub leaderless_seconds: Option<f64>,
    /// Writes are counted only by the workload `set`.
    pub acknowledged_writes: Option<u64>,
    pub lost_writes: Option<u64>,
}

impl SweepTable {
    pub(super) fn counts_writes(&self) -> bool {
        self.rows.iter().any(|row| row.measured.lost_writes.is_some())
    }
}

impl Measurements {
    /// Under a longer fault, the storm might have lasted longer.
    pub(super) fn storm_is_lower_bound(&self) -> bool {
        self.storm_outlasted_fault == Some(true)
    }
}

impl RunStatus {
    /// Whether the sweep still lacks a verdict on the system from this run.
    pub fn is_missing(self) -> bool {
        match self {
            RunStatus::NotRun | RunStatus::Interrupted | RunStatus::Ended(Outcome::Error) => true,
            RunStatus::Ended(Outcome::Pass | Outcome::Unknown | Outcome::Fail) => false,
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            RunStatus::NotRun => formatter.write_str("not run"),
            RunStatus::Interrupted => formatter.write_str("interrupted"),
            RunStatus::Ended(verdict) => verdict.fmt(formatter),
        }
    }
}
