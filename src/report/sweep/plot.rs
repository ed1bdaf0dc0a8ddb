//! A sweep's plots. Positions are percentages of a plot's width and height, from the top left.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::table::{Measurements, SweepRow, SweepTable};
use crate::report::chart::SERIES_COLOURS;

/// Something that is plotted.
struct Quantity {
    title: &'static str,
    value: fn(&Measurements) -> Option<f64>,
    is_lower_bound: fn(&Measurements) -> bool,
}

const LOST_WRITES: Quantity = Quantity {
    title: "Acknowledged writes lost",
    value: |measured| measured.lost_writes.map(|count| count as f64),
    is_lower_bound: |_| false,
};

const ALWAYS_PLOTTED: [Quantity; 3] = [
    Quantity {
        title: "Needless losses",
        value: |measured| measured.needless_losses.map(|count| count as f64),
        is_lower_bound: |_| false,
    },
    Quantity {
        title: "Storm length (s)",
        value: |measured| measured.storm_seconds,
        is_lower_bound: Measurements::storm_is_lower_bound,
    },
    Quantity {
        title: "No write succeeded (s)",
        value: |measured| measured.unavailable_seconds,
        is_lower_bound: |_| false,
    },
];

/// A plot of each quantity against the axis with this index.
pub(super) fn against_axis(table: &SweepTable, axis: usize) -> Vec<Value> {
    let lost_writes = table.counts_writes().then_some(&LOST_WRITES);
    let quantities = lost_writes.into_iter().chain(&ALWAYS_PLOTTED);
    quantities.map(|quantity| plot(table, axis, quantity)).collect()
}

/// A dot for each run, and a line through the means for each combination of the other settings.
fn plot(table: &SweepTable, axis: usize, quantity: &Quantity) -> Value {
    let settings = &table.axes[axis].values;
    let values = table.rows.iter().filter_map(|row| (quantity.value)(&row.measured));
    let top = values.fold(1.0, f64::max).ceil();
    let x = |column: usize| 100.0 * (column as f64 + 0.5) / settings.len() as f64;
    let y = |value: f64| 100.0 - 100.0 * value / top;
    let systems: BTreeSet<_> = table.rows.iter().filter_map(|row| row.system.as_ref()).collect();

    // Each series, by its name, has the values in each column.
    let mut series: IndexMap<String, BTreeMap<usize, Vec<f64>>> = IndexMap::new();
    let mut dots = Vec::new();
    for row in &table.rows {
        let Some(value) = (quantity.value)(&row.measured) else { continue };
        let column = settings.iter().position(|setting| *setting == row.values[axis]).unwrap_or(0);
        let own_series = series.entry(series_name(table, row, axis, systems.len() > 1));
        let colour = own_series.index() % SERIES_COLOURS;
        own_series.or_default().entry(column).or_default().push(value);
        let is_lower_bound = (quantity.is_lower_bound)(&row.measured);
        let bound = if is_lower_bound { "at least " } else { "" };
        dots.push(json!({
            "x": x(column),
            "y": y(value),
            "series": colour,
            "at_least": is_lower_bound,
            "title": format!("{}: {bound}{value:.1}", row.values.join(", ")),
            "link": row.link(),
        }));
    }

    let mut curves = Vec::new();
    for (index, (name, columns)) in series.iter().enumerate() {
        let mut points = Vec::new();
        for (&column, values) in columns {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            points.push(format!("{} {}", x(column), y(mean)));
        }
        curves.push(json!({
            "kind": format!("series s{}", index % SERIES_COLOURS),
            "name": name,
            "path": format!("M{}", points.join("L")),
        }));
    }
    let tick = |(column, setting)| json!({"at": x(column), "label": setting});
    let ticks: Vec<Value> = settings.iter().enumerate().map(tick).collect();
    json!({
        "title": quantity.title,
        "scale": [{"at": 100, "label": "0"}, {"at": 0, "label": top.to_string()}],
        "ticks": ticks,
        "curves": curves,
        "dots": dots,
    })
}

/// A row's settings on all axes but the plotted one, as in `consul, rate = 40`.
fn series_name(table: &SweepTable, row: &SweepRow, plotted: usize, with_system: bool) -> String {
    let mut parts = Vec::new();
    if with_system {
        parts.extend(row.system.clone());
    }
    for (index, (axis, value)) in table.axes.iter().zip(&row.values).enumerate() {
        if index != plotted {
            let last_key = axis.path.rsplit('.').next().unwrap_or(&axis.path);
            parts.push(format!("{last_key} = {value}"));
        }
    }
    parts.join(", ")
}
