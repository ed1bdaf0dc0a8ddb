//! What the terminal and the pages both say of a system, so that the two agree.

use crate::analysis::{CheckReport, STABILITY, SystemAnalysis};
use crate::leadership::{Diagnosis, Timeline};
use crate::words::format_duration;

/// `1200 ok, 3 fail, 1 info; no write succeeded for 2.1 s`
pub(super) fn operations(system: &SystemAnalysis) -> String {
    let counts = system.traffic.counts;
    match system.traffic.unavailable() {
        0 => counts.to_string(),
        time => format!("{counts}; no write succeeded for {}", format_duration(time)),
    }
}

/// A system's checks. Stability comes last, next to the leaders and diagnoses that explain it.
pub(super) fn checks(system: &SystemAnalysis) -> Vec<&CheckReport> {
    let mut checks: Vec<&CheckReport> = system.checks.iter().collect();
    checks.sort_by_key(|check| check.name == STABILITY);
    checks
}

/// The diagnoses of flaps, and then those of losses outside any flap.
pub(super) fn diagnoses(timeline: &Timeline) -> Vec<&Diagnosis> {
    let of_flaps = timeline.flaps.iter().filter_map(|flap| flap.diagnosis.as_deref());
    of_flaps.chain(timeline.lone_losses()).collect()
}

/// The node that a diagnosis blames, as in `solaria at 192.168.100.30`.
pub(super) fn suspect(timeline: &Timeline, diagnosis: &Diagnosis) -> Option<String> {
    let node = &timeline.evidence.nodes[diagnosis.suspect?];
    match node.address.as_ref().filter(|address| **address != node.name) {
        Some(address) => Some(format!("{} at {address}", node.name)),
        None => Some(node.name.clone()),
    }
}
