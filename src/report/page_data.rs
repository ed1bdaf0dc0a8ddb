//! The operations and log lines that a page carries, for its script to show around a moment
//! that the reader picks. Each is a row of JSON, whose columns pages/chart.js names.

use std::collections::BTreeMap;
use std::fs::File;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::sample;
use crate::analysis::{self, Analysis, SystemAnalysis, moment_of};
use crate::bundle::Bundle;
use crate::checker;
use crate::history::{Outcome, excerpt};
use crate::ids::NodeId;
use crate::leadership::{Observation, Timeline};
use crate::time::Nanos;
use crate::words::truncated;

// The systems of a run share these budgets. With the charts, they keep a page under 5 MB.
const LOG_BYTES: usize = 1_300_000;
const OPERATION_BYTES: usize = 1_700_000;
/// An estimate, which limits how many rows are made before their true size is known.
const USUAL_ROW_BYTES: usize = 60;
const MAX_LINE_CHARS: usize = 320;
const MAX_VIOLATIONS: usize = 500;
const MAX_OPERATIONS_OF_A_VIOLATION: usize = 32;
/// The run is cut into this many stretches, and the slowest operation of each is kept.
const STRETCHES: Nanos = 1000;

#[derive(Serialize)]
pub(super) struct PageData {
    json: String,
    /// A sentence on what did not fit, if anything.
    left_out: Option<String>,
}

/// Identifies a line of a node's log. Lines sort by their time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LineKey {
    time: Nanos,
    node: NodeId,
    number: u32,
}

/// The rows of a table that fit into the page.
struct SampledRows {
    rows: Vec<Value>,
    /// How many rows the whole table has.
    total: usize,
}

impl PageData {
    pub fn of(bundle: &Bundle, analysis: &Analysis, system: &SystemAnalysis) -> Result<PageData> {
        let notable_times = notable_times(analysis, system);
        let systems = analysis.systems.len();
        let operations = operation_rows(system, &notable_times, OPERATION_BYTES / systems);
        let logs = log_rows(bundle, analysis, system, &notable_times, LOG_BYTES / systems)?;

        let mut partial = Vec::new();
        for (sampled, noun) in [(&operations, "operations"), (&logs, "log lines")] {
            if sampled.rows.len() < sampled.total {
                partial.push(format!("{} of {} {noun}", sampled.rows.len(), sampled.total));
            }
        }
        let left_out = (!partial.is_empty()).then(|| {
            format!(
                "This page carries {}: those of violations, the slowest, those near findings, \
                 faults and losses, and a sample of the rest. The bundle has all.",
                partial.join(" and ")
            )
        });
        let data = json!({
        "operations": operations.rows,
        "logs": logs.rows,
        "violations": violation_rows(system),
        });
        Ok(PageData { json: sample::embedded_json(&data), left_out })
    }

    /// For logs that come with no run, one of as many `systems` as share the page. The files are
    /// not read again, so the rows are the lines that the evidence quotes.
    pub fn of_logs(timeline: &Timeline, systems: usize) -> PageData {
        let evidence = &timeline.evidence;
        let text_of = |seen: &Observation| evidence.lines.get(&(seen.file, seen.line?));
        let quoted: Vec<_> =
            evidence.observations.iter().filter_map(|seen| Some((seen, text_of(seen)?))).collect();
        let times: Vec<Nanos> = quoted.iter().map(|(seen, _)| seen.time).collect();
        let losses: Vec<Nanos> = timeline.tenures.iter().filter_map(|tenure| tenure.end).collect();
        let bytes = LOG_BYTES / systems;
        let chosen = sample::by_value(&times, std::iter::empty(), &losses, bytes / USUAL_ROW_BYTES);
        let rows = sample::rows_that_fit(chosen, bytes, |index| {
            let (seen, text) = quoted[index];
            json!([microseconds(seen.time), evidence.name(seen.node), seen.line, text])
        });
        let total = evidence.observations.len();
        let left_out = (rows.len() < total).then(|| {
            format!(
                "This page carries the text of {} of {total} lines about roles and signals.",
                rows.len()
            )
        });
        let data = json!({"operations": [], "logs": rows, "violations": []});
        PageData { json: sample::embedded_json(&data), left_out }
    }
}

fn microseconds(time: Nanos) -> i64 {
    time / 1000
}

/// The times that a reader is likely to pick: those of findings, violations, faults and losses.
fn notable_times(analysis: &Analysis, system: &SystemAnalysis) -> Vec<Nanos> {
    let mut times: Vec<Nanos> = analysis.findings.iter().filter_map(|found| found.time).collect();
    times.extend(system.report.violations.iter().filter_map(moment_of));
    for fault in &analysis.faults {
        times.push(fault.start);
        times.extend(fault.end);
    }
    times.extend(system.timeline.tenures.iter().filter_map(|tenure| tenure.end));
    times
}

/// The moment of each violation, and the numbers of its operations.
fn violation_rows(system: &SystemAnalysis) -> Vec<Value> {
    let row = |violation: &checker::Violation| {
        let details = violation.details.iter().take(MAX_OPERATIONS_OF_A_VIOLATION);
        let numbers: Vec<u64> = details.map(|detail| detail.index).collect();
        Some(json!([microseconds(moment_of(violation)?), numbers]))
    };
    system.report.violations.iter().filter_map(row).take(MAX_VIOLATIONS).collect()
}

fn operation_rows(system: &SystemAnalysis, notable_times: &[Nanos], bytes: usize) -> SampledRows {
    let history = &system.history;
    let call_times: Vec<Nanos> =
        history.operations.iter().map(|operation| operation.call_time.0).collect();
    let details = system.report.violations.iter().flat_map(|violation| &violation.details);
    let in_violations = details.map(|detail| detail.position);
    let essential = in_violations.chain(slowest_of_each_stretch(system));
    let limit = bytes / USUAL_ROW_BYTES * 2;
    let chosen = sample::by_value(&call_times, essential, notable_times, limit);
    let rows = sample::rows_that_fit(chosen, bytes, |index| {
        let detail = checker::detail(history, index, false);
        let key = history.keys[history.operations[index].key as usize].name;
        let key = excerpt(&history.values.label(key));
        let call = microseconds(call_times[index]);
        let took = detail.ret.map(|ret| microseconds(ret) - call);
        let outcome = match &detail.error {
            Some(error) => format!("{}: {error}", detail.outcome),
            None => detail.outcome.to_owned(),
        };
        let checker::Detail { index: number, process, node, action, .. } = detail;
        json!([call, took, process, node, key, action, outcome, number])
    });
    SampledRows { rows, total: call_times.len() }
}

/// The index of the slowest successful operation in each stretch of the run.
fn slowest_of_each_stretch(system: &SystemAnalysis) -> impl Iterator<Item = usize> {
    let stretch_length = system.traffic.end / STRETCHES + 1;
    let mut slowest = BTreeMap::<i64, (Nanos, usize)>::new();
    for (index, operation) in system.history.operations.iter().enumerate() {
        if operation.outcome == Outcome::Ok {
            let latency = operation.ret_time.0.saturating_sub(operation.call_time.0);
            let so_far = slowest.entry(operation.ret_time.0 / stretch_length).or_default();
            *so_far = (latency, index).max(*so_far);
        }
    }
    slowest.into_values().map(|(_, index)| index)
}

/// Logs can be too long to hold, so they are read twice: for the lines' times, and then for the
/// text of the chosen lines.
fn log_rows(
    bundle: &Bundle,
    analysis: &Analysis,
    system: &SystemAnalysis,
    notable_times: &[Nanos],
    bytes: usize,
) -> Result<SampledRows> {
    let mut lines = Vec::new();
    each_log_line(bundle, analysis, system, &mut |line, _| lines.push(line))?;
    lines.sort_unstable();
    let times: Vec<Nanos> = lines.iter().map(|line| line.time).collect();

    // The lines that the timeline rests on come first, but get at most a tenth of the rows.
    let limit = bytes / USUAL_ROW_BYTES;
    let cited = system.timeline.evidence.observations.iter().filter_map(|observation| {
        let number = observation.line?.get();
        let line = LineKey { time: observation.time, node: observation.node, number };
        lines.binary_search(&line).ok()
    });
    let chosen = sample::by_value(&times, cited.take(limit / 10), notable_times, limit);

    let mut texts: BTreeMap<LineKey, String> =
        chosen.iter().map(|&index| (lines[index], String::new())).collect();
    each_log_line(bundle, analysis, system, &mut |line, message| {
        if let Some(text) = texts.get_mut(&line) {
            *text = truncated(message, MAX_LINE_CHARS);
        }
    })?;
    let rows = sample::rows_that_fit(chosen, bytes, |index| {
        let line = lines[index];
        let node = &system.deployment.nodes[line.node.index()].name;
        json!([microseconds(line.time), node, line.number, texts[&line]])
    });
    Ok(SampledRows { rows, total: lines.len() })
}

/// Calls `visit` with each line of each node's log, unless the line is empty.
fn each_log_line(
    bundle: &Bundle,
    analysis: &Analysis,
    system: &SystemAnalysis,
    visit: &mut dyn FnMut(LineKey, &str),
) -> Result<()> {
    let clocks = analysis::clocks(&analysis.manifest, &system.deployment, &system.about.logs);
    for (index, (facts, clock)) in system.deployment.nodes.iter().zip(&clocks).enumerate() {
        let node = NodeId::from(index);
        let path = bundle.path(&facts.log);
        let unreadable = || format!("cannot read {}", path.display());
        let file = File::open(&path).with_context(unreadable)?;
        // A line with no time of its own gets that of the line before it.
        let mut time = 0;
        let read = clock.each_line(file, |number, own_time, message| {
            time = own_time.unwrap_or(time);
            if !message.is_empty() {
                visit(LineKey { time, node, number }, message);
            }
        });
        read.with_context(unreadable)?;
    }
    Ok(())
}
