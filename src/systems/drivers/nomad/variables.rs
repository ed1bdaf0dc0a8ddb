//! Nomad's variables as registers.

use async_trait::async_trait;
use serde_json::json;

use super::objects::{ObjectApi, ObjectKind, REFUSALS, require_accepted};
use crate::systems::drivers::hashicorp::{BlockingQuery, entries, index_header};
use crate::systems::http::Response;
use crate::workload::{
    CasOutcome, Client, Listing, Op, OpResult, Reply, Versioned, Watcher, unsupported,
};

pub(super) const VARIABLE: ObjectKind = ObjectKind {
    route: "var",
    name_field: "Path",
    name_may_hold_slash: true,
    value_pointer: "/Items/v",
    index_field: "ModifyIndex",
    absent_text: "variable not found",
};

/// No variable has this index, because Raft's first entry is the cluster's configuration.
const IMPOSSIBLE_INDEX: u64 = 1;
/// The status of a refused CAS.
const CONFLICT: u16 = 409;

pub(super) struct VariablesClient {
    pub objects: ObjectApi,
    /// Nomad has no linearizable read. In its place, a CAS that cannot match goes through the
    /// log, and its refusal carries the value at that point.
    pub reads_through_log: bool,
}

#[async_trait]
impl Client for VariablesClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => {
                require_accepted(&self.put(key, None, value).await?).map(OpResult::from)
            }
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => {
                let response = self.objects.api.delete(&self.objects.path(key, "")).await?;
                require_accepted(&response).map(OpResult::from)
            }
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Txn { .. }
            | Op::Append { .. }
            | Op::Transfer { .. }
            | Op::Balances { .. }
            | Op::Lease(_) => unsupported(),
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        Ok(Box::new(self.query(prefix, self.objects.reads_stale, index)))
    }
}

impl VariablesClient {
    /// With an `expected_index`, the write is a CAS.
    async fn put(&self, key: &str, expected_index: Option<u64>, value: u64) -> Reply<Response> {
        let query = expected_index.map(|index| format!("?cas={index}")).unwrap_or_default();
        self.objects.put(key, &query, json!({"Items": {"v": value.to_string()}})).await
    }

    async fn read(&self, key: &str) -> Reply<Versioned> {
        if !self.reads_through_log {
            return self.objects.get(key).await;
        }
        let response = self.put(key, Some(IMPOSSIBLE_INDEX), 0).await?;
        if response.status != CONFLICT {
            return Err(response.error(&REFUSALS));
        }
        VARIABLE.parse(&response)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let response = self.put(key, Some(expected.version), value).await?;
        if response.status == CONFLICT {
            return Ok(CasOutcome::Saw(VARIABLE.parse(&response)?.value));
        }
        require_accepted(&response)?;
        Ok(CasOutcome::Applied)
    }

    /// Nomad does not read its index and the list atomically, so the list's index is taken from
    /// the entries themselves.
    async fn list(&self, prefix: &str, own_copy: bool) -> Reply<Listing> {
        let entries = self.query(prefix, own_copy, 0).list().await?.entries;
        Ok(Listing { index: entries.values().copied().max().unwrap_or(0), entries })
    }

    fn query(&self, prefix: &str, stale: bool, index: u64) -> BlockingQuery {
        let prefix = self.objects.name(prefix);
        let path = format!("/v1/vars?prefix={prefix}{}", if stale { "&stale" } else { "" });
        BlockingQuery { api: self.objects.api.clone(), path, prefix, read_listing, index }
    }
}

fn read_listing(response: &Response, prefix: &str) -> Reply<Listing> {
    require_accepted(response)?;
    let entries = entries(response, VARIABLE.name_field, prefix)?;
    Ok(Listing { index: index_header(response, "x-nomad-index")?, entries })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::http::reply;

    #[test]
    fn a_missing_route_or_hidden_items_are_not_an_absent_key() {
        assert_eq!(VARIABLE.read(&reply(404, "variable not found")), Ok(Versioned::default()));
        assert!(VARIABLE.read(&reply(404, "")).is_err());
        assert!(VARIABLE.parse(&reply(409, r#"{"ModifyIndex":12,"Items":null}"#)).is_err());
    }
}
