//! `summary.json`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{AVAILABILITY, Analysis, Finding, Outcome, SystemAnalysis};
use crate::bundle::{FORMAT, HISTORY};
use crate::leadership::Timeline;
use crate::time::Nanos;

/// The checks that every summary lists, null where they were not made.
pub(super) fn no_checks() -> Value {
    json!({"linearizability": null, "stability": null, "availability": null})
}

impl Analysis {
    pub fn summary(&self) -> Value {
        let manifest = &self.manifest;
        let text = |finding: &Finding| finding.text.clone();
        let systems: Map<String, Value> = self
            .systems
            .iter()
            .map(|system| (system.deployment.name.clone(), system.summary()))
            .collect();
        let unchecked = no_checks();
        json!({
            "format": FORMAT,
            "scenario": manifest.scenario,
            "verdict": self.verdict,
            "reasons": self.reasons().map(text).collect::<Vec<_>>(),
            "warnings": self.warnings().map(text).collect::<Vec<_>>(),
            "findings": self.findings, "figures": self.figures(), "complete": self.complete,
            "interrupted": self.interrupted,
            "left_behind": self.left_behind,
            "origin": manifest.origin,
            "seed": manifest.seed,
            "operations": self.counts(),
            "faults": self.faults,
            "checks": systems.values().next().map_or(&unchecked, |first| &first["checks"]),
            "systems": systems,
            "binaries": manifest.binaries,
            "lab": manifest.lab,
            "hosts": manifest.hosts,
        })
    }
}

impl SystemAnalysis {
    fn summary(&self) -> Value {
        let mut checks = no_checks();
        if !self.deployment.is_base {
            let report = &mut checks[self.check()];
            *report = json!(self.report);
            report["input"] = HISTORY.into();
            for (at, violation) in self.report.violations.iter().enumerate() {
                report["violations"][at]["remark"] = json!(self.remark(violation));
            }
            checks[AVAILABILITY] = json!(self.availability);
            let findings = self.availability.findings().into_iter();
            let reasons = findings.filter(|finding| finding.outcome != Outcome::Pass);
            checks[AVAILABILITY]["reasons"] = reasons.map(|finding| finding.text).collect();
        }
        if self.about.has_leader {
            checks["stability"] = json!(self.timeline);
            checks["stability"]["write_gaps"] = self
                .traffic
                .write_gaps
                .iter()
                .map(|gap| json!({"start": gap.start, "end": gap.end}))
                .collect();
        }
        json!({
            "version": self.deployment.version, "store": self.deployment.store, "reads": self.deployment.reads,
            "workload": Some(self.deployment.workload).filter(|_| !self.deployment.is_base),
            "operations": self.traffic.counts, "unavailable": self.traffic.unavailable(), "checks": checks,
        })
    }
}

/// The figures that are followed from night to night: the sum or the worst, over a run's systems.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub duration: Nanos,
    pub needless_losses: Option<usize>,
    /// The longest from a heal to recovery.
    pub recovery: Option<Nanos>,
    /// For how long no write succeeded.
    pub unavailable: Option<Nanos>,
    pub latency_p50: Option<Nanos>,
    pub latency_p99: Option<Nanos>,
    /// Counted only by the workload `set`.
    pub acknowledged_writes: Option<usize>,
    pub lost_writes: Option<usize>,
}

impl Analysis {
    fn figures(&self) -> Figures {
        let ran = || self.systems.iter().filter(|_| self.has_started());
        let timelines =
            || ran().filter(|system| system.about.has_leader).map(|system| &system.timeline);
        let latency =
            |nth: usize| ran().filter_map(|system| Some(system.traffic.latency?[nth])).max();
        let sets = || {
            ran()
                .filter(|system| !system.deployment.is_base)
                .filter_map(|system| system.report.set.as_ref())
        };
        Figures {
            acknowledged_writes: sets()
                .map(|set| set.acknowledged_writes)
                .reduce(usize::saturating_add),
            lost_writes: sets().map(|set| set.lost_writes).reduce(usize::saturating_add),
            duration: self.systems.iter().map(|system| system.timeline.span.end).max().unwrap_or(0),
            needless_losses: timelines()
                .map(Timeline::needless_losses)
                .reduce(usize::saturating_add),
            recovery: ran()
                .flat_map(|system| &system.timeline.recoveries)
                .filter_map(|recovery| recovery.took)
                .max(),
            unavailable: ran().map(|system| system.traffic.unavailable()).max(),
            latency_p50: latency(0),
            latency_p99: latency(1),
        }
    }
}
