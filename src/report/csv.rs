//! The CSV files. docs/bundles.md lists their columns.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::word;
use crate::analysis::Analysis;
use crate::bundle::Bundle;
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
            let cell = cell.as_ref();
            // A spreadsheet would run these as formulas. An apostrophe keeps them text.
            match cell.starts_with(['=', '+', '-', '@', '\t', '\r', '\''])
                && cell.parse::<f64>().is_err()
            {
                true => self.0.write_field(format!("'{cell}"))?,
                false => self.0.write_field(cell)?,
            }
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

/// An empty cell for what is not known.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(super) fn write_all(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    operations(bundle)?;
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
            let names = [system.deployment.name.clone(), second.second.to_string(), word(second.f)];
            let counts = [second.counts.ok, second.counts.fail, second.counts.info]
                .map(|count| count.to_string());
            let latency = [0, 1, 2].map(|nth| cell(second.latency.map(|latency| latency[nth])));
            sheet.row(names.into_iter().chain(counts).chain(latency))?;
        }
        Ok(())
    })
}

fn operations(bundle: &Bundle) -> Result<()> {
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
        let written = bundle.each_operation(|operation| {
            let (invoke, completion, outcome) =
                (&operation.invoke, operation.completion.as_ref(), operation.outcome());
            let (expected, value) = match &completion.unwrap_or(invoke).value {
                pair @ Value::Array(_) => (&pair[0], &pair[1]),
                value => (&Value::Null, value),
            };
            let [expected, value] =
                [expected, value].map(|value| cell(Some(value).filter(|value| !value.is_null())));
            let (end, error) = (
                completion.map(|event| event.time),
                completion.and_then(|event| event.error.as_ref()),
            );
            sheet.row([
                &invoke.index.to_string(),
                &invoke.system,
                &invoke.process.to_string(),
                &invoke.node,
                &word(invoke.f),
                &cell(invoke.mode.as_ref()),
                &invoke.key,
                &expected,
                &value,
                &word(outcome),
                &cell(error),
                &invoke.time.to_string(),
                &cell(end),
                &cell(end.map(|end| end.saturating_sub(invoke.time))),
            ])
        });
        written.map(drop)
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
