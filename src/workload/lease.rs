//! `lease`: a lease is granted through one node, used through every other, and then revoked or
//! watched until it expires.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ClaimOutcome, Generator, Lease, LeaseOp, Op, Process, Session};
use crate::checker::NO_LEASE;
use crate::history::event::{Event, Function};

/// How often a key is looked at in one TTL.
const LOOKS: u32 = 10;
/// After the last turn, a key is watched for this many lifetimes, and a little more.
const LIFETIMES: u32 = 3;
const GRACE: Duration = Duration::from_secs(3);

pub(super) struct Expiry;

#[async_trait]
impl Generator for Expiry {
    async fn turn(&self, process: &mut Process<'_>) {
        let revokes = process.rng.u8(..3) == 0;
        if live(process, revokes).await.is_none() {
            process.session.pause(process.session.profile.ttl / LOOKS).await;
        }
    }

    async fn finish(&self, session: &Session) {
        live(&mut session.process(0), true).await;
    }
}

async fn live(process: &mut Process<'_>, revokes: bool) -> Option<()> {
    let (session, key) = (process.session, format!("l{}", process.session.value()));
    let lease = process.grant(&key).await?;
    process.next_node();
    // A claim that timed out may land, so its key is watched all the same.
    process.claim(&key, &key, &lease).await;
    for _ in 0..session.store.nodes.len() {
        process.next_node();
        let leases = process.client();
        let describe = |known: &bool, event: &mut Event| {
            if !known {
                event.refuse(NO_LEASE);
            }
        };
        process
            .perform(
                Function::Renew,
                &key,
                Value::Null,
                leases.call::<bool>(Op::Lease(LeaseOp::Renew(&lease))),
                describe,
            )
            .await;
        session.pause(lease.ttl / LOOKS).await;
    }
    process.read(&key).await;
    if revokes {
        process.revoke(&key, &lease).await;
    }
    let mut end = None;
    while end.is_none_or(|end| Instant::now() < end) {
        process.next_node();
        if process.read(&key).await.is_some_and(|seen| seen.value.is_none())
            || !session.pause(lease.ttl / LOOKS).await
        {
            break;
        }
        if session.stop.is_cancelled() {
            end.get_or_insert(Instant::now() + LIFETIMES * lease.lifetime + GRACE);
        }
    }
    Some(())
}

impl Process<'_> {
    pub(super) async fn grant(&mut self, key: &str) -> Option<Lease> {
        let request = self
            .client()
            .call::<Lease>(Op::Lease(LeaseOp::Grant { ttl: self.session.profile.ttl }));
        let describe = |lease: &Lease, event: &mut Event| {
            let [ttl, lifetime] = [lease.ttl, lease.lifetime].map(|time| time.as_millis() as u64);
            event.value = json!({"id": lease.id, "ttl_ms": ttl, "lifetime_ms": lifetime});
        };
        self.perform(Function::Grant, key, Value::Null, request, describe).await
    }

    /// Claims the store's key `held`, as an operation on `key`. Returns the fencing token.
    pub(super) async fn claim(&mut self, key: &str, held: &str, lease: &Lease) -> Option<u64> {
        let value = self.session.value();
        let request = self.client().call::<ClaimOutcome>(Op::Lease(LeaseOp::Claim {
            key: held,
            lease,
            value,
        }));
        let describe = |claim: &ClaimOutcome, event: &mut Event| match claim {
            ClaimOutcome::Won(_) => {}
            ClaimOutcome::Held => event.refuse("held"),
            ClaimOutcome::NoLease => event.refuse(NO_LEASE),
        };
        match self.perform(Function::Claim, key, json!(value), request, describe).await? {
            ClaimOutcome::Won(token) => Some(token),
            _ => None,
        }
    }

    pub(super) async fn revoke(&mut self, key: &str, lease: &Lease) -> Option<()> {
        let request = self.client().call::<()>(Op::Lease(LeaseOp::Revoke(lease)));
        self.perform(Function::Revoke, key, Value::Null, request, |(), _| {}).await
    }
}
