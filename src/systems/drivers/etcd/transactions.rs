//! The two halves of an optimistic transaction on etcd.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::client::{EtcdClient, leader_unless};
use super::gateway::{Leader, Success, call, integer};
use crate::systems::http::{base64, from_base64};
use crate::workload::Reply;
use crate::workload::optimistic::{Guard, OptimisticStore, Stored};

#[async_trait]
impl OptimisticStore for EtcdClient {
    async fn snapshot(&self, keys: &[&str]) -> Reply<Vec<Option<Stored>>> {
        let range = |key: &&str| {
            let key = self.gateway.encoded_key(key);
            json!({"request_range": {"key": key, "serializable": self.serializable}})
        };
        let transaction = json!({"success": keys.iter().map(range).collect::<Value>()});
        let Success { response, body } =
            call(&self.gateway.api, "kv/txn", transaction, leader_unless(self.serializable))
                .await?;
        let stored = |position: usize| {
            let range = body["responses"][position]["response_range"].as_object()?;
            let Some(pairs) = range.get("kvs") else { return Some(None) };
            let text = from_base64(pairs[0]["value"].as_str().unwrap_or_default())?;
            Some(Some(Stored { text, version: integer(&pairs[0]["mod_revision"])? }))
        };
        (0..keys.len()).map(|at| stored(at).ok_or_else(|| response.unreadable())).collect()
    }

    async fn commit(&self, guards: &[Guard<'_>], writes: &[(&str, String)]) -> Reply<bool> {
        // An absent key compares as if it had been changed at revision 0.
        let condition = |guard: &Guard| {
            json!({
                "key": self.gateway.encoded_key(guard.key),
                "target": "MOD",
                "result": "EQUAL",
                "mod_revision": guard.version.unwrap_or(0).to_string(),
            })
        };
        let put = |(key, text): &(&str, String)| {
            let key = self.gateway.encoded_key(key);
            json!({"request_put": {"key": key, "value": base64(text)}})
        };
        let transaction = json!({
            "compare": guards.iter().map(condition).collect::<Value>(),
            "success": writes.iter().map(put).collect::<Value>(),
        });
        let reply = call(&self.gateway.api, "kv/txn", transaction, Leader::Required).await?;
        Ok(reply.body["succeeded"] == true)
    }
}
