//! The `register` workload: reads, writes and CAS of unique values, on many keys.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Client, Profile, Reply, Swap, Trouble, Versioned};
use crate::history::event::{Event, EventKind, Function, MISMATCH};

/// How many final reads are under way at once on each node.
const FINAL_READERS: u64 = 4;

pub(crate) struct Register {
    profile: Profile,
    store: Store,
    keys: Mutex<Keys>,
    values: AtomicU64,
    /// Ends operations in flight, whose outcome is then unknown.
    abandon: CancellationToken,
}

/// One system, as the workload sees it.
pub(crate) struct Store {
    pub system: String,
    pub mode: String,
    pub has_cas: bool,
    pub nodes: Vec<(String, Arc<dyn Client>)>,
    /// Hands out process numbers, which all systems of a run share.
    pub processes: Arc<AtomicU64>,
    /// Gives an event its index and time, and appends it to the history.
    pub record: Arc<dyn Fn(Event) + Send + Sync>,
}

/// The keys in use, each with the operations it has had. A key is retired before it grows costly
/// to check.
struct Keys {
    live: Vec<(u64, u32)>,
    next: u64,
}

/// One client loop: at most one operation at a time.
struct Process<'a> {
    workload: &'a Register,
    node: usize,
    number: u64,
}

impl Register {
    pub fn new(profile: Profile, store: Store, abandon: CancellationToken) -> Arc<Register> {
        let count = profile.keys.get() as u64;
        let keys = Mutex::new(Keys { live: (0..count).map(|key| (key, 0)).collect(), next: count });
        Arc::new(Register { profile, store, keys, values: AtomicU64::new(1), abandon })
    }

    /// Runs every client until `stop`.
    pub async fn run(self: Arc<Self>, seed: u64, stop: CancellationToken) {
        let (mut rng, mut clients) = (fastrand::Rng::with_seed(seed), JoinSet::new());
        for node in 0..self.store.nodes.len() {
            // Writes block on a node that is cut off, so each node has one more client that only reads.
            for nth in 0..=self.profile.clients.get() {
                let (workload, rng, stop) = (self.clone(), rng.fork(), stop.clone());
                clients.spawn(async move { workload.client(node, nth == 0, rng, stop).await });
            }
        }
        clients.join_all().await;
    }

    async fn client(
        &self,
        node: usize,
        only_reads: bool,
        mut rng: fastrand::Rng,
        stop: CancellationToken,
    ) {
        let clients = self.store.nodes.len() * (self.profile.clients.get() + 1);
        let interval = Duration::from_secs_f64(clients as f64 / f64::from(self.profile.rate.get()));
        let (mut process, mut due) = (self.process(node), Instant::now());
        while !stop.is_cancelled() {
            let function = if only_reads { Function::Read } else { self.choose(&mut rng) };
            let operations = if function == Function::Cas { 2.0 } else { 1.0 };
            // Time lost to a slow operation is not made up with a burst.
            let now = Instant::now();
            due = due.max(now.checked_sub(interval).unwrap_or(now))
                + interval.mul_f64(operations * 2.0 * rng.f64());
            if due > now && stop.run_until_cancelled(tokio::time::sleep_until(due)).await.is_none()
            {
                return;
            }
            let key = self.pick_key(&mut rng);
            match function {
                Function::Read => drop(process.read(&key).await),
                Function::Write => process.write(&key).await,
                Function::Cas => {
                    if let Some(seen) = process.read(&key).await {
                        process.cas(&key, seen).await;
                    }
                }
            }
        }
    }

    /// Reads every key once more: those still in use through every node, the retired through one.
    pub async fn final_reads(&self) {
        let (live, count) = {
            let keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
            (keys.live.iter().map(|&(key, _)| key).collect::<Vec<_>>(), keys.next)
        };
        let (nodes, live) = (self.store.nodes.len() as u64, &live);
        let reader = |lane: u64| async move {
            let node = lane % nodes;
            let mut process = self.process(node as usize);
            let mine = |key: &u64| {
                key / nodes % FINAL_READERS == lane / nodes
                    && (key % nodes == node || live.contains(key))
            };
            for key in (0..count).rev().filter(mine) {
                // A node that fails one read would take a timeout for each of the others.
                if process.read(&format!("k{key}")).await.is_none() {
                    return;
                }
            }
        };
        join_all((0..nodes * FINAL_READERS).map(reader)).await;
    }

    fn process(&self, node: usize) -> Process<'_> {
        Process {
            workload: self,
            node,
            number: self.store.processes.fetch_add(1, Ordering::Relaxed),
        }
    }

    fn choose(&self, rng: &mut fastrand::Rng) -> Function {
        let [read, write, cas] =
            [self.profile.mix.read, self.profile.mix.write, self.profile.mix.cas].map(u32::from);
        match rng.u32(..read + write + cas) {
            roll if roll < read => Function::Read,
            roll if roll < read + write || !self.store.has_cas => Function::Write,
            _ => Function::Cas,
        }
    }

    fn pick_key(&self, rng: &mut fastrand::Rng) -> String {
        let Keys { live, next } = &mut *self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let at = rng.usize(..live.len());
        if live[at].1 >= self.profile.operations_per_key.get() {
            live[at] = (*next, 0);
            *next += 1;
        }
        live[at].1 += 1;
        format!("k{}", live[at].0)
    }
}

impl<'a> Process<'a> {
    fn client(&self) -> &'a dyn Client {
        self.workload.store.nodes[self.node].1.as_ref()
    }

    async fn read(&mut self, key: &str) -> Option<Versioned> {
        let request = self.client().read(key);
        self.perform(Function::Read, key, Value::Null, request, |seen, event| {
            event.value = json!(seen.value)
        })
        .await
    }

    async fn write(&mut self, key: &str) {
        let value = self.workload.values.fetch_add(1, Ordering::Relaxed);
        self.perform(
            Function::Write,
            key,
            json!(value),
            self.client().write(key, value),
            |(), _| {},
        )
        .await;
    }

    async fn cas(&mut self, key: &str, seen: Versioned) {
        let value = self.workload.values.fetch_add(1, Ordering::Relaxed);
        let request = self.client().cas(key, seen, value);
        self.perform(Function::Cas, key, json!([seen.value, value]), request, |swap, event| {
            if *swap != Swap::Applied {
                (event.kind, event.error) = (EventKind::Fail, Some(MISMATCH.to_owned()));
            }
            if let Swap::Saw(observed) = swap {
                event.observed = Some(json!(observed));
            }
        })
        .await;
    }

    /// Records the invoke before `request` is first polled, and the completion after it has ended.
    async fn perform<T>(
        &mut self,
        f: Function,
        key: &str,
        value: Value,
        request: impl Future<Output = Reply<T>>,
        describe: impl FnOnce(&T, &mut Event),
    ) -> Option<T> {
        let (store, abandon) = (&self.workload.store, &self.workload.abandon);
        if abandon.is_cancelled() {
            return None;
        }
        let mut event = Event {
            index: 0,
            time: 0,
            process: self.number,
            kind: EventKind::Invoke,
            f,
            key: key.to_owned(),
            value,
            node: store.nodes[self.node].0.clone(),
            system: store.system.clone(),
            mode: (f == Function::Read).then(|| store.mode.clone()),
            error: None,
            observed: None,
        };
        (store.record)(event.clone());
        let reply = abandon.run_until_cancelled(request).await;
        let reply =
            reply.unwrap_or_else(|| Err(Trouble::Unknown("the run was stopped".to_owned())));
        event.kind = EventKind::Ok;
        match &reply {
            Ok(result) => describe(result, &mut event),
            Err(Trouble::Unknown(error)) if f != Function::Read => {
                (event.kind, event.error) = (EventKind::Info, Some(error.clone()));
                // The operation stays open for ever, so its process can do nothing more.
                self.number = store.processes.fetch_add(1, Ordering::Relaxed);
            }
            Err(error) => (event.kind, event.error) = (EventKind::Fail, Some(error.to_string())),
        }
        (store.record)(event);
        reply.ok()
    }
}
