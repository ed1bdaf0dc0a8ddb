//! What a sweep has measured so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::analysis::Outcome;
use crate::report::links;

#[derive(Clone)]
pub(crate) struct SweepTable {
    pub scenario: String,
    pub axes: Vec<SweepAxis>,
    pub rows: Vec<SweepRow>,
}

/// A key of the scenario, with the values that it takes.
#[derive(Clone)]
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
    /// The version of each program that the run deployed, by the program's name.
    pub versions: BTreeMap<String, String>,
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
    /// The run warned that a fault forced one loss of the lead after another.
    pub has_repeated_losses: bool,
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

    /// The same table, with the paths of programs replaced by their versions.
    pub(super) fn with_versions_for_paths(&self) -> SweepTable {
        let mut table = self.clone();
        for (index, axis) in self.axes.iter().enumerate() {
            let is_program = axis.path.split('.').any(|key| key == "binary");
            if let Some(labels) = self.version_labels(index).filter(|_| is_program) {
                for row in &mut table.rows {
                    let column = axis.values.iter().position(|value| *value == row.values[index]);
                    row.values[index] = labels[column.unwrap_or(0)].clone();
                }
                table.axes[index].values = labels;
            }
        }
        table
    }

    /// `etcd 3.4.23` for each value of an axis, if some program's version tells them all apart.
    fn version_labels(&self, axis: usize) -> Option<Vec<String>> {
        let labels_by = |program: &String| {
            let label = |value: &String| {
                let mut rows = self.rows.iter().filter(|row| row.values[axis] == *value);
                rows.find_map(|row| Some(format!("{program} {}", row.versions.get(program)?)))
            };
            self.axes[axis].values.iter().map(label).collect::<Option<Vec<String>>>()
        };
        let programs: BTreeSet<_> = self.rows.iter().flat_map(|row| row.versions.keys()).collect();
        let mut candidates = programs.into_iter().filter_map(labels_by);
        candidates
            .find(|labels| labels.len() > 1 && BTreeSet::from_iter(labels).len() == labels.len())
    }
}

impl SweepRow {
    pub(super) fn link(&self) -> Option<String> {
        Some(links::to_report(self.bundle.as_ref()?))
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
