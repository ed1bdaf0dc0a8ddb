//! The counter check: each read lies between the least and the most that the adds allow.
//!
//! An add that was acknowledged before a read began must be counted. One that timed out, or that
//! overlaps the read, may be. Jepsen's `counter` checker has the same bounds, without decrements.

use serde::Serialize;

use super::budget::Budget;
use super::check::{Check, Findings};
#[cfg(feature = "controller")]
use super::check::{PassClaim, RunCoverage};
use super::common::collector::Collector;
use super::common::jepsen;
use super::common::recorded_op::RecordedOp;
use super::describe;
use super::error::Error;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::Totals;
use super::report::ViolationKind::{self, WrongCount};
use super::shape::HistoryShape;
use crate::history::{FINAL_MODE, History, Outcome, Payload};

pub(super) struct CounterCheck;

impl Check for CounterCheck {
    fn name(&self) -> &'static str {
        "counter"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[WrongCount]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("add") && shape.reads.has_number
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let start = match &options.init {
            Some(init) => init.as_i64().ok_or_else(|| Error::new(INIT_IS_A_NUMBER))?,
            None => 0,
        };
        let counters = jepsen::by_key(history, self.name(), &["add"])?;
        let mut collector = Collector::new(options, budget);
        let mut counts = Counts::default();
        for ops in &counters {
            if collector.is_out_of_time() {
                break;
            }
            let adds = Adds::new(ops, start.into())?;
            let reads = jepsen::successful_reads(ops);
            // A test that marks its final reads promises only that the counter converges.
            let only_converges = reads.iter().any(|read| read.has_mode(FINAL_MODE))
                && !options.demands_fresh_reads();
            for read in reads {
                counts.reads += 1;
                let may_lag = only_converges && !read.has_mode(FINAL_MODE);
                check_read(read, &adds, may_lag, &mut counts, &mut collector)?;
            }
        }
        let findings = collector.finish(self.name(), counters.len());
        Ok(Findings { totals: Some(Totals::new(&counts, counts.summary())), ..findings })
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Did("counted every acknowledged add")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, _: &Report) -> String {
        "showed a count that the adds do not allow".to_owned()
    }
}

const INIT_IS_A_NUMBER: &str = "--init for a counter is a whole number, such as 0";

#[derive(Default, Serialize)]
struct Counts {
    reads: usize,
    wrong_reads: usize,
    /// The reads that were out of bounds, but were allowed to lag.
    stale_reads: usize,
}

impl Counts {
    fn summary(&self) -> String {
        let mut summary = format!("{} of {} reads out of bounds", self.wrong_reads, self.reads);
        if self.stale_reads > 0 {
            summary += &format!(", beside {} stale ones before the final reads", self.stale_reads);
        }
        summary
    }
}

/// What some adds come to, with the two directions apart.
#[derive(Clone, Copy, Default)]
struct Sums {
    increments: i128,
    decrements: i128,
}

/// Adds in the order of one of their events, each with the sums up to and including it.
struct RunningSums<'a>(Vec<(u32, RecordedOp<'a>, Sums)>);

impl<'a> RunningSums<'a> {
    /// Takes each add with the rank of its event and its amount.
    fn new(adds: impl Iterator<Item = (u32, RecordedOp<'a>, i128)>) -> RunningSums<'a> {
        let mut adds: Vec<_> = adds.collect();
        adds.sort_unstable_by_key(|&(rank, _, _)| rank);
        let mut sums = Sums::default();
        let accumulate = |(rank, add, amount): (u32, RecordedOp<'a>, i128)| {
            sums.increments += amount.max(0);
            sums.decrements += amount.min(0);
            (rank, add, sums)
        };
        RunningSums(adds.into_iter().map(accumulate).collect())
    }

    /// The last add before the event of this rank, and the sums up to there.
    fn before(&self, rank: u32) -> (Option<RecordedOp<'a>>, Sums) {
        let count = self.0.partition_point(|&(own, _, _)| own < rank);
        self.0[..count].last().map_or((None, Sums::default()), |&(_, add, sums)| (Some(add), sums))
    }
}

/// The adds to one counter that did not fail.
struct Adds<'a> {
    start: i128,
    by_call: RunningSums<'a>,
    by_acknowledgement: RunningSums<'a>,
}

impl<'a> Adds<'a> {
    fn new(ops: &[RecordedOp<'a>], start: i128) -> Result<Adds<'a>, Error> {
        let mut adds = Vec::new();
        for &add in ops.iter().filter(|op| op.outcome != Outcome::Fail && op.is("add")) {
            adds.push((add, whole_number(add, "an add to a counter has")?));
        }
        let acknowledged = adds.iter().filter(|(add, _)| add.outcome == Outcome::Ok);
        Ok(Adds {
            start,
            by_call: RunningSums::new(adds.iter().map(|&(add, amount)| (add.call, add, amount))),
            by_acknowledgement: RunningSums::new(
                acknowledged.map(|&(add, amount)| (add.ret, add, amount)),
            ),
        })
    }
}

fn check_read(
    read: RecordedOp,
    adds: &Adds,
    may_lag: bool,
    counts: &mut Counts,
    collector: &mut Collector,
) -> Result<(), Error> {
    // A counter that nothing has been added to may not exist yet.
    let is_absent = read.value == Payload::NULL;
    let seen =
        if is_absent { adds.start } else { whole_number(read, "a read of a counter returns")? };
    let (last_acknowledged, certain) = adds.by_acknowledgement.before(read.call);
    let (_, possible) = adds.by_call.before(read.ret);
    let least = adds.start + certain.increments + possible.decrements;
    let most = adds.start + possible.increments + certain.decrements;
    collector.mark_exercised();
    if (least..=most).contains(&seen) {
        return Ok(());
    }
    let possible_with_lag = adds.start + possible.decrements..=adds.start + possible.increments;
    if may_lag && possible_with_lag.contains(&seen) {
        counts.stale_reads += 1;
        return Ok(());
    }
    counts.wrong_reads += 1;
    let allowed = if least == most { least.to_string() } else { format!("from {least} to {most}") };
    let text = format!(
        "A read {} returned {}, but the counter had to be {allowed}: it started at {}, and the \
         adds that were acknowledged before the read began come to {}.",
        read.place(),
        describe::json(&read.json_value()),
        adds.start,
        certain.increments + certain.decrements,
    );
    let shown: Vec<RecordedOp> = [read].into_iter().chain(last_acknowledged).collect();
    collector.violation(WrongCount, &shown, text);
    Ok(())
}

/// The operation's value. `subject` begins the error, which goes on with "a whole number".
fn whole_number(op: RecordedOp, subject: &str) -> Result<i128, Error> {
    let json = op.json_value();
    let number = json.as_number().and_then(serde_json::Number::as_i128);
    number.ok_or_else(|| {
        Error::at(&op, format!("{subject} a whole number, not {}", describe::json(&json)))
    })
}
