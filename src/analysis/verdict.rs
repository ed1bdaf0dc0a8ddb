//! Everything that stands between a run and a pass. Pure.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Analysis, SystemAnalysis, substance};
use crate::bundle::ControllerEvent;
use crate::checker::{Verdict, Violation};
use crate::history::fault::FaultEvent;
use crate::spans::length;
use crate::time::{Nanos, SECOND};
use crate::words::{counted, format_duration};

/// More violations are only counted. summary.json has them all.
const MAX_VIOLATIONS_TOLD: usize = 3;
/// A shorter stall of the controller is common on a busy machine, and gets no warning.
const LONG_STALL: Nanos = 5 * SECOND;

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

/// The check of the run itself: its faults, its servers and its recordings.
pub(crate) const RUN: &str = "run";
pub(crate) const STABILITY: &str = "stability";
pub(crate) const AVAILABILITY: &str = "availability";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// `pass` for a warning.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    pub check: String,
    /// What sort of finding it is, whatever its keys, nodes and times.
    pub kind: String,
    pub system: Option<String>,
    pub time: Option<Nanos>,
    pub text: String,
}

impl Finding {
    pub(super) fn new(
        outcome: Outcome,
        kind: impl ToString,
        time: Option<Nanos>,
        text: impl Into<String>,
    ) -> Finding {
        Finding {
            outcome,
            check: RUN.to_owned(),
            kind: kind.to_string(),
            system: None,
            time,
            text: text.into(),
        }
    }

    pub fn label(&self) -> String {
        if self.outcome == Outcome::Pass { "warning".to_owned() } else { self.outcome.to_string() }
    }
}

pub(super) fn findings(
    analysis: &Analysis,
    controller_events: &[(Nanos, ControllerEvent)],
    fault_events: &[(Nanos, FaultEvent)],
) -> Vec<Finding> {
    let mut found = conduct(analysis, controller_events);
    found.extend(faults(analysis, fault_events));
    let started = controller_events.iter().any(|(_, seen)| *seen == ControllerEvent::WorkloadStart);
    if !started && found.iter().all(|finding| finding.outcome == Outcome::Pass) {
        found.push(Finding::new(
            Outcome::Unknown,
            "not-started",
            None,
            "The workload never started.",
        ));
    }
    for system in analysis.systems.iter().filter(|_| started || analysis.has_started()) {
        let mut checks = vec![(
            if system.about.has_leader { STABILITY } else { RUN }.to_owned(),
            stability(system),
        )];
        if !system.deployment.is_base {
            checks.insert(0, (system.check(), violations(system)));
            checks.push((AVAILABILITY.to_owned(), system.availability.findings()));
            checks.push((RUN.to_owned(), substance::findings(analysis, system)));
            checks.push((RUN.to_owned(), system.unreached.clone()));
        }
        let title = if analysis.systems.len() > 1 {
            format!("{}: ", system.about.title)
        } else {
            String::new()
        };
        for (check, findings) in checks {
            found.extend(findings.into_iter().map(|finding| Finding {
                check: check.clone(),
                system: Some(system.deployment.name.clone()),
                text: format!("{title}{}", finding.text),
                ..finding
            }));
        }
    }
    found.sort_by_key(|finding| std::cmp::Reverse(finding.outcome));
    found
}

fn conduct(analysis: &Analysis, controller_events: &[(Nanos, ControllerEvent)]) -> Vec<Finding> {
    let log_of = |system: &str, node: &str| {
        let mut nodes = analysis
            .systems
            .iter()
            .filter(|known| known.deployment.name == system)
            .flat_map(|known| &known.deployment.nodes);
        nodes.find(|known| known.name == node).map_or("its log", |known| &known.log)
    };
    let (mut found, mut started, mut panicked) = (Vec::new(), false, HashSet::new());
    for (time, seen) in controller_events {
        started |= *seen == ControllerEvent::WorkloadStart;
        let blameless =
            |what: String| format!("{what} at {}, with no fault to blame.", format_duration(*time));
        let (outcome, kind, text) = match seen {
            ControllerEvent::Error { message } => (Outcome::Error, "harness", message.clone()),
            ControllerEvent::Interrupted => {
                (Outcome::Unknown, "interrupted", "The run was interrupted.".to_owned())
            }
            ControllerEvent::Exit { system, node, status, log } if started => {
                let said = blameless(format!("{system} on {node} exited with status {status}"));
                (Outcome::Fail, "exit", format!("{said} From {}:\n{log}", log_of(system, node)))
            }
            ControllerEvent::Panic { system, node, line }
                if started && panicked.insert((system, node)) =>
            {
                let said = blameless(format!("{system} on {node} panicked"));
                (
                    Outcome::Fail,
                    "panic",
                    format!("{said} From {}:\n  | {line}", log_of(system, node)),
                )
            }
            _ => continue,
        };
        found.push(Finding::new(outcome, kind, Some(*time), text));
    }
    found.extend(long_stalls(analysis));
    if !analysis.complete {
        let text = "The recordings have no end marker: the run was killed, could not write, or is still going.";
        found.push(Finding::new(Outcome::Unknown, "incomplete", None, text));
    }
    let left =
        |what| Finding::new(Outcome::Error, "left-behind", None, format!("Left behind: {what}."));
    found.extend(analysis.left_behind.iter().map(left));
    found
}

fn long_stalls(analysis: &Analysis) -> Option<Finding> {
    let long: Vec<_> =
        analysis.controller_stalls.iter().filter(|stall| length(stall) >= LONG_STALL).collect();
    let first = long.first()?.start;
    let text = format!(
        "The controller did not run for {}{}, from {} on. That time does not count against the system.",
        format_duration(long.iter().map(length).sum()),
        if long.len() > 1 { format!(" in {} stalls", long.len()) } else { String::new() },
        format_duration(first)
    );
    Some(Finding::new(Outcome::Pass, "stalled", Some(first), text))
}

fn faults(analysis: &Analysis, events: &[(Nanos, FaultEvent)]) -> Vec<Finding> {
    let mut found = Vec::new();
    for fault in &analysis.faults {
        let mut add = |outcome, kind, text: String| {
            found.push(Finding::new(outcome, kind, Some(fault.start), text))
        };
        let (what, why) =
            (&fault.description, fault.problem.as_deref().unwrap_or("the run ended first"));
        if !fault.confirmed && !fault.was_not_looked_for() {
            add(
                Outcome::Unknown,
                "unconfirmed-fault",
                format!("The fault \"{what}\" had no confirmed effect: {why}."),
            );
        } else if fault.healed && fault.problem.is_some() {
            add(
                Outcome::Pass,
                "unconfirmed-fault",
                format!("The fault \"{what}\" was injected, but {why}."),
            );
        }
        if !fault.healed && !analysis.complete {
            let remedy = "Its timer on the host ends it; `keelhaul cleanup` removes the rest. A lab leaves nothing";
            add(
                Outcome::Unknown,
                "unhealed-fault",
                format!("No heal of the fault \"{what}\" was recorded. {remedy}."),
            );
        } else if !fault.healed {
            add(Outcome::Error, "unhealed-fault", format!("The fault \"{what}\" was not healed."));
        }
    }
    found.extend(events.iter().filter_map(|(time, event)| match event {
        FaultEvent::Skipped { kind, reason, optional } => {
            let outcome = if *optional && !analysis.faults.is_empty() {
                Outcome::Pass
            } else {
                Outcome::Unknown
            };
            Some(Finding::new(
                outcome,
                "skipped-step",
                Some(*time),
                format!("The step {kind} was skipped: {reason}."),
            ))
        }
        FaultEvent::Unmet { text } => {
            Some(Finding::new(Outcome::Fail, "unmet-check", Some(*time), text))
        }
        _ => None,
    }));
    found
}

/// The moment by which a violation had happened.
pub(crate) fn moment_of(violation: &Violation) -> Option<Nanos> {
    violation
        .details
        .iter()
        .filter(|operation| !operation.context)
        .filter_map(|operation| operation.call)
        .max()
}

fn violations(system: &SystemAnalysis) -> Vec<Finding> {
    let (report, mut found, mut remarks) = (&system.report, Vec::new(), HashSet::new());
    let (told, rest) = report.violations.split_at(report.violations.len().min(MAX_VIOLATIONS_TOLD));
    for violation in told {
        let remark = system.remark(violation).filter(|remark| remarks.insert(remark.clone()));
        let text = format!(
            "Key {}: {} {}",
            violation.key,
            violation.explanation,
            remark.unwrap_or_default()
        );
        found.push(Finding::new(
            Outcome::Fail,
            violation.kind,
            moment_of(violation),
            text.trim_end(),
        ));
    }
    for kind in rest.iter().map(|violation| violation.kind).collect::<indexmap::IndexSet<_>>() {
        let alike: Vec<&Violation> =
            rest.iter().filter(|violation| violation.kind == kind).collect();
        let text = format!(
            "{} a violation of the kind {kind}.",
            counted(alike.len(), "more key has", "more keys have")
        );
        found.push(Finding::new(Outcome::Fail, kind, moment_of(alike[0]), text));
    }
    let doubt = |reason| {
        Finding::new(
            Outcome::Unknown,
            "undecided",
            None,
            format!("The {} check is undecided: {reason}.", system.check()),
        )
    };
    found.extend(report.reasons.iter().map(doubt));
    found
}

fn stability(system: &SystemAnalysis) -> Vec<Finding> {
    let notes = system.timeline.reasons.iter().chain(&system.timeline.warnings);
    notes.map(|note| Finding::new(note.verdict.into(), note.kind, note.time, &note.text)).collect()
}
