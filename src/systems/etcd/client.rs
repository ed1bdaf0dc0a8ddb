//! etcd's JSON gateway. It leaves out every field that has its default value, so a reply is
//! believed only if it has a `header`.

use async_trait::async_trait;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::systems::http::{Api, Refusals, Response, base64, from_base64, send};
use crate::workload::{
    Access, CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher,
};

const HAS_LEADER: HeaderName = HeaderName::from_static("grpc-metadata-hasleader");

/// The status 503 covers both refusals and timeouts, so only the text counts. "database space
/// exceeded" is not here: etcd applies the write and then says so.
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

pub(super) struct Gateway {
    pub api: Api,
    pub prefix: String,
    pub serializable: bool,
}

/// With `needs_leader`, a member that has none refuses at once instead of timing out.
pub(super) fn request(api: &Api, path: &str, body: String, needs_leader: bool) -> RequestBuilder {
    let request = api.request(Method::POST, &format!("/v3/{path}")).body(body);
    if needs_leader {
        request.header(HAS_LEADER, HeaderValue::from_static("true"))
    } else {
        request
    }
}

pub(super) async fn post(
    api: &Api,
    path: &str,
    body: &Value,
    needs_leader: bool,
) -> Reply<Response> {
    send(request(api, path, body.to_string(), needs_leader)).await
}

pub(super) async fn call(
    api: &Api,
    path: &str,
    body: Value,
    needs_leader: bool,
) -> Reply<(Response, Value)> {
    accept(post(api, path, &body, needs_leader).await?)
}

/// The gateway writes 64-bit integers as strings.
pub(super) fn integer(value: &Value) -> Option<u64> {
    value.as_str()?.parse().ok()
}

/// The keys that begin with `prefix`.
pub(super) fn range(prefix: &str) -> Value {
    // Our keys are ASCII, so none that begins with the prefix reaches this one.
    json!({"key": base64(prefix), "range_end": base64(format!("{prefix}\u{80}"))})
}

/// A pair's key less the prefix, and the revision of its last change.
pub(super) fn entry(pair: &Value, prefix: &str) -> Option<(String, u64)> {
    let key = from_base64(pair["key"].as_str()?)?;
    Some((key.strip_prefix(prefix)?.to_owned(), integer(&pair["mod_revision"])?))
}

pub(super) fn accept(response: Response) -> Reply<(Response, Value)> {
    match response.json::<Value>() {
        Ok(body) if response.status == 200 && body["header"].is_object() => Ok((response, body)),
        _ => Err(response.trouble(&REFUSALS)),
    }
}

fn value_in(response: &Response, range: &Value) -> Reply<Option<u64>> {
    let pair = range.get("kvs").map(|pairs| pairs[0]["value"].as_str().unwrap_or_default());
    pair.map(|text| response.base64_number(text)).transpose()
}

impl Gateway {
    fn name(&self, key: &str) -> String {
        format!("{}/{key}", self.prefix)
    }

    pub fn key(&self, key: &str) -> String {
        base64(self.name(key))
    }
}

#[async_trait]
impl Client for Gateway {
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
        Ok(Box::new(super::watch::Stream::new(self.api.clone(), self.name(prefix), index)))
    }
}

impl Gateway {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        // The commonest requests are written out, which base64 makes safe, since that is quicker.
        let range =
            format!(r#"{{"key":"{}","serializable":{}}}"#, self.key(key), self.serializable);
        let (response, body) =
            accept(send(request(&self.api, "kv/range", range, !self.serializable)).await?)?;
        Ok(Versioned { value: value_in(&response, &body)?, version: 0 })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let put = format!(r#"{{"key":"{}","value":"{}"}}"#, self.key(key), base64(value));
        accept(send(request(&self.api, "kv/put", put, true)).await?).map(drop)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let key = self.key(key);
        // Comparing the value of an absent key is always false.
        let compare = match expected.value {
            Some(old) => {
                json!({"key": key, "target": "VALUE", "result": "EQUAL", "value": base64(old)})
            }
            None => {
                json!({"key": key, "target": "CREATE", "result": "EQUAL", "create_revision": "0"})
            }
        };
        let transaction = json!({
            "compare": [compare],
            "success": [{"request_put": {"key": key, "value": base64(value)}}],
            "failure": [{"request_range": {"key": key}}],
        });
        let (response, body) = call(&self.api, "kv/txn", transaction, true).await?;
        match &body["responses"][0]["response_range"] {
            _ if body["succeeded"] == true => Ok(CasOutcome::Applied),
            range @ Value::Object(_) => Ok(CasOutcome::Saw(value_in(&response, range)?)),
            _ => Err(response.unreadable()),
        }
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        call(&self.api, "kv/deleterange", json!({"key": self.key(key)}), true).await.map(drop)
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let part = |Access { key, written }: &Access| match written {
            Some(value) => json!({"request_put": {"key": self.key(key), "value": base64(value)}}),
            None => {
                json!({"request_range": {"key": self.key(key), "serializable": self.serializable}})
            }
        };
        let needs_leader =
            !self.serializable || accesses.iter().any(|access| access.written.is_some());
        let parts = json!({"success": accesses.iter().map(part).collect::<Value>()});
        let (response, body) = call(&self.api, "kv/txn", parts, needs_leader).await?;
        let value = |(at, Access { key, written }): (usize, &Access)| match &body["responses"][at] {
            part if written.is_some() && part["response_put"].is_object() => Ok(*written),
            part if part["response_range"].is_object() => {
                value_in(&response, &part["response_range"]).map_err(|trouble| trouble.at_key(key))
            }
            _ => Err(response.unreadable()),
        };
        accesses.iter().enumerate().map(value).collect()
    }

    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        let prefix = self.name(prefix);
        let mut range = range(&prefix);
        (range["keys_only"], range["serializable"]) = (true.into(), own.into());
        let (response, body) = call(&self.api, "kv/range", range, !own).await?;
        let entries = body["kvs"].as_array().into_iter().flatten().map(|pair| entry(pair, &prefix));
        let listed = integer(&body["header"]["revision"]).zip(entries.collect());
        listed
            .map(|(index, entries)| Listing { index, entries })
            .ok_or_else(|| response.unreadable())
    }
}

pub(super) async fn purge(api: &Api, prefix: &str) -> Reply<()> {
    call(api, "kv/deleterange", range(prefix), true).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::OpError;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        let refused =
            |status, body| matches!(accept(reply(status, body)), Err(OpError::Refused(_)));
        let in_doubt =
            |status, body| matches!(accept(reply(status, body)), Err(OpError::Unknown(_)));
        assert!(refused(
            503,
            r#"{"error":"etcdserver: no leader","message":"etcdserver: no leader","code":14}"#
        ));
        assert!(refused(429, r#"{"code":8,"message":"etcdserver: too many requests"}"#));
        assert!(in_doubt(
            503,
            r#"{"message":"etcdserver: request timed out, possibly due to previous leader failure"}"#
        ));
        assert!(in_doubt(503, r#"{"message":"etcdserver: leader changed"}"#));
        assert!(in_doubt(429, r#"{"message":"etcdserver: mvcc: database space exceeded"}"#));
        assert!(in_doubt(200, "{}"));
        assert!(in_doubt(200, r#"{"header":{"#));
    }
}
