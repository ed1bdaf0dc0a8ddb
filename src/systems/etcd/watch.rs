//! etcd's watch: a stream of every change, which is taken up again from the last revision seen.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::client::{entry, range, request};
use crate::systems::http::{Api, from_base64, read, trouble};
use crate::workload::{Change, OpError, Reply, WATCH_WAIT, WatchUpdate, Watcher, stored_value};

const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 3600);
/// Once there is news, more is taken for this long.
const GATHERING: Duration = Duration::from_millis(5);

pub(super) struct Stream {
    api: Api,
    prefix: String,
    /// The latest that was reported.
    revision: u64,
    /// The reply, with the part of a line that it has given so far.
    open: Option<(reqwest::Response, Vec<u8>)>,
}

impl Stream {
    pub fn new(api: Api, prefix: String, revision: u64) -> Stream {
        Stream { api, prefix, revision, open: None }
    }

    async fn connect(&self) -> Reply<reqwest::Response> {
        let mut create = range(&self.prefix);
        create["start_revision"] = (self.revision + 1).to_string().into();
        let body = json!({"create_request": create});
        let sent =
            request(&self.api.with_timeout(FOR_EVER), "watch", body.to_string(), true).send();
        let reply = timeout(self.api.timeout, sent).await.map_err(|_| ended("timeout"))?;
        match reply.map_err(trouble)? {
            response if response.status() == 200 => Ok(response),
            response => Err(read(response).await?.unreadable()),
        }
    }

    fn changes(&self, line: &[u8]) -> Option<Vec<Change>> {
        let message: Value = serde_json::from_slice(line).ok()?;
        let result = message.get("result").filter(|result| result["canceled"] != true)?;
        let change = |event: &Value| {
            let (key, revision) = entry(&event["kv"], &self.prefix)?;
            let value = match event["type"] == "DELETE" {
                true => None,
                false => Some(stored_value(&from_base64(
                    event["kv"]["value"].as_str().unwrap_or_default(),
                )?)),
            };
            Some(Change { key, index: revision, value })
        };
        result["events"].as_array().into_iter().flatten().map(change).collect()
    }
}

fn ended(why: &str) -> OpError {
    OpError::Unknown(why.chars().take(200).collect())
}

#[async_trait]
impl Watcher for Stream {
    /// An error drops the connection and all that this call had gathered, so nothing is told twice.
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let (mut response, mut partial) = match self.open.take() {
            Some(open) => open,
            None => (self.connect().await?, Vec::new()),
        };
        let (mut end, mut changes) = (Instant::now() + WATCH_WAIT, Vec::new());
        while let Ok(chunk) = timeout_at(end, response.chunk()).await {
            partial.extend(chunk.map_err(trouble)?.ok_or_else(|| ended("the stream ended"))?);
            while let Some(at) = memchr::memchr(b'\n', &partial) {
                let line: Vec<u8> = partial.drain(..=at).collect();
                changes.extend(
                    self.changes(&line).ok_or_else(|| ended(&String::from_utf8_lossy(&line)))?,
                );
            }
            if !changes.is_empty() {
                end = end.min(Instant::now() + GATHERING);
            }
        }
        self.revision = changes.last().map_or(self.revision, |change| change.index);
        self.open = Some((response, partial));
        Ok(WatchUpdate::Changes(changes))
    }

    fn hang_up(&mut self) {
        self.open = None;
    }
}
