//! Sets of spans of time.

use std::ops::Range;

use rangemap::RangeSet;

use crate::time::Nanos;

/// Spans that overlap or touch are joined, and empty ones are dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(RangeSet<Nanos>);

impl Spans {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<Nanos>> {
        self.0.iter().cloned()
    }

    /// The parts of these spans that lie within `window`.
    pub fn within(&self, window: Range<Nanos>) -> impl Iterator<Item = Range<Nanos>> {
        let overlapping = (!window.is_empty()).then(|| self.0.overlapping(window.clone()));
        let clip =
            move |span: &Range<Nanos>| span.start.max(window.start)..span.end.min(window.end);
        overlapping.into_iter().flatten().map(clip)
    }

    /// How much of `window` these spans cover.
    pub fn time_within(&self, window: Range<Nanos>) -> Nanos {
        self.within(window).map(|span| length(&span)).sum()
    }

    /// The parts of `window` that these spans leave uncovered.
    pub fn gaps(&self, window: Range<Nanos>) -> Vec<Range<Nanos>> {
        if window.is_empty() { Vec::new() } else { self.0.gaps(&window).collect() }
    }

    /// The moment by which `time` has passed since `start`, not counting these spans.
    pub fn deadline(&self, start: Nanos, time: Nanos) -> Nanos {
        let mut deadline = start.saturating_add(time);
        for span in self.within(start..Nanos::MAX) {
            if span.start < deadline {
                deadline = deadline.saturating_add(length(&span));
            }
        }
        deadline
    }
}

impl FromIterator<Range<Nanos>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<Nanos>>>(spans: I) -> Spans {
        Spans(spans.into_iter().filter(|span| !span.is_empty()).collect())
    }
}

pub(crate) fn length(span: &Range<Nanos>) -> Nanos {
    span.end.saturating_sub(span.start).max(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_moves_by_the_spans_that_begin_before_it() {
        let stalls: Spans = [0..12, 15..20, 24..30, 50..60, 7..7].into_iter().collect();
        assert_eq!(stalls.deadline(10, 10), 33);
        assert_eq!(stalls.deadline(30, 10), 40);
        assert_eq!(stalls.time_within(10..26), 9);
        assert_eq!(stalls.gaps(10..26), [12..15, 20..24]);
    }
}
