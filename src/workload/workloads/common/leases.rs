//! The operations on leases that `lease` and `lock` both use, and their self-test.

use std::time::Duration;

use serde_json::{Value, json};

use crate::checker::NO_LEASE;
use crate::config_error::{Checked, require};
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::op::{ClaimOutcome, Lease, LeaseOp, Op};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::{PATIENCE, Trial};

/// This is far above any real test, and far below where sums of times overflow.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

pub(in crate::workload) fn validate_ttl(ttl: Duration) -> Checked<()> {
    require(ttl >= Duration::from_secs(1), "ttl", "give a TTL of at least \"1s\"")?;
    validate_length("ttl", ttl)
}

pub(in crate::workload) fn validate_length(key: &str, time: Duration) -> Checked<()> {
    require(time <= LONGEST, key, "use a time of at most 30 days")
}

/// Asks for a lease, as an operation on the history's `key`.
pub(in crate::workload) async fn grant(
    process: &mut Process<'_>,
    key: &str,
    ttl: Duration,
) -> Option<Lease> {
    let request = process.client().call::<Lease>(Op::Lease(LeaseOp::Grant { ttl }));
    let describe = |lease: &Lease, event: &mut Event| {
        let ttl = lease.ttl.as_millis() as u64;
        let lifetime = lease.lifetime.as_millis() as u64;
        event.value = json!({"id": lease.id, "ttl_ms": ttl, "lifetime_ms": lifetime});
    };
    process.perform(Call::change("grant", key, Value::Null), request, describe).await
}

/// Claims the store's key `claimed`, as an operation on the history's `key`. Returns the fencing
/// token if the claim was won.
pub(in crate::workload) async fn claim(
    process: &mut Process<'_>,
    key: &str,
    claimed: &str,
    lease: &Lease,
) -> Option<u64> {
    let value = process.context.unique_value();
    let op = Op::Lease(LeaseOp::Claim { key: claimed, lease, value });
    let request = process.client().call::<ClaimOutcome>(op);
    let describe = |outcome: &ClaimOutcome, event: &mut Event| match outcome {
        ClaimOutcome::Won(_) => {}
        ClaimOutcome::Held => event.refuse("held"),
        ClaimOutcome::NoLease => event.refuse(NO_LEASE),
    };
    match process.perform(Call::change("claim", key, json!(value)), request, describe).await? {
        ClaimOutcome::Won(token) => Some(token),
        ClaimOutcome::Held | ClaimOutcome::NoLease => None,
    }
}

pub(in crate::workload) async fn revoke(process: &mut Process<'_>, key: &str, lease: &Lease) {
    let call = Call::change("revoke", key, Value::Null);
    process.change(call, Op::Lease(LeaseOp::Revoke(lease))).await;
}

pub(in crate::workload) async fn self_test(
    trial: &mut Trial<'_>,
    lock: &str,
    ttl: Duration,
) -> Reply<()> {
    trial.call::<()>(Op::Lease(LeaseOp::Prepare)).await?;
    // A store may refuse the workload's TTL, which is best known before the run.
    let short: Lease = trial.call(Op::Lease(LeaseOp::Grant { ttl })).await?;
    trial.call::<()>(Op::Lease(LeaseOp::Revoke(&short))).await?;

    // These two leases must not expire during the test, even on a slow machine.
    let grant = Op::Lease(LeaseOp::Grant { ttl: ttl.max(PATIENCE) });
    let holder: Lease = trial.call(grant).await?;
    let rival: Lease = trial.call(grant).await?;
    let claim = |lease, value| Op::Lease(LeaseOp::Claim { key: lock, lease, value });
    let ClaimOutcome::Won(token) = trial.call(claim(&holder, 1)).await? else {
        trial.expect(false, "a claim on a new key was refused");
        return Ok(());
    };
    let rivals_claim: ClaimOutcome = trial.call(claim(&rival, 2)).await?;
    trial.expect(rivals_claim == ClaimOutcome::Held, "two leases held one key");
    let is_renewed: bool = trial.call(Op::Lease(LeaseOp::Renew(&holder))).await?;
    trial.expect(is_renewed, "a live lease could not be renewed");

    let guarded = format!("{lock}-guarded");
    let fenced_write = |value| {
        Op::Lease(LeaseOp::WriteFenced { lock, lease: &holder, token, key: &guarded, value })
    };
    let is_written: bool = trial.call(fenced_write(1)).await?;
    trial.expect(is_written, "a holder was fenced off");

    trial.call::<()>(Op::Lease(LeaseOp::Revoke(&holder))).await?;
    trial.call::<()>(Op::Lease(LeaseOp::Revoke(&rival))).await?;
    trial.expect_value(lock, None, "after its lease was revoked").await?;
    let is_written: bool = trial.call(fenced_write(2)).await?;
    trial.expect(!is_written, "a former holder was not fenced off");
    let late_claim: ClaimOutcome = trial.call(claim(&holder, 3)).await?;
    trial.expect(late_claim == ClaimOutcome::NoLease, "a revoked lease could claim a key");
    Ok(())
}
