//! Reading, writing and deleting one kind of Nomad's objects. All three kinds work alike.

use serde_json::Value;

use crate::systems::drivers::hashicorp::RAFT_REFUSALS;
use crate::systems::http::{Api, Refusals, Response};
use crate::workload::{Reply, Versioned};

pub(super) const REFUSALS: Refusals = Refusals {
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

pub(super) struct ObjectKind {
    /// One object is at /v1/ROUTE/NAME, and the list is at /v1/ROUTEs.
    pub route: &'static str,
    pub name_field: &'static str,
    pub name_may_hold_slash: bool,
    /// Where the object keeps the register's value.
    pub value_pointer: &'static str,
    /// The field with the index that a CAS compares.
    pub index_field: &'static str,
    /// The text of the 404 for an absent object.
    pub absent_text: &'static str,
}

impl ObjectKind {
    /// Reads the object in a reply's body.
    pub fn parse(&self, response: &Response) -> Reply<Versioned> {
        let object: Value = response.json()?;
        let index = object[self.index_field].as_u64().ok_or_else(|| response.unreadable())?;
        match object.pointer(self.value_pointer).and_then(Value::as_str) {
            Some(text) => Ok(Versioned { value: Some(response.number(text)?), version: index }),
            // A refused CAS on an absent variable is answered with an empty variable.
            None if index == 0 => Ok(Versioned::default()),
            None => Err(response.unreadable()),
        }
    }

    /// Reads the reply to a GET.
    pub fn read(&self, response: &Response) -> Reply<Versioned> {
        match response.status {
            200 => self.parse(response),
            // A version of Nomad without this kind of object also answers 404, but with no text.
            404 if response.body.contains(self.absent_text) => Ok(Versioned::default()),
            _ => Err(response.error(&REFUSALS)),
        }
    }
}

pub(super) fn require_accepted(response: &Response) -> Reply<()> {
    if matches!(response.status, 200 | 204) { Ok(()) } else { Err(response.error(&REFUSALS)) }
}

/// One node's API for the objects of one kind whose names begin with a run's prefix.
pub(super) struct ObjectApi {
    pub api: Api,
    kind: &'static ObjectKind,
    prefix: String,
    pub reads_stale: bool,
}

impl ObjectApi {
    pub fn new(api: Api, kind: &'static ObjectKind, prefix: &str, reads_stale: bool) -> ObjectApi {
        let prefix =
            if kind.name_may_hold_slash { prefix.to_owned() } else { prefix.replace('/', "-") };
        ObjectApi { api, kind, prefix, reads_stale }
    }

    /// The name of the object that holds a key.
    pub fn name(&self, key: &str) -> String {
        format!("{}-{key}", self.prefix)
    }

    /// `query` is empty, or begins with `?`.
    pub fn path(&self, key: &str, query: &str) -> String {
        format!("/v1/{}/{}{query}", self.kind.route, self.name(key))
    }

    pub async fn get(&self, key: &str) -> Reply<Versioned> {
        let query = if self.reads_stale { "?stale" } else { "" };
        self.kind.read(&self.api.get(&self.path(key, query)).await?)
    }

    pub async fn put(&self, key: &str, query: &str, object: Value) -> Reply<Response> {
        self.api.put(&self.path(key, query), object).await
    }

    /// Deletes every object whose name begins with the prefix.
    pub async fn purge(&self) -> Reply<()> {
        let ObjectKind { route, name_field, .. } = *self.kind;
        let response = self.api.get(&format!("/v1/{route}s?prefix={}", self.prefix)).await?;
        let list: Value = response.require_success()?.json()?;
        for object in list.as_array().into_iter().flatten() {
            let name = object[name_field].as_str().unwrap_or_default();
            if name.starts_with(&self.prefix) {
                let path = format!("/v1/{route}/{name}?purge=true");
                self.api.delete(&path).await?.require_success()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;
    use crate::workload::OpError;

    #[test]
    fn only_listed_replies_prove_that_a_write_was_not_applied() {
        let outcome = |body| require_accepted(&reply(500, body));
        for body in
            ["No cluster leader", "rpc error: failed to get conn: dial tcp: network is unreachable"]
        {
            assert!(matches!(outcome(body), Err(OpError::Refused(_))), "{body}");
        }
        for body in ["rpc error: EOF", "raft apply failed: leadership lost while committing log"] {
            assert!(matches!(outcome(body), Err(OpError::Unknown(_))), "{body}");
        }
    }
}
