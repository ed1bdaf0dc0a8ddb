//! The time axis that all rows of a chart share. A position is a percentage of its width.

use serde::Serialize;

use super::scale::{Tick, rounded};
use crate::leadership::Timeline;
use crate::report::labels::is_of_run;
use crate::time::{Nanos, SECOND};

/// A curve has at most one point in each of this many columns.
const COLUMNS: f64 = 2400.0;
const MAX_TICK_INTERVALS: Nanos = 9;

const MINUTE: Nanos = 60 * SECOND;
const HOUR: Nanos = 60 * MINUTE;
const DAY: Nanos = 24 * HOUR;
/// The round lengths that may lie between two ticks.
const TICK_STEPS: [Nanos; 17] = [
    SECOND,
    2 * SECOND,
    5 * SECOND,
    10 * SECOND,
    20 * SECOND,
    30 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    DAY,
    7 * DAY,
    30 * DAY,
];

#[derive(Clone, Copy, Serialize)]
pub(super) struct TimeAxis {
    pub start: Nanos,
    pub end: Nanos,
}

impl TimeAxis {
    pub fn of(timeline: &Timeline) -> TimeAxis {
        let end = timeline.span.end.max(SECOND);
        // A log gets room at both ends, since its first and last lines are often losses.
        let margin = if is_of_run(timeline) { 0 } else { end / 40 };
        TimeAxis { start: -margin, end: end + margin }
    }

    pub fn x(self, time: Nanos) -> f64 {
        let from_start = time.clamp(self.start, self.end) - self.start;
        rounded(100.0 * from_start as f64 / (self.end - self.start) as f64)
    }

    pub fn column(self, time: Nanos) -> u32 {
        (self.x(time) / 100.0 * COLUMNS) as u32
    }

    /// A run's ticks count seconds from its start. A log's fall on round times of day.
    pub fn ticks(self, timeline: &Timeline) -> Vec<Tick> {
        let shortest_step = (self.end - self.start) / MAX_TICK_INTERVALS;
        let round_step = TICK_STEPS.into_iter().find(|&step| step >= shortest_step);
        let step = round_step.unwrap_or(shortest_step);
        let origin = if is_of_run(timeline) { 0 } else { timeline.origin.as_nanosecond() as Nanos };
        let label = |time: Nanos| {
            if is_of_run(timeline) {
                return format!("{} s", time / SECOND);
            }
            let format = if step >= 3 * HOUR { "%m-%d %H:%M" } else { "%H:%M:%S" };
            timeline.moment(time).strftime(format).to_string()
        };
        let round_times = (0..).map(|count| count * step - origin.rem_euclid(step));
        round_times
            .skip_while(|&time| time < self.start)
            .take_while(|&time| time <= self.end)
            .map(|time| Tick { at: self.x(time), label: label(time) })
            .collect()
    }
}
