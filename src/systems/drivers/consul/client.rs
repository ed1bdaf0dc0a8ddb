//! Consul's key-value operations. Its CAS compares an index, which can stand for a value only
//! because no value is written twice.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::kv::{KvApi, REFUSALS, was_applied};
use super::session;
use crate::systems::drivers::hashicorp::{BlockingQuery, entries, index_header};
use crate::systems::http::Response;
use crate::workload::{
    Access, CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher, optimistic,
};

const INDEX_HEADER: &str = "x-consul-index";

pub(super) struct ConsulClient {
    pub kv: KvApi,
}

#[async_trait]
impl Client for ConsulClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        let kv = &self.kv;
        match op {
            Op::Read { key } => {
                let path = format!("/v1/kv/{}/{key}?{}", kv.prefix, kv.read_parameter);
                read_entry(&kv.api.get(&path).await?).map(OpResult::from)
            }
            Op::Write { key, value } => require_applied(&kv.put(key, "", value).await?),
            Op::Cas { key, expected, value } => {
                let response = kv.put(key, &format!("?cas={}", expected.version), value).await?;
                let applied = was_applied(&response)?;
                Ok(OpResult::Cas(if applied { CasOutcome::Applied } else { CasOutcome::Mismatch }))
            }
            Op::Delete { key } => {
                require_applied(&kv.api.delete(&format!("/v1/kv/{}", kv.full_key(key))).await?)
            }
            Op::Txn { accesses, .. } => self.txn(accesses).await.map(OpResult::from),
            Op::Append { steps, .. } => optimistic::append(kv, steps).await.map(OpResult::from),
            Op::Transfer { transfer, .. } => {
                optimistic::transfer(kv, transfer).await.map(OpResult::from)
            }
            Op::Balances { accounts, .. } => {
                optimistic::balances(kv, accounts).await.map(OpResult::from)
            }
            Op::List { prefix, own_copy } => {
                let read_parameter = if own_copy { "stale" } else { "consistent" };
                self.query(prefix, read_parameter, 0).list().await.map(OpResult::from)
            }
            Op::Lease(op) => session::invoke(kv, op).await,
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        Ok(Box::new(self.query(prefix, self.kv.read_parameter, index)))
    }
}

impl ConsulClient {
    fn query(&self, prefix: &str, read_parameter: &str, index: u64) -> BlockingQuery {
        let prefix = self.kv.full_key(prefix);
        let path = format!("/v1/kv/{prefix}?recurse&{read_parameter}");
        BlockingQuery { api: self.kv.api.clone(), path, prefix, read_listing, index }
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let operation = |access: &Access| match access.written {
            Some(value) => self.kv.set_operation(&access.key, value),
            // The verb `get` would fail the whole transaction on an absent key.
            None => json!({"Verb": "get-tree", "Key": self.kv.full_key(&access.key)}),
        };
        let response = self.kv.transact(accesses.iter().map(operation)).await?;
        if response.status != 200 {
            return Err(response.error(&REFUSALS));
        }
        let body: Value = response.json()?;
        let outcome = |access: &Access| {
            if access.written.is_some() {
                return Ok(access.written);
            }
            let key = self.kv.full_key(&access.key);
            let mut results = body["Results"].as_array().into_iter().flatten();
            let Some(result) = results.find(|result| result["KV"]["Key"] == key) else {
                return Ok(None);
            };
            value_of(&result["KV"], &response).map(Some).map_err(|error| error.at_key(&access.key))
        };
        accesses.iter().map(outcome).collect()
    }
}

fn require_applied(response: &Response) -> Reply<OpResult> {
    if was_applied(response)? { Ok(OpResult::Done(())) } else { Err(response.unreadable()) }
}

/// The value of a key-value pair in `response`. Consul gives an empty value as null.
fn value_of(pair: &Value, response: &Response) -> Reply<u64> {
    response.base64_number(pair["Value"].as_str().unwrap_or_default())
}

fn read_entry(response: &Response) -> Reply<Versioned> {
    match response.status {
        200 => {
            let pair = &response.json::<Value>()?[0];
            let version = pair["ModifyIndex"].as_u64().ok_or_else(|| response.unreadable())?;
            Ok(Versioned { value: Some(value_of(pair, response)?), version })
        }
        // A wrong path gives the same empty 404, but without this header.
        404 if response.headers.contains_key(INDEX_HEADER) => Ok(Versioned::default()),
        _ => Err(response.error(&REFUSALS)),
    }
}

fn read_listing(response: &Response, prefix: &str) -> Reply<Listing> {
    let entries = match response.status {
        200 => entries(response, "Key", prefix)?,
        404 => BTreeMap::new(),
        _ => return Err(response.error(&REFUSALS)),
    };
    Ok(Listing { index: index_header(response, INDEX_HEADER)?, entries })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;

    #[test]
    fn a_404_is_an_absent_key_only_with_the_index_header() {
        let mut response = reply(404, "");
        assert!(read_entry(&response).is_err());
        response.headers.insert("x-consul-index", 7.into());
        assert_eq!(read_entry(&response), Ok(Versioned { value: None, version: 0 }));
    }
}
