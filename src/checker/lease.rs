//! The lease check: a lease is known to every node, and its key lives neither less nor much longer
//! than the lease does.
//!
//! Renewals bypass the log, and a new leader starts every timer afresh. So a renewal counts, and a
//! lease must expire, only in a *calm* period: one with a single leader and no fault.

use std::ops::Range;

use serde::Deserialize;

use super::budget::Budget;
use super::check::{Check, Findings};
#[cfg(feature = "controller")]
use super::check::{PassClaim, RunCoverage};
use super::common::collector::Collector;
use super::common::provenance;
use super::common::recorded_op::{self, RecordedOp};
use super::describe;
use super::error::Error;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::ViolationKind::{
    self, EarlyExpiry, FailedWriteSeen, FutureValue, LateExpiry, UnknownLease, UnwrittenValue,
};
use super::shape::HistoryShape;
use crate::history::{History, Outcome, Payload};

/// The `error` with which a node denied a lease.
pub(crate) const NO_LEASE: &str = "no such lease";

/// The nanoseconds that a server gets to notice an expiry and to commit it.
const EXPIRY_SLACK: i64 = 1_500_000_000;

pub(super) struct LeaseCheck;

impl Check for LeaseCheck {
    fn name(&self) -> &'static str {
        "lease"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[UnknownLease, EarlyExpiry, LateExpiry, UnwrittenValue, FailedWriteSeen, FutureValue]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("grant")
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let leases = recorded_op::by_key(history);
        let mut collector = Collector::new(options, budget);
        provenance::check_reads(&leases, &mut collector);
        for ops in &leases {
            if let Some(lease) = Lease::new(ops, &options.calm)? {
                lease.check(&mut collector);
            }
        }
        Ok(collector.finish(self.name(), leases.len()))
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Did("kept every lease to its time")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        provenance::failure_phrase_or(report, "did not keep a lease to its time")
    }
}

/// The value of a `grant`.
#[derive(Deserialize)]
struct Terms {
    ttl_ms: u32,
    lifetime_ms: u32,
}

/// The operations on one lease. Times are in nanoseconds.
struct Lease<'a> {
    ops: &'a [RecordedOp<'a>],
    grant: RecordedOp<'a>,
    /// The least time that the lease lasts without a renewal.
    ttl: i64,
    /// The most time that the lease is documented to last without a renewal.
    lifetime: i64,
    calm_periods: &'a [Range<i64>],
}

/// Proof that a lease was alive throughout some operation.
struct ProofOfLife<'a> {
    /// The grant or the renewal that was still in force.
    renewal: RecordedOp<'a>,
    /// The time from the call of that renewal to the return of the operation.
    age: i64,
}

impl<'a> Lease<'a> {
    /// `None` if the lease was never granted.
    fn new(
        ops: &'a [RecordedOp<'a>],
        calm_periods: &'a [Range<i64>],
    ) -> Result<Option<Lease<'a>>, Error> {
        let Some(&grant) = ops.iter().find(|op| op.is_ok("grant")) else { return Ok(None) };
        let terms: Terms = grant.parse_value()?;
        let ttl = i64::from(terms.ttl_ms) * 1_000_000;
        let lifetime = i64::from(terms.lifetime_ms) * 1_000_000;
        Ok(Some(Lease { ops, grant, ttl, lifetime, calm_periods }))
    }

    fn check(&self, collector: &mut Collector) {
        for &op in self.ops.iter().filter(|op| self.grant.precedes(op)) {
            if collector.is_out_of_time() {
                return;
            }
            if op.has_error(NO_LEASE) {
                self.check_denial(op, collector);
            }
            if op.is_ok("read") {
                self.check_read(op, collector);
            }
        }
    }

    fn check_denial(&self, denied: RecordedOp<'a>, collector: &mut Collector) {
        if self.calm_period_around(&denied).is_some()
            && let Some(proof) = self.proof_of_life(denied)
        {
            let text = format!("The lease was denied {}, {}.", denied.place(), self.cite(&proof));
            collector.violation(UnknownLease, &[denied, proof.renewal], text);
        }
    }

    fn check_read(&self, read: RecordedOp<'a>, collector: &mut Collector) {
        // The key exists only once a claim has tied it to the lease.
        let Some(claim) = self.first_acknowledged_before("claim", read) else { return };
        collector.mark_exercised();
        if read.value == Payload::NULL {
            if let Some(proof) = self.proof_of_life(read) {
                let text = format!(
                    "A read {} found the lease's key gone, {}.",
                    read.place(),
                    self.cite(&proof)
                );
                collector.violation(EarlyExpiry, &[read, claim, proof.renewal], text);
            }
        } else if let Some(revoke) = self.first_acknowledged_before("revoke", read) {
            let text = format!(
                "A read {} found the key after its lease was revoked {}.",
                read.place(),
                revoke.place()
            );
            collector.violation(LateExpiry, &[read, revoke], text);
        } else {
            self.check_not_overdue(read, collector);
        }
    }

    /// Checks that a `read` which found the key did not come long after the lease had to expire.
    fn check_not_overdue(&self, read: RecordedOp<'a>, collector: &mut Collector) {
        let Some(calm) = self.calm_period_around(&read) else { return };
        let last_renewal = self.called_before_end_of("renew", read).next_back();
        let last_renewal = last_renewal.unwrap_or(self.grant);
        let idle_since = recorded_times(&last_renewal).end.max(calm.start);
        let idle = recorded_times(&read).start.saturating_sub(idle_since);

        // Each renewal that timed out may have landed just before the lease would have ended.
        let renewals = self.called_before_end_of("renew", read);
        let timed_out = renewals.filter(|renewal| renewal.outcome == Outcome::Info).count() as i64;
        let longest_life = self.lifetime.saturating_mul(1 + timed_out);
        if idle > longest_life.saturating_add(EXPIRY_SLACK) {
            let text = format!(
                "A read {} still found the key after {} with one leader, no fault and no renewal. \
                 The lease was for {}, and is documented to last {} at most.",
                read.place(),
                describe::duration(idle as f64),
                describe::duration(self.ttl as f64),
                describe::duration(self.lifetime as f64)
            );
            collector.violation(LateExpiry, &[read, last_renewal], text);
        }
    }

    /// `None` if the lease may have expired, or been revoked, before `op` returned.
    fn proof_of_life(&self, op: RecordedOp<'a>) -> Option<ProofOfLife<'a>> {
        let counts = |renewal: &RecordedOp| {
            renewal.precedes(&op) && self.calm_period_around(renewal).is_some()
        };
        let renewal = self.called_before_end_of("renew", op).rfind(counts).unwrap_or(self.grant);
        let age = recorded_times(&op).end.saturating_sub(recorded_times(&renewal).start);
        let mut revokes = self.called_before_end_of("revoke", op);
        let may_be_revoked = revokes.any(|revoke| revoke.outcome != Outcome::Fail);
        (age < self.ttl && !may_be_revoked).then_some(ProofOfLife { renewal, age })
    }

    /// `only 2 s after it was renewed on n1 (#7) for 3 s`
    fn cite(&self, proof: &ProofOfLife) -> String {
        let verb = if proof.renewal.is("grant") { "granted" } else { "renewed" };
        format!(
            "only {} after it was {verb} {} for {}",
            describe::duration(proof.age as f64),
            proof.renewal.place(),
            describe::duration(self.ttl as f64)
        )
    }

    /// The other operations named `f` that may have taken effect before `op` did.
    fn called_before_end_of(
        &self,
        f: &'static str,
        op: RecordedOp<'a>,
    ) -> impl DoubleEndedIterator<Item = RecordedOp<'a>> {
        let others = self.ops.iter().copied().filter(move |other| other.position != op.position);
        others.filter(move |other| other.call < op.ret && other.is(f))
    }

    fn first_acknowledged_before(&self, f: &str, op: RecordedOp) -> Option<RecordedOp<'a>> {
        self.ops.iter().copied().find(|other| other.precedes(&op) && other.is(f))
    }

    fn calm_period_around(&self, op: &RecordedOp) -> Option<&Range<i64>> {
        let times = recorded_times(op);
        self.calm_periods.iter().find(|calm| calm.start <= times.start && times.end <= calm.end)
    }
}

/// From the call to the return. A missing time widens the range, so it can prove nothing.
fn recorded_times(op: &RecordedOp) -> Range<i64> {
    op.call_time.get().unwrap_or(0)..op.ret_time.get().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checker::common::testing::{Judgement, judge_with};
    use crate::checker::report::Verdict;

    const PASS: Judgement = Ok(Verdict::Pass);

    /// Judges `lines` after a grant for 3 s, which may last 6 s. It is calm from the given second.
    fn after_grant(lines: &[&str], calm_from: i64) -> Judgement {
        let start = [
            r#"0 a grant l ok {"ttl_ms":3000,"lifetime_ms":6000}"#,
            "0 b claim l ok 1",
            "0 b read l ok 1",
        ];
        let calm = std::iter::once(calm_from * 1_000_000_000..i64::MAX).collect();
        judge_with(&LeaseCheck, &[&start, lines].concat(), &Options { calm, ..Options::default() })
    }

    #[test]
    fn a_key_lives_as_long_as_its_lease() {
        assert_eq!(after_grant(&["3.1 a read l ok null"], 0), PASS);
        assert_eq!(after_grant(&["2.9 a read l ok null"], 0), Err(EarlyExpiry));
    }

    #[test]
    fn a_renewal_counts_only_in_a_calm_period() {
        let renewed_but_gone = ["2 c renew l ok null", "4 a read l ok null"];
        assert_eq!(after_grant(&renewed_but_gone, 0), Err(EarlyExpiry));
        assert_eq!(after_grant(&renewed_but_gone, 3), PASS);
    }

    #[test]
    fn revoking_a_lease_removes_its_key() {
        assert_eq!(after_grant(&["1 a revoke l info null", "2 a read l ok null"], 0), PASS);
        assert_eq!(after_grant(&["1 a revoke l ok null", "2 a read l ok 1"], 0), Err(LateExpiry));
    }

    #[test]
    fn a_key_does_not_outlive_its_lease_by_much() {
        assert_eq!(after_grant(&["7 a read l ok 1"], 0), PASS);
        assert_eq!(after_grant(&["8 a read l ok 1"], 0), Err(LateExpiry));
        assert_eq!(after_grant(&["8 a read l ok 1"], 2), PASS);
        assert_eq!(after_grant(&["0 a renew l info null", "8 a read l ok 1"], 0), PASS);
    }

    #[test]
    fn no_node_denies_a_living_lease() {
        assert_eq!(after_grant(&["1 c renew l fail null no such lease"], 0), Err(UnknownLease));
        assert_eq!(after_grant(&["4 c renew l fail null no such lease"], 0), PASS);
    }
}
