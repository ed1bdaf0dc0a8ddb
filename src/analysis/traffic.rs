//! What the history says besides its verdict: counts, latency, and when no write succeeded.

use std::collections::BTreeMap;
use std::ops::Range;

use hdrhistogram::Histogram;

use crate::bundle::Counts;
use crate::history::{History, Operation, Outcome, Symbol};
use crate::spans::Spans;
use crate::time::{Nanos, SECOND};

/// A pause in successful writes counts from this length,
const SHORTEST_GAP: Nanos = SECOND;
/// or, in a slow workload, from this many usual intervals between writes.
const GAP_INTERVALS: Nanos = 20;

#[derive(Default)]
pub(crate) struct Traffic {
    pub counts: Counts,
    pub seconds: Vec<Second>,
    /// Of the whole run, as in a [`Second`].
    pub latency: Option<[Nanos; 3]>,
    /// When clients could not write, although the controller was running.
    pub write_gaps: Vec<Range<Nanos>>,
    /// When the latest successful read and write were called.
    pub last_read: Option<Nanos>,
    pub last_write: Option<Nanos>,
    /// The time of the last event.
    pub end: Nanos,
}

/// The operations of one kind that completed in one second.
pub(crate) struct Second {
    pub second: i64,
    pub f: String,
    pub counts: Counts,
    /// The median, 99th percentile and greatest of the successful ones' latencies.
    pub latency: Option<[Nanos; 3]>,
}

fn count(counts: &mut Counts, operation: &Operation) {
    match operation.outcome {
        Outcome::Ok => counts.ok += 1,
        Outcome::Fail | Outcome::Mismatch => counts.fail += 1,
        Outcome::Info => counts.info += 1,
    }
}

/// Only what changes nothing has a read mode.
pub(super) fn only_reads(operation: &Operation) -> bool {
    operation.mode != Symbol::NONE || operation.function.is_read()
}

fn histogram() -> Histogram<u32> {
    Histogram::new(3).expect("three significant figures are within its range")
}

fn percentiles(latencies: &Histogram<u32>) -> Option<[Nanos; 3]> {
    (!latencies.is_empty())
        .then(|| [0.5, 0.99, 1.0].map(|share| latencies.value_at_quantile(share) as Nanos))
}

impl Traffic {
    pub fn of(history: &History, controller_stalls: &Spans) -> Traffic {
        let (mut traffic, mut all) = (Traffic::default(), histogram());
        history.operations.iter().for_each(|operation| count(&mut traffic.counts, operation));
        let mut completed: Vec<&Operation> = history
            .operations
            .iter()
            .filter(|operation| operation.ret_time.get().is_some())
            .collect();
        completed.sort_by_key(|operation| operation.ret_time);
        for operations in completed.chunk_by(|a, b| a.ret_time.0 / SECOND == b.ret_time.0 / SECOND)
        {
            let mut kinds = BTreeMap::new();
            for operation in operations {
                let new =
                    || (history.values.label(operation.f.value()), Counts::default(), histogram());
                let (f, counts, latencies) = kinds.entry(operation.f.value()).or_insert_with(new);
                count(counts, operation);
                // A watcher waits for news, so its time is no latency.
                if operation.outcome == Outcome::Ok && f != "watch" {
                    let latency =
                        operation.ret_time.0.saturating_sub(operation.call_time.0).max(0) as u64;
                    let _ = (latencies.record(latency), all.record(latency));
                    let last = if only_reads(operation) {
                        &mut traffic.last_read
                    } else {
                        &mut traffic.last_write
                    };
                    *last = operation.call_time.get().max(*last);
                }
            }
            let second = operations[0].ret_time.0 / SECOND;
            let row = |(f, counts, latencies)| Second {
                second,
                f,
                counts,
                latency: percentiles(&latencies),
            };
            traffic.seconds.extend(kinds.into_values().map(row));
        }
        let called = history.operations.last().and_then(|operation| operation.call_time.get());
        traffic.end =
            completed.last().map(|operation| operation.ret_time.0).max(called).unwrap_or(0);
        let writes = completed.iter().filter(|operation| !only_reads(operation));
        let gaps = gaps(writes.map(|write| (write.ret_time.0, write.outcome == Outcome::Ok)));
        let while_running = gaps.into_iter().flat_map(|gap| controller_stalls.gaps(gap));
        traffic.write_gaps =
            while_running.filter(|gap| gap.end - gap.start >= SHORTEST_GAP).collect();
        Traffic { latency: percentiles(&all), ..traffic }
    }

    pub fn unavailable(&self) -> Nanos {
        self.write_gaps.iter().map(|gap| gap.end - gap.start).sum()
    }
}

/// Takes when each write completed, and whether it succeeded.
fn gaps(writes: impl Iterator<Item = (Nanos, bool)>) -> Vec<Range<Nanos>> {
    let (mut writes, mut gaps, mut successes) = (writes.peekable(), Vec::new(), 0);
    let first = writes.peek().map_or(0, |&(time, _)| time);
    let mut since = first;
    while let Some((time, succeeded)) = writes.next() {
        if succeeded || writes.peek().is_none() {
            gaps.extend((time - since >= SHORTEST_GAP).then_some(since..time));
            (since, successes) = (time, successes + 1);
        }
    }
    let usual = (since - first - gaps.iter().map(|gap| gap.end - gap.start).sum::<Nanos>())
        / Nanos::max(successes, 1);
    gaps.retain(|gap| gap.end - gap.start >= GAP_INTERVALS * usual);
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MILLISECOND;

    fn gaps(writes: impl Iterator<Item = (Nanos, bool)>) -> Vec<(Nanos, Nanos)> {
        let gaps = super::gaps(
            writes.map(|(milliseconds, succeeded)| (milliseconds * MILLISECOND, succeeded)),
        );
        gaps.iter().map(|gap| (gap.start / MILLISECOND, gap.end / MILLISECOND)).collect()
    }

    #[test]
    fn a_gap_runs_from_one_successful_write_to_the_next() {
        let write = |time| (time, !(2001..5000).contains(&time));
        assert_eq!(gaps((0..8000).step_by(10).map(write)), [(2000, 5000)]);
        assert_eq!(gaps((0..4000).step_by(10).map(write)), [(2000, 3990)]);
    }

    #[test]
    fn steady_writes_leave_no_gap_even_when_slow() {
        assert_eq!(gaps((0..8000).step_by(10).map(|time| (time, true))), []);
        assert_eq!(gaps((0..100).map(|nth| (nth / 2 * 1500 + nth % 2 * 300, true))), []);
    }
}
