//! etcd's JSON gateway. It leaves out every field that has its default value, so a reply is
//! believed only if it has a `header`.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::systems::http::{Api, Refusals, Response, send};
use crate::systems::{Census, Role, Version, View};
use crate::workload::{Client, Reply, Swap, Versioned};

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
async fn call(api: &Api, path: &str, body: Value, needs_leader: bool) -> Reply<(Response, Value)> {
    let mut request = api.request(Method::POST, &format!("/v3/{path}")).body(body.to_string());
    if needs_leader {
        request = request.header("Grpc-Metadata-hasleader", "true");
    }
    accept(send(request).await?)
}

fn accept(response: Response) -> Reply<(Response, Value)> {
    match response.json::<Value>() {
        Ok(body) if response.status == 200 && body["header"].is_object() => Ok((response, body)),
        _ => Err(response.trouble(&REFUSALS)),
    }
}

fn value_in(response: &Response, range: &Value) -> Reply<Option<u64>> {
    let pair = range.get("kvs").map(|pairs| pairs[0]["value"].as_str().unwrap_or_default());
    pair.map(|text| response.base64_number(text)).transpose()
}

fn encode(value: u64) -> String {
    BASE64_STANDARD.encode(value.to_string())
}

impl Gateway {
    fn key(&self, key: &str) -> String {
        BASE64_STANDARD.encode(format!("{}/{key}", self.prefix))
    }
}

#[async_trait]
impl Client for Gateway {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        let range = json!({"key": self.key(key), "serializable": self.serializable});
        let (response, body) = call(&self.api, "kv/range", range, !self.serializable).await?;
        Ok(Versioned { value: value_in(&response, &body)?, version: 0 })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        call(&self.api, "kv/put", json!({"key": self.key(key), "value": encode(value)}), true)
            .await
            .map(drop)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<Swap> {
        let key = self.key(key);
        // Comparing the value of an absent key is always false.
        let compare = match expected.value {
            Some(old) => {
                json!({"key": key, "target": "VALUE", "result": "EQUAL", "value": encode(old)})
            }
            None => {
                json!({"key": key, "target": "CREATE", "result": "EQUAL", "create_revision": "0"})
            }
        };
        let transaction = json!({
            "compare": [compare],
            "success": [{"request_put": {"key": key, "value": encode(value)}}],
            "failure": [{"request_range": {"key": key}}],
        });
        let (response, body) = call(&self.api, "kv/txn", transaction, true).await?;
        match &body["responses"][0]["response_range"] {
            _ if body["succeeded"] == true => Ok(Swap::Applied),
            range @ Value::Object(_) => Ok(Swap::Saw(value_in(&response, range)?)),
            _ => Err(response.unreadable()),
        }
    }
}

pub(super) async fn probe(api: &Api) -> Reply<View> {
    let (response, status) = call(api, "maintenance/status", json!({}), false).await?;
    let id = status["header"]["member_id"].as_str().ok_or_else(|| response.unreadable())?;
    let leader = status["leader"].as_str().filter(|leader| *leader != "0");
    Ok(View {
        role: match leader {
            Some(leader) if leader == id => Role::Leader,
            Some(_) => Role::Follower,
            None => Role::Candidate,
        },
        id: id.to_owned(),
        leader: leader.map(String::from),
        // `raftTerm` is the term of the last entry applied, which lags just when it matters.
        term: None,
        voters: None,
    })
}

pub(super) async fn census(api: &Api) -> Reply<Census> {
    let (_, status) = call(api, "maintenance/status", json!({}), false).await?;
    let (_, list) = call(api, "cluster/member/list", json!({}), false).await?;
    let voters = list["members"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|member| member["isLearner"] != true)
        .count();
    let own = list["members"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|member| member["ID"] == status["header"]["member_id"]);
    let url = own.and_then(|member| member["peerURLs"][0].as_str()?.split_once("://"));
    let advertised = url
        .and_then(|(_, address)| address.parse::<std::net::SocketAddr>().ok())
        .map(|address| address.ip());
    Ok(Census { advertised, version: status["version"].as_str().and_then(Version::find), voters })
}

pub(super) async fn purge(api: &Api, prefix: &str) -> Reply<()> {
    // Our keys are ASCII, so none that begins with the prefix reaches this one.
    let end = [prefix.as_bytes(), &[0xff]].concat();
    let range =
        json!({"key": BASE64_STANDARD.encode(prefix), "range_end": BASE64_STANDARD.encode(end)});
    call(api, "kv/deleterange", range, true).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::Trouble;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        let refused =
            |status, body| matches!(accept(reply(status, body)), Err(Trouble::Refused(_)));
        let in_doubt =
            |status, body| matches!(accept(reply(status, body)), Err(Trouble::Unknown(_)));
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
