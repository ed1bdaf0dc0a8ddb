//! etcd's leases. A claim is fenced by the revision at which it created its key.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Gateway, accept, call, integer, post};
use crate::systems::http::{Response, base64};
use crate::workload::{ClaimOutcome, Lease, LeaseOp, OpResult, Reply};

fn is_gone(response: &Response) -> bool {
    response.status != 200 && response.body.contains("requested lease not found")
}

impl Gateway {
    /// Writes `put` only if `lock` was created at `revision`, which is 0 for an absent key.
    async fn put_if(&self, lock: &str, revision: u64, put: Value) -> Reply<Response> {
        let compare = json!({"key": self.key(lock), "target": "CREATE", "result": "EQUAL", "create_revision": revision.to_string()});
        post(
            &self.api,
            "kv/txn",
            &json!({"compare": [compare], "success": [{"request_put": put}]}),
            true,
        )
        .await
    }
}

impl Gateway {
    pub(super) async fn invoke_lease(&self, op: LeaseOp<'_>) -> Reply<OpResult> {
        match op {
            LeaseOp::Prepare => Ok(OpResult::Done(())),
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

    async fn grant(&self, ttl: Duration) -> Reply<Lease> {
        let asked = json!({"TTL": ttl.as_secs().max(1).to_string()});
        let (response, body) = call(&self.api, "lease/grant", asked, true).await?;
        let (id, seconds) =
            body["ID"].as_str().zip(integer(&body["TTL"])).ok_or_else(|| response.unreadable())?;
        // A new leader adds an election timeout, and etcd grants no less than one and a half.
        let ttl = Duration::from_secs(seconds);
        Ok(Lease { id: id.to_owned(), ttl, lifetime: ttl * 5 / 3 })
    }

    async fn renew(&self, lease: &Lease) -> Reply<bool> {
        let response = post(&self.api, "lease/keepalive", &json!({"ID": lease.id}), true).await?;
        match response.json::<Value>() {
            Ok(body) if body["result"]["header"].is_object() => {
                Ok(integer(&body["result"]["TTL"]).is_some())
            }
            _ => Err(response.unreadable()),
        }
    }

    async fn revoke(&self, lease: &Lease) -> Reply<()> {
        let response = post(&self.api, "kv/lease/revoke", &json!({"ID": lease.id}), true).await?;
        if is_gone(&response) { Ok(()) } else { accept(response).map(drop) }
    }

    async fn claim(&self, key: &str, lease: &Lease, value: u64) -> Reply<ClaimOutcome> {
        let put = json!({"key": self.key(key), "value": base64(value), "lease": lease.id});
        let response = self.put_if(key, 0, put).await?;
        if is_gone(&response) {
            return Ok(ClaimOutcome::NoLease);
        }
        match accept(response)? {
            (_, body) if body["succeeded"] != true => Ok(ClaimOutcome::Held),
            (response, body) => integer(&body["header"]["revision"])
                .map(ClaimOutcome::Won)
                .ok_or_else(|| response.unreadable()),
        }
    }

    async fn write_fenced(
        &self,
        lock: &str,
        _: &Lease,
        token: u64,
        key: &str,
        value: u64,
    ) -> Reply<bool> {
        let put = json!({"key": self.key(key), "value": base64(value)});
        Ok(accept(self.put_if(lock, token, put).await?)?.1["succeeded"] == true)
    }
}
