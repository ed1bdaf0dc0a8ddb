//! What the controller saw go wrong: its own errors and stalls, and servers that ended unprovoked.

use std::collections::HashSet;

use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::recorded_run::RecordedRun;
use crate::bundle::{ControllerEvent, Manifest};
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};
use crate::words::format_duration;

/// A shorter stall of the controller is common on a busy machine, and gets no warning.
const LONG_STALL: Nanos = 5 * SECOND;

pub(super) fn check(run: &RecordedRun) -> Vec<Finding> {
    let mut findings = event_findings(run);
    findings.extend(long_stalls(&run.controller_stalls));
    if !run.complete {
        let text = "The recordings have no end marker: \
                    the run was killed, could not write, or is still going.";
        findings.push(Finding::new(Outcome::Unknown, "incomplete", None, text));
    }
    for leftover in run.leftovers() {
        let text = format!("Left behind: {}.", leftover.what);
        findings.push(Finding::new(Outcome::Error, "left-behind", None, text));
    }
    findings
}

fn event_findings(run: &RecordedRun) -> Vec<Finding> {
    let mut findings = Vec::new();
    // A server that ends before the workload starts is reported as an error of the harness.
    let mut workload_started = false;
    let mut panicked = HashSet::new();
    for (time, event) in &run.controller_events {
        let mut add = |outcome, kind: &str, text: String| {
            findings.push(Finding::new(outcome, kind, Some(*time), text));
        };
        let unprovoked = |system: &str, node: &str, what: &str| {
            format!(
                "{system} on {node} {what} at {}, with no fault to blame. From {}:",
                format_duration(*time),
                log_file(&run.manifest, system, node).unwrap_or("its log")
            )
        };
        match event {
            ControllerEvent::WorkloadStart => workload_started = true,
            ControllerEvent::Error { message } => add(Outcome::Error, "harness", message.clone()),
            ControllerEvent::Interrupted => {
                add(Outcome::Unknown, "interrupted", "The run was interrupted.".to_owned());
            }
            ControllerEvent::Exit { system, node, status, log } => {
                if workload_started {
                    let text = unprovoked(system, node, &format!("exited with status {status}"));
                    add(Outcome::Fail, "exit", format!("{text}\n{log}"));
                }
            }
            ControllerEvent::Panic { system, node, line } => {
                if workload_started && panicked.insert((system, node)) {
                    let text = unprovoked(system, node, "panicked");
                    add(Outcome::Fail, "panic", format!("{text}\n  | {line}"));
                }
            }
            ControllerEvent::Probe { .. }
            | ControllerEvent::Stopped { .. }
            | ControllerEvent::Stall { .. }
            | ControllerEvent::TearDown
            | ControllerEvent::LeftBehind { .. } => {}
        }
    }
    findings
}

/// The path of a server's log within the bundle.
fn log_file<'a>(manifest: &'a Manifest, system: &str, node: &str) -> Option<&'a str> {
    let deployment = manifest.systems.iter().find(|deployment| deployment.name == system)?;
    let facts = deployment.nodes.iter().find(|facts| facts.name == node)?;
    Some(&facts.log)
}

fn long_stalls(stalls: &Spans) -> Option<Finding> {
    let long: Vec<_> = stalls.iter().filter(|stall| length(stall) >= LONG_STALL).collect();
    let start = long.first()?.start;
    let total = format_duration(long.iter().map(length).sum());
    let count = if long.len() > 1 { format!(" in {} stalls", long.len()) } else { String::new() };
    let text = format!(
        "The controller did not run for {total}{count}, from {} on. \
         That time does not count against the system.",
        format_duration(start)
    );
    Some(Finding::new(Outcome::Pass, "stalled", Some(start), text))
}
