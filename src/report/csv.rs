//! A bundle's CSV files. docs/bundles.md lists their columns.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::labels::serialized_name;
use super::sheet::{Sheet, cell, write_sheet};
use crate::analysis::{Analysis, SystemAnalysis};
use crate::bundle::Bundle;
use crate::history::{Function, History, Operation, Symbol, Value};
use crate::leadership::Timeline;

const OPERATION_COLUMNS: [&str; 14] = [
    "index",
    "system",
    "process",
    "node",
    "f",
    "mode",
    "key",
    "expected",
    "value",
    "outcome",
    "error",
    "start_ns",
    "end_ns",
    "latency_ns",
];
const LEADER_COLUMNS: [&str; 9] =
    ["system", "node", "term", "start_ns", "end_ns", "length_ns", "loss", "start_utc", "end_utc"];
const FAULT_COLUMNS: [&str; 9] = [
    "kind",
    "nodes",
    "description",
    "start_ns",
    "end_ns",
    "restored_ns",
    "confirmed",
    "healed",
    "problem",
];
const LATENCY_COLUMNS: [&str; 9] =
    ["system", "second", "f", "ok", "fail", "info", "p50_ns", "p99_ns", "max_ns"];

pub(super) fn write_all(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    let vacated = |name| {
        // If a link has this name, writing through it would change some other file.
        let _ = std::fs::remove_file(bundle.path(name));
        bundle.path(name)
    };
    let systems = || analysis.systems.iter();
    write_sheet(&vacated("operations.csv"), &OPERATION_COLUMNS, |sheet| {
        systems().try_for_each(|system| add_operations(sheet, system))
    })?;
    leaders(&vacated("leaders.csv"), systems().map(|system| &system.timeline))?;
    write_sheet(&vacated("faults.csv"), &FAULT_COLUMNS, |sheet| add_faults(sheet, analysis))?;
    write_sheet(&vacated("latency.csv"), &LATENCY_COLUMNS, |sheet| {
        systems().try_for_each(|system| add_latencies(sheet, system))
    })
}

fn add_operations(sheet: &mut Sheet, system: &SystemAnalysis) -> Result<()> {
    let history = &system.history;
    let labels = labels_of_names(history);
    let label = |name: Symbol| labels[&name.value()].as_str();
    for operation in &history.operations {
        let key = history.keys[operation.key as usize].name;
        let (expected, value) = expected_and_value(history, operation);
        let start = operation.call_time.get();
        let end = operation.ret_time.get();
        let latency = start.zip(end).map(|(start, end)| end.saturating_sub(start));
        sheet.row([
            &operation.index.to_string(),
            &system.deployment.name,
            &json_cell(history, operation.process),
            label(operation.node),
            label(operation.f),
            label(operation.mode),
            &labels[&key],
            &expected,
            &value,
            operation.outcome.name(),
            label(operation.error),
            &cell(start),
            &cell(end),
            &cell(latency),
        ])?;
    }
    Ok(())
}

/// The text of every node, function, mode, error and key. A history has few such names and many
/// rows, so each name is turned into text only once.
fn labels_of_names(history: &History) -> HashMap<Value, String> {
    let symbols = history
        .operations
        .iter()
        .flat_map(|operation| [operation.node, operation.f, operation.mode, operation.error]);
    let keys = history.keys.iter().map(|key| key.name);
    let mut labels = HashMap::from([(Value::NULL, String::new())]);
    for name in symbols.map(Symbol::value).chain(keys) {
        labels.entry(name).or_insert_with(|| history.values.label(name));
    }
    labels
}

/// Only a compare-and-set has an expected value.
fn expected_and_value(history: &History, operation: &Operation) -> (String, String) {
    if let Some((expected, value)) = operation.value.pair()
        && operation.function != Function::Txn
    {
        return (json_cell(history, expected), json_cell(history, value));
    }
    let value = match operation.value.single() {
        Some(value) => json_cell(history, value),
        None => history.values.payload_json(operation.value).to_string(),
    };
    (String::new(), value)
}

fn json_cell(history: &History, value: Value) -> String {
    if value == Value::NULL { String::new() } else { history.values.json(value).to_string() }
}

/// leaders.csv, or the file of `timeline --csv`: a row for each tenure.
pub(crate) fn leaders<'a>(
    path: &Path,
    mut timelines: impl Iterator<Item = &'a Timeline>,
) -> Result<()> {
    write_sheet(path, &LEADER_COLUMNS, |sheet| {
        timelines.try_for_each(|timeline| add_tenures(sheet, timeline))
    })
}

fn add_tenures(sheet: &mut Sheet, timeline: &Timeline) -> Result<()> {
    for tenure in &timeline.tenures {
        sheet.row([
            timeline.system.clone(),
            timeline.evidence.name(tenure.node).to_owned(),
            cell(tenure.term),
            cell(tenure.start),
            cell(tenure.end),
            cell(tenure.length()),
            serialized_name(tenure.loss),
            cell(tenure.start.map(|time| timeline.moment(time))),
            cell(tenure.end.map(|time| timeline.moment(time))),
        ])?;
    }
    Ok(())
}

fn add_faults(sheet: &mut Sheet, analysis: &Analysis) -> Result<()> {
    for fault in &analysis.faults {
        sheet.row([
            fault.kind.clone(),
            fault.nodes.join(" "),
            fault.description.clone(),
            fault.start.to_string(),
            cell(fault.end),
            cell(fault.restored),
            fault.confirmed.to_string(),
            fault.healed.to_string(),
            cell(fault.problem.as_ref()),
        ])?;
    }
    Ok(())
}

fn add_latencies(sheet: &mut Sheet, system: &SystemAnalysis) -> Result<()> {
    for second in &system.traffic.seconds {
        let latencies = second.latency.map(|latencies| latencies.map(|time| time.to_string()));
        let [median, p99, slowest] = latencies.unwrap_or_default();
        sheet.row([
            system.deployment.name.clone(),
            second.second.to_string(),
            second.f.clone(),
            second.counts.ok.to_string(),
            second.counts.fail.to_string(),
            second.counts.info.to_string(),
            median,
            p99,
            slowest,
        ])?;
    }
    Ok(())
}
