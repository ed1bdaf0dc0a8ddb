//! The two halves of an optimistic transaction on Consul.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::kv::{KvApi, REFUSALS};
use super::session::succeeded_unless;
use crate::systems::http::from_base64;
use crate::workload::Reply;
use crate::workload::optimistic::{Guard, OptimisticStore, Stored};

#[async_trait]
impl OptimisticStore for KvApi {
    async fn snapshot(&self, keys: &[&str]) -> Reply<Vec<Option<Stored>>> {
        // The verb `get` would fail the whole transaction on an absent key.
        let read = |key: &&str| json!({"Verb": "get-tree", "Key": self.full_key(key)});
        let response = self.transact(keys.iter().map(read).collect::<Vec<_>>().into_iter()).await?;
        if response.status != 200 {
            return Err(response.error(&REFUSALS));
        }
        let body: Value = response.json()?;
        let stored = |key: &str| {
            let key = self.full_key(key);
            let mut pairs =
                body["Results"].as_array().into_iter().flatten().map(|item| &item["KV"]);
            let Some(pair) = pairs.find(|pair| pair["Key"] == key) else { return Some(None) };
            let text = from_base64(pair["Value"].as_str().unwrap_or_default())?;
            Some(Some(Stored { text, version: pair["ModifyIndex"].as_u64()? }))
        };
        keys.iter().map(|key| stored(key).ok_or_else(|| response.unreadable())).collect()
    }

    async fn commit(&self, guards: &[Guard<'_>], writes: &[(&str, String)]) -> Reply<bool> {
        let mut operations = Vec::new();
        for guard in guards {
            let key = self.full_key(guard.key);
            operations.push(match guard.version {
                Some(index) => json!({"Verb": "check-index", "Key": key, "Index": index}),
                None => json!({"Verb": "check-not-exists", "Key": key}),
            });
        }
        operations.extend(writes.iter().map(|(key, text)| self.set_operation(key, text)));
        let response = self.transact(operations.into_iter()).await?;
        // A transaction that was rolled back names the operation that failed.
        succeeded_unless(&response, 409, "\"OpIndex\"")
    }
}
