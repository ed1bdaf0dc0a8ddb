//! Requests to Consul's key-value API, which both its registers and its locks use.

use serde_json::{Value, json};

use crate::systems::drivers::hashicorp::RAFT_REFUSALS;
use crate::systems::http::{Api, Refusals, Response, base64};
use crate::workload::Reply;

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

pub(super) struct KvApi {
    pub api: Api,
    pub prefix: String,
    /// The query parameter that selects the read mode.
    pub read_parameter: &'static str,
}

impl KvApi {
    pub fn full_key(&self, key: &str) -> String {
        format!("{}/{key}", self.prefix)
    }

    /// `query` is empty, or begins with `?`.
    pub async fn put(&self, key: &str, query: &str, value: u64) -> Reply<Response> {
        self.api.put(&format!("/v1/kv/{}/{key}{query}", self.prefix), value).await
    }

    /// Sends operations on keys as one transaction. Consul heeds the read mode only if the
    /// transaction writes nothing.
    pub async fn transact(&self, operations: impl Iterator<Item = Value>) -> Reply<Response> {
        let body: Value = operations.map(|operation| json!({"KV": operation})).collect();
        self.api.put(&format!("/v1/txn?{}", self.read_parameter), body).await
    }

    /// The operation of a transaction that writes a key.
    pub fn set_operation(&self, key: &str, value: impl ToString) -> Value {
        json!({"Verb": "set", "Key": self.full_key(key), "Value": base64(value)})
    }
}

/// Whether a write was applied. The body says so: a refused CAS has the status 200 too.
pub(super) fn was_applied(response: &Response) -> Reply<bool> {
    if response.status == 200 { response.json() } else { Err(response.error(&REFUSALS)) }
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
            assert!(matches!(was_applied(&reply(500, body)), Err(OpError::Refused(_))), "{body}");
        }
        for body in [
            "rpc error making call: EOF",
            "leadership lost while committing log",
            "raft is already shutdown",
        ] {
            assert!(matches!(was_applied(&reply(500, body)), Err(OpError::Unknown(_))), "{body}");
        }
        assert!(matches!(was_applied(&reply(200, "tru")), Err(OpError::Unknown(_))));
    }
}
