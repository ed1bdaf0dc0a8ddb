//! `summary.json`.

use serde_json::{Map, Value, json};

use super::{Analysis, Finding, SystemAnalysis};
use crate::bundle::{FORMAT, HISTORY};

impl Analysis {
    pub fn summary(&self) -> Value {
        let manifest = &self.manifest;
        let text = |finding: &Finding| finding.text.clone();
        let systems: Map<String, Value> = self
            .systems
            .iter()
            .map(|system| (system.deployment.name.clone(), system.summary()))
            .collect();
        let unchecked = json!({"linearizability": null, "stability": null});
        json!({
            "format": FORMAT,
            "scenario": manifest.scenario,
            "verdict": self.verdict,
            "reasons": self.reasons().map(text).collect::<Vec<_>>(),
            "warnings": self.warnings().map(text).collect::<Vec<_>>(),
            "complete": self.complete,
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
        let mut linearizability = json!(self.linearizability);
        linearizability["input"] = HISTORY.into();
        for (at, violation) in self.linearizability.violations.iter().enumerate() {
            linearizability["violations"][at]["remark"] = json!(self.remark(violation));
        }
        let gaps =
            self.traffic.write_gaps.iter().map(|gap| json!({"start": gap.start, "end": gap.end}));
        let mut stability = json!(self.timeline);
        stability["write_gaps"] = gaps.collect();
        json!({
            "version": self.deployment.version,
            "store": self.deployment.store,
            "reads": self.deployment.reads,
            "operations": self.traffic.counts,
            "checks": {"linearizability": linearizability, "stability": stability},
        })
    }
}
