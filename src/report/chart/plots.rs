//! The chart's plots of leadership: each node's term, and the tenures' lengths.

use std::collections::{BTreeMap, HashSet};

use super::axis::TimeAxis;
use super::canvas::{Chart, Curve, MAX_NODES, SERIES_COLOURS};
use super::scale::{LogScale, Tick, linear_y};
use crate::ids::NodeId;
use crate::leadership::Timeline;

/// Fewer tenures are not worth a plot of their lengths.
const MIN_PLOTTED_TENURES: usize = 3;
/// As a percentage of a plot's height. Dots that are closer than this would hide each other.
const DOT_HEIGHT: u32 = 4;

pub(super) fn add_terms(chart: &mut Chart, timeline: &Timeline) {
    let nodes = || timeline.evidence.ids().take(MAX_NODES);
    let terms = || nodes().flat_map(|node| timeline.terms(node)).map(|(_, term)| term);
    let Some((lowest, highest)) = terms().min().zip(terms().max()) else { return };
    let y = |term: u32| linear_y(f64::from(term - lowest), f64::from((highest - lowest).max(1)));
    let curve = |node: NodeId| Curve {
        kind: format!("series s{}", node.index() % SERIES_COLOURS),
        name: timeline.evidence.name(node).to_owned(),
        path: term_path(chart.axis, timeline, node, y),
    };
    let curves = nodes().map(curve).collect();
    let scale = [lowest, highest].map(|term| Tick { at: y(term), label: term.to_string() });
    chart.add_plot("Term", scale.into(), curves);
}

/// A staircase through a node's terms, to the end of the timeline. It is empty if none is known.
fn term_path(axis: TimeAxis, timeline: &Timeline, node: NodeId, y: impl Fn(u32) -> f64) -> String {
    let mut last_in_column = BTreeMap::new();
    for (time, term) in timeline.terms(node) {
        last_in_column.insert(axis.column(time), (time, term));
    }
    let mut points = last_in_column.into_values();
    let Some((first_time, first_term)) = points.next() else { return String::new() };
    let mut path = format!("M{} {}", axis.x(first_time), y(first_term));
    for (time, term) in points {
        path += &format!("H{}V{}", axis.x(time), y(term));
    }
    path + &format!("H{}", axis.x(timeline.span.end))
}

/// A dot at the end of each tenure, whose height is the tenure's length.
pub(super) fn add_tenure_lengths(chart: &mut Chart, timeline: &Timeline) {
    let ends_and_lengths =
        || timeline.tenures.iter().filter_map(|tenure| tenure.end.zip(tenure.length()));
    if ends_and_lengths().count() < MIN_PLOTTED_TENURES {
        return;
    }
    let scale = LogScale::over(ends_and_lengths().map(|(_, length)| length));
    let mut occupied = HashSet::new();
    let mut path = String::new();
    for (end, length) in ends_and_lengths() {
        let y = scale.y(length);
        if occupied.insert((chart.axis.column(end), y as u32 / DOT_HEIGHT)) {
            // A stroke of no length is drawn as its round cap alone.
            path += &format!("M{} {y}h0", chart.axis.x(end));
        }
    }
    let dots = Curve { kind: "dots".to_owned(), name: String::new(), path };
    chart.add_plot("Tenure length", scale.ticks(), vec![dots]);
}
