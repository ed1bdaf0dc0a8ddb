//! Blocking queries, which promise a watcher the current state and not each change.

use async_trait::async_trait;
use reqwest::Method;

use crate::systems::http::{Api, Response, send};
use crate::workload::{Listing, Reply, WATCH_WAIT, WatchUpdate, Watcher};

pub(in crate::systems) struct Query {
    pub api: Api,
    /// It has a query already.
    pub path: String,
    pub prefix: String,
    /// Reads a reply, given the prefix.
    pub listing: fn(&Response, &str) -> Reply<Listing>,
    pub index: u64,
}

impl Query {
    pub async fn get(&self, more: &str) -> Reply<Listing> {
        let response = send(self.api.request(Method::GET, &format!("{}{more}", self.path))).await?;
        (self.listing)(&response, &self.prefix)
    }
}

pub(in crate::systems) fn index(response: &Response, header: &str) -> Reply<u64> {
    let index = response.headers.get(header).and_then(|index| index.to_str().ok()?.parse().ok());
    index.ok_or_else(|| response.unreadable())
}

#[async_trait]
impl Watcher for Query {
    /// As in the makers' own watchers, a reply with the same index is no news.
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let listing =
            self.get(&format!("&index={}&wait={}ms", self.index, WATCH_WAIT.as_millis())).await?;
        let is_news = std::mem::replace(&mut self.index, listing.index) != listing.index;
        Ok(if is_news { WatchUpdate::State(listing) } else { WatchUpdate::Changes(Vec::new()) })
    }
}
