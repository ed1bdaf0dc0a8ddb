//! Nomad's Variables, namespaces and jobs, each as a register.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::systems::hashicorp::RAFT_REFUSALS;
use crate::systems::hashicorp::blocking::{self, Query};
use crate::systems::http::{Api, Refusals, Response, send};
use crate::workload::{
    CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher, unsupported,
};

const REFUSALS: Refusals = Refusals {
    statuses: &[400, 403, 429],
    texts: &[
        RAFT_REFUSALS,
        &[
            "No cluster leader",
            "Not ready to serve consistent reads",
            "failed to get conn",
            "failed to start stream",
            "variable error: encrypt:",
        ],
    ],
};

/// No variable has this index: Raft's first entry is the cluster's configuration.
const IMPOSSIBLE_INDEX: u64 = 1;

pub(super) struct Node {
    pub api: Api,
    pub prefix: String,
    pub stale: bool,
}

/// Where an object keeps its value and its index, and how a 404 says that it is absent.
struct Shape {
    value: &'static str,
    index: &'static str,
    absent: &'static str,
}

const VARIABLE: Shape =
    Shape { value: "/Items/v", index: "ModifyIndex", absent: "variable not found" };
const NAMESPACE: Shape =
    Shape { value: "/Description", index: "ModifyIndex", absent: "Namespace not found" };
const JOB: Shape = Shape { value: "/Meta/v", index: "JobModifyIndex", absent: "job not found" };

impl Shape {
    fn object(&self, response: &Response) -> Reply<Versioned> {
        let object: Value = response.json()?;
        match (object[self.index].as_u64(), object.pointer(self.value).and_then(Value::as_str)) {
            // A refused CAS on an absent variable answers with an empty one.
            (Some(0), None) => Ok(Versioned::default()),
            (Some(version), Some(text)) => {
                Ok(Versioned { value: Some(response.number(text)?), version })
            }
            _ => Err(response.unreadable()),
        }
    }

    fn read(&self, response: &Response) -> Reply<Versioned> {
        match response.status {
            200 => self.object(response),
            // A version without this API also answers 404, with no text.
            404 if response.body.contains(self.absent) => Ok(Versioned::default()),
            _ => Err(response.trouble(&REFUSALS)),
        }
    }
}

fn accepted(response: &Response) -> Reply<()> {
    if matches!(response.status, 200 | 204) { Ok(()) } else { Err(response.trouble(&REFUSALS)) }
}

impl Node {
    fn name(&self, key: &str) -> String {
        format!("{}-{key}", self.prefix)
    }

    async fn get(&self, route: &str, key: &str, shape: &Shape) -> Reply<Versioned> {
        let path =
            format!("/v1/{route}/{}{}", self.name(key), if self.stale { "?stale" } else { "" });
        shape.read(&send(self.api.request(Method::GET, &path)).await?)
    }

    async fn put(&self, route: &str, key: &str, query: &str, body: Value) -> Reply<Response> {
        let path = format!("/v1/{route}/{}{query}", self.name(key));
        send(self.api.request(Method::PUT, &path).body(body.to_string())).await
    }
}

pub(super) struct Variables {
    pub node: Node,
    /// Nomad has no linearizable read. A CAS that cannot match goes through the log, and its
    /// refusal carries the value at that point.
    pub through_log: bool,
}

fn listing(response: &Response, prefix: &str) -> Reply<Listing> {
    accepted(response)?;
    let entry = |variable: &Value| {
        Some((
            variable["Path"].as_str()?.strip_prefix(prefix)?.to_owned(),
            variable["ModifyIndex"].as_u64()?,
        ))
    };
    let entries = response.json::<Vec<Value>>()?.iter().map(entry).collect::<Option<_>>();
    Ok(Listing {
        index: blocking::index(response, "x-nomad-index")?,
        entries: entries.ok_or_else(|| response.unreadable())?,
    })
}

impl Variables {
    fn query(&self, prefix: &str, stale: bool, index: u64) -> Query {
        let prefix = self.node.name(prefix);
        let path = format!("/v1/vars?prefix={prefix}{}", if stale { "&stale" } else { "" });
        Query { api: self.node.api.clone(), path, prefix, listing, index }
    }

    async fn put(&self, key: &str, cas: Option<u64>, value: u64) -> Reply<Response> {
        let query = cas.map(|index| format!("?cas={index}")).unwrap_or_default();
        self.node.put("var", key, &query, json!({"Items": {"v": value.to_string()}})).await
    }
}

#[async_trait]
impl Client for Variables {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Txn(_) | Op::Lease(_) => unsupported(),
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        Ok(Box::new(self.query(prefix, self.node.stale, index)))
    }
}

impl Variables {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        if !self.through_log {
            return self.node.get("var", key, &VARIABLE).await;
        }
        let response = self.put(key, Some(IMPOSSIBLE_INDEX), 0).await?;
        if response.status == 409 {
            VARIABLE.object(&response)
        } else {
            Err(response.trouble(&REFUSALS))
        }
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        accepted(&self.put(key, None, value).await?)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let response = self.put(key, Some(expected.version), value).await?;
        match response.status {
            409 => Ok(CasOutcome::Saw(VARIABLE.object(&response)?.value)),
            _ => accepted(&response).map(|()| CasOutcome::Applied),
        }
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        accepted(
            &send(
                self.node.api.request(Method::DELETE, &format!("/v1/var/{}", self.node.name(key))),
            )
            .await?,
        )
    }

    /// Nomad reads its index apart from the list, so only the entries' own indexes date the list.
    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        let entries = self.query(prefix, own, 0).get("").await?.entries;
        Ok(Listing { index: entries.values().copied().max().unwrap_or(0), entries })
    }
}

pub(super) struct Namespaces(pub Node);

#[async_trait]
impl Client for Namespaces {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { .. } | Op::Delete { .. } | Op::Txn(_) | Op::List { .. } | Op::Lease(_) => {
                unsupported()
            }
        }
    }
}

impl Namespaces {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        self.0.get("namespace", key, &NAMESPACE).await
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let namespace = json!({"Name": self.0.name(key), "Description": value.to_string()});
        accepted(&self.0.put("namespace", key, "", namespace).await?)
    }
}

pub(super) struct Jobs(pub Node);

impl Jobs {
    async fn register(&self, key: &str, index: Option<u64>, value: u64) -> Reply<Response> {
        // A parameterized job is only stored: nothing is scheduled until it is dispatched.
        let job = json!({
            "ID": self.0.name(key), "Type": "batch", "Datacenters": ["none"], "ParameterizedJob": {},
            "Meta": {"v": value.to_string()},
            "TaskGroups": [{"Name": "none", "Tasks": [{"Name": "none", "Driver": "exec", "Config": {"command": "true"}}]}],
        });
        let request = json!({"Job": job, "EnforceIndex": index.is_some(), "JobModifyIndex": index.unwrap_or(0)});
        self.0.put("job", key, "", request).await
    }
}

#[async_trait]
impl Client for Jobs {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { .. } | Op::Txn(_) | Op::List { .. } | Op::Lease(_) => unsupported(),
        }
    }
}

impl Jobs {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        self.0.get("job", key, &JOB).await
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        accepted(&self.register(key, None, value).await?)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let response = self.register(key, Some(expected.version), value).await?;
        if response.status >= 400 && response.body.contains("Enforcing job modify index") {
            return Ok(CasOutcome::Mismatch);
        }
        accepted(&response).map(|()| CasOutcome::Applied)
    }
}

/// Only a variable's name may hold a slash.
pub(super) fn spelled(store: &str, prefix: &str) -> String {
    if store == "variables" { prefix.to_owned() } else { prefix.replace('/', "-") }
}

pub(super) async fn purge(api: &Api, store: &str, prefix: &str) -> Reply<()> {
    let (route, field) = match store {
        "variables" => ("var", "Path"),
        "namespaces" => ("namespace", "Name"),
        _ => ("job", "ID"),
    };
    let prefix = spelled(store, prefix);
    let listed: Value = send(api.request(Method::GET, &format!("/v1/{route}s?prefix={prefix}")))
        .await?
        .accepted()?
        .json()?;
    let names = listed.as_array().into_iter().flatten().filter_map(|object| object[field].as_str());
    for name in names.filter(|name| name.starts_with(&prefix)) {
        send(api.request(Method::DELETE, &format!("/v1/{route}/{name}?purge=true")))
            .await?
            .accepted()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::OpError;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        for body in
            ["No cluster leader", "rpc error: failed to get conn: dial tcp: network is unreachable"]
        {
            assert!(matches!(accepted(&reply(500, body)), Err(OpError::Refused(_))), "{body}");
        }
        for body in ["rpc error: EOF", "raft apply failed: leadership lost while committing log"] {
            assert!(matches!(accepted(&reply(500, body)), Err(OpError::Unknown(_))), "{body}");
        }
    }

    #[test]
    fn a_missing_route_or_hidden_items_are_not_an_absent_key() {
        assert_eq!(VARIABLE.read(&reply(404, "variable not found")), Ok(Versioned::default()));
        assert!(VARIABLE.read(&reply(404, "")).is_err());
        assert!(VARIABLE.object(&reply(409, r#"{"ModifyIndex":12,"Items":null}"#)).is_err());
    }
}
