//! `summary.json`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::finding::Finding;
use super::recovery::RecoveryTime;
use super::run::Analysis;
use super::system::SystemAnalysis;
use crate::bundle::FORMAT;
use crate::time::Nanos;

/// Format 1 promises these keys under `checks` in every summary. They are null until a check of
/// that name fills them in.
pub(super) fn no_checks() -> Value {
    json!({"linearizability": null, "stability": null, "availability": null})
}

/// The figures that are followed from night to night: the sum or the worst, over a run's systems.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub duration: Nanos,
    pub needless_losses: Option<usize>,
    /// The longest time from a heal to recovery.
    pub recovery: Option<Nanos>,
    /// For how long no write succeeded.
    pub unavailable: Option<Nanos>,
    pub latency_p50: Option<Nanos>,
    pub latency_p99: Option<Nanos>,
    /// Counted only by the workload `set`, as is `lost_writes`.
    pub acknowledged_writes: Option<usize>,
    pub lost_writes: Option<usize>,
}

impl Analysis {
    pub fn summary(&self) -> Value {
        let manifest = &self.manifest;
        let text = |finding: &Finding| finding.text.clone();
        let entry = |system: &SystemAnalysis| (system.deployment.name.clone(), summarise(system));
        let systems: Map<String, Value> = self.systems.iter().map(entry).collect();
        let no_checks = no_checks();
        let first_checks = systems.values().next().map_or(&no_checks, |first| &first["checks"]);
        json!({
            "format": FORMAT,
            "scenario": manifest.scenario,
            "verdict": self.verdict,
            "reasons": self.reasons().map(text).collect::<Vec<_>>(),
            "warnings": self.warnings().map(text).collect::<Vec<_>>(),
            "findings": self.findings,
            "figures": self.figures(),
            "complete": self.complete,
            "interrupted": self.interrupted,
            "left_behind": self.left_behind,
            "origin": manifest.origin,
            "seed": manifest.seed,
            "operations": self.counts(),
            "faults": self.faults,
            "checks": first_checks,
            "systems": systems,
            "binaries": manifest.binaries,
            "lab": manifest.lab,
            "hosts": manifest.hosts,
        })
    }

    fn figures(&self) -> Figures {
        let ends = self.systems.iter().map(|system| system.timeline.span.end);
        let duration = ends.max().unwrap_or(0);
        if !self.has_started() {
            return Figures { duration, ..Figures::default() };
        }
        let systems = || self.systems.iter();
        let with_leaders = systems().filter(|system| system.timeline.has_leader);
        let recoveries = systems().flat_map(|system| {
            self.faults.iter().filter_map(|fault| system.recovery_from(fault, &self.faults))
        });
        let latencies = || systems().filter_map(|system| system.traffic.latency);
        let tested = || systems().filter(|system| !system.deployment.is_base);
        let sets = || tested().filter_map(|system| system.report.set.as_ref());
        Figures {
            duration,
            needless_losses: total(with_leaders.map(|system| system.timeline.needless_losses())),
            recovery: recoveries.map(RecoveryTime::length).max(),
            unavailable: systems().map(|system| system.traffic.unavailable()).max(),
            latency_p50: latencies().map(|[p50, _, _]| p50).max(),
            latency_p99: latencies().map(|[_, p99, _]| p99).max(),
            acknowledged_writes: total(sets().filter_map(|set| set.acknowledged_writes)),
            lost_writes: total(sets().filter_map(|set| set.lost_writes)),
        }
    }
}

/// None if nothing was counted, which is not the same as a count of zero.
fn total(counts: impl Iterator<Item = usize>) -> Option<usize> {
    counts.reduce(usize::saturating_add)
}

fn summarise(system: &SystemAnalysis) -> Value {
    let mut checks = no_checks();
    for check in &system.checks {
        checks[check.name] = check.details.clone();
    }
    let deployment = &system.deployment;
    json!({
        "version": deployment.version,
        "store": deployment.store,
        "reads": deployment.reads,
        "workload": (!deployment.is_base).then_some(deployment.workload),
        "operations": system.traffic.counts,
        "unavailable": system.traffic.unavailable(),
        "checks": checks,
    })
}
