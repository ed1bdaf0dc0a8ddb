//! The horizontal axis of a figure, in pixels.
//!
//! It shows the order of events and not their time: order is all that decides a violation, and a
//! stale read may lie seconds from a write that took a millisecond.

use crate::history::NEVER;

/// The width that a figure fills if it can.
pub(super) const WIDTH: usize = 960;
// The distance between two events, before room is made for labels.
const MIN_STEP: usize = 10;
const MAX_STEP: usize = 96;

/// What one operation needs of the axis. A rank is an event's place in the history's order.
pub(super) struct Extent {
    pub call_rank: u32,
    pub end_rank: u32,
    pub label_width: usize,
}

pub(super) struct EventAxis {
    /// The events that are drawn, in order. The last is [`NEVER`].
    ranks: Vec<u32>,
    /// The position of each.
    positions: Vec<usize>,
}

impl EventAxis {
    /// The widest axis that begins at `left` and fits into [`WIDTH`], or else the narrowest.
    pub fn new(extents: &[Extent], left: usize) -> EventAxis {
        let steps = (MIN_STEP..=MAX_STEP).rev().step_by(2);
        let mut axes = steps.map(|step| EventAxis::with_step(extents, left, step));
        axes.find(|axis| axis.x(NEVER) <= WIDTH)
            .unwrap_or_else(|| EventAxis::with_step(extents, left, MIN_STEP))
    }

    /// Spaces the events evenly, then widens each operation until its label fits.
    fn with_step(extents: &[Extent], left: usize, step: usize) -> EventAxis {
        let mut ranks = vec![NEVER];
        ranks.extend(extents.iter().flat_map(|extent| [extent.call_rank, extent.end_rank]));
        ranks.sort_unstable();
        ranks.dedup();
        let positions = (left..).step_by(step).take(ranks.len()).collect();
        let mut axis = EventAxis { ranks, positions };
        for extent in extents {
            let width = axis.x(extent.end_rank) - axis.x(extent.call_rank);
            let shortfall = extent.label_width.saturating_sub(width);
            let end = axis.index_of(extent.end_rank);
            for position in &mut axis.positions[end..] {
                *position += shortfall;
            }
        }
        axis
    }

    fn index_of(&self, rank: u32) -> usize {
        self.ranks.partition_point(|&other| other < rank)
    }

    pub fn x(&self, rank: u32) -> usize {
        self.positions[self.index_of(rank)]
    }
}
