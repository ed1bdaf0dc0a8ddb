//! `watch`: writes and deletes of a few keys, which a watcher on every node follows to the end.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Change, Generator, Listing, Op, Process, Session, WatchUpdate};
use crate::history::event::{Event, Function};

const PREFIX: &str = "w-";
/// Written first and deleted last, so that the very last event is a deletion.
const LAST: &str = "w-last";
const BREATH: Duration = Duration::from_millis(25);
/// A watcher hangs up about once in so many calls, so that every run has reconnects.
const CALLS_A_CONNECTION: u32 = 40;
/// A write that timed out may land while the final state is being compared.
const FINAL_ROUNDS: usize = 3;

type State = BTreeMap<String, u64>;

#[derive(Default)]
pub(super) struct Watch {
    /// What each node's watcher believes.
    states: Mutex<HashMap<usize, State>>,
}

#[async_trait]
impl Generator for Watch {
    async fn accompany(&self, session: &Session) {
        let mut process = session.process(0);
        let start = list(&mut process).await;
        process.write(LAST).await;
        session.ready.cancel();
        let Some(start) = start else { return };
        join_all(
            (0..session.store.nodes.len()).map(|node| self.follow(session.process(node), &start)),
        )
        .await;
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let key = format!("{PREFIX}{}", process.rng.usize(..process.session.profile.keys.get()));
        match process.pick_function() {
            Function::Read => drop(process.read(&key).await),
            Function::Delete => drop(process.delete(&key).await),
            _ => drop(process.write(&key).await),
        }
    }

    async fn finish(&self, session: &Session) {
        let mut process = session.process(0);
        process.delete(LAST).await;
        let mut before = list(&mut process).await;
        for _ in 0..FINAL_ROUNDS {
            let Some(state) = before.map(|listing| listing.entries) else { return };
            let (end, nodes) =
                (Instant::now() + session.profile.timeout, session.store.nodes.len());
            let all_there = || self.states().values().filter(|own| **own == state).count() == nodes;
            while !all_there() && Instant::now() < end && session.pause(BREATH).await {}
            before = list(&mut process).await.filter(|after| after.entries != state);
        }
    }
}

impl Watch {
    fn states(&self) -> MutexGuard<'_, HashMap<usize, State>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn follow(&self, mut process: Process<'_>, start: &Listing) {
        let (session, node) = (process.session, process.node);
        let Ok(mut watcher) = process.client().watcher(PREFIX, start.index) else { return };
        let name = format!("watcher on {}", session.store.nodes[node].0);
        let describe = |news: &WatchUpdate, event: &mut Event| {
            event.value = match news {
                WatchUpdate::Changes(changes) => {
                    let rows = changes
                        .iter()
                        .map(|change| json!([change.key, change.index, change.value]));
                    json!({"changes": rows.collect::<Value>()})
                }
                WatchUpdate::State(listing) => state(listing),
            }
        };
        while !session.done.is_cancelled() {
            let news =
                process.look(Function::Watch, &name, Value::Null, watcher.next(), describe).await;
            session.pause(if news.is_some() { BREATH } else { 10 * BREATH }).await;
            if !session.stop.is_cancelled() && process.rng.u32(..CALLS_A_CONNECTION) == 0 {
                watcher.hang_up();
            }
            let mut states = self.states();
            let believed = states.entry(node).or_default();
            match news {
                Some(WatchUpdate::State(listing)) => *believed = listing.entries,
                Some(WatchUpdate::Changes(changes)) => {
                    for Change { key, index, value } in changes {
                        believed.remove(&key);
                        believed.extend(value.map(|_| (key, index)));
                    }
                }
                None => {}
            }
        }
    }
}

fn state(listing: &Listing) -> Value {
    json!({"index": listing.index, "state": listing.entries})
}

/// Through the first node that answers.
async fn list(process: &mut Process<'_>) -> Option<Listing> {
    for _ in 0..process.session.store.nodes.len() {
        let describe = |listing: &Listing, event: &mut Event| event.value = state(listing);
        let request =
            process.client().call::<Listing>(Op::List { prefix: PREFIX, own_copy: false });
        match process.look(Function::List, PREFIX, Value::Null, request, describe).await {
            None => process.next_node(),
            listing => return listing,
        }
    }
    None
}
