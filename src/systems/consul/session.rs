//! Consul's sessions, as leases.
//!
//! They belong to a catalog node of the run's own, with no health check. On a server's node, a
//! fault on that server would rightly end them before their time.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Kv, REFUSALS, applied};
use crate::systems::http::{Api, Response, send};
use crate::workload::{ClaimOutcome, Lease, LeaseOp, OpResult, Reply};

fn node(prefix: &str) -> String {
    prefix.replace('/', "-")
}

async fn put(api: &Api, path: &str, body: Value) -> Reply<Response> {
    send(api.request(Method::PUT, &format!("/v1/{path}")).body(body.to_string())).await
}

/// Says whether it worked, or else was denied with this status and text.
fn worked(response: &Response, denial: (u16, &str)) -> Reply<bool> {
    match response.status {
        200 => Ok(true),
        status if status == denial.0 && response.body.contains(denial.1) => Ok(false),
        _ => Err(response.trouble(&REFUSALS)),
    }
}

impl Kv {
    pub(super) async fn invoke_lease(&self, op: LeaseOp<'_>) -> Reply<OpResult> {
        match op {
            LeaseOp::Prepare => self.prepare().await.map(OpResult::from),
            LeaseOp::Grant { ttl } => self.grant(ttl).await.map(OpResult::from),
            LeaseOp::Renew(lease) => self.renew(lease).await.map(OpResult::from),
            LeaseOp::Revoke(lease) => self.revoke(lease).await.map(OpResult::from),
            LeaseOp::Claim { key, lease, value } => {
                self.claim(key, lease, value).await.map(OpResult::from)
            }
            LeaseOp::WriteFenced { lock, lease, token, key, value } => {
                self.write_fenced(lock, lease, token, key, value).await.map(OpResult::from)
            }
        }
    }

    async fn prepare(&self) -> Reply<()> {
        let node = json!({"Node": node(&self.prefix), "Address": "127.0.0.1"});
        applied(&put(&self.api, "catalog/register", node).await?).map(drop)
    }

    async fn grant(&self, ttl: Duration) -> Reply<Lease> {
        let session = json!({
            "Node": node(&self.prefix), "Checks": [], "NodeChecks": [],
            "TTL": format!("{}ms", ttl.as_millis()), "Behavior": "delete", "LockDelay": "1ms",
        });
        let response = put(&self.api, "session/create", session).await?;
        let created: Value = response.json().unwrap_or_default();
        let id = created["ID"].as_str().ok_or_else(|| response.trouble(&REFUSALS))?;
        Ok(Lease { id: id.to_owned(), ttl, lifetime: 2 * ttl })
    }

    async fn renew(&self, lease: &Lease) -> Reply<bool> {
        worked(
            &put(&self.api, &format!("session/renew/{}", lease.id), Value::Null).await?,
            (404, "not found"),
        )
    }

    async fn revoke(&self, lease: &Lease) -> Reply<()> {
        applied(&put(&self.api, &format!("session/destroy/{}", lease.id), Value::Null).await?)
            .map(drop)
    }

    async fn claim(&self, key: &str, lease: &Lease, value: u64) -> Reply<ClaimOutcome> {
        let response = self.put(key, &format!("?acquire={}", lease.id), value).await?;
        Ok(match worked(&response, (500, "invalid session"))? {
            true if applied(&response)? => ClaimOutcome::Won(0),
            true => ClaimOutcome::Held,
            false => ClaimOutcome::NoLease,
        })
    }

    async fn write_fenced(
        &self,
        lock: &str,
        lease: &Lease,
        _: u64,
        key: &str,
        value: u64,
    ) -> Reply<bool> {
        let fence = json!({"Verb": "check-session", "Key": self.name(lock), "Session": lease.id});
        worked(
            &self.transact([fence, self.set(key, value)].into_iter()).await?,
            (409, "\"OpIndex\""),
        )
    }
}

/// Removes the catalog nodes of runs with this prefix, and so their sessions.
pub(super) async fn purge(api: &Api, prefix: &str) -> Reply<()> {
    let listed: Vec<Value> =
        send(api.request(Method::GET, "/v1/catalog/nodes")).await?.accepted()?.json()?;
    for name in listed.iter().filter_map(|node| node["Node"].as_str()) {
        if name.starts_with(&node(prefix)) {
            put(api, "catalog/deregister", json!({"Node": name})).await?.accepted()?;
        }
    }
    Ok(())
}
