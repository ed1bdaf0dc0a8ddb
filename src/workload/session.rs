//! What all workloads share: client loops, pacing, keys, unique values, and recording.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::op_error::Garbage;
use super::{Ability, Client, Generator, Op, OpError, Profile, Reply, Versioned};
use crate::history::client_errors::MISMATCH;
use crate::history::event::{Event, EventKind, Function};

/// How many final reads are under way at once on each node.
const FINAL_READERS: u64 = 4;
/// How soon a final read that every node has failed is tried again.
const FINAL_RETRY: Duration = Duration::from_millis(250);
/// A final reader gives up once this many keys in a row could not be read through any node.
const MOST_UNREADABLE_IN_A_ROW: usize = 2;
/// A timer cannot wait for less, so a client that is this little ahead goes on.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// One workload on one system.
pub(crate) struct Session {
    pub(super) profile: Profile,
    pub(super) store: SystemClients,
    generator: Box<dyn Generator>,
    keys: Mutex<Keys>,
    values: AtomicU64,
    /// The clients may begin.
    pub(super) ready: CancellationToken,
    /// A write has succeeded.
    has_written: CancellationToken,
    /// They are to end their turns.
    pub(super) stop: CancellationToken,
    /// The final reads are over.
    pub(super) done: CancellationToken,
    /// Ends operations in flight, whose outcome is then unknown.
    abandon: CancellationToken,
}

/// One system, as the workload sees it.
pub(crate) struct SystemClients {
    pub system: String,
    pub mode: String,
    pub abilities: &'static [Ability],
    /// Only the leader serves, so a client that is refused goes on at the next node.
    pub leader_only: bool,
    pub nodes: Vec<(String, Arc<dyn Client>)>,
    /// Hands out process numbers, which all systems of a run share.
    pub processes: Arc<AtomicU64>,
    pub record: Arc<Record>,
}

/// Gives an event its index and time, and appends it to the history.
type Record = dyn Fn(&mut Event) + Send + Sync;

/// The keys in use, each with the turns it has had. A key is retired before it grows costly to check.
struct Keys {
    live: Vec<(u64, u32)>,
    next: u64,
}

/// One client loop: at most one operation at a time.
pub(super) struct Process<'a> {
    pub session: &'a Session,
    pub node: usize,
    pub rng: fastrand::Rng,
    /// Writes block on a node that is cut off, so each node has a client that only reads.
    pub only_reads: bool,
    /// What its next operation records as its read mode, if not the workload's.
    pub mode: Option<&'static str>,
    number: u64,
    operations: u32,
    saw_garbage: bool,
}

impl Session {
    pub fn new(profile: Profile, store: SystemClients, abandon: CancellationToken) -> Arc<Session> {
        let count = profile.keys.get() as u64;
        Arc::new(Session {
            generator: profile.kind.generator(),
            keys: Mutex::new(Keys { live: (0..count).map(|key| (key, 0)).collect(), next: count }),
            values: AtomicU64::new(1),
            ready: abandon.child_token(),
            has_written: CancellationToken::new(),
            stop: abandon.child_token(),
            done: abandon.child_token(),
            profile,
            store,
            abandon,
        })
    }

    /// Runs every client until [`Session::stop`], and then the final reads.
    pub async fn run(self: Arc<Self>, seed: u64) {
        let clients = async {
            self.ready.cancelled().await;
            let (mut rng, mut clients) = (fastrand::Rng::with_seed(seed), JoinSet::new());
            for node in 0..self.store.nodes.len() {
                for nth in 0..=self.profile.clients.get() {
                    let (session, rng) = (self.clone(), rng.fork());
                    clients.spawn(async move {
                        session
                            .client(Process { rng, only_reads: nth == 0, ..session.process(node) })
                            .await
                    });
                }
            }
            clients.join_all().await;
            if !self.abandon.is_cancelled() {
                self.generator.finish(&self).await;
            }
            self.done.cancel();
        };
        tokio::join!(self.generator.accompany(&self), clients);
    }

    /// Returns once a write has succeeded.
    pub async fn first_write(&self) {
        self.has_written.cancelled().await;
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    async fn client(&self, mut process: Process<'_>) {
        let clients = self.store.nodes.len() * (self.profile.clients.get() + 1);
        let interval = Duration::from_secs_f64(clients as f64 / f64::from(self.profile.rate.get()));
        let mut due = Instant::now();
        while !self.stop.is_cancelled() {
            let (operations, now) =
                (f64::from(std::mem::take(&mut process.operations).clamp(1, 8)), Instant::now());
            // Time lost to a slow operation is not made up with a burst.
            due = due.max(now.checked_sub(interval).unwrap_or(now))
                + interval.mul_f64(operations * 2.0 * process.rng.f64());
            if due > now + SHORTEST_WAIT
                && self.stop.run_until_cancelled(tokio::time::sleep_until(due)).await.is_none()
            {
                return;
            }
            self.generator.turn(&mut process).await;
            if process.operations == 0 {
                tokio::task::yield_now().await;
            }
        }
    }

    pub(super) fn process(&self, node: usize) -> Process<'_> {
        let number = self.store.processes.fetch_add(1, Ordering::Relaxed);
        let rng = fastrand::Rng::with_seed(number);
        Process {
            session: self,
            node,
            rng,
            only_reads: false,
            mode: None,
            number,
            operations: 0,
            saw_garbage: false,
        }
    }

    /// One that no other operation writes.
    pub(super) fn value(&self) -> u64 {
        self.values.fetch_add(1, Ordering::Relaxed)
    }

    /// Says whether the run goes on.
    pub(super) async fn pause(&self, time: Duration) -> bool {
        self.abandon.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }

    /// Calls `read` on every key: those still in use through every node, the retired through one.
    pub(super) async fn each_key<'a, F: Future<Output = bool>>(
        &'a self,
        read: impl Fn(Process<'a>, u64) -> F,
    ) {
        let (live, count) = {
            let keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
            (keys.live.iter().map(|&(key, _)| key).collect::<Vec<_>>(), keys.next)
        };
        let (nodes, live, read) = (self.store.nodes.len() as u64, &live, &read);
        let reader = |lane: u64| async move {
            let (own, mut node) = (lane % nodes, lane % nodes);
            let mine = |key: &u64| {
                key / nodes % FINAL_READERS == lane / nodes
                    && (key % nodes == own || live.contains(key))
            };
            let number = self.process(0).number;
            let mut unreadable_in_a_row = 0;
            for key in (0..count).rev().filter(mine) {
                // An election may be under way, so every node is tried for as long as one request may take.
                let give_up = Instant::now() + self.profile.timeout;
                let mut failures = 0;
                let was_read = loop {
                    if read(Process { number, ..self.process(node as usize) }, key).await {
                        break true;
                    }
                    // A node that fails one read would take a timeout for each of the others.
                    node = (node + 1) % nodes;
                    failures += 1;
                    let has_tried_all = failures % nodes == 0;
                    if has_tried_all
                        && (Instant::now() >= give_up || !self.pause(FINAL_RETRY).await)
                    {
                        break false;
                    }
                };
                unreadable_in_a_row = if was_read { 0 } else { unreadable_in_a_row + 1 };
                if unreadable_in_a_row == MOST_UNREADABLE_IN_A_ROW {
                    return;
                }
            }
        };
        join_all((0..nodes * FINAL_READERS).map(reader)).await;
    }
}

impl<'a> Process<'a> {
    pub fn client(&self) -> &'a dyn Client {
        self.session.store.nodes[self.node].1.as_ref()
    }

    pub fn next_node(&mut self) {
        self.node = (self.node + 1) % self.session.store.nodes.len();
    }

    pub fn pick_key(&mut self) -> u64 {
        let Keys { live, next } =
            &mut *self.session.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let at = self.rng.usize(..live.len());
        if live[at].1 >= self.session.profile.operations_per_key.get() {
            live[at] = (*next, 0);
            *next += 1;
        }
        live[at].1 += 1;
        live[at].0
    }

    /// One of `read`, `write`, `cas` and `delete`, by their weights. What the store lacks is a write.
    pub fn pick_function(&mut self) -> Function {
        let (mix, has) =
            (self.session.profile.mix, |ability| self.session.store.abilities.contains(&ability));
        let [read, write, cas, delete] = [mix.read, mix.write, mix.cas, mix.delete].map(u32::from);
        match self.rng.u32(..read + write + cas + delete) {
            roll if roll < read || self.only_reads => Function::Read,
            roll if roll < read + cas && has(Ability::Cas) => Function::Cas,
            roll if roll >= read + write + cas && has(Ability::Delete) => Function::Delete,
            _ => Function::Write,
        }
    }

    /// Whether its latest operation saw garbage. That is a result, although the caller gets none.
    pub fn saw_garbage(&self) -> bool {
        self.saw_garbage
    }

    pub async fn read(&mut self, key: &str) -> Option<Versioned> {
        let describe = |seen: &Versioned, event: &mut Event| event.value = json!(seen.value);
        self.look(
            Function::Read,
            key,
            Value::Null,
            self.client().call::<Versioned>(Op::Read { key }),
            describe,
        )
        .await
    }

    pub async fn write(&mut self, key: &str) -> Option<()> {
        let value = self.session.value();
        self.perform(
            Function::Write,
            key,
            json!(value),
            self.client().call::<()>(Op::Write { key, value }),
            |(), _| {},
        )
        .await
    }

    pub async fn delete(&mut self, key: &str) -> Option<()> {
        self.perform(
            Function::Delete,
            key,
            Value::Null,
            self.client().call::<()>(Op::Delete { key }),
            |(), _| {},
        )
        .await
    }

    /// Performs an operation that changes nothing, and so has failed if it has no result.
    pub async fn look<T>(
        &mut self,
        f: Function,
        key: &str,
        value: Value,
        request: impl Future<Output = Reply<T>>,
        describe: impl FnOnce(&T, &mut Event),
    ) -> Option<T> {
        let mode = self.mode.take().unwrap_or(&self.session.store.mode).to_owned();
        self.record(f, Some(mode), key, value, request, describe).await
    }

    pub async fn perform<T>(
        &mut self,
        f: Function,
        key: &str,
        value: Value,
        request: impl Future<Output = Reply<T>>,
        describe: impl FnOnce(&T, &mut Event),
    ) -> Option<T> {
        self.record(f, None, key, value, request, describe).await
    }

    /// Records the invoke before `request` is first polled, and the completion after it has ended.
    async fn record<T>(
        &mut self,
        f: Function,
        mode: Option<String>,
        key: &str,
        value: Value,
        request: impl Future<Output = Reply<T>>,
        describe: impl FnOnce(&T, &mut Event),
    ) -> Option<T> {
        let (store, abandon) = (&self.session.store, &self.session.abandon);
        let readiness = abandon.run_until_cancelled(self.client().get_ready()).await?;
        self.operations += 1;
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
            mode,
            error: None,
            observed: None,
        };
        (store.record)(&mut event);
        let reply = match readiness {
            Ok(()) => abandon.run_until_cancelled(request).await,
            Err(trouble) => Some(Err(trouble)),
        };
        let reply =
            reply.unwrap_or_else(|| Err(OpError::Unknown("the run was stopped".to_owned())));
        event.kind = EventKind::Ok;
        match &reply {
            Ok(result) => describe(result, &mut event),
            Err(OpError::Garbage(garbage)) if can_hold(garbage, f) => {
                describe_garbage(garbage, &mut event)
            }
            Err(error @ (OpError::Unknown(_) | OpError::Garbage(_))) if event.mode.is_none() => {
                (event.kind, event.error) = (EventKind::Info, Some(error.to_string()));
                // The operation stays open for ever, so its process can do nothing more.
                self.number = store.processes.fetch_add(1, Ordering::Relaxed);
            }
            Err(error) => event.refuse(&error.to_string()),
        }
        (store.record)(&mut event);
        if event.kind == EventKind::Ok
            && event.mode.is_none()
            && !self.session.has_written.is_cancelled()
        {
            self.session.has_written.cancel();
        }
        self.saw_garbage = matches!(reply, Err(OpError::Garbage(_)));
        if reply.is_err() && store.leader_only && !self.only_reads {
            self.next_node();
        }
        reply.ok()
    }
}

/// Whether the history has a place for this garbage in an operation of the function `f`.
fn can_hold(garbage: &Garbage, f: Function) -> bool {
    matches!(f, Function::Read | Function::Cas) || (f == Function::Txn && garbage.key.is_some())
}

/// Records garbage as the value that was seen, so that the check finds that nothing wrote it.
fn describe_garbage(garbage: &Garbage, event: &mut Event) {
    let seen = json!(garbage.value);
    match event.f {
        Function::Cas => {
            event.refuse(MISMATCH);
            event.observed = Some(seen);
        }
        Function::Txn => {
            // What its other reads saw is not known, so only its writes stay.
            let steps = event.value.as_array().into_iter().flatten();
            let writes = steps.filter(|step| step[0] == "write").cloned();
            event.value = writes.chain([json!(["read", garbage.key, seen])]).collect();
        }
        _ => event.value = seen,
    }
}
