//! A chart as the template pages/chart.html gets it, and the ways to add a row to it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;

use super::axis::TimeAxis;
use super::scale::{Tick, rounded};
use crate::leadership::Timeline;
use crate::report::labels::is_of_run;
use crate::time::Nanos;

/// How many colours style.css has for curves, as the classes `s0` and onwards.
pub(crate) const SERIES_COLOURS: usize = 6;
/// Further nodes get no row and no curve.
pub(super) const MAX_NODES: usize = 24;
/// A row with more marks than this is crowded, and is thinned.
const MAX_MARKS: usize = 800;
/// A crowded row keeps two marks of each kind in each of this many columns.
const CROWDED_COLUMNS: f64 = 200.0;

#[derive(Serialize)]
pub(crate) struct Chart {
    pub(super) axis: TimeAxis,
    ticks: Vec<Tick>,
    /// Drawn behind all rows, to show when a fault was in force.
    shades: Vec<Mark>,
    rows: Vec<ChartRow>,
    /// The kinds of mark that occur, and that the legend must therefore explain.
    kinds: BTreeSet<String>,
    /// Sentences on what is not drawn.
    left_out: BTreeSet<String>,
    has_leader: bool,
    /// For logs, whose axis shows times of day: the time 0, in milliseconds since 1970.
    clock: Option<i64>,
}

#[derive(Serialize)]
struct ChartRow {
    label: String,
    shape: RowShape,
    /// Only lanes and strips have marks.
    marks: Vec<Mark>,
    /// Only plots have a scale and curves.
    scale: Vec<Tick>,
    curves: Vec<Curve>,
}

/// The names are classes in style.css.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum RowShape {
    Lane,
    /// A thin lane, which belongs to the lane above it.
    Strip,
    Plot,
}

/// A bar for a stretch of time, or a symbol for a moment.
#[derive(Clone, Serialize)]
pub(super) struct Mark {
    /// A class in style.css.
    kind: String,
    x: f64,
    pub width: f64,
    /// Written on the mark, if there is room.
    text: String,
    /// The tooltip.
    title: String,
    /// For a signal: the time of its log line, which a click on the mark picks.
    logged: Option<Nanos>,
}

#[derive(Serialize)]
pub(super) struct Curve {
    /// Classes in style.css.
    pub kind: String,
    /// For the legend.
    pub name: String,
    /// An SVG path in a box of 100 by 100.
    pub path: String,
}

impl Mark {
    pub fn new(axis: TimeAxis, kind: &str, times: Range<Nanos>, title: String) -> Mark {
        let x = axis.x(times.start);
        let width = rounded(axis.x(times.end) - x);
        Mark { kind: kind.to_owned(), x, width, text: String::new(), title, logged: None }
    }

    pub fn logged_at(self, time: Nanos) -> Mark {
        Mark { logged: Some(time), ..self }
    }

    pub fn with_text(self, text: impl Into<String>) -> Mark {
        Mark { text: text.into(), ..self }
    }
}

impl Chart {
    /// A chart with an axis, and no rows yet.
    pub(super) fn new(timeline: &Timeline) -> Chart {
        let axis = TimeAxis::of(timeline);
        Chart {
            axis,
            ticks: axis.ticks(timeline),
            shades: Vec::new(),
            rows: Vec::new(),
            kinds: BTreeSet::new(),
            left_out: BTreeSet::new(),
            has_leader: timeline.has_leader,
            clock: (!is_of_run(timeline)).then(|| timeline.origin.as_millisecond()),
        }
    }

    pub(super) fn note_left_out(&mut self, sentence: impl Into<String>) {
        self.left_out.insert(sentence.into());
    }

    pub(super) fn add_shades(&mut self, stretches: impl Iterator<Item = Range<Nanos>>) {
        for times in stretches.take(MAX_MARKS) {
            self.shades.push(Mark::new(self.axis, "fault", times, String::new()));
        }
    }

    pub(super) fn add_lane(&mut self, label: &str, marks: impl IntoIterator<Item = Mark>) {
        self.add_marks(label, RowShape::Lane, marks);
    }

    pub(super) fn add_strip(&mut self, marks: impl IntoIterator<Item = Mark>) {
        self.add_marks("", RowShape::Strip, marks);
    }

    /// A row with no marks is left out.
    fn add_marks(&mut self, label: &str, shape: RowShape, marks: impl IntoIterator<Item = Mark>) {
        // A log may give millions of marks, so they are never all held at once.
        let mut rest = marks.into_iter();
        let mut marks: Vec<Mark> = rest.by_ref().take(MAX_MARKS + 1).collect();
        if marks.len() > MAX_MARKS {
            marks = thinned(marks.into_iter().chain(rest));
            self.note_left_out(
                "Where marks of one kind crowd, only the longest and the shortest are drawn; the \
                 CSV files have all.",
            );
        }
        if marks.is_empty() {
            return;
        }
        self.kinds.extend(marks.iter().map(|mark| mark.kind.clone()));
        let label = label.to_owned();
        self.rows.push(ChartRow { label, shape, marks, scale: Vec::new(), curves: Vec::new() });
    }

    /// Empty curves are left out, and so is a plot that has no others.
    pub(super) fn add_plot(&mut self, label: &str, scale: Vec<Tick>, mut curves: Vec<Curve>) {
        curves.retain(|curve| !curve.path.is_empty());
        if curves.is_empty() {
            return;
        }
        let label = label.to_owned();
        self.rows.push(ChartRow { label, shape: RowShape::Plot, marks: Vec::new(), scale, curves });
    }
}

/// Of the marks of one kind that begin in one column, keeps the widest and the narrowest, so that
/// a short tenure always shows. The marks stay in their order.
fn thinned(marks: impl Iterator<Item = Mark>) -> Vec<Mark> {
    let mut extremes = BTreeMap::<(String, u32), [(usize, Mark); 2]>::new();
    for (index, mark) in marks.enumerate() {
        let column = (mark.x / 100.0 * CROWDED_COLUMNS) as u32;
        let [widest, narrowest] = extremes
            .entry((mark.kind.clone(), column))
            .or_insert_with(|| [(index, mark.clone()), (index, mark.clone())]);
        if mark.width > widest.1.width {
            *widest = (index, mark);
        } else if mark.width < narrowest.1.width {
            *narrowest = (index, mark);
        }
    }
    let by_index: BTreeMap<usize, Mark> = extremes.into_values().flatten().collect();
    by_index.into_values().collect()
}
