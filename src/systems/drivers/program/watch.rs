//! A watch through a client program: each request asks for every change after an index.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::pool::ProcessPool;
use super::reply::{field, unfitting};
use crate::systems::config::plain_text;
use crate::systems::drivers::key_space::KeySpace;
use crate::workload::{Change, Reply, WATCH_WAIT, WatchUpdate, Watcher, stored_value};

pub(super) struct ProgramWatcher {
    pub pool: Arc<ProcessPool>,
    pub keys: KeySpace,
    pub prefix: String,
    /// The index of the latest change that was reported.
    pub index: u64,
}

#[async_trait]
impl Watcher for ProgramWatcher {
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let request = json!({
            "f": "watch",
            "prefix": self.keys.stored_name(&self.prefix),
            "index": self.index,
            "wait": WATCH_WAIT.as_secs_f64(),
        });
        let reply = self.pool.perform(request).await?;
        let mut changes = Vec::new();
        for (name, index, value) in field::<Vec<(&str, u64, Option<Value>)>>(&reply, "value")? {
            let key = self.keys.key_under(&self.prefix, name);
            let key = key.ok_or_else(|| unfitting(&reply, "value"))?;
            let value = value.map(|value| stored_value(&plain_text(&value)));
            changes.push(Change { key, index, value });
        }
        self.index = changes.last().map_or(self.index, |change| change.index);
        Ok(WatchUpdate::Changes(changes))
    }
}
