//! What each run of a sweep measured, read from its summary.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::grid::SweepRun;
use crate::bundle::Binary;
use crate::campaign::resume::{Completion, read_summary};
use crate::leadership::REPEATED_LOSSES;
use crate::report::sweep::{Measurements, RunStatus, SweepRow};
use crate::time::{Nanos, seconds};

/// The parts of summary.json that a sweep shows.
#[derive(Deserialize)]
struct Summary {
    systems: IndexMap<String, SystemSummary>,
    faults: Vec<FaultSummary>,
    #[serde(default)]
    findings: Vec<FindingSummary>,
    #[serde(default)]
    binaries: Vec<Binary>,
}

#[derive(Deserialize)]
struct FindingSummary {
    kind: String,
}

#[derive(Deserialize)]
struct FaultSummary {
    /// When its heal began.
    end: Option<Nanos>,
}

#[derive(Deserialize)]
struct SystemSummary {
    /// For how long no write succeeded. The summaries of earlier releases lack it.
    unavailable: Option<Nanos>,
    checks: CheckSummaries,
}

#[derive(Deserialize)]
struct CheckSummaries {
    /// A system with no leader has none.
    stability: Option<StabilitySummary>,
    set: Option<SetSummary>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StabilitySummary {
    losses: Option<u64>,
    needless_losses: Option<u64>,
    time_without_leader: Option<Nanos>,
    flaps: Vec<FlapSummary>,
    write_gaps: Vec<WriteGap>,
}

#[derive(Deserialize)]
struct FlapSummary {
    start: Nanos,
    end: Nanos,
    losses: i64,
}

#[derive(Deserialize)]
struct WriteGap {
    start: Nanos,
    end: Nanos,
}

#[derive(Default, Deserialize)]
struct SetSummary {
    acknowledged_writes: Option<u64>,
    lost_writes: Option<u64>,
}

/// A row for each system of a finished run. Any other run gets one row, with no measurements.
pub(super) fn rows(run: &SweepRun, sweep_folder: &Path) -> Vec<SweepRow> {
    let bundle = sweep_folder.join(run.folder());
    let mut row = SweepRow {
        values: run.values.clone(),
        repeat: run.repeat,
        status: RunStatus::NotRun,
        bundle: None,
        system: None,
        versions: BTreeMap::new(),
        measured: Measurements::default(),
    };
    let Some(completion) = read_summary::<Completion>(&bundle) else { return vec![row] };
    row.bundle = Some(run.folder().to_string_lossy().into_owned());
    row.status = if completion.interrupted {
        RunStatus::Interrupted
    } else {
        RunStatus::Ended(completion.verdict)
    };
    if !completion.is_final() {
        return vec![row];
    }
    let Some(summary) = read_summary::<Summary>(&bundle) else { return vec![row] };
    let last_heal = summary.faults.iter().filter_map(|fault| fault.end).max();
    let version = |binary: Binary| Some((binary.name, binary.version?));
    row.versions = summary.binaries.into_iter().filter_map(version).collect();
    let has_repeated_losses = summary.findings.iter().any(|found| found.kind == REPEATED_LOSSES);
    let row_of_system = |(name, system)| SweepRow {
        system: Some(name),
        measured: Measurements { has_repeated_losses, ..measure(system, last_heal) },
        ..row.clone()
    };
    summary.systems.into_iter().map(row_of_system).collect()
}

fn measure(system: SystemSummary, last_heal: Option<Nanos>) -> Measurements {
    let stability = system.checks.stability.unwrap_or_default();
    let set = system.checks.set.unwrap_or_default();
    let storm: Nanos = stability.flaps.iter().map(|flap| flap.end - flap.start).sum();
    let write_gaps: Nanos = stability.write_gaps.iter().map(|gap| gap.end - gap.start).sum();
    let storm_outlasted_fault =
        last_heal.is_some_and(|heal| stability.flaps.iter().any(|flap| flap.was_going_at(heal)));
    Measurements {
        losses: stability.losses,
        needless_losses: stability.needless_losses,
        has_repeated_losses: false,
        storm_seconds: Some(seconds(storm)),
        storm_outlasted_fault: Some(storm_outlasted_fault),
        unavailable_seconds: Some(seconds(system.unavailable.unwrap_or(write_gaps))),
        leaderless_seconds: stability.time_without_leader.map(seconds),
        acknowledged_writes: set.acknowledged_writes,
        lost_writes: set.lost_writes,
    }
}

impl FlapSummary {
    /// A flap counts as still going for twice its mean time between losses after its last loss.
    /// If a heal came within that time, the flap might have gone on without the heal.
    fn was_going_at(&self, time: Nanos) -> bool {
        let intervals = (self.losses - 1).max(1);
        let next_loss_due_by = self.end + 2 * (self.end - self.start) / intervals;
        self.start < time && time <= next_loss_due_by
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::time::SECOND;

    #[test]
    fn a_storm_is_a_lower_bound_only_if_the_heal_ended_it() {
        let storm = |heal_second: i64| {
            let flap = json!({"start": 10 * SECOND, "end": 30 * SECOND, "losses": 11});
            let system = json!({"checks": {"stability": {"flaps": [flap]}}});
            let system = serde_json::from_value(system).unwrap();
            let measured = measure(system, Some(heal_second * SECOND));
            (measured.storm_seconds, measured.storm_outlasted_fault)
        };
        assert_eq!(storm(31), (Some(20.0), Some(true)));
        assert_eq!(storm(60), (Some(20.0), Some(false)));
        assert_eq!(storm(5), (Some(20.0), Some(false)));
    }
}
