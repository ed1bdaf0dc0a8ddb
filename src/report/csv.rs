//! The CSV files. docs/bundles.md lists their columns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::{printable, word};
use crate::analysis::Analysis;
use crate::bundle::Bundle;
use crate::history::{Function, Symbol, Value};
use crate::leadership::Timeline;

pub(super) struct Sheet(csv::Writer<File>);

/// Makes a file with a header, and fills it.
pub(super) fn sheet(
    path: &Path,
    header: &[&str],
    fill: impl FnOnce(&mut Sheet) -> Result<()>,
) -> Result<()> {
    let write = || {
        let mut sheet = Sheet(csv::Writer::from_path(path)?);
        sheet.row(header)?;
        fill(&mut sheet)?;
        anyhow::Ok(sheet.0.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl Sheet {
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        for cell in cells {
            let cell = printable_cell(cell.as_ref());
            // A spreadsheet would run these as formulas. An apostrophe keeps them text.
            match cell.starts_with(['=', '+', '-', '@', '\t', '\r', '\''])
                && cell.parse::<f64>().is_err()
            {
                true => self.0.write_field(format!("'{cell}"))?,
                false => self.0.write_field(cell.as_bytes())?,
            }
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

/// A quoted cell holds a carriage return safely, so that one stays as it is.
fn printable_cell(cell: &str) -> Cow<'_, str> {
    match cell.contains('\r') {
        true => cell.split('\r').map(printable).collect::<Vec<_>>().join("\r").into(),
        false => printable(cell),
    }
}

/// An empty cell for what is not known.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(super) fn write_all(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    // If a link has one of these names, writing through it would change some other file.
    for name in ["operations.csv", "leaders.csv", "faults.csv", "latency.csv"] {
        let _ = std::fs::remove_file(bundle.path(name));
    }
    operations(bundle, analysis)?;
    leaders(&bundle.path("leaders.csv"), analysis.systems.iter().map(|system| &system.timeline))?;
    let header = [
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
    sheet(&bundle.path("faults.csv"), &header, |sheet| {
        analysis.faults.iter().try_for_each(|fault| {
            let names = [fault.kind.clone(), fault.nodes.join(" "), fault.description.clone()];
            let times = [Some(fault.start), fault.end, fault.restored].map(cell);
            let outcome = [
                fault.confirmed.to_string(),
                fault.healed.to_string(),
                cell(fault.problem.as_ref()),
            ];
            sheet.row(names.into_iter().chain(times).chain(outcome))
        })
    })?;
    let header = ["system", "second", "f", "ok", "fail", "info", "p50_ns", "p99_ns", "max_ns"];
    sheet(&bundle.path("latency.csv"), &header, |sheet| {
        for (system, second) in analysis
            .systems
            .iter()
            .flat_map(|system| system.traffic.seconds.iter().map(move |second| (system, second)))
        {
            let names =
                [system.deployment.name.clone(), second.second.to_string(), second.f.clone()];
            let counts = [second.counts.ok, second.counts.fail, second.counts.info]
                .map(|count| count.to_string());
            let latency = [0, 1, 2].map(|nth| cell(second.latency.map(|latency| latency[nth])));
            sheet.row(names.into_iter().chain(counts).chain(latency))?;
        }
        Ok(())
    })
}

fn operations(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    let header = [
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
    sheet(&bundle.path("operations.csv"), &header, |sheet| {
        analysis.systems.iter().try_for_each(|system| {
            let (history, values) = (&system.history, &system.history.values);
            // Few names and many rows, so each name is spelled once.
            let mut names = HashMap::from([(Value::NULL, String::new())]);
            let all = history
                .operations
                .iter()
                .flat_map(|op| [op.node, op.f, op.mode, op.error])
                .map(Symbol::value);
            for name in all.chain(history.keys.iter().map(|key| key.name)) {
                names.entry(name).or_insert_with(|| values.label(name));
            }
            let json = |value: Value| {
                if value == Value::NULL { String::new() } else { values.json(value).to_string() }
            };
            for op in &history.operations {
                let [node, f, mode, error] =
                    [op.node, op.f, op.mode, op.error].map(|name| names[&name.value()].as_str());
                let (expected, value) = match (op.value.pair(), op.value.single()) {
                    (Some((expected, value)), _) if op.function != Function::Txn => {
                        (json(expected), json(value))
                    }
                    (_, Some(value)) => (String::new(), json(value)),
                    _ => (String::new(), values.payload_json(op.value).to_string()),
                };
                let (start, end) = (op.call_time.get(), op.ret_time.get());
                sheet.row([
                    &op.index.to_string(),
                    &system.deployment.name,
                    &json(op.process),
                    node,
                    f,
                    mode,
                    &names[&history.keys[op.key as usize].name],
                    &expected,
                    &value,
                    op.outcome.name(),
                    error,
                    &cell(start),
                    &cell(end),
                    &cell(start.zip(end).map(|(start, end)| end.saturating_sub(start))),
                ])?;
            }
            Ok(())
        })
    })
}

/// A row for each tenure.
pub(crate) fn leaders<'a>(
    path: &Path,
    timelines: impl Iterator<Item = &'a Timeline>,
) -> Result<()> {
    let header = [
        "system",
        "node",
        "term",
        "start_ns",
        "end_ns",
        "length_ns",
        "loss",
        "start_utc",
        "end_utc",
    ];
    sheet(path, &header, |sheet| {
        for (timeline, tenure) in timelines
            .flat_map(|timeline| timeline.tenures.iter().map(move |tenure| (timeline, tenure)))
        {
            let names = [
                timeline.system.clone(),
                timeline.evidence.name(tenure.node).to_owned(),
                cell(tenure.term),
            ];
            let times = [tenure.start, tenure.end, tenure.length()].map(cell);
            let clock =
                [tenure.start, tenure.end].map(|time| cell(time.map(|time| timeline.moment(time))));
            sheet.row(names.into_iter().chain(times).chain([word(tenure.loss)]).chain(clock))?;
        }
        Ok(())
    })
}
