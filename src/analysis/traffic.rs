//! What the history says besides linearizability: counts, latency, and when no write succeeded.

use std::collections::BTreeMap;
use std::ops::Range;

use hdrhistogram::Histogram;

use crate::bundle::{Counts, Operation};
use crate::history::event::{EventKind, Function, Nanos, SECOND};

/// A pause in successful writes counts from this length,
const SHORTEST_GAP: Nanos = SECOND;
/// or, in a slow workload, from this many usual intervals between writes.
const GAP_INTERVALS: Nanos = 20;

#[derive(Default)]
pub(crate) struct Traffic {
    pub counts: Counts,
    pub seconds: Vec<Second>,
    /// When clients could not write.
    pub write_gaps: Vec<Range<Nanos>>,
    /// When the latest successful read and write were called.
    pub last_read: Option<Nanos>,
    pub last_write: Option<Nanos>,
}

/// The operations of one kind that completed in one second.
pub(crate) struct Second {
    pub second: i64,
    pub f: Function,
    pub counts: Counts,
    /// The median, 99th percentile and greatest of the successful ones' latencies.
    pub latency: Option<[Nanos; 3]>,
}

/// Takes operations in order of completion, and holds only the current second's latencies.
#[derive(Default)]
pub(super) struct Meter {
    traffic: Traffic,
    second: i64,
    current: BTreeMap<Function, (Counts, Histogram<u32>)>,
    /// The latest successful write, or the first attempt.
    written: Option<Nanos>,
    attempted: Nanos,
    writes: Nanos,
    first_write: Nanos,
}

impl Meter {
    pub fn add(&mut self, operation: &Operation) {
        let (invoke, outcome) = (&operation.invoke, operation.outcome());
        self.traffic.counts.add(outcome);
        let Some(completion) = &operation.completion else { return };
        if completion.time / SECOND != self.second {
            self.close_second();
            self.second = completion.time / SECOND;
        }
        let histogram =
            || Histogram::new(3).expect("three significant figures are within its range");
        let (counts, latencies) =
            self.current.entry(invoke.f).or_insert_with(|| (Counts::default(), histogram()));
        counts.add(outcome);
        if outcome == EventKind::Ok {
            let _ = latencies.record(completion.time.saturating_sub(invoke.time).max(0) as u64);
            let last = if invoke.f == Function::Read {
                &mut self.traffic.last_read
            } else {
                &mut self.traffic.last_write
            };
            *last = Some(invoke.time).max(*last);
        }
        if invoke.f == Function::Read {
            return;
        }
        if self.written.is_none() {
            (self.written, self.first_write) = (Some(invoke.time), invoke.time);
        }
        self.attempted = completion.time;
        if outcome == EventKind::Ok {
            self.writes += 1;
            self.end_gap();
        }
    }

    fn end_gap(&mut self) {
        let gap = self.written.replace(self.attempted).map(|since| since..self.attempted);
        self.traffic.write_gaps.extend(gap.filter(|gap| gap.end - gap.start >= SHORTEST_GAP));
    }

    fn close_second(&mut self) {
        for (f, (counts, latencies)) in std::mem::take(&mut self.current) {
            let latency = (!latencies.is_empty())
                .then(|| [0.5, 0.99, 1.0].map(|share| latencies.value_at_quantile(share) as Nanos));
            self.traffic.seconds.push(Second { second: self.second, f, counts, latency });
        }
    }

    pub fn finish(mut self) -> Traffic {
        self.close_second();
        self.end_gap();
        let idle: Nanos = self.traffic.write_gaps.iter().map(|gap| gap.end - gap.start).sum();
        let usual = (self.attempted - self.first_write - idle) / self.writes.max(1);
        self.traffic.write_gaps.retain(|gap| gap.end - gap.start >= GAP_INTERVALS * usual);
        self.traffic
    }
}

impl Traffic {
    pub fn unavailable(&self) -> Nanos {
        self.write_gaps.iter().map(|gap| gap.end - gap.start).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::event::{Event, MILLISECOND};

    fn gaps(writes: impl Iterator<Item = (Nanos, EventKind)>) -> Vec<(Nanos, Nanos)> {
        let mut meter = Meter::default();
        for (milliseconds, kind) in writes {
            let line = r#"{"index":0,"time":0,"process":0,"type":"invoke","f":"write","key":"k","value":1,"node":"n","system":"s"}"#;
            let invoke =
                Event { time: milliseconds * MILLISECOND, ..serde_json::from_str(line).unwrap() };
            meter.add(&Operation { completion: Some(Event { kind, ..invoke.clone() }), invoke });
        }
        meter
            .finish()
            .write_gaps
            .iter()
            .map(|gap| (gap.start / MILLISECOND, gap.end / MILLISECOND))
            .collect()
    }

    #[test]
    fn a_gap_runs_from_one_successful_write_to_the_next() {
        let outcome =
            |time| if (2001..5000).contains(&time) { EventKind::Info } else { EventKind::Ok };
        assert_eq!(gaps((0..8000).step_by(10).map(|time| (time, outcome(time)))), [(2000, 5000)]);
        assert_eq!(gaps((0..4000).step_by(10).map(|time| (time, outcome(time)))), [(2000, 3990)]);
    }

    #[test]
    fn steady_writes_leave_no_gap_even_when_slow() {
        assert_eq!(gaps((0..8000).step_by(10).map(|time| (time, EventKind::Ok))), []);
        assert_eq!(gaps((0..100).map(|nth| (nth / 2 * 1500 + nth % 2 * 300, EventKind::Ok))), []);
    }
}
