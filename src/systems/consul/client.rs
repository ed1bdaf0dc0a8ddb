//! Consul's key-value API. Its CAS compares an index, which stands for a value only because no
//! value is written twice.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::systems::hashicorp::RAFT_REFUSALS;
use crate::systems::hashicorp::blocking::{self, Query};
use crate::systems::http::{Api, Refusals, Response, base64, send};
use crate::workload::{
    Access, CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher,
};

pub(super) const REFUSALS: Refusals = Refusals {
    statuses: &[400, 403, 413],
    texts: &[
        RAFT_REFUSALS,
        &[
            "No cluster leader",
            "Raft leader not found in server lookup mapping",
            "No known Consul servers",
            "RPC rate limit exceeded",
        ],
    ],
};

pub(super) struct Kv {
    pub api: Api,
    pub prefix: String,
    /// The parameter that selects the read mode.
    pub mode: &'static str,
}

impl Kv {
    pub fn name(&self, key: &str) -> String {
        format!("{}/{key}", self.prefix)
    }

    /// `operations` are those on keys. Only a transaction that writes nothing takes a read mode.
    pub async fn transact(&self, operations: impl Iterator<Item = Value>) -> Reply<Response> {
        let body: Value = operations.map(|operation| json!({"KV": operation})).collect();
        send(
            self.api.request(Method::PUT, &format!("/v1/txn?{}", self.mode)).body(body.to_string()),
        )
        .await
    }

    pub fn set(&self, key: &str, value: u64) -> Value {
        json!({"Verb": "set", "Key": self.name(key), "Value": base64(value)})
    }

    fn query(&self, prefix: &str, mode: &str, index: u64) -> Query {
        let prefix = self.name(prefix);
        Query {
            api: self.api.clone(),
            path: format!("/v1/kv/{prefix}?recurse&{mode}"),
            prefix,
            listing,
            index,
        }
    }

    pub async fn put(&self, key: &str, query: &str, value: u64) -> Reply<Response> {
        let path = format!("/v1/kv/{}/{key}{query}", self.prefix);
        send(self.api.request(Method::PUT, &path).body(value.to_string())).await
    }
}

/// A CAS gets the status 200 whether or not it was applied.
pub(super) fn applied(response: &Response) -> Reply<bool> {
    if response.status == 200 { response.json() } else { Err(response.trouble(&REFUSALS)) }
}

fn entry(response: &Response) -> Reply<Versioned> {
    match response.status {
        200 => {
            let entry = &response.json::<Value>()?[0];
            let version = entry["ModifyIndex"].as_u64().ok_or_else(|| response.unreadable())?;
            // Consul gives an empty value as null.
            let value = response.base64_number(entry["Value"].as_str().unwrap_or_default())?;
            Ok(Versioned { value: Some(value), version })
        }
        // A wrong path gives the same empty 404, but not this header.
        404 if response.headers.contains_key("x-consul-index") => Ok(Versioned::default()),
        _ => Err(response.trouble(&REFUSALS)),
    }
}

fn listing(response: &Response, prefix: &str) -> Reply<Listing> {
    let pairs: Vec<Value> = match response.status {
        200 => response.json()?,
        404 => Vec::new(),
        _ => return Err(response.trouble(&REFUSALS)),
    };
    let entry = |pair: &Value| {
        Some((
            pair["Key"].as_str()?.strip_prefix(prefix)?.to_owned(),
            pair["ModifyIndex"].as_u64()?,
        ))
    };
    let entries =
        pairs.iter().map(entry).collect::<Option<_>>().ok_or_else(|| response.unreadable())?;
    Ok(Listing { index: blocking::index(response, "x-consul-index")?, entries })
}

#[async_trait]
impl Client for Kv {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::Txn(accesses) => self.txn(accesses).await.map(OpResult::from),
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Lease(op) => self.invoke_lease(op).await,
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        Ok(Box::new(self.query(prefix, self.mode, index)))
    }
}

impl Kv {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        entry(
            &send(
                self.api
                    .request(Method::GET, &format!("/v1/kv/{}/{key}?{}", self.prefix, self.mode)),
            )
            .await?,
        )
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let response = self.put(key, "", value).await?;
        applied(&response)?.then_some(()).ok_or_else(|| response.unreadable())
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let response = self.put(key, &format!("?cas={}", expected.version), value).await?;
        Ok(if applied(&response)? { CasOutcome::Applied } else { CasOutcome::Mismatch })
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        let response =
            send(self.api.request(Method::DELETE, &format!("/v1/kv/{}", self.name(key)))).await?;
        applied(&response)?.then_some(()).ok_or_else(|| response.unreadable())
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        // `get` would fail the whole transaction on an absent key.
        let operation = |Access { key, written }: &Access| match written {
            Some(value) => self.set(key, *value),
            None => json!({"Verb": "get-tree", "Key": self.name(key)}),
        };
        let response = self.transact(accesses.iter().map(operation)).await?;
        if response.status != 200 {
            return Err(response.trouble(&REFUSALS));
        }
        let body: Value = response.json()?;
        let value = |Access { key, written }: &Access| {
            let mut results = body["Results"].as_array().into_iter().flatten();
            match results.find(|result| result["KV"]["Key"] == self.name(key)) {
                _ if written.is_some() => Ok(*written),
                Some(result) => response
                    .base64_number(result["KV"]["Value"].as_str().unwrap_or_default())
                    .map(Some)
                    .map_err(|trouble| trouble.at_key(key)),
                None => Ok(None),
            }
        };
        accesses.iter().map(value).collect()
    }

    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        self.query(prefix, if own { "stale" } else { "consistent" }, 0).get("").await
    }
}

pub(super) async fn purge(api: &Api, prefix: &str) -> Reply<()> {
    send(api.request(Method::DELETE, &format!("/v1/kv/{prefix}?recurse")))
        .await?
        .accepted()
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::OpError;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        for body in [
            "No cluster leader",
            "rpc error making call: raft apply failed: node is not the leader",
        ] {
            assert!(matches!(applied(&reply(500, body)), Err(OpError::Refused(_))), "{body}");
        }
        for body in [
            "rpc error making call: EOF",
            "leadership lost while committing log",
            "raft is already shutdown",
        ] {
            assert!(matches!(applied(&reply(500, body)), Err(OpError::Unknown(_))), "{body}");
        }
        assert!(matches!(applied(&reply(200, "tru")), Err(OpError::Unknown(_))));
    }

    #[test]
    fn a_404_is_an_absent_key_only_with_the_index_header() {
        let mut response = reply(404, "");
        assert!(entry(&response).is_err());
        response.headers.insert("x-consul-index", 7.into());
        assert_eq!(entry(&response), Ok(Versioned { value: None, version: 0 }));
    }
}
