//! `lease`: a lease is granted through one node, used through every other, and then revoked or
//! watched until it expires.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::common::leases;
use crate::checker::{ModelKind, NO_LEASE};
use crate::config_error::Checked;
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::interface::{Generator, Workload};
use crate::workload::op::{Lease, LeaseOp, Op};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::Trial;

/// How often a lease's key is read, or the lease renewed, in one TTL.
const STEPS_PER_TTL: u32 = 10;
/// One lease in so many is revoked. The others expire.
const LEASES_PER_REVOKE: u8 = 3;
/// Once the clients are told to stop, a key is watched for this many of its lease's lifetimes, and
/// for the grace after them.
const LAST_LIFETIMES: u32 = 3;
const GRACE: Duration = Duration::from_secs(3);

#[derive(Deserialize, Serialize)]
pub(super) struct LeaseExpiry {
    #[serde(with = "humantime_serde")]
    ttl: Duration,
}

impl Workload for LeaseExpiry {
    const NEEDS: &'static [Ability] = &[Ability::Lease];
    const MODEL: ModelKind = ModelKind::Lease;
    const NEEDS_FRESH_READS: bool = true;

    fn validate(&self) -> Checked<()> {
        leases::validate_ttl(self.ttl)
    }
}

#[async_trait]
impl Generator for LeaseExpiry {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        leases::self_test(trial, key, self.ttl).await
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let revokes = process.rng.u8(..LEASES_PER_REVOKE) == 0;
        self.follow_one_lease(process, revokes).await;
    }

    async fn finish(&self, context: &Context) {
        self.follow_one_lease(&mut Process::on_first_node(context), true).await;
    }
}

impl LeaseExpiry {
    async fn follow_one_lease(&self, process: &mut Process<'_>, revokes: bool) {
        let context = process.context;
        let key = format!("l{}", context.unique_value());
        let Some(lease) = leases::grant(process, &key, self.ttl).await else {
            context.pause(self.ttl / STEPS_PER_TTL).await;
            return;
        };
        process.next_node();
        // A claim that timed out may land, so its key is watched all the same.
        leases::claim(process, &key, &key, &lease).await;
        for _ in 0..context.node_count() {
            process.next_node();
            renew(process, &key, &lease).await;
            context.pause(lease.ttl / STEPS_PER_TTL).await;
        }
        process.read(&key).await;
        if revokes {
            leases::revoke(process, &key, &lease).await;
        }
        read_until_gone(process, &key, &lease).await;
    }
}

async fn renew(process: &mut Process<'_>, key: &str, lease: &Lease) {
    let request = process.client().call::<bool>(Op::Lease(LeaseOp::Renew(lease)));
    let describe = |is_known: &bool, event: &mut Event| {
        if !is_known {
            event.refuse(NO_LEASE);
        }
    };
    process.perform(Call::change("renew", key, Value::Null), request, describe).await;
}

async fn read_until_gone(process: &mut Process<'_>, key: &str, lease: &Lease) {
    let context = process.context;
    let mut give_up_at = None;
    while give_up_at.is_none_or(|time| Instant::now() < time) {
        process.next_node();
        let is_gone = process.read(key).await.is_some_and(|seen| seen.value.is_none());
        if is_gone || !context.pause(lease.ttl / STEPS_PER_TTL).await {
            return;
        }
        if context.stop.is_cancelled() {
            give_up_at.get_or_insert(Instant::now() + LAST_LIFETIMES * lease.lifetime + GRACE);
        }
    }
}
