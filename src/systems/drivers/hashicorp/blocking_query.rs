//! Blocking queries, which promise a watcher the current state and not each change.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::Value;

use crate::systems::http::{Api, Response};
use crate::workload::{Listing, Reply, WATCH_WAIT, WatchUpdate, Watcher};

/// A query for the keys under a prefix.
pub(crate) struct BlockingQuery {
    pub api: Api,
    /// The path with at least one parameter, so that more can follow after `&`.
    pub path: String,
    pub prefix: String,
    /// Reads a reply, given the prefix.
    pub read_listing: fn(&Response, &str) -> Reply<Listing>,
    /// The index of the state that was last reported.
    pub index: u64,
}

impl BlockingQuery {
    /// The current state, without waiting for a change.
    pub async fn list(&self) -> Reply<Listing> {
        (self.read_listing)(&self.api.get(&self.path).await?, &self.prefix)
    }
}

#[async_trait]
impl Watcher for BlockingQuery {
    /// As in the makers' own watchers, a reply with the same index means that nothing changed.
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let path = format!("{}&index={}&wait={}ms", self.path, self.index, WATCH_WAIT.as_millis());
        let listing = (self.read_listing)(&self.api.get(&path).await?, &self.prefix)?;
        if listing.index == self.index {
            return Ok(WatchUpdate::Changes(Vec::new()));
        }
        self.index = listing.index;
        Ok(WatchUpdate::State(listing))
    }
}

/// The index of the state that a reply shows, which is in the header `name`.
pub(crate) fn index_header(response: &Response, name: &str) -> Reply<u64> {
    let text = response.headers.get(name).and_then(|value| value.to_str().ok());
    text.and_then(|text| text.parse().ok()).ok_or_else(|| response.unreadable())
}

/// Each listed object's name without `prefix`, and the index of its last change. `name_field` is
/// the field that holds an object's name.
pub(crate) fn entries(
    response: &Response,
    name_field: &str,
    prefix: &str,
) -> Reply<BTreeMap<String, u64>> {
    let entry = |object: &Value| {
        let key = object[name_field].as_str()?.strip_prefix(prefix)?;
        Some((key.to_owned(), object["ModifyIndex"].as_u64()?))
    };
    let objects: Vec<Value> = response.json()?;
    objects.iter().map(entry).collect::<Option<_>>().ok_or_else(|| response.unreadable())
}
