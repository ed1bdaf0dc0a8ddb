//! runs.csv: a row for each run under a folder. docs/nightly.md lists the columns.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use jiff::civil::Date;

use crate::analysis::nights::Nights;
use crate::analysis::runs::Run;
use crate::report::links;
use crate::report::sheet::{cell, write_sheet};
use crate::scenario::known::Known;

const COLUMNS: [&str; 20] = [
    "scenario",
    "night",
    "start_utc",
    "verdict",
    "verdict_with_known",
    "findings",
    "versions",
    "seed",
    "ok",
    "fail",
    "info",
    "duration_ns",
    "needless_losses",
    "recovery_ns",
    "unavailable_ns",
    "p50_ns",
    "p99_ns",
    "bundle",
    "acknowledged_writes",
    "lost_writes",
];

/// The bundles' paths are relative to `folder`.
pub(super) fn write(path: &Path, nights: &Nights, folder: &Path) -> Result<()> {
    write_sheet(path, &COLUMNS, |sheet| {
        for (night, runs) in nights.scenarios.values().flatten() {
            for run in runs {
                sheet.row(row(run, *night, nights.known, folder))?;
            }
        }
        Ok(())
    })
}

fn row(run: &Run, night: Date, known: &[Known], folder: &Path) -> [String; COLUMNS.len()] {
    let findings: BTreeSet<String> =
        run.reasons().map(|finding| format!("{}/{}", finding.check, finding.kind)).collect();
    let figures = &run.figures;
    [
        run.scenario.clone(),
        night.to_string(),
        run.origin.to_string(),
        run.verdict.to_string(),
        run.outcome(known).to_string(),
        Vec::from_iter(findings).join(" "),
        run.versions(),
        run.seed.to_string(),
        run.operations.ok.to_string(),
        run.operations.fail.to_string(),
        run.operations.info.to_string(),
        figures.duration.to_string(),
        cell(figures.needless_losses),
        cell(figures.recovery),
        cell(figures.unavailable),
        cell(figures.latency_p50),
        cell(figures.latency_p99),
        links::relative(&run.path, folder),
        cell(figures.acknowledged_writes),
        cell(figures.lost_writes),
    ]
}
