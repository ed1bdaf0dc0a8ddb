//! Consul's sessions, as leases.
//!
//! The sessions belong to a catalog node that the run registers, which has no health check. If
//! they belonged to a server's node, a fault on that server would rightly end them early.

use std::time::Duration;

use serde_json::{Value, json};

use super::kv::{KvApi, REFUSALS, was_applied};
use crate::systems::http::{Api, Response};
use crate::workload::{ClaimOutcome, Lease, LeaseOp, OpResult, Reply};

pub(super) async fn invoke(kv: &KvApi, op: LeaseOp<'_>) -> Reply<OpResult> {
    let api = &kv.api;
    match op {
        LeaseOp::Prepare => {
            let node = json!({"Node": catalog_node(&kv.prefix), "Address": "127.0.0.1"});
            was_applied(&api.put("/v1/catalog/register", node).await?)?;
            Ok(OpResult::Done(()))
        }
        LeaseOp::Grant { ttl } => grant(kv, ttl).await.map(OpResult::from),
        LeaseOp::Renew(lease) => {
            let response = api.put(&format!("/v1/session/renew/{}", lease.id), Value::Null).await?;
            succeeded_unless(&response, 404, "not found").map(OpResult::LeaseHeld)
        }
        LeaseOp::Revoke(lease) => {
            let path = format!("/v1/session/destroy/{}", lease.id);
            was_applied(&api.put(&path, Value::Null).await?)?;
            Ok(OpResult::Done(()))
        }
        LeaseOp::Claim { key, lease, value } => {
            claim(kv, key, lease, value).await.map(OpResult::from)
        }
        LeaseOp::WriteFenced { lock, lease, key, value, .. } => {
            let lock = kv.full_key(lock);
            let fence = json!({"Verb": "check-session", "Key": lock, "Session": lease.id});
            let response = kv.transact([fence, kv.set_operation(key, value)].into_iter()).await?;
            succeeded_unless(&response, 409, "\"OpIndex\"").map(OpResult::LeaseHeld)
        }
    }
}

/// The name of the catalog node for the run whose keys have this prefix.
fn catalog_node(prefix: &str) -> String {
    prefix.replace('/', "-")
}

/// True for a success, and false for a denial with this status and text.
pub(super) fn succeeded_unless(
    response: &Response,
    denial_status: u16,
    denial_text: &str,
) -> Reply<bool> {
    if response.status == 200 {
        Ok(true)
    } else if response.status == denial_status && response.body.contains(denial_text) {
        Ok(false)
    } else {
        Err(response.error(&REFUSALS))
    }
}

async fn grant(kv: &KvApi, ttl: Duration) -> Reply<Lease> {
    let session = json!({
        "Node": catalog_node(&kv.prefix),
        "Checks": [],
        "NodeChecks": [],
        "TTL": format!("{}ms", ttl.as_millis()),
        "Behavior": "delete",
        "LockDelay": "1ms",
    });
    let response = kv.api.put("/v1/session/create", session).await?;
    let created: Value = response.json().unwrap_or_default();
    let id = created["ID"].as_str().ok_or_else(|| response.error(&REFUSALS))?;
    // Consul ends a session after twice its TTL.
    Ok(Lease { id: id.to_owned(), ttl, lifetime: 2 * ttl })
}

async fn claim(kv: &KvApi, key: &str, lease: &Lease, value: u64) -> Reply<ClaimOutcome> {
    let response = kv.put(key, &format!("?acquire={}", lease.id), value).await?;
    if !succeeded_unless(&response, 500, "invalid session")? {
        return Ok(ClaimOutcome::NoLease);
    }
    // The session itself fences later writes, so the claim needs no token.
    Ok(if was_applied(&response)? { ClaimOutcome::Won(0) } else { ClaimOutcome::Held })
}

/// Removes the catalog nodes of the runs with this prefix, and with them their sessions.
pub(super) async fn purge(api: &Api, prefix: &str) -> Reply<()> {
    let nodes: Vec<Value> = api.get("/v1/catalog/nodes").await?.require_success()?.json()?;
    for name in nodes.iter().filter_map(|node| node["Node"].as_str()) {
        if name.starts_with(&catalog_node(prefix)) {
            api.put("/v1/catalog/deregister", json!({"Node": name})).await?.require_success()?;
        }
    }
    Ok(())
}
