//! A sweep's table, as CSV, as text, and as a page of plots.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::csv::{cell, sheet};
use super::index::PAGE;

/// What one run of a sweep measured on one system.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Measures {
    pub values: Vec<String>,
    pub repeat: usize,
    pub verdict: String,
    pub system: Option<String>,
    pub losses: Option<u64>,
    pub needless_losses: Option<u64>,
    pub storm_seconds: Option<f64>,
    /// The storm ended only with the fault, so its length is a lower bound.
    pub storm_outlasted_fault: Option<bool>,
    pub unavailable_seconds: Option<f64>,
    pub leaderless_seconds: Option<f64>,
    /// Counted only by the workload `set`.
    pub acknowledged_writes: Option<u64>,
    pub lost_writes: Option<u64>,
    /// From the sweep's folder.
    pub bundle: Option<String>,
}

pub(crate) struct Table {
    pub scenario: String,
    /// Each varied path with its values.
    pub axes: Vec<(String, Vec<String>)>,
    pub rows: Vec<Measures>,
}

struct Measure {
    title: &'static str,
    of: fn(&Measures) -> Option<f64>,
    may_be_lower_bound: bool,
}

const PLOTTED: [Measure; 3] = [
    Measure {
        title: "Needless losses",
        of: |row| row.needless_losses.map(|count| count as f64),
        may_be_lower_bound: false,
    },
    Measure { title: "Storm length (s)", of: |row| row.storm_seconds, may_be_lower_bound: true },
    Measure {
        title: "No write succeeded (s)",
        of: |row| row.unavailable_seconds,
        may_be_lower_bound: false,
    },
];

const LOST_WRITES: Measure = Measure {
    title: "Acknowledged writes lost",
    of: |row| row.lost_writes.map(|count| count as f64),
    may_be_lower_bound: false,
};

fn tenths(seconds: Option<f64>) -> String {
    cell(seconds.map(|seconds| format!("{seconds:.1}")))
}

impl Table {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let columns = [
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
        let header: Vec<&str> =
            self.axes.iter().map(|(path, _)| path.as_str()).chain(columns).collect();
        sheet(&folder.join("sweep.csv"), &header, |sheet| {
            self.rows.iter().try_for_each(|row| {
                let cells = [
                    row.repeat.to_string(),
                    row.verdict.clone(),
                    cell(row.system.as_ref()),
                    cell(row.losses),
                    cell(row.needless_losses),
                    tenths(row.storm_seconds),
                    cell(row.storm_outlasted_fault),
                    tenths(row.unavailable_seconds),
                    tenths(row.leaderless_seconds),
                    cell(row.bundle.as_ref()),
                    cell(row.acknowledged_writes),
                    cell(row.lost_writes),
                ];
                sheet.row(row.values.iter().chain(&cells))
            })
        })?;
        let (header, lines) = self.cells();
        let rows = self
            .rows
            .iter()
            .zip(lines)
            .map(|(row, cells)| json!({"cells": cells, "bundle": row.bundle}));
        let measures = || self.counts_writes().then_some(&LOST_WRITES).into_iter().chain(&PLOTTED);
        let groups = self.axes.iter().enumerate().map(|(axis, (path, _))| json!({"path": path, "plots": measures().map(|measure| self.plot(axis, measure)).collect::<Vec<_>>()}));
        let context = json!({"scenario": self.scenario, "groups": groups.collect::<Vec<_>>(), "header": header, "rows": rows.collect::<Vec<_>>()});
        let page = folder.join(PAGE);
        std::fs::write(&page, super::html::render("sweep.html", context)?)
            .with_context(|| format!("cannot write {}", page.display()))
    }

    fn counts_writes(&self) -> bool {
        self.rows.iter().any(|row| row.lost_writes.is_some())
    }

    fn cells(&self) -> (Vec<&str>, Vec<Vec<String>>) {
        let columns = ["run", "system", "verdict", "needless losses", "storm (s)", "no writes (s)"];
        let columns = columns.into_iter().chain(self.counts_writes().then_some("lost writes"));
        let line = |row: &Measures| {
            let storm = format!(
                "{}{}",
                if row.storm_outlasted_fault == Some(true) { "at least " } else { "" },
                tenths(row.storm_seconds)
            );
            let cells = [
                row.repeat.to_string(),
                cell(row.system.as_ref()),
                row.verdict.clone(),
                cell(row.needless_losses),
                storm,
                tenths(row.unavailable_seconds),
            ];
            let counts = row.lost_writes.zip(row.acknowledged_writes);
            let lost = cell(counts.map(|(lost, acknowledged)| format!("{lost} of {acknowledged}")));
            row.values
                .iter()
                .cloned()
                .chain(cells)
                .chain(self.counts_writes().then_some(lost))
                .collect()
        };
        (
            self.axes.iter().map(|(path, _)| path.as_str()).chain(columns).collect(),
            self.rows.iter().map(line).collect(),
        )
    }

    pub fn text(&self) -> String {
        let (header, mut lines) = self.cells();
        lines.insert(0, header.into_iter().map(String::from).collect());
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        };
        let padded = |line: &Vec<String>| {
            line.iter()
                .enumerate()
                .map(|(column, cell)| format!("{cell:0$}  ", width(column)))
                .collect::<String>()
        };
        lines.iter().map(|line| padded(line).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    /// One measure against one axis: a dot a run, and a line through the means for each
    /// combination of the other settings.
    fn plot(&self, axis: usize, measure: &Measure) -> serde_json::Value {
        let values = &self.axes[axis].1;
        let x = |place: usize| 100.0 * (place as f64 + 0.5) / values.len() as f64;
        let most = self.rows.iter().filter_map(measure.of).fold(1.0, f64::max).ceil();
        let several_systems = self
            .rows
            .iter()
            .filter_map(|row| row.system.as_ref())
            .collect::<std::collections::BTreeSet<_>>()
            .len()
            > 1;
        let mut series: Vec<(String, BTreeMap<usize, Vec<f64>>)> = Vec::new();
        let mut dots = Vec::new();
        for (row, amount) in self.rows.iter().filter_map(|row| Some((row, (measure.of)(row)?))) {
            let others =
                self.axes.iter().zip(&row.values).enumerate().filter(|(other, _)| *other != axis);
            let others = others.map(|(_, ((path, _), value))| {
                format!("{} = {value}", path.rsplit('.').next().unwrap_or(path))
            });
            let name = row
                .system
                .clone()
                .filter(|_| several_systems)
                .into_iter()
                .chain(others)
                .collect::<Vec<_>>()
                .join(", ");
            let nth = series.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                series.push((name, BTreeMap::new()));
                series.len() - 1
            });
            let place = values.iter().position(|value| *value == row.values[axis]).unwrap_or(0);
            series[nth].1.entry(place).or_default().push(amount);
            let at_least = measure.may_be_lower_bound && row.storm_outlasted_fault == Some(true);
            let title = format!(
                "{}: {}{amount:.1}",
                row.values.join(", "),
                if at_least { "at least " } else { "" }
            );
            dots.push(json!({"x": x(place), "y": 100.0 - 100.0 * amount / most, "series": nth % 6, "at_least": at_least, "title": title, "bundle": row.bundle}));
        }
        let line = |(nth, (name, points)): (usize, &(String, BTreeMap<usize, Vec<f64>>))| {
            let mean = |(&place, amounts): (&usize, &Vec<f64>)| {
                format!(
                    "{} {}",
                    x(place),
                    100.0 - 100.0 * amounts.iter().sum::<f64>() / amounts.len() as f64 / most
                )
            };
            json!({"kind": format!("series s{}", nth % 6), "name": name, "path": format!("M{}", points.iter().map(mean).collect::<Vec<_>>().join("L"))})
        };
        json!({
            "title": measure.title,
            "scale": [{"at": 100, "label": "0"}, {"at": 0, "label": most.to_string()}],
            "ticks": values.iter().enumerate().map(|(place, value)| json!({"at": x(place), "label": value})).collect::<Vec<_>>(),
            "lines": series.iter().enumerate().map(line).collect::<Vec<_>>(),
            "dots": dots,
        })
    }
}
