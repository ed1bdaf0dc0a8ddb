//! `watch`: writes and deletes of a few keys, which a watcher on every node follows to the end.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::common::lists;
use crate::checker::ModelKind;
use crate::history::event::Event;
use crate::ids::NodeId;
use crate::workload::call::Call;
use crate::workload::client::{Ability, Change, WatchUpdate};
use crate::workload::context::Context;
use crate::workload::interface::{Generator, Workload};
use crate::workload::mix::Action;
use crate::workload::op::{Listing, Op};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::Trial;

const PREFIX: &str = "w-";
/// This key is written first and deleted last, so that the very last event is a deletion.
const LAST_KEY: &str = "w-last";
const PAUSE_AFTER_UPDATE: Duration = Duration::from_millis(25);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);
/// A watcher hangs up about once in so many calls, so that every run has reconnects.
const CALLS_PER_CONNECTION: u32 = 40;
/// A write that timed out may land while the watchers catch up. They then get another round.
const FINAL_ROUNDS: usize = 3;

/// Each key that exists, with the store's index of its last change.
type KeyIndexes = BTreeMap<String, u64>;

#[derive(Deserialize, Serialize)]
pub(super) struct Watch {
    /// What each node's watcher believes.
    #[serde(skip)]
    beliefs: Mutex<HashMap<NodeId, KeyIndexes>>,
}

impl Workload for Watch {
    const NEEDS: &'static [Ability] = &[Ability::Watch, Ability::List, Ability::Delete];
    const MODEL: ModelKind = ModelKind::Watch;
}

#[async_trait]
impl Generator for Watch {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        lists::self_test(trial, &format!("{key}-list")).await?;
        let prefix = &format!("{key}-watched");
        let start: Listing = trial.call(Op::List { prefix, own_copy: false }).await?;
        let mut watcher = trial.client.watcher(prefix, start.index)?;
        trial.write(&format!("{prefix}a"), 1).await?;
        let is_the_write = |change: &Change| change.key == "a" && change.value == Some(json!(1));
        loop {
            let saw_the_write = match watcher.next().await? {
                WatchUpdate::Changes(changes) => changes.iter().any(is_the_write),
                WatchUpdate::State(listing) => listing.entries.contains_key("a"),
            };
            if saw_the_write || !trial.may_wait("a watcher never saw a write") {
                return Ok(());
            }
        }
    }

    async fn run_beside_clients(&self, context: &Context) {
        let mut process = Process::on_first_node(context);
        let start = list(&mut process).await;
        process.write(LAST_KEY).await;
        context.ready.cancel();
        let Some(start) = start else { return };
        let nodes = context.clients.nodes.keys();
        join_all(nodes.map(|node| self.follow(Process::new(context, node), start.index))).await;
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let key = format!("{PREFIX}{}", process.pick_lasting_key());
        match process.pick_action() {
            Action::Read => _ = process.read(&key).await,
            Action::Write | Action::Cas => _ = process.write(&key).await,
            Action::Delete => _ = process.delete(&key).await,
        }
    }

    /// Lists the keys before and after the watchers' time to catch up, until both lists agree.
    async fn finish(&self, context: &Context) {
        let mut process = Process::on_first_node(context);
        process.delete(LAST_KEY).await;
        let Some(mut before) = list(&mut process).await else { return };
        for _ in 0..FINAL_ROUNDS {
            self.wait_for_watchers(context, &before.entries).await;
            match list(&mut process).await {
                Some(after) if after.entries != before.entries => before = after,
                Some(_) | None => return,
            }
        }
    }
}

impl Watch {
    /// Runs one node's watcher from the store's index `start` until the final reads are over.
    async fn follow(&self, mut process: Process<'_>, start: u64) {
        let context = process.context;
        let node = process.node;
        let Ok(mut watcher) = process.client().watcher(PREFIX, start) else { return };
        let name = format!("watcher on {}", process.node_name());
        while !context.done.is_cancelled() {
            let call = Call::read("watch", &name);
            let update = process.perform(call, watcher.next(), describe_update).await;
            let pause = if update.is_some() { PAUSE_AFTER_UPDATE } else { PAUSE_AFTER_ERROR };
            context.pause(pause).await;
            if !context.stop.is_cancelled() && process.rng.u32(..CALLS_PER_CONNECTION) == 0 {
                watcher.hang_up();
            }
            let mut beliefs = self.beliefs.lock();
            let belief = beliefs.entry(node).or_default();
            if let Some(update) = update {
                apply(update, belief);
            }
        }
    }

    /// Waits until every watcher believes `state`, for as long as one request may take.
    async fn wait_for_watchers(&self, context: &Context, state: &KeyIndexes) {
        let give_up_at = Instant::now() + context.timeout;
        let caught_up = || self.beliefs.lock().values().filter(|belief| *belief == state).count();
        while caught_up() < context.node_count()
            && Instant::now() < give_up_at
            && context.pause(PAUSE_AFTER_UPDATE).await
        {}
    }
}

fn apply(update: WatchUpdate, belief: &mut KeyIndexes) {
    match update {
        WatchUpdate::State(listing) => *belief = listing.entries,
        WatchUpdate::Changes(changes) => {
            for change in changes {
                match change.value {
                    Some(_) => belief.insert(change.key, change.index),
                    None => belief.remove(&change.key),
                };
            }
        }
    }
}

fn describe_update(update: &WatchUpdate, event: &mut Event) {
    match update {
        WatchUpdate::State(listing) => describe_listing(listing, event),
        WatchUpdate::Changes(changes) => {
            let row = |change: &Change| json!([change.key, change.index, change.value]);
            event.value = json!({"changes": changes.iter().map(row).collect::<Value>()});
        }
    }
}

fn describe_listing(listing: &Listing, event: &mut Event) {
    event.value = json!({"index": listing.index, "state": listing.entries});
}

/// Lists the watched keys through the first node that answers.
async fn list(process: &mut Process<'_>) -> Option<Listing> {
    for _ in 0..process.context.node_count() {
        let op = Op::List { prefix: PREFIX, own_copy: false };
        let request = process.client().call::<Listing>(op);
        let listing = process.perform(Call::read("list", PREFIX), request, describe_listing).await;
        if listing.is_some() {
            return listing;
        }
        process.next_node();
    }
    None
}
