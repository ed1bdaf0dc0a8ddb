//! What the controller saw go wrong: its own errors and stalls, and servers that ended unprovoked.

use std::collections::HashSet;

use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::recorded_run::RecordedRun;
use crate::bundle::{ControllerEvent, Manifest, process_log};
use crate::history::fault::Fault;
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
        match event {
            ControllerEvent::WorkloadStart => workload_started = true,
            ControllerEvent::Error { message } => add(Outcome::Error, "harness", message.clone()),
            ControllerEvent::Interrupted => {
                add(Outcome::Unknown, "interrupted", "The run was interrupted.".to_owned());
            }
            ControllerEvent::Exit { system, node, process, status, log } => {
                if workload_started {
                    let crash = Crash { system, node, process: process.as_deref(), time: *time };
                    let (outcome, text) = crash.judge(run, &format!("exited with status {status}"));
                    add(outcome, "exit", format!("{text}\n{log}"));
                }
            }
            ControllerEvent::Panic { system, node, process, line } => {
                if workload_started && panicked.insert((system, node, process)) {
                    let crash = Crash { system, node, process: process.as_deref(), time: *time };
                    let (outcome, text) = crash.judge(run, "panicked");
                    add(outcome, "panic", format!("{text}\n  | {line}"));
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

/// An exit or a panic of a process while no fault was acting on its node.
struct Crash<'a> {
    system: &'a str,
    node: &'a str,
    /// None for the server.
    process: Option<&'a str>,
    time: Nanos,
}

impl Crash<'_> {
    /// `what` says what the process did. A server may be right to stop on finding its data damaged.
    fn judge(&self, run: &RecordedRun, what: &str) -> (Outcome, String) {
        let of_system = self.process.map(|process| format!("{process} of ")).unwrap_or_default();
        let time = format_duration(self.time);
        let event = format!("{of_system}{} on {} {what} at {time}", self.system, self.node);
        let log = self.log_file(&run.manifest).unwrap_or_else(|| "its log".to_owned());
        let left_damage = |fault: &&Fault| {
            fault.left_damage
                && fault.start <= self.time
                && fault.effect.disables(self.system, self.node)
        };
        match run.faults.iter().rfind(left_damage) {
            Some(fault) => {
                let text = format!(
                    "{event}. It may be right to, since the fault \"{}\" left its data damaged. \
                     With a longer `duration`, that fault replaces such a member. From {log}:",
                    fault.description
                );
                (Outcome::Unknown, text)
            }
            None => (Outcome::Fail, format!("{event}, with no fault to blame. From {log}:")),
        }
    }

    /// The path of the process's log within the bundle.
    fn log_file(&self, manifest: &Manifest) -> Option<String> {
        let deployment = manifest.systems.iter().find(|found| found.name == self.system)?;
        let server_log = &deployment.nodes.iter().find(|facts| facts.name == self.node)?.log;
        let (folder, _) = server_log.rsplit_once('/')?;
        Some(format!("{folder}/{}", process_log(self.process)))
    }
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
