//! Leases and locks through a client program.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::pool::ProcessPool;
use super::reply::{field, unfitting};
use crate::systems::drivers::key_space::KeySpace;
use crate::workload::{ClaimOutcome, Lease, LeaseOp, OpResult, Reply};

/// A longer time in a reply is taken to be a mistake, such as one in the wrong unit.
const LONGEST_LEASE: Duration = Duration::from_secs(100 * 24 * 3600);

/// The `value` of the reply to a claim.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ClaimReply {
    Won,
    Held,
    NoLease,
}

pub(super) async fn invoke(
    pool: &ProcessPool,
    keys: &KeySpace,
    op: LeaseOp<'_>,
) -> Reply<OpResult> {
    match op {
        LeaseOp::Prepare => Ok(OpResult::Done(())),
        LeaseOp::Grant { ttl } => {
            let reply = pool.perform(json!({"f": "grant", "ttl": ttl.as_secs_f64()})).await?;
            Ok(OpResult::Granted(Lease {
                id: field(&reply, "lease")?,
                ttl: seconds(&reply, "ttl")?,
                lifetime: seconds(&reply, "lifetime")?,
            }))
        }
        LeaseOp::Renew(lease) => {
            let reply = pool.perform(json!({"f": "renew", "lease": lease.id})).await?;
            field(&reply, "value").map(OpResult::LeaseHeld)
        }
        LeaseOp::Revoke(lease) => {
            pool.perform(json!({"f": "revoke", "lease": lease.id})).await?;
            Ok(OpResult::Done(()))
        }
        LeaseOp::Claim { key, lease, value } => {
            let key = keys.stored_name(key);
            let request = json!({"f": "claim", "key": key, "lease": lease.id, "value": value});
            let reply = pool.perform(request).await?;
            Ok(OpResult::Claim(match field(&reply, "value")? {
                ClaimReply::Won => ClaimOutcome::Won(reply["token"].as_u64().unwrap_or(0)),
                ClaimReply::Held => ClaimOutcome::Held,
                ClaimReply::NoLease => ClaimOutcome::NoLease,
            }))
        }
        LeaseOp::WriteFenced { lock, lease, token, key, value } => {
            let request = json!({
                "f": "write-fenced",
                "lock": keys.stored_name(lock),
                "lease": lease.id,
                "token": token,
                "key": keys.stored_name(key),
                "value": value,
            });
            field(&pool.perform(request).await?, "value").map(OpResult::LeaseHeld)
        }
    }
}

fn seconds(reply: &Value, name: &str) -> Reply<Duration> {
    let time = Duration::try_from_secs_f64(field(reply, name)?).ok();
    time.filter(|&time| !time.is_zero() && time <= LONGEST_LEASE)
        .ok_or_else(|| unfitting(reply, name))
}
