//! A lease is known to every node, and its key lives neither less nor much longer than it does.
//!
//! Renewals bypass the log, and a new leader starts every timer afresh. So a renewal counts, and a
//! lease must expire, only in calm times.

use std::ops::Range;

use serde::Deserialize;

use super::{Error, Found, NO_LEASE, Op, Outcome, ViolationKind};
use crate::checker::describe::duration;
use crate::history::Payload;

/// For the server to notice an expiry, and to commit it.
const SLACK: i64 = 1_500_000_000;

#[derive(Deserialize)]
struct Terms {
    ttl_ms: u32,
    lifetime_ms: u32,
}

fn times(op: &Op) -> Range<i64> {
    op.call_time.get().unwrap_or(0)..op.ret_time.get().unwrap_or(i64::MAX)
}

pub(super) fn check(lease: &[Op], calm: &[Range<i64>], found: &mut Found) -> Result<(), Error> {
    let Some(&grant) = lease.iter().find(|op| op.is_ok("grant")) else { return Ok(()) };
    let terms: Terms = grant.value()?;
    let [ttl, lifetime] = [terms.ttl_ms, terms.lifetime_ms].map(|time| i64::from(time) * 1_000_000);
    let calm_around = |op: &Op| {
        calm.iter().find(|calm| calm.start <= times(op).start && times(op).end <= calm.end)
    };
    let spoken = |time: i64| duration(time as f64);

    for &op in lease.iter().filter(|op| grant.precedes(op)) {
        let before = |f: &'static str| {
            lease.iter().filter(move |other| {
                other.call < op.ret && other.position != op.position && other.is(f)
            })
        };
        let renewal = before("renew")
            .rfind(|renew| renew.precedes(&op) && calm_around(renew).is_some())
            .unwrap_or(&grant);
        let age = times(&op).end.saturating_sub(times(renewal).start);
        let is_alive = age < ttl && before("revoke").all(|revoke| revoke.outcome == Outcome::Fail);
        let promise = || {
            let verb = if renewal.is("grant") { "granted" } else { "renewed" };
            format!(
                "only {} after it was {verb} {} for {}",
                spoken(age),
                renewal.place(),
                spoken(ttl)
            )
        };
        if op.history.values.name(op.error).as_deref() == Some(NO_LEASE)
            && is_alive
            && calm_around(&op).is_some()
        {
            let text = format!("The lease was denied {}, {}.", op.place(), promise());
            found.violation(ViolationKind::UnknownLease, &[op, *renewal], text);
        }
        let Some(&claim) =
            before("claim").find(|claim| claim.precedes(&op)).filter(|_| op.is_ok("read"))
        else {
            continue;
        };
        found.tested = true;
        if op.value == Payload::NULL {
            if is_alive {
                let text =
                    format!("A read {} found the lease's key gone, {}.", op.place(), promise());
                found.violation(ViolationKind::EarlyExpiry, &[op, claim, *renewal], text);
            }
        } else if let Some(&revoke) = before("revoke").find(|revoke| revoke.precedes(&op)) {
            let text = format!(
                "A read {} found the key after its lease was revoked {}.",
                op.place(),
                revoke.place()
            );
            found.violation(ViolationKind::LateExpiry, &[op, revoke], text);
        } else if let Some(calm) = calm_around(&op) {
            let latest = before("renew").next_back().unwrap_or(&grant);
            // Each renewal that timed out may land just before the lease would have ended.
            let lives =
                1 + before("renew").filter(|renew| renew.outcome == Outcome::Info).count() as i64;
            let idle = times(&op).start.saturating_sub(times(latest).end.max(calm.start));
            if idle > lives.saturating_mul(lifetime).saturating_add(SLACK) {
                let text = format!(
                    "A read {} still found the key after {} with one leader, no fault and no renewal. The lease was for {}, and is documented to last {} at most.",
                    op.place(),
                    spoken(idle),
                    spoken(ttl),
                    spoken(lifetime)
                );
                found.violation(ViolationKind::LateExpiry, &[op, *latest], text);
            }
        }
    }
    Ok(())
}
