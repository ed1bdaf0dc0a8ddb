//! Where each operation of a figure goes.
//!
//! The horizontal axis is the order of events and not their time: order is all that decides a
//! violation, and a stale read may lie seconds from a write that took a millisecond.

use serde::Serialize;

use crate::checker::{self, Detail};
use crate::history::{History, NEVER, Operation, Outcome};

/// The most operations of a violation that a figure shows.
pub(super) const LISTED_MAX: usize = 32;
/// The most other operations around them.
const NEIGHBOURS_MAX: usize = 16;
const LANE_HEIGHT: usize = 30;
/// The narrowest step between two events, and the width that a figure fills if it can.
const STEP_MIN: usize = 10;
const WIDTH: usize = 960;
const MARGIN: usize = 4;
const CHARACTER_WIDTH: usize = 7;

#[derive(Serialize)]
pub(super) struct Chart {
    width: usize,
    height: usize,
    lanes: Vec<Lane>,
    ticks: Vec<Tick>,
    /// How many operations on the key lie within the figure's span without being drawn.
    undrawn: usize,
}

#[derive(Serialize)]
struct Lane {
    y: usize,
    label: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    x: usize,
    width: usize,
    /// `conflict`, `context` or `other`.
    role: &'static str,
    outcome: &'static str,
    label: String,
    title: String,
}

/// A guide at an event of a conflicting operation, with its time if there is room.
#[derive(Serialize)]
struct Tick {
    x: usize,
    label: String,
}

/// The chart with the most neighbours that still fits the width.
pub(super) fn chart(history: &History, listed: &[&Detail]) -> Chart {
    let key = listed.first().map(|detail| history.operations[detail.position].key);
    let on_key: Vec<_> = (0..history.operations.len())
        .filter(|&at| Some(history.operations[at].key) == key)
        .collect();
    let with = |count| draw(history, listed, neighbours(history, listed, &on_key, count));
    let mut charts = (1..=NEIGHBOURS_MAX).rev().map(with);
    charts.find(|chart| chart.width <= WIDTH + MARGIN).unwrap_or_else(|| with(0))
}

fn draw(
    history: &History,
    listed: &[&Detail],
    (neighbours, undrawn): (Vec<Detail>, usize),
) -> Chart {
    let operation = |detail: &Detail| &history.operations[detail.position];

    let role = |detail: &Detail| if detail.context { "context" } else { "conflict" };
    let mut shown: Vec<_> = listed.iter().map(|&detail| (detail, role(detail))).collect();
    shown.extend(neighbours.iter().map(|detail| (detail, "other")));
    shown.sort_by_key(|(detail, _)| detail.position);

    let lane_width = shown.iter().map(|(detail, _)| lane_label(detail).chars().count()).max();
    let axis = Axis::new(history, &shown, lane_width.unwrap_or(0) * CHARACTER_WIDTH + 16);
    let mut lanes: Vec<Lane> = Vec::new();
    for (detail, role) in shown {
        let (x, end) = (axis.x(operation(detail).call), axis.x(end(operation(detail))));
        let (width, outcome, title) = (end - x, detail.outcome, detail.to_string());
        let label = fitted(&bar_label(detail, role), width.saturating_sub(8) / CHARACTER_WIDTH);
        let bar = Bar { x, width, role, outcome, label, title };
        // A client gets a second lane only while a call that timed out still occupies its first.
        let is_free = |lane: &Lane| lane.bars.last().is_none_or(|last| last.x + last.width < x);
        let label = lane_label(detail);
        match lanes.iter_mut().find(|lane| lane.label == label && is_free(lane)) {
            Some(lane) => lane.bars.push(bar),
            None => lanes.push(Lane { y: lanes.len() * LANE_HEIGHT + 4, label, bars: vec![bar] }),
        }
    }
    let (width, height) = (axis.x(NEVER) + MARGIN, lanes.len() * LANE_HEIGHT + 4);
    Chart { width, height, lanes, ticks: ticks(history, listed, &axis), undrawn }
}

/// A call that timed out may take effect at any later time.
fn end(operation: &Operation) -> u32 {
    if operation.outcome == Outcome::Info { NEVER } else { operation.ret }
}

/// The `count` operations among `on_key` that are nearest to the conflicting ones, and how many
/// more lie between those drawn.
fn neighbours(
    history: &History,
    listed: &[&Detail],
    on_key: &[usize],
    count: usize,
) -> (Vec<Detail>, usize) {
    let place = |detail: &&Detail| on_key.partition_point(|&at| at < detail.position);
    let anchors: Vec<_> = listed.iter().filter(|detail| !detail.context).map(place).collect();
    let mut drawn: Vec<_> = listed.iter().map(place).collect();
    let around = |distance| {
        let sides = move |anchor: &usize| [anchor.checked_sub(distance), Some(anchor + distance)];
        anchors.iter().flat_map(sides).flatten()
    };
    for place in (1..=4).flat_map(around).filter(|&place| place < on_key.len()) {
        if !drawn.contains(&place) && drawn.len() < listed.len() + count {
            drawn.push(place);
        }
    }
    let span =
        drawn.iter().max().zip(drawn.iter().min()).map_or(0, |(last, first)| last + 1 - first);
    let details =
        drawn[listed.len()..].iter().map(|&at| checker::detail(history, on_key[at], false));
    (details.collect(), span.saturating_sub(drawn.len()))
}

/// The position of each event that is drawn.
struct Axis(Vec<(u32, usize)>);

impl Axis {
    /// Spaces events evenly, then widens the operations until their labels fit.
    fn new(history: &History, shown: &[(&Detail, &str)], left: usize) -> Axis {
        let span = |detail: &Detail| {
            let operation = &history.operations[detail.position];
            [operation.call, end(operation)]
        };
        let mut ranks: Vec<_> = shown.iter().flat_map(|bar| span(bar.0)).chain([NEVER]).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let spaced = |step: usize| {
            let mut axis = Axis(ranks.iter().copied().zip((left..).step_by(step)).collect());
            for (detail, role) in shown {
                let [call, ret] = span(detail);
                let needed = bar_label(detail, role).chars().count().min(30) * CHARACTER_WIDTH + 12;
                let lack = needed.saturating_sub(axis.x(ret) - axis.x(call));
                axis.0.iter_mut().filter(|event| event.0 >= ret).for_each(|event| event.1 += lack);
            }
            axis
        };
        let mut steps = (STEP_MIN..=96).rev().step_by(2).map(spaced);
        steps.find(|axis| axis.x(NEVER) <= WIDTH).unwrap_or_else(|| spaced(STEP_MIN))
    }

    fn x(&self, rank: u32) -> usize {
        self.0[self.0.partition_point(|event| event.0 < rank)].1
    }
}

fn ticks(history: &History, listed: &[&Detail], axis: &Axis) -> Vec<Tick> {
    let mut events = Vec::new();
    for detail in listed.iter().filter(|detail| !detail.context) {
        let operation = &history.operations[detail.position];
        events
            .extend([(axis.x(operation.call), detail.call), (axis.x(end(operation)), detail.ret)]);
    }
    events.sort_unstable();
    let origin = events.first().and_then(|event| event.1);
    let mut free_from = 0;
    let tick = |(x, time): (usize, Option<i64>)| {
        let since = time.zip(origin).and_then(|(time, origin)| time.checked_sub(origin));
        let label = match since.filter(|&since| since >= 0 && x >= free_from) {
            Some(0) => "0".into(),
            Some(since) => format!("+{}", checker::duration(since as f64)),
            None => return Tick { x, label: String::new() },
        };
        free_from = x + 9 * CHARACTER_WIDTH;
        Tick { x, label }
    };
    events.into_iter().map(tick).collect()
}

fn lane_label(detail: &Detail) -> String {
    let node = detail.node.as_ref().map(|node| format!(" on {}", fitted(node, 16)));
    format!("process {}{}", fitted(&detail.process, 24), node.unwrap_or_default())
}

fn bar_label(detail: &Detail, role: &str) -> String {
    match role {
        "other" => detail.action.clone(),
        _ => format!("#{} {}", detail.index, detail.action),
    }
}

fn fitted(text: &str, characters: usize) -> String {
    match characters {
        _ if text.chars().count() <= characters => text.to_owned(),
        ..3 => String::new(),
        _ => text.chars().take(characters - 1).chain(['…']).collect(),
    }
}
