//! The index page's grid of scenarios by night, and each scenario's trends.

use std::path::Path;

use jiff::civil::Date;
use serde::Serialize;

use super::standing::RunStanding;
use crate::analysis::Figures;
use crate::analysis::nights::Nights;
use crate::analysis::runs::Run;
use crate::report::labels::format_recovery;
use crate::report::links;
use crate::scenario::known::Known;
use crate::words::format_duration;

#[derive(Serialize)]
pub(super) struct GridRow<'a> {
    scenario: &'a str,
    /// The runs of each night.
    cells: Vec<Vec<GridRun>>,
    /// Needless losses, recovery and latency.
    trends: [Option<Trend>; 3],
}

#[derive(Serialize)]
struct GridRun {
    kind: String,
    sign: char,
    link: Option<String>,
    title: String,
}

/// A small plot of each night's worst figure, on a scale from zero to the worst of all.
#[derive(Serialize)]
struct Trend {
    /// SVG paths in a box of 100 by 100.
    line: String,
    dots: String,
    latest: String,
    /// Given only if it is worse than the latest.
    worst: Option<String>,
}

/// A row for each scenario that ran on one of the `shown` nights. Links are relative to `folder`.
pub(super) fn rows<'a>(nights: &Nights<'a>, shown: &[Date], folder: &Path) -> Vec<GridRow<'a>> {
    let mut rows = Vec::new();
    for (scenario, runs_by_night) in &nights.scenarios {
        let runs_of = |night| runs_by_night.get(night).map(Vec::as_slice).unwrap_or_default();
        let columns: Vec<&[&Run]> = shown.iter().map(runs_of).collect();
        if columns.iter().all(|runs| runs.is_empty()) {
            continue;
        }
        let cell =
            |runs: &&[&Run]| runs.iter().map(|run| grid_run(run, nights.known, folder)).collect();
        let needless_losses = |figures: &Figures| figures.needless_losses.map(|count| count as i64);
        let trends = [
            trend(&columns, needless_losses, |count| count.to_string()),
            trend(&columns, |figures| figures.recovery, format_recovery),
            trend(&columns, |figures| figures.latency_p99, format_duration),
        ];
        rows.push(GridRow { scenario, cells: columns.iter().map(cell).collect(), trends });
    }
    rows
}

fn grid_run(run: &Run, known: &[Known], folder: &Path) -> GridRun {
    let standing = RunStanding::of(run, known);
    GridRun {
        kind: standing.to_string(),
        sign: standing.sign(),
        link: links::to_run(run, folder),
        title: format!("{standing}: {:.0}, {}, seed {}", run.origin, run.versions(), run.seed),
    }
}

/// None if no run has the figure.
fn trend(
    nights: &[&[&Run]],
    figure: fn(&Figures) -> Option<i64>,
    format_figure: fn(i64) -> String,
) -> Option<Trend> {
    let worst_by_night: Vec<Option<i64>> = nights
        .iter()
        .map(|runs| runs.iter().filter_map(|run| figure(&run.figures)).max())
        .collect();
    let latest = *worst_by_night.iter().flatten().next_back()?;
    let worst = *worst_by_night.iter().flatten().max()?;
    let mut points = Vec::new();
    for (column, value) in worst_by_night.iter().enumerate() {
        let Some(value) = value else { continue };
        let x = 100.0 * (column as f64 + 0.5) / nights.len() as f64;
        let y = 100.0 - 100.0 * *value as f64 / worst.max(1) as f64;
        points.push(format!("{x:.1} {y:.1}"));
    }
    Some(Trend {
        line: format!("M{}", points.join("L")),
        // A stroke of no length is drawn as its round cap alone.
        dots: format!("M{}h0", points.join("h0M")),
        latest: format_figure(latest),
        worst: (worst > latest).then(|| format_figure(worst)),
    })
}
