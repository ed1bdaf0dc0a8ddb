//! Whether the schedule was carried out: each fault took effect and was healed, no step was
//! skipped, and each `check` step held.

use crate::analysis::finding::{Finding, Outcome, UNMET_CHECK};
use crate::analysis::recorded_run::RecordedRun;
use crate::history::fault::{Fault, FaultEvent};

pub(super) fn check(run: &RecordedRun) -> Vec<Finding> {
    let mut findings = Vec::new();
    for fault in &run.faults {
        findings.extend(unconfirmed(fault));
        findings.extend(unhealed(fault, run.complete));
    }
    for (time, event) in &run.fault_events {
        if let FaultEvent::Skipped { kind, reason, optional } = event {
            // Even an optional step leaves doubt if the run ends up with no fault at all.
            let is_harmless = *optional && !run.faults.is_empty();
            let outcome = if is_harmless { Outcome::Pass } else { Outcome::Unknown };
            let text = format!("The step {kind} was skipped: {reason}.");
            findings.push(Finding::new(outcome, "skipped-step", Some(*time), text));
        } else if let FaultEvent::Unmet { text } = event {
            findings.push(Finding::new(Outcome::Fail, UNMET_CHECK, Some(*time), text));
        }
    }
    findings
}

fn unconfirmed(fault: &Fault) -> Option<Finding> {
    let finding =
        |outcome, text: String| Finding::new(outcome, "unconfirmed-fault", Some(fault.start), text);
    let what = &fault.description;
    let why = fault.problem.as_deref().unwrap_or("the run ended first");
    if !fault.confirmed && !fault.was_not_looked_for() {
        let text = format!("The fault \"{what}\" had no confirmed effect: {why}.");
        Some(finding(Outcome::Unknown, text))
    } else if fault.healed && fault.problem.is_some() {
        Some(finding(Outcome::Pass, format!("The fault \"{what}\" was injected, but {why}.")))
    } else {
        None
    }
}

fn unhealed(fault: &Fault, recordings_are_complete: bool) -> Option<Finding> {
    let finding =
        |outcome, text: String| Finding::new(outcome, "unhealed-fault", Some(fault.start), text);
    let what = &fault.description;
    if fault.healed {
        None
    } else if recordings_are_complete {
        Some(finding(Outcome::Error, format!("The fault \"{what}\" was not healed.")))
    } else {
        let text = format!(
            "No heal of the fault \"{what}\" was recorded. Its timer on the host ends it; \
             `keelhaul cleanup` removes the rest. A lab leaves nothing."
        );
        Some(finding(Outcome::Unknown, text))
    }
}
