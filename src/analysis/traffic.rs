//! What the history says besides its verdict: counts, latency, and when no write succeeded.

use std::collections::BTreeMap;
use std::ops::Range;

use hdrhistogram::Histogram;

use super::requests::{WATCH, only_reads};
use crate::bundle::Counts;
use crate::history::{History, Operation, Outcome};
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};

/// A shorter pause in successful writes is not a gap.
const SHORTEST_GAP: Nanos = SECOND;
/// In a slow workload, a gap must also last this many of the usual intervals between writes.
const GAP_INTERVALS: Nanos = 20;

/// The median, the 99th percentile and the maximum of successful operations' latencies.
type Percentiles = [Nanos; 3];

#[derive(Default)]
pub(crate) struct Traffic {
    pub counts: Counts,
    pub seconds: Vec<TrafficSecond>,
    /// Over the whole run.
    pub latency: Option<Percentiles>,
    /// When clients could not write, although the controller was running.
    pub write_gaps: Vec<Range<Nanos>>,
    /// When the latest successful read was called.
    pub last_read: Option<Nanos>,
    /// When the latest successful write was called.
    pub last_write: Option<Nanos>,
    /// The time of the history's last event.
    pub end: Nanos,
}

/// The operations of one function that completed in one second.
pub(crate) struct TrafficSecond {
    pub second: i64,
    pub f: String,
    pub counts: Counts,
    pub latency: Option<Percentiles>,
}

/// A [`TrafficSecond`] while it is being counted.
struct FunctionTally {
    f: String,
    counts: Counts,
    latencies: Latencies,
}

struct Latencies(Histogram<u32>);

impl Latencies {
    fn new() -> Latencies {
        Latencies(Histogram::new(3).expect("three significant figures are within its range"))
    }

    fn record(&mut self, operation: &Operation) {
        let latency = operation.ret_time.0.saturating_sub(operation.call_time.0).max(0);
        // The histogram grows as needed, and refuses only a latency of centuries.
        let _ = self.0.record(latency as u64);
    }

    fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.0.value_at_quantile(quantile) as Nanos;
        (!self.0.is_empty()).then(|| [0.5, 0.99, 1.0].map(at))
    }
}

impl Traffic {
    pub fn of(history: &History, controller_stalls: &Spans) -> Traffic {
        let mut traffic = Traffic::default();
        let mut completed: Vec<&Operation> = Vec::new();
        for operation in &history.operations {
            count(&mut traffic.counts, operation);
            if operation.ret_time.get().is_some() {
                completed.push(operation);
            }
        }
        completed.sort_by_key(|operation| operation.ret_time);

        let mut all_latencies = Latencies::new();
        for operations in completed.chunk_by(|a, b| second_of(a) == second_of(b)) {
            traffic.add_second(history, operations, &mut all_latencies);
        }
        traffic.latency = all_latencies.percentiles();

        let last_call = history.operations.last().and_then(|operation| operation.call_time.get());
        let last_completion = completed.last().map(|operation| operation.ret_time.0);
        traffic.end = last_call.max(last_completion).unwrap_or(0);

        let writes = completed.iter().filter(|operation| !only_reads(operation));
        let gaps = write_gaps(writes.map(|write| (write.ret_time.0, write.outcome == Outcome::Ok)));
        let while_running = gaps.into_iter().flat_map(|gap| controller_stalls.gaps(gap));
        traffic.write_gaps = while_running.filter(|gap| length(gap) >= SHORTEST_GAP).collect();
        traffic
    }

    /// Takes the operations that completed in one second, of which there is at least one.
    fn add_second(
        &mut self,
        history: &History,
        operations: &[&Operation],
        all_latencies: &mut Latencies,
    ) {
        let mut tallies = BTreeMap::new();
        for operation in operations {
            let tally = tallies.entry(operation.f.value()).or_insert_with(|| FunctionTally {
                f: history.values.label(operation.f.value()),
                counts: Counts::default(),
                latencies: Latencies::new(),
            });
            count(&mut tally.counts, operation);
            if operation.outcome == Outcome::Ok && tally.f != WATCH {
                tally.latencies.record(operation);
                all_latencies.record(operation);
                let last =
                    if only_reads(operation) { &mut self.last_read } else { &mut self.last_write };
                *last = operation.call_time.get().max(*last);
            }
        }
        self.seconds.extend(tallies.into_values().map(|tally| TrafficSecond {
            second: second_of(operations[0]),
            f: tally.f,
            counts: tally.counts,
            latency: tally.latencies.percentiles(),
        }));
    }

    /// For how long in all no write succeeded.
    pub fn unavailable(&self) -> Nanos {
        self.write_gaps.iter().map(length).sum()
    }
}

fn second_of(operation: &Operation) -> i64 {
    operation.ret_time.0 / SECOND
}

fn count(counts: &mut Counts, operation: &Operation) {
    match operation.outcome {
        Outcome::Ok => counts.ok += 1,
        Outcome::Fail | Outcome::Mismatch => counts.fail += 1,
        Outcome::Info => counts.info += 1,
    }
}

/// Takes when each write completed and whether it succeeded, in order of time.
fn write_gaps(writes: impl Iterator<Item = (Nanos, bool)>) -> Vec<Range<Nanos>> {
    let mut writes = writes.peekable();
    let Some(&(first, _)) = writes.peek() else { return Vec::new() };
    let mut gaps = Vec::new();
    let mut previous = first;
    let mut intervals = 0;
    while let Some((time, succeeded)) = writes.next() {
        // The last write ends a gap even if it failed, since nothing was tried after it.
        if succeeded || writes.peek().is_none() {
            if time - previous >= SHORTEST_GAP {
                gaps.push(previous..time);
            }
            previous = time;
            intervals += 1;
        }
    }
    let time_in_gaps: Nanos = gaps.iter().map(length).sum();
    let usual_interval = (previous - first - time_in_gaps) / intervals;
    gaps.retain(|gap| length(gap) >= GAP_INTERVALS * usual_interval);
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MILLISECOND;

    /// [`write_gaps`], in milliseconds.
    fn gaps(writes: impl Iterator<Item = (Nanos, bool)>) -> Vec<(Nanos, Nanos)> {
        let gaps = write_gaps(writes.map(|(time, succeeded)| (time * MILLISECOND, succeeded)));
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
