//! etcd's key-value operations.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::gateway::{
    Gateway, Leader, Success, call, created_at, integer, items, key_and_revision, key_range,
};
use super::lease;
use super::watch::WatchStream;
use crate::systems::http::{Response, base64};
use crate::workload::{
    Access, CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher, optimistic,
};

pub(super) struct EtcdClient {
    pub gateway: Gateway,
    /// Reads come from the member's own copy.
    pub serializable: bool,
}

#[async_trait]
impl Client for EtcdClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::Txn { accesses, .. } => self.txn(accesses).await.map(OpResult::from),
            Op::Append { steps, .. } => optimistic::append(self, steps).await.map(OpResult::from),
            Op::Transfer { transfer, .. } => {
                optimistic::transfer(self, transfer).await.map(OpResult::from)
            }
            Op::Balances { accounts, .. } => {
                optimistic::balances(self, accounts).await.map(OpResult::from)
            }
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Lease(op) => lease::invoke(&self.gateway, op).await,
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        let api = self.gateway.api.clone();
        Ok(Box::new(WatchStream::new(api, self.gateway.full_key(prefix), index)))
    }
}

/// A member can answer from its own copy without a leader.
pub(super) fn leader_unless(reads_own_copy: bool) -> Leader {
    if reads_own_copy { Leader::Optional } else { Leader::Required }
}

/// The value in the answer to a range of one key, which is some part of `response`.
fn value_in(range: &Value, response: &Response) -> Reply<Option<u64>> {
    let Some(pairs) = range.get("kvs") else { return Ok(None) };
    response.base64_number(pairs[0]["value"].as_str().unwrap_or_default()).map(Some)
}

impl EtcdClient {
    // Reads and writes are the commonest requests, so their JSON is formatted directly, which is
    // quicker. Base64 needs no escaping.
    async fn read(&self, key: &str) -> Reply<Versioned> {
        let key = self.gateway.encoded_key(key);
        let range = format!(r#"{{"key":"{key}","serializable":{}}}"#, self.serializable);
        let reply =
            call(&self.gateway.api, "kv/range", range, leader_unless(self.serializable)).await?;
        Ok(Versioned { value: value_in(&reply.body, &reply.response)?, version: 0 })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let key = self.gateway.encoded_key(key);
        let put = format!(r#"{{"key":"{key}","value":"{}"}}"#, base64(value));
        call(&self.gateway.api, "kv/put", put, Leader::Required).await.map(drop)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let key = self.gateway.encoded_key(key);
        let condition = match expected.value {
            Some(old) => {
                json!({"key": key, "target": "VALUE", "result": "EQUAL", "value": base64(old)})
            }
            // A comparison with the value of an absent key is always false.
            None => created_at(&key, 0),
        };
        let transaction = json!({
            "compare": [condition],
            "success": [{"request_put": {"key": key, "value": base64(value)}}],
            "failure": [{"request_range": {"key": key}}],
        });
        let Success { response, body } =
            call(&self.gateway.api, "kv/txn", transaction, Leader::Required).await?;
        if body["succeeded"] == true {
            return Ok(CasOutcome::Applied);
        }
        let range = &body["responses"][0]["response_range"];
        if !range.is_object() {
            return Err(response.unreadable());
        }
        value_in(range, &response).map(CasOutcome::Saw)
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        let range = json!({"key": self.gateway.encoded_key(key)});
        call(&self.gateway.api, "kv/deleterange", range, Leader::Required).await.map(drop)
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let request = |access: &Access| {
            let key = self.gateway.encoded_key(&access.key);
            match access.written {
                Some(value) => json!({"request_put": {"key": key, "value": base64(value)}}),
                None => json!({"request_range": {"key": key, "serializable": self.serializable}}),
            }
        };
        let transaction = json!({"success": accesses.iter().map(request).collect::<Value>()});
        let only_reads = accesses.iter().all(|access| access.written.is_none());
        let leader = leader_unless(self.serializable && only_reads);
        let Success { response, body } =
            call(&self.gateway.api, "kv/txn", transaction, leader).await?;

        let outcome = |(position, access): (usize, &Access)| {
            let answer = &body["responses"][position];
            let range = &answer["response_range"];
            if access.written.is_some() && answer["response_put"].is_object() {
                Ok(access.written)
            } else if range.is_object() {
                value_in(range, &response).map_err(|error| error.at_key(&access.key))
            } else {
                Err(response.unreadable())
            }
        };
        accesses.iter().enumerate().map(outcome).collect()
    }

    async fn list(&self, prefix: &str, own_copy: bool) -> Reply<Listing> {
        let prefix = self.gateway.full_key(prefix);
        let mut range = key_range(&prefix);
        range["keys_only"] = true.into();
        range["serializable"] = own_copy.into();
        let Success { response, body } =
            call(&self.gateway.api, "kv/range", range, leader_unless(own_copy)).await?;
        let index = integer(&body["header"]["revision"]).ok_or_else(|| response.unreadable())?;
        let entry = |pair| key_and_revision(pair, &prefix).ok_or_else(|| response.unreadable());
        let entries = items(&body["kvs"]).iter().map(entry).collect::<Reply<_>>()?;
        Ok(Listing { index, entries })
    }
}
