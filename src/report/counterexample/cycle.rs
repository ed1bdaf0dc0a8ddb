//! Where the transactions and the arrows of a cycle go.
//!
//! Each transaction is a row of cells: its name, and then its steps. An arrow leads from a step
//! down to a step of the next row, and the last one goes round the left side and back to the top.
//! No two arrows can cross, so this takes no general graph layout.

use serde::Serialize;

use super::layout::CHARACTER_WIDTH;
use crate::checker::{self, CycleEdge, CycleEdgeKind};
use crate::history::History;
use crate::words::truncated;

/// The most transactions of a cycle that are drawn.
const MAX_ROWS: usize = 12;
/// The most steps of a transaction that are drawn, beside those that arrows touch.
const MAX_OTHER_STEPS: usize = 3;
const MAX_LABEL_CHARS: usize = 34;
const CELL_HEIGHT: usize = 26;
const CELL_PADDING: usize = 8;
/// The room between two rows, and half of it above the first and below the last.
const GAP: usize = 52;
/// Where the last arrow climbs, and where the rows begin.
const CLIMB_X: usize = 6;
const ROW_X: usize = 28;

#[derive(Serialize)]
pub(super) struct Drawing {
    width: usize,
    height: usize,
    cells: Vec<Cell>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Cell {
    x: usize,
    y: usize,
    width: usize,
    /// `name`, `conflict` or `other`.
    role: &'static str,
    label: String,
    /// The label in full.
    title: String,
}

#[derive(Serialize)]
struct Arrow {
    path: String,
    tip_x: usize,
    tip_y: usize,
    label: String,
    label_x: usize,
    label_y: usize,
    /// Whether the arrow stands for the part of a long cycle that is not drawn.
    is_dashed: bool,
}

/// A transaction, with the middles of the cells where the cycle enters and leaves it.
struct Row {
    y: usize,
    cells: Vec<Cell>,
    entry_x: usize,
    exit_x: usize,
}

/// `edges` is not empty, and each starts where the one before it ends.
pub(super) fn draw(history: &History, edges: &[CycleEdge]) -> Drawing {
    let incoming = edges.iter().cycle().skip(edges.len() - 1);
    let rows: Vec<Row> = (incoming.zip(edges).take(MAX_ROWS).enumerate())
        .map(|(number, (incoming, outgoing))| row(history, number, incoming, outgoing))
        .collect();
    let mut arrows: Vec<Arrow> = (rows.array_windows().enumerate())
        .map(|(number, [from, to])| arrow_down(from, to, label(number, &edges[number])))
        .collect();
    let last = rows.len() - 1;
    let is_whole = rows.len() == edges.len();
    let last_label = if is_whole {
        label(last, &edges[last])
    } else {
        format!("by way of {} more", edges.len() - rows.len())
    };
    arrows.push(Arrow { is_dashed: !is_whole, ..arrow_back(&rows[last], &rows[0], last_label) });

    let height = rows[last].y + CELL_HEIGHT + GAP / 2 + 8;
    let cells: Vec<Cell> = rows.into_iter().flat_map(|row| row.cells).collect();
    let cell_ends = cells.iter().map(|cell| cell.x + cell.width);
    let label_ends = arrows.iter().map(|arrow| arrow.label_x + text_width(&arrow.label));
    let width = cell_ends.chain(label_ends).max().unwrap_or(0) + CELL_PADDING;
    Drawing { width, height, cells, arrows }
}

/// The transaction at which `incoming` ends and `outgoing` starts.
fn row(history: &History, number: usize, incoming: &CycleEdge, outgoing: &CycleEdge) -> Row {
    let entry_step = incoming.steps.map(|(_, to)| to);
    let exit_step = outgoing.steps.map(|(from, _)| from);
    let y = GAP / 2 + number * (CELL_HEIGHT + GAP);
    let mut row = Row { y, cells: Vec::new(), entry_x: 0, exit_x: 0 };
    // An edge of order belongs to the transaction as a whole, and so touches its name.
    let name_x = row.push("name", format!("T{}", outgoing.from));
    row.entry_x = name_x;
    row.exit_x = name_x;
    let steps = checker::steps(history, &history.operations[outgoing.position]);
    let mut others = 0;
    let mut is_eliding = false;
    for (place, step) in steps.into_iter().enumerate() {
        if [entry_step, exit_step].contains(&Some(place)) {
            let x = row.push("conflict", step);
            if entry_step == Some(place) {
                row.entry_x = x;
            }
            if exit_step == Some(place) {
                row.exit_x = x;
            }
            is_eliding = false;
        } else if others < MAX_OTHER_STEPS {
            row.push("other", step);
            others += 1;
        } else if !is_eliding {
            row.push("other", "…".to_owned());
            is_eliding = true;
        }
    }
    row
}

impl Row {
    /// Adds a cell at the right, and returns its middle.
    fn push(&mut self, role: &'static str, title: String) -> usize {
        let x = self.cells.last().map_or(ROW_X, |last| last.x + last.width + 2);
        let label = truncated(&title, MAX_LABEL_CHARS);
        let width = text_width(&label) + 2 * CELL_PADDING;
        self.cells.push(Cell { x, y: self.y, width, role, label, title });
        x + width / 2
    }
}

fn arrow_down(from: &Row, to: &Row, label: String) -> Arrow {
    let top = from.y + CELL_HEIGHT;
    let middle = top + GAP / 2 - 4;
    let Row { exit_x, .. } = *from;
    let Row { entry_x, y, .. } = *to;
    Arrow {
        path: format!("M{exit_x} {top} V{middle} H{entry_x} V{}", y - 6),
        tip_x: entry_x,
        tip_y: y,
        label,
        label_x: exit_x.max(entry_x) + CELL_PADDING,
        label_y: middle + 4,
        is_dashed: false,
    }
}

fn arrow_back(from: &Row, to: &Row, label: String) -> Arrow {
    let top = from.y + CELL_HEIGHT;
    let bottom = top + GAP / 2 - 4;
    let Row { exit_x, .. } = *from;
    let Row { entry_x, y, .. } = *to;
    Arrow {
        path: format!("M{exit_x} {top} V{bottom} H{CLIMB_X} V4 H{entry_x} V{}", y - 6),
        tip_x: entry_x,
        tip_y: y,
        label,
        label_x: exit_x + CELL_PADDING,
        label_y: bottom + 4,
        is_dashed: false,
    }
}

/// The number of the edge's sentence, and what the edge says in a few words.
fn label(number: usize, edge: &CycleEdge) -> String {
    let words = match edge.kind {
        CycleEdgeKind::WriteWrite => "wrote before (ww)",
        CycleEdgeKind::WriteRead => "was seen by (wr)",
        CycleEdgeKind::ReadWrite => "did not see (rw)",
        CycleEdgeKind::Process => "ran before, on one client (process)",
        CycleEdgeKind::RealTime => "ended before the start of (realtime)",
    };
    format!("{}. {words}", number + 1)
}

fn text_width(text: &str) -> usize {
    text.chars().count() * CHARACTER_WIDTH
}
