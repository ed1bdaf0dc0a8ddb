//! Consul's key-value API. Its CAS compares an index, which stands for a value only because no
//! value is written twice.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::Value;

use crate::systems::hashicorp::RAFT_REFUSALS;
use crate::systems::http::{Api, Refusals, Response, send};
use crate::workload::{Client, Reply, Swap, Versioned};

const REFUSALS: Refusals = Refusals {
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
    /// Selects the read mode.
    pub query: String,
}

impl Kv {
    async fn put(&self, key: &str, query: &str, value: u64) -> Reply<Response> {
        let path = format!("/v1/kv/{}/{key}{query}", self.prefix);
        send(self.api.request(Method::PUT, &path).body(value.to_string())).await
    }
}

/// A CAS gets the status 200 whether or not it was applied.
fn applied(response: &Response) -> Reply<bool> {
    if response.status == 200 { response.json() } else { Err(response.trouble(&REFUSALS)) }
}

fn entry(response: &Response) -> Reply<Versioned> {
    match response.status {
        200 => {
            let entry = &response.json::<Value>()?[0];
            let value = response.base64_number(entry["Value"].as_str().unwrap_or_default())?;
            Ok(Versioned {
                value: Some(value),
                version: entry["ModifyIndex"].as_u64().ok_or_else(|| response.unreadable())?,
            })
        }
        // A wrong path gives the same empty 404, but not this header.
        404 if response.headers.contains_key("x-consul-index") => Ok(Versioned::default()),
        _ => Err(response.trouble(&REFUSALS)),
    }
}

#[async_trait]
impl Client for Kv {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        entry(
            &send(
                self.api
                    .request(Method::GET, &format!("/v1/kv/{}/{key}{}", self.prefix, self.query)),
            )
            .await?,
        )
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let response = self.put(key, "", value).await?;
        applied(&response)?.then_some(()).ok_or_else(|| response.unreadable())
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<Swap> {
        let response = self.put(key, &format!("?cas={}", expected.version), value).await?;
        Ok(if applied(&response)? { Swap::Applied } else { Swap::Mismatch })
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
    use crate::workload::Trouble;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        for body in [
            "No cluster leader",
            "rpc error making call: raft apply failed: node is not the leader",
        ] {
            assert!(matches!(applied(&reply(500, body)), Err(Trouble::Refused(_))), "{body}");
        }
        for body in [
            "rpc error making call: EOF",
            "leadership lost while committing log",
            "raft is already shutdown",
        ] {
            assert!(matches!(applied(&reply(500, body)), Err(Trouble::Unknown(_))), "{body}");
        }
        assert!(matches!(applied(&reply(200, "tru")), Err(Trouble::Unknown(_))));
    }

    #[test]
    fn a_404_is_an_absent_key_only_with_the_index_header() {
        let mut response = reply(404, "");
        assert!(entry(&response).is_err());
        response.headers.insert("x-consul-index", 7.into());
        assert_eq!(entry(&response), Ok(Versioned { value: None, version: 0 }));
    }
}
