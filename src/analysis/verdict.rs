//! Everything that stands between a run and a pass. Pure.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Analysis, SystemAnalysis};
use crate::bundle::Sighting;
use crate::checker::Verdict;
use crate::history::event::{Nanos, counted, spoken};
use crate::history::fault::FaultEvent;

/// More violations are only counted. summary.json has them all.
const MAX_VIOLATIONS_TOLD: usize = 3;

/// A run's verdict. The greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Unknown,
    /// The harness failed.
    Error,
    Fail,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Pass => Outcome::Pass,
            Verdict::Unknown => Outcome::Unknown,
            Verdict::Fail => Outcome::Fail,
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub outcome: Outcome,
    pub check: Check,
    pub system: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Check {
    Linearizability,
    Stability,
    /// The run itself: its faults, its servers and its recordings.
    Run,
}

pub(super) fn findings(
    analysis: &Analysis,
    sightings: &[(Nanos, Sighting)],
    fault_events: &[(Nanos, FaultEvent)],
) -> Vec<Finding> {
    let of_run = |(outcome, text)| Finding { outcome, check: Check::Run, system: None, text };
    let mut found: Vec<Finding> = conduct(analysis, sightings)
        .into_iter()
        .chain(faults(analysis, fault_events))
        .map(of_run)
        .collect();
    let started = sightings.iter().any(|(_, seen)| *seen == Sighting::WorkloadStart);
    if !started && found.iter().all(|finding| finding.outcome == Outcome::Pass) {
        found.push(of_run((Outcome::Unknown, "The workload never started.".to_owned())));
    }
    for system in analysis.systems.iter().filter(|_| started) {
        let name = &system.deployment.name;
        let named = |text: String| {
            if analysis.systems.len() > 1 {
                format!("{}: {text}", system.about.title)
            } else {
                text
            }
        };
        let checks = [
            (Check::Linearizability, linearizability(system)),
            (Check::Stability, stability(system)),
            (Check::Run, substance(analysis, system)),
        ];
        for (check, findings) in checks {
            found.extend(findings.into_iter().map(|(outcome, text)| Finding {
                outcome,
                check,
                system: Some(name.clone()),
                text: named(text),
            }));
        }
    }
    found.sort_by_key(|finding| std::cmp::Reverse(finding.outcome));
    found
}

fn conduct(analysis: &Analysis, sightings: &[(Nanos, Sighting)]) -> Vec<(Outcome, String)> {
    let mut found = Vec::new();
    let mut started = false;
    for (time, seen) in sightings {
        started |= *seen == Sighting::WorkloadStart;
        found.extend(match seen {
            Sighting::Error { message } => Some((Outcome::Error, message.clone())),
            Sighting::Interrupted => Some((Outcome::Unknown, "The run was interrupted.".to_owned())),
            Sighting::Exit { system, node, status } if started => {
                let deployed = analysis.systems.iter().filter(|known| known.deployment.name == *system).flat_map(|known| &known.deployment.nodes);
                let log = deployed.filter(|known| known.name == *node).map(|known| format!(" Its log is {}.", known.log)).next();
                let at = spoken(*time);
                Some((Outcome::Fail, format!("{system} on {node} exited with status {status} at {at}, with no fault to blame.{}", log.unwrap_or_default())))
            }
            _ => None,
        });
    }
    if !analysis.complete {
        found.push((Outcome::Unknown, "The recordings have no end marker: the run was killed, could not write, or is still going.".to_owned()));
    }
    found.extend(
        analysis.left_behind.iter().map(|what| (Outcome::Error, format!("Left behind: {what}."))),
    );
    found
}

fn faults(analysis: &Analysis, events: &[(Nanos, FaultEvent)]) -> Vec<(Outcome, String)> {
    let mut found = Vec::new();
    for fault in &analysis.faults {
        let (what, why) =
            (&fault.description, fault.problem.as_deref().unwrap_or("the run ended first"));
        if !fault.confirmed {
            found.push((
                Outcome::Unknown,
                format!("The fault \"{what}\" had no confirmed effect: {why}."),
            ));
        }
        if !fault.healed && !analysis.complete {
            let remedy = "Its timer on the host ends it; `keelhaul cleanup` removes the rest. A lab leaves nothing";
            found.push((
                Outcome::Unknown,
                format!("No heal of the fault \"{what}\" was recorded. {remedy}."),
            ));
        } else if !fault.healed {
            found.push((Outcome::Error, format!("The fault \"{what}\" was not healed.")));
        }
    }
    for (_, event) in events {
        if let FaultEvent::Skipped { kind, reason } = event {
            found.push((Outcome::Unknown, format!("The fault {kind} was skipped: {reason}.")));
        }
    }
    found
}

fn linearizability(system: &SystemAnalysis) -> Vec<(Outcome, String)> {
    let report = &system.linearizability;
    let (mut found, mut remarks) = (Vec::new(), HashSet::new());
    for violation in report.violations.iter().take(MAX_VIOLATIONS_TOLD) {
        let remark = system.remark(violation).filter(|remark| remarks.insert(remark.clone()));
        let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
        found.push((
            Outcome::Fail,
            format!("Key {}: {}{remark}", violation.key, violation.explanation),
        ));
    }
    if report.violations.len() > MAX_VIOLATIONS_TOLD {
        let more =
            counted(report.violations.len() - MAX_VIOLATIONS_TOLD, "more key is", "more keys are");
        found.push((Outcome::Fail, format!("{more} not linearizable.")));
    }
    found.extend(
        report
            .reasons
            .iter()
            .map(|reason| (Outcome::Unknown, format!("Linearizability is undecided: {reason}"))),
    );
    found
}

fn stability(system: &SystemAnalysis) -> Vec<(Outcome, String)> {
    let timeline = &system.timeline;
    let reasons = timeline.reasons.iter().map(|reason| (timeline.verdict.into(), reason.clone()));
    reasons
        .chain(timeline.warnings.iter().map(|warning| (Outcome::Pass, warning.clone())))
        .collect()
}

/// No empty pass: enough must have succeeded, and some of it after the last heal.
fn substance(analysis: &Analysis, system: &SystemAnalysis) -> Vec<(Outcome, String)> {
    let (traffic, needed) = (&system.traffic, analysis.manifest.min_ok);
    let mut found = Vec::new();
    if traffic.counts.ok < needed {
        found.push(format!(
            "Only {} operations succeeded, and a pass needs {needed} (workload.min_ok).",
            traffic.counts.ok
        ));
    }
    let last_heal = analysis.faults.iter().map(|fault| fault.until()).max();
    let lacking = [("write", traffic.last_write), ("read", traffic.last_read)]
        .into_iter()
        .filter(|&(_, last)| last <= last_heal);
    let lacking: Vec<&str> = lacking.map(|(what, _)| what).collect();
    if !lacking.is_empty() {
        found.push(format!(
            "No {} succeeded{}.",
            lacking.join(" and no "),
            if last_heal.is_some() { " after the last heal" } else { "" }
        ));
    }
    found.into_iter().map(|text| (Outcome::Unknown, text)).collect()
}
