//! etcd's watch: a stream of every change, which is resumed from the last revision seen.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::gateway::{Leader, items, key_and_revision, key_range, request};
use crate::systems::http::{Api, from_base64, read_response, transport_error};
use crate::workload::{Change, OpError, Reply, WATCH_WAIT, WatchUpdate, Watcher, stored_value};

/// The timeout of the whole stream, which is not meant to end.
const STREAM_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// Once a change has arrived, more are collected for this long.
const BATCH_WINDOW: Duration = Duration::from_millis(5);
const ERROR_CHARS: usize = 200;

pub(super) struct WatchStream {
    api: Api,
    prefix: String,
    /// The revision of the latest change that was reported.
    revision: u64,
    connection: Option<Connection>,
}

struct Connection {
    response: reqwest::Response,
    /// What has arrived of a line that is not yet complete.
    partial_line: Vec<u8>,
}

impl WatchStream {
    pub fn new(api: Api, prefix: String, revision: u64) -> WatchStream {
        WatchStream { api, prefix, revision, connection: None }
    }

    async fn connect(&self) -> Reply<Connection> {
        let mut range = key_range(&self.prefix);
        range["start_revision"] = (self.revision + 1).to_string().into();
        let body = json!({"create_request": range}).to_string();
        let api = self.api.with_timeout(STREAM_TIMEOUT);
        let sending = request(&api, "watch", body, Leader::Required).send();
        let sent = timeout(self.api.timeout, sending).await.map_err(|_| stream_error("timeout"))?;
        let response = sent.map_err(transport_error)?;
        if response.status() != 200 {
            return Err(read_response(response).await?.unreadable());
        }
        Ok(Connection { response, partial_line: Vec::new() })
    }

    /// None if the line is an error, or cancels the watch.
    fn changes_in(&self, line: &[u8]) -> Option<Vec<Change>> {
        let message: Value = serde_json::from_slice(line).ok()?;
        let result = message.get("result").filter(|result| result["canceled"] != true)?;
        items(&result["events"]).iter().map(|event| self.change(event)).collect()
    }

    fn change(&self, event: &Value) -> Option<Change> {
        let (key, index) = key_and_revision(&event["kv"], &self.prefix)?;
        if event["type"] == "DELETE" {
            return Some(Change { key, index, value: None });
        }
        let text = from_base64(event["kv"]["value"].as_str().unwrap_or_default())?;
        Some(Change { key, index, value: Some(stored_value(&text)) })
    }
}

fn stream_error(why: &str) -> OpError {
    OpError::Unknown(why.chars().take(ERROR_CHARS).collect())
}

#[async_trait]
impl Watcher for WatchStream {
    /// An error drops the connection together with the changes that this call had collected. The
    /// next call gets those again, so that each change is reported once.
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let mut deadline = Instant::now() + WATCH_WAIT;
        let mut changes = Vec::new();
        while let Ok(chunk) = timeout_at(deadline, connection.response.chunk()).await {
            let chunk = chunk.map_err(transport_error)?;
            connection.partial_line.extend(chunk.ok_or_else(|| stream_error("the stream ended"))?);
            while let Some(end) = memchr::memchr(b'\n', &connection.partial_line) {
                let line: Vec<u8> = connection.partial_line.drain(..=end).collect();
                let unreadable = || stream_error(&String::from_utf8_lossy(&line));
                changes.extend(self.changes_in(&line).ok_or_else(unreadable)?);
            }
            if !changes.is_empty() {
                deadline = deadline.min(Instant::now() + BATCH_WINDOW);
            }
        }
        self.revision = changes.last().map_or(self.revision, |change| change.index);
        self.connection = Some(connection);
        Ok(WatchUpdate::Changes(changes))
    }

    fn hang_up(&mut self) {
        self.connection = None;
    }
}
