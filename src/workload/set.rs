//! `set`: inserts of unique elements, each a key of the store, and at the end every replica's list.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Generator, Listing, Op, Process, Session, stored_value};
use crate::checker::OWN_COPY;
use crate::history::event::{Event, Function};

const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Set;

#[async_trait]
impl Generator for Set {
    async fn turn(&self, process: &mut Process<'_>) {
        let (set, element) = (format!("s{}", process.pick_key()), process.session.value());
        let key = format!("{set}-{element}");
        let request = process.client().call::<()>(Op::Write { key: &key, value: element });
        process.perform(Function::Insert, &set, json!(element), request, |(), _| {}).await;
    }

    async fn finish(&self, session: &Session) {
        let end = Instant::now() + session.profile.timeout;
        session.each_key(|process, set| compare(process, format!("s{set}"), end)).await;
    }
}

/// Lists a set until every replica agrees, since one may lag and a late write may still land.
async fn compare(mut process: Process<'_>, set: String, end: Instant) -> bool {
    loop {
        let Some(agreed) = list(&mut process, &set, false).await else { return false };
        if !process.client().lists_own_copy() {
            return true;
        }
        let mut all_agree = true;
        for _ in 0..process.session.store.nodes.len() {
            process.next_node();
            let own = list(&mut process, &set, true).await;
            all_agree &= own.is_some_and(|own| own.entries.keys().eq(agreed.entries.keys()));
        }
        if all_agree || Instant::now() >= end || !process.session.pause(RETRY).await {
            return true;
        }
    }
}

async fn list(process: &mut Process<'_>, set: &str, own: bool) -> Option<Listing> {
    let prefix = format!("{set}-");
    let describe = |listing: &Listing, event: &mut Event| {
        let members: Vec<Value> = listing.entries.keys().map(|key| stored_value(key)).collect();
        event.value = json!({"index": listing.index, "members": members});
    };
    process.mode = own.then_some(OWN_COPY);
    process
        .look(
            Function::List,
            set,
            Value::Null,
            process.client().call::<Listing>(Op::List { prefix: &prefix, own_copy: own }),
            describe,
        )
        .await
}
