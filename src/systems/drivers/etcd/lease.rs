//! etcd's leases. A claim is fenced by the revision at which it created its key.

use std::time::Duration;

use serde_json::{Value, json};

use super::gateway::{Gateway, Leader, Success, call, created_at, integer, post, require_success};
use crate::systems::http::{Response, base64};
use crate::workload::{ClaimOutcome, Lease, LeaseOp, OpResult, Reply};

pub(super) async fn invoke(gateway: &Gateway, op: LeaseOp<'_>) -> Reply<OpResult> {
    match op {
        LeaseOp::Prepare => Ok(OpResult::Done(())),
        LeaseOp::Grant { ttl } => grant(gateway, ttl).await.map(OpResult::from),
        LeaseOp::Renew(lease) => renew(gateway, lease).await.map(OpResult::from),
        LeaseOp::Revoke(lease) => revoke(gateway, lease).await.map(OpResult::from),
        LeaseOp::Claim { key, lease, value } => {
            claim(gateway, key, lease, value).await.map(OpResult::from)
        }
        LeaseOp::WriteFenced { lock, token, key, value, .. } => {
            let put = json!({"key": gateway.encoded_key(key), "value": base64(value)});
            let reply = require_success(put_if_created_at(gateway, lock, token, put).await?)?;
            Ok(OpResult::LeaseHeld(reply.body["succeeded"] == true))
        }
    }
}

fn is_lease_unknown(response: &Response) -> bool {
    response.status != 200 && response.body.contains("requested lease not found")
}

/// Carries out `put` only if the key `lock` was created at `revision`, which is 0 if it is absent.
async fn put_if_created_at(
    gateway: &Gateway,
    lock: &str,
    revision: u64,
    put: Value,
) -> Reply<Response> {
    let condition = created_at(&gateway.encoded_key(lock), revision);
    let transaction = json!({"compare": [condition], "success": [{"request_put": put}]});
    post(&gateway.api, "kv/txn", transaction).await
}

async fn grant(gateway: &Gateway, ttl: Duration) -> Reply<Lease> {
    let request = json!({"TTL": ttl.as_secs().max(1).to_string()});
    let Success { response, body } =
        call(&gateway.api, "lease/grant", request, Leader::Required).await?;
    let id = body["ID"].as_str().ok_or_else(|| response.unreadable())?;
    let ttl = Duration::from_secs(integer(&body["TTL"]).ok_or_else(|| response.unreadable())?);
    // A new leader extends each lease by an election timeout. That is at most two thirds of the
    // TTL, because etcd grants no less than one and a half election timeouts.
    Ok(Lease { id: id.to_owned(), ttl, lifetime: ttl * 5 / 3 })
}

/// Returns whether etcd still knew the lease.
async fn renew(gateway: &Gateway, lease: &Lease) -> Reply<bool> {
    let response = post(&gateway.api, "lease/keepalive", json!({"ID": lease.id})).await?;
    let body: Value = response.json()?;
    if !body["result"]["header"].is_object() {
        return Err(response.unreadable());
    }
    Ok(integer(&body["result"]["TTL"]).is_some())
}

async fn revoke(gateway: &Gateway, lease: &Lease) -> Reply<()> {
    let response = post(&gateway.api, "kv/lease/revoke", json!({"ID": lease.id})).await?;
    if is_lease_unknown(&response) { Ok(()) } else { require_success(response).map(drop) }
}

async fn claim(gateway: &Gateway, key: &str, lease: &Lease, value: u64) -> Reply<ClaimOutcome> {
    let put = json!({"key": gateway.encoded_key(key), "value": base64(value), "lease": lease.id});
    let response = put_if_created_at(gateway, key, 0, put).await?;
    if is_lease_unknown(&response) {
        return Ok(ClaimOutcome::NoLease);
    }
    let Success { response, body } = require_success(response)?;
    if body["succeeded"] != true {
        return Ok(ClaimOutcome::Held);
    }
    let revision = integer(&body["header"]["revision"]).ok_or_else(|| response.unreadable())?;
    Ok(ClaimOutcome::Won(revision))
}
