//! Requests to etcd's JSON gateway. The gateway leaves out every field that has its default value,
//! so a reply counts as a success only if it has a `header`.

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::systems::http::{Api, Refusals, Response, base64, from_base64, send};
use crate::workload::Reply;

const HAS_LEADER: HeaderName = HeaderName::from_static("grpc-metadata-hasleader");

/// The status 503 covers both refusals and timeouts, so only the text counts. "database space
/// exceeded" is not a refusal: etcd applies the write and then reports that error.
const REFUSALS: Refusals = Refusals {
    statuses: &[],
    texts: &[&[
        "etcdserver: no leader",
        "etcdserver: too many requests",
        "raft proposal dropped",
        "request is too large",
        "not capable",
        "rpc not supported for learner",
        "permission denied",
        "invalid auth token",
        "key is not provided",
    ]],
};

/// One node's gateway, and the prefix of the run's keys.
pub(super) struct Gateway {
    pub api: Api,
    pub prefix: String,
}

/// If a request requires a leader, a member that has none refuses at once instead of timing out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leader {
    Required,
    Optional,
}

/// A reply that reports success.
pub(super) struct Success {
    pub response: Response,
    pub body: Value,
}

impl Gateway {
    pub fn full_key(&self, key: &str) -> String {
        format!("{}/{key}", self.prefix)
    }

    pub fn encoded_key(&self, key: &str) -> String {
        base64(self.full_key(key))
    }
}

pub(super) fn request(api: &Api, path: &str, body: String, leader: Leader) -> RequestBuilder {
    let request = api.request(Method::POST, &format!("/v3/{path}")).body(body);
    match leader {
        Leader::Required => request.header(HAS_LEADER, HeaderValue::from_static("true")),
        Leader::Optional => request,
    }
}

/// Sends a request that requires a leader, and returns whatever reply comes.
pub(super) async fn post(api: &Api, path: &str, body: Value) -> Reply<Response> {
    send(request(api, path, body.to_string(), Leader::Required)).await
}

/// Sends a request, and fails unless the reply reports success.
pub(super) async fn call(
    api: &Api,
    path: &str,
    body: impl ToString,
    leader: Leader,
) -> Reply<Success> {
    require_success(send(request(api, path, body.to_string(), leader)).await?)
}

pub(super) fn require_success(response: Response) -> Reply<Success> {
    let body: Value = response.json().unwrap_or_default();
    if response.status == 200 && body["header"].is_object() {
        Ok(Success { response, body })
    } else {
        Err(response.error(&REFUSALS))
    }
}

/// The gateway writes 64-bit integers as strings.
pub(super) fn integer(value: &Value) -> Option<u64> {
    value.as_str()?.parse().ok()
}

/// The items of a list, which the gateway leaves out when it is empty.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The range of the keys that begin with `prefix`.
pub(super) fn key_range(prefix: &str) -> Value {
    // keelhaul's keys are ASCII, so each one with this prefix sorts before the range's end.
    json!({"key": base64(prefix), "range_end": base64(format!("{prefix}\u{80}"))})
}

/// The key of a key-value pair without `prefix`, and the revision of its last change.
pub(super) fn key_and_revision(pair: &Value, prefix: &str) -> Option<(String, u64)> {
    let key = from_base64(pair["key"].as_str()?)?;
    Some((key.strip_prefix(prefix)?.to_owned(), integer(&pair["mod_revision"])?))
}

/// The condition that a key was created at `revision`. With 0, that the key is absent.
pub(super) fn created_at(encoded_key: &str, revision: u64) -> Value {
    json!({
        "key": encoded_key,
        "target": "CREATE",
        "result": "EQUAL",
        "create_revision": revision.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::OpError;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        let refusals = [
            (503, r#"{"error":"etcdserver: no leader","message":"etcdserver: no leader"}"#),
            (429, r#"{"code":8,"message":"etcdserver: too many requests"}"#),
        ];
        for (status, body) in refusals {
            let outcome = require_success(reply(status, body));
            assert!(matches!(outcome, Err(OpError::Refused(_))), "{body}");
        }
        let timed_out = "etcdserver: request timed out, possibly due to previous leader failure";
        let in_doubt = [
            (503, &*json!({"message": timed_out}).to_string()),
            (503, r#"{"message":"etcdserver: leader changed"}"#),
            (429, r#"{"message":"etcdserver: mvcc: database space exceeded"}"#),
            (200, "{}"),
            (200, r#"{"header":{"#),
        ];
        for (status, body) in in_doubt {
            let outcome = require_success(reply(status, body));
            assert!(matches!(outcome, Err(OpError::Unknown(_))), "{body}");
        }
    }
}
