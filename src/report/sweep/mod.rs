//! A sweep's results: as CSV, as text, and as a page of plots.

mod conclusion;
mod plot;
mod table;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::files::{INDEX_PAGE, SWEEP_CSV};
use super::sheet::{cell, write_sheet};
use super::templates;

pub(crate) use table::{Measurements, RunStatus, SweepAxis, SweepRow, SweepTable};

/// The columns of sweep.csv that follow those of the axes.
const CSV_COLUMNS: [&str; 12] = [
    "repeat",
    "verdict",
    "system",
    "losses",
    "needless_losses",
    "storm_s",
    "storm_outlasted_fault",
    "unavailable_s",
    "leaderless_s",
    "bundle",
    "acknowledged_writes",
    "lost_writes",
];

impl SweepTable {
    /// Writes the CSV file and the page into the sweep's folder.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.write_csv(&folder.join(SWEEP_CSV))?;
        let page = folder.join(INDEX_PAGE);
        std::fs::write(&page, self.with_versions_for_paths().page()?)
            .with_context(|| format!("cannot write {}", page.display()))
    }

    /// The table for a terminal, and then the conclusion.
    pub fn text(&self) -> String {
        let shown = self.with_versions_for_paths();
        format!("{}\n\n{}", shown.aligned_columns(), conclusion::sentences(&shown).join("\n"))
    }

    fn aligned_columns(&self) -> String {
        let mut rows = vec![self.shown_header()];
        rows.extend(self.rows.iter().map(|row| self.shown_cells(row)));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
        let mut lines = Vec::new();
        for row in &rows {
            let cells = row.iter().zip(&widths);
            let line: String = cells.map(|(cell, &width)| format!("{cell:width$}  ")).collect();
            lines.push(line.trim_end().to_owned());
        }
        lines.join("\n")
    }

    fn axis_paths(&self) -> impl Iterator<Item = &str> {
        self.axes.iter().map(|axis| axis.path.as_str())
    }

    fn write_csv(&self, path: &Path) -> Result<()> {
        let header: Vec<&str> = self.axis_paths().chain(CSV_COLUMNS).collect();
        write_sheet(path, &header, |sheet| {
            for row in &self.rows {
                let measured = &row.measured;
                let cells = [
                    row.repeat.to_string(),
                    row.status.to_string(),
                    cell(row.system.as_ref()),
                    cell(measured.losses),
                    cell(measured.needless_losses),
                    in_tenths(measured.storm_seconds),
                    cell(measured.storm_outlasted_fault),
                    in_tenths(measured.unavailable_seconds),
                    in_tenths(measured.leaderless_seconds),
                    cell(row.bundle.as_ref()),
                    cell(measured.acknowledged_writes),
                    cell(measured.lost_writes),
                ];
                sheet.row(row.values.iter().chain(&cells))?;
            }
            Ok(())
        })
    }

    fn page(&self) -> Result<String> {
        let group = |(index, path)| json!({"path": path, "plots": plot::against_axis(self, index)});
        let groups: Vec<Value> = self.axis_paths().enumerate().map(group).collect();
        let row = |row: &SweepRow| json!({"cells": self.shown_cells(row), "link": row.link()});
        let rows: Vec<Value> = self.rows.iter().map(row).collect();
        let context = json!({
            "scenario": self.scenario,
            "conclusion": conclusion::sentences(self),
            "groups": groups,
            "header": self.shown_header(),
            "rows": rows,
        });
        templates::render("sweep.html", context)
    }

    /// The columns that the terminal and the page show. They are fewer than the CSV file's.
    fn shown_header(&self) -> Vec<String> {
        let mut header: Vec<&str> = self.axis_paths().collect();
        header.extend(["run", "system", "verdict"]);
        header.extend(["needless losses", "storm (s)", "no writes (s)"]);
        if self.counts_writes() {
            header.push("lost writes");
        }
        header.into_iter().map(String::from).collect()
    }

    fn shown_cells(&self, row: &SweepRow) -> Vec<String> {
        let measured = &row.measured;
        let bound = if measured.storm_is_lower_bound() { "at least " } else { "" };
        let mut cells = row.values.clone();
        cells.extend([
            row.repeat.to_string(),
            cell(row.system.as_ref()),
            row.status.to_string(),
            cell(measured.needless_losses),
            format!("{bound}{}", in_tenths(measured.storm_seconds)),
            in_tenths(measured.unavailable_seconds),
        ]);
        if self.counts_writes() {
            let counts = measured.lost_writes.zip(measured.acknowledged_writes);
            cells.push(cell(counts.map(|(lost, total)| format!("{lost} of {total}"))));
        }
        cells
    }
}

fn in_tenths(seconds: Option<f64>) -> String {
    cell(seconds.map(|seconds| format!("{seconds:.1}")))
}
