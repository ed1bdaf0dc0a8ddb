//! Which operations a figure shows, and where each goes. Sizes are in pixels.

use serde::Serialize;

use super::axis::{EventAxis, Extent, WIDTH};
use crate::checker::{self, Detail};
use crate::history::{History, NEVER, Operation, Outcome};
use crate::words::truncated;

/// The most operations that a figure shows besides the violation's own.
const MAX_NEIGHBOURS: usize = 16;
/// A neighbour is at most this many operations on the key away from a conflicting one.
const MAX_NEIGHBOUR_DISTANCE: usize = 4;
const LANE_HEIGHT: usize = 30;
const MARGIN: usize = 4;
pub(super) const CHARACTER_WIDTH: usize = 7;
/// A bar is widened for at most this many characters of its label.
const MAX_LABEL_CHARS: usize = 30;
/// The room that a time under the figure takes, in characters.
const TIME_LABEL_CHARS: usize = 9;

#[derive(Serialize)]
pub(super) struct Layout {
    width: usize,
    height: usize,
    lanes: Vec<Lane>,
    guides: Vec<Guide>,
    /// How many operations on the key lie within the figure's span without being drawn.
    undrawn: usize,
}

/// The operations of one client.
#[derive(Serialize)]
struct Lane {
    y: usize,
    label: String,
    bars: Vec<OperationBar>,
}

#[derive(Serialize)]
struct OperationBar {
    x: usize,
    width: usize,
    role: BarRole,
    outcome: &'static str,
    label: String,
    /// The tooltip.
    title: String,
}

/// Why an operation is shown. The names are classes in figure.css.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum BarRole {
    Conflict,
    Context,
    #[serde(rename = "other")]
    Neighbour,
}

/// A vertical line at an event of a conflicting operation, with the time if there is room.
#[derive(Serialize)]
struct Guide {
    x: usize,
    label: String,
}

/// The operations on a violation's key that are shown around its own.
struct Neighbours {
    details: Vec<Detail>,
    /// How many more lie between the first and the last operation of the figure.
    undrawn: usize,
}

/// The layout of a violation's operations, with as many neighbours as fit the width.
pub(super) fn of(history: &History, listed: &[&Detail]) -> Layout {
    let key = listed.first().map(|detail| history.operations[detail.position].key);
    let positions = 0..history.operations.len();
    let on_key: Vec<usize> =
        positions.filter(|&position| Some(history.operations[position].key) == key).collect();
    let with_neighbours =
        |count| arrange(history, listed, &neighbours(history, listed, &on_key, count));
    let mut layouts = (1..=MAX_NEIGHBOURS).rev().map(with_neighbours);
    layouts.find(|layout| layout.width <= WIDTH + MARGIN).unwrap_or_else(|| with_neighbours(0))
}

/// The layout of an anomaly's transactions. They share no one key, so they have no neighbours.
pub(super) fn without_neighbours(history: &History, listed: &[&Detail]) -> Layout {
    arrange(history, listed, &Neighbours { details: Vec::new(), undrawn: 0 })
}

/// The `count` operations that are nearest to the conflicting ones. `on_key` has the positions in
/// the history of all operations on the key, and the indexes here are into it.
fn neighbours(history: &History, listed: &[&Detail], on_key: &[usize], count: usize) -> Neighbours {
    let index_of = |detail: &&Detail| on_key.partition_point(|&other| other < detail.position);
    let conflicting: Vec<usize> =
        listed.iter().filter(|detail| !detail.context).map(index_of).collect();
    let mut drawn: Vec<usize> = listed.iter().map(index_of).collect();
    for distance in 1..=MAX_NEIGHBOUR_DISTANCE {
        let both_sides = |index: &usize| [index.checked_sub(distance), Some(index + distance)];
        for index in conflicting.iter().flat_map(both_sides).flatten() {
            let has_room = drawn.len() < listed.len() + count;
            if has_room && index < on_key.len() && !drawn.contains(&index) {
                drawn.push(index);
            }
        }
    }
    let first_and_last = drawn.iter().min().zip(drawn.iter().max());
    let span = first_and_last.map_or(0, |(first, last)| last + 1 - first);
    let added = drawn[listed.len()..].iter();
    Neighbours {
        details: added.map(|&index| checker::detail(history, on_key[index], false)).collect(),
        undrawn: span.saturating_sub(drawn.len()),
    }
}

fn arrange(history: &History, listed: &[&Detail], neighbours: &Neighbours) -> Layout {
    let mut shown: Vec<(&Detail, BarRole)> = Vec::new();
    for detail in listed {
        shown.push((detail, if detail.context { BarRole::Context } else { BarRole::Conflict }));
    }
    shown.extend(neighbours.details.iter().map(|detail| (detail, BarRole::Neighbour)));
    shown.sort_by_key(|(detail, _)| detail.position);

    let longest_label = shown.iter().map(|(detail, _)| lane_label(detail).chars().count()).max();
    let left = longest_label.unwrap_or(0) * CHARACTER_WIDTH + 16;
    let extents: Vec<Extent> =
        shown.iter().map(|&(detail, role)| extent(history, detail, role)).collect();
    let axis = EventAxis::new(&extents, left);

    let mut lanes = Vec::new();
    for (&(detail, role), extent) in shown.iter().zip(&extents) {
        let x = axis.x(extent.call_rank);
        let width = axis.x(extent.end_rank) - x;
        let label = truncated(&bar_label(detail, role), width.saturating_sub(8) / CHARACTER_WIDTH);
        let title = detail.to_string();
        let bar = OperationBar { x, width, role, outcome: detail.outcome, label, title };
        add_to_lane(&mut lanes, lane_label(detail), bar);
    }
    Layout {
        width: axis.x(NEVER) + MARGIN,
        height: lanes.len() * LANE_HEIGHT + MARGIN,
        lanes,
        guides: guides(history, listed, &axis),
        undrawn: neighbours.undrawn,
    }
}

fn extent(history: &History, detail: &Detail, role: BarRole) -> Extent {
    let operation = &history.operations[detail.position];
    let label_chars = bar_label(detail, role).chars().count().min(MAX_LABEL_CHARS);
    Extent {
        call_rank: operation.call,
        end_rank: end_rank(operation),
        label_width: label_chars * CHARACTER_WIDTH + 12,
    }
}

/// A call that timed out never ends, since it may take effect at any later time.
fn end_rank(operation: &Operation) -> u32 {
    if operation.outcome == Outcome::Info { NEVER } else { operation.ret }
}

/// A client gets a second lane only while a call that timed out still occupies its first.
fn add_to_lane(lanes: &mut Vec<Lane>, label: String, bar: OperationBar) {
    let is_free = |lane: &Lane| lane.bars.last().is_none_or(|last| last.x + last.width < bar.x);
    match lanes.iter_mut().find(|lane| lane.label == label && is_free(lane)) {
        Some(lane) => lane.bars.push(bar),
        None => lanes.push(Lane { y: lanes.len() * LANE_HEIGHT + MARGIN, label, bars: vec![bar] }),
    }
}

/// The guides' times count from the first guide.
fn guides(history: &History, listed: &[&Detail], axis: &EventAxis) -> Vec<Guide> {
    let mut events = Vec::new();
    for detail in listed.iter().filter(|detail| !detail.context) {
        let operation = &history.operations[detail.position];
        events.push((axis.x(operation.call), detail.call));
        events.push((axis.x(end_rank(operation)), detail.ret));
    }
    events.sort_unstable();
    let origin = events.first().and_then(|&(_, time)| time);

    let mut guides = Vec::new();
    let mut next_free_x = 0;
    for (x, time) in events {
        let elapsed = time.zip(origin).and_then(|(time, origin)| time.checked_sub(origin));
        let label = match elapsed.filter(|&elapsed| elapsed >= 0 && x >= next_free_x) {
            Some(0) => "0".to_owned(),
            Some(elapsed) => format!("+{}", checker::duration(elapsed as f64)),
            None => String::new(),
        };
        if !label.is_empty() {
            next_free_x = x + TIME_LABEL_CHARS * CHARACTER_WIDTH;
        }
        guides.push(Guide { x, label });
    }
    guides
}

fn lane_label(detail: &Detail) -> String {
    let mut label = format!("process {}", truncated(&detail.process, 24));
    if let Some(node) = &detail.node {
        label += &format!(" on {}", truncated(node, 16));
    }
    label
}

/// A violation's own operations carry the numbers by which its explanation names them.
fn bar_label(detail: &Detail, role: BarRole) -> String {
    match role {
        BarRole::Conflict | BarRole::Context => format!("{} {}", detail.name, detail.action),
        BarRole::Neighbour => detail.action.clone(),
    }
}
