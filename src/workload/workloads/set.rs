//! `set`: inserts of unique elements, each a key of the store, and at the end every replica's list.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::common::lists;
use crate::checker::{ModelKind, OWN_COPY};
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::final_reads::{KeyReader, read_every_key};
use crate::workload::interface::{Generator, Workload};
use crate::workload::op::{Listing, Op};
use crate::workload::op_error::{Reply, stored_value};
use crate::workload::process::Process;
use crate::workload::trial::Trial;

const RETRY_AFTER: Duration = Duration::from_millis(250);

#[derive(Deserialize, Serialize)]
pub(super) struct Set {}

impl Workload for Set {
    const NEEDS: &'static [Ability] = &[Ability::List];
    const MODEL: ModelKind = ModelKind::Set;
    const NEEDS_FRESH_READS: bool = true;
}

#[async_trait]
impl Generator for Set {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        lists::self_test(trial, key).await
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let set = set_name(process.pick_key());
        let element = process.context.unique_value();
        let key = format!("{set}-{element}");
        let call = Call::change("insert", &set, json!(element));
        process.change(call, Op::Write { key: &key, value: element }).await;
    }

    async fn finish(&self, context: &Context) {
        let comparison = ReplicaComparison { give_up_at: Instant::now() + context.timeout };
        read_every_key(context, &comparison).await;
    }
}

/// Lists a set until every replica agrees, since one may lag and a late write may still land.
struct ReplicaComparison {
    give_up_at: Instant,
}

#[async_trait]
impl KeyReader for ReplicaComparison {
    async fn read_key(&self, process: &mut Process<'_>, key: u64) -> bool {
        let set = set_name(key);
        loop {
            let Some(agreed) = list(process, &set, false).await else { return false };
            if !process.client().lists_own_copy()
                || all_copies_equal(process, &set, &agreed).await
                || Instant::now() >= self.give_up_at
                || !process.context.pause(RETRY_AFTER).await
            {
                return true;
            }
        }
    }
}

fn set_name(number: u64) -> String {
    format!("s{number}")
}

/// Asks every node, even after one has differed, so that the history shows each copy.
async fn all_copies_equal(process: &mut Process<'_>, set: &str, agreed: &Listing) -> bool {
    let mut all_equal = true;
    let first = process.node;
    for node in process.context.clients.nodes.keys() {
        process.node = node;
        let copy = list(process, set, true).await;
        all_equal &= copy.is_some_and(|copy| copy.entries.keys().eq(agreed.entries.keys()));
    }
    process.node = first;
    all_equal
}

async fn list(process: &mut Process<'_>, set: &str, own_copy: bool) -> Option<Listing> {
    let prefix = format!("{set}-");
    let call = Call { mode: own_copy.then_some(OWN_COPY), ..Call::read("list", set) };
    let request = process.client().call::<Listing>(Op::List { prefix: &prefix, own_copy });
    let describe = |listing: &Listing, event: &mut Event| {
        let members: Vec<Value> = listing.entries.keys().map(|key| stored_value(key)).collect();
        event.value = json!({"index": listing.index, "members": members});
    };
    process.perform(call, request, describe).await
}
