//! A store in memory, correct or with one flaw, to hold the workloads and their checks against.
//!
//! Each request takes effect at one instant. The way to the store is slow and unreliable, in
//! tokio's paused time: requests are refused, lost, answered late, or applied long after their
//! client has given up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::ids::NodeId;
use crate::workload::optimistic::{Guard, OptimisticStore, Stored};
use crate::workload::{
    Access, Change, ClaimOutcome, Client, Lease, LeaseOp, Listing, Op, OpError, OpResult, Reply,
    Versioned, WATCH_WAIT, WatchUpdate, Watcher, optimistic, unsupported, written_number,
};

/// The one node that a flaw of replicas afflicts.
const FLAWED_NODE: usize = 1;
/// Requests go wrong only this long, so that every run has a quiet end.
pub(super) const TROUBLED_TIME: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    ForgetsWrites,
    AppliesRefusedWrites,
    InventsKeys,
    ReadsGarbage,
    ReplicaLacksKeys,
    WatchSkipsChanges,
    WatchRepeatsChanges,
    WatchMissesDeletions,
    LeasesEndEarly,
    LeasesNeverEnd,
    NodeDeniesLeases,
    IgnoresFencing,
    SharesLocks,
    IgnoresGuards,
    CommitsFirstWriteOnly,
    /// Snapshots through one node lag. Its commits are still guarded, so the store is serializable.
    SnapshotsLag,
}

#[derive(Clone)]
pub(super) struct Node {
    pub id: NodeId,
    pub state: Arc<Mutex<State>>,
}

pub(super) struct State {
    flaw: Option<Flaw>,
    /// Watchers get every change, as from etcd, or only the current state, as from Consul.
    streams_changes: bool,
    rng: fastrand::Rng,
    began: Instant,
    index: u64,
    entries: BTreeMap<String, Entry>,
    /// The entries as they were a few requests ago.
    lagging_entries: BTreeMap<String, Entry>,
    changes: Vec<Change>,
    /// When each lease ends.
    leases: BTreeMap<String, Instant>,
}

/// What becomes of a request.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Served,
    Refused,
    Lost,
    AppliedLate,
    AnsweredLate,
}

#[derive(Clone)]
struct Entry {
    text: String,
    index: u64,
    lease: Option<String>,
}

impl State {
    pub fn new(flaw: Option<Flaw>, seed: u64) -> State {
        State {
            flaw,
            streams_changes: seed.is_multiple_of(2),
            rng: fastrand::Rng::with_seed(seed),
            began: Instant::now(),
            index: 1,
            entries: BTreeMap::new(),
            lagging_entries: BTreeMap::new(),
            changes: Vec::new(),
            leases: BTreeMap::new(),
        }
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn now_and_then(&mut self, flaw: Flaw) -> bool {
        self.has(flaw) && self.rng.u8(..10) == 0
    }

    fn draw_fate(&mut self) -> Fate {
        const MISHAPS: [Fate; 4] =
            [Fate::Refused, Fate::Lost, Fate::AppliedLate, Fate::AnsweredLate];
        if !(Duration::from_secs(1)..TROUBLED_TIME).contains(&self.began.elapsed()) {
            return Fate::Served;
        }
        MISHAPS.get(self.rng.usize(..30)).copied().unwrap_or(Fate::Served)
    }

    fn put(&mut self, key: &str, value: u64, lease: Option<String>) {
        self.index += 1;
        self.entries
            .insert(key.to_owned(), Entry { text: value.to_string(), index: self.index, lease });
        self.changes.push(Change {
            key: key.to_owned(),
            index: self.index,
            value: Some(value.into()),
        });
    }

    fn remove(&mut self, key: &str) {
        if self.entries.remove(key).is_some() {
            self.index += 1;
            self.changes.push(Change { key: key.to_owned(), index: self.index, value: None });
        }
    }

    fn end_lease(&mut self, id: &str) {
        self.leases.remove(id);
        self.entries.retain(|_, entry| entry.lease.as_deref() != Some(id));
    }

    fn end_expired_leases(&mut self) {
        let expired = self.leases.iter().filter(|(_, end)| **end <= Instant::now());
        let expired: Vec<String> = expired.map(|(id, _)| id.clone()).collect();
        expired.iter().for_each(|id| self.end_lease(id));
    }

    fn extend_lease(&mut self, id: &str, ttl: Duration) {
        let lifetime = match self.flaw {
            Some(Flaw::LeasesEndEarly) => ttl / 2,
            Some(Flaw::LeasesNeverEnd) => 1000 * ttl,
            _ => ttl.mul_f64(1.0 + self.rng.f64()),
        };
        self.leases.insert(id.to_owned(), Instant::now() + lifetime);
    }

    fn listing(&self, prefix: &str) -> Listing {
        let entry = |(key, entry): (&String, &Entry)| {
            Some((key.strip_prefix(prefix)?.to_owned(), entry.index))
        };
        Listing { index: self.index, entries: self.entries.iter().filter_map(entry).collect() }
    }
}

impl Node {
    fn is_flawed(&self) -> bool {
        self.id.index() == FLAWED_NODE
    }

    fn apply<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.end_expired_leases();
        action(&mut state)
    }

    async fn travel(&self, most_milliseconds: u64) {
        sleep(Duration::from_millis(self.apply(|state| state.rng.u64(1..=most_milliseconds))))
            .await;
    }

    async fn request<T: Send + 'static>(
        &self,
        action: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Reply<T> {
        self.travel(20).await;
        let fate = self.apply(State::draw_fate);
        let applies_refused = self.apply(|state| state.has(Flaw::AppliesRefusedWrites));
        let reply = match fate {
            Fate::Refused => {
                applies_refused.then(|| self.apply(action));
                Err(OpError::Refused("no leader".to_owned()))
            }
            Fate::Lost => Err(OpError::Unknown("the request was lost".to_owned())),
            Fate::AppliedLate => {
                let node = self.clone();
                tokio::spawn(async move {
                    node.travel(5000).await;
                    node.apply(action);
                });
                Err(OpError::Unknown("the request is late".to_owned()))
            }
            Fate::Served | Fate::AnsweredLate => Ok(self.apply(action)),
        };
        self.travel(if fate == Fate::AnsweredLate { 3000 } else { 20 }).await;
        reply
    }
}

#[async_trait]
impl Client for Node {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::Txn { accesses, .. } => self.txn(accesses).await.map(OpResult::from),
            Op::Append { steps, .. } => optimistic::append(self, steps).await.map(OpResult::from),
            Op::Transfer { transfer, .. } => {
                optimistic::transfer(self, transfer).await.map(OpResult::from)
            }
            Op::Balances { accounts, .. } => {
                optimistic::balances(self, accounts).await.map(OpResult::from)
            }
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Lease(op) => self.invoke_lease(op).await,
            Op::Cas { .. } => unsupported(),
        }
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        let told = Listing { index, ..Listing::default() };
        Ok(Box::new(Watch { node: self.clone(), prefix: prefix.to_owned(), told }))
    }
}

impl Node {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        let key = key.to_owned();
        let read = move |state: &mut State| match state.now_and_then(Flaw::ReadsGarbage) {
            true => Err(OpError::garbage("rubbish", "no number".to_owned())),
            false => Ok(Versioned {
                value: state.entries.get(&key).and_then(|entry| written_number(&entry.text)),
                version: 0,
            }),
        };
        self.request(read).await?
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let key = key.to_owned();
        self.request(move |state| {
            if state.now_and_then(Flaw::InventsKeys) {
                state.put(&format!("{key}x"), value, None);
            }
            if !state.now_and_then(Flaw::ForgetsWrites) {
                state.put(&key, value, None);
            }
        })
        .await
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        let key = key.to_owned();
        self.request(move |state| state.remove(&key)).await
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let accesses = accesses.to_vec();
        self.request(move |state| {
            let access = |Access { key, written }: &Access| {
                written.inspect(|&value| state.put(key, value, None));
                if written.is_none() && state.now_and_then(Flaw::ReadsGarbage) {
                    return Err(OpError::garbage("rubbish", "no number".to_owned()).at_key(key));
                }
                Ok(state.entries.get(key).and_then(|entry| written_number(&entry.text)))
            };
            let values: Vec<Reply<Option<u64>>> = accesses.iter().map(access).collect();
            values.into_iter().collect()
        })
        .await?
    }

    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        let prefix = prefix.to_owned();
        let is_flawed_copy = own && self.is_flawed();
        self.request(move |state| {
            let mut listing = state.listing(&prefix);
            if is_flawed_copy && state.has(Flaw::ReplicaLacksKeys) {
                listing.entries.pop_first();
            }
            listing
        })
        .await
    }
}

#[async_trait]
impl OptimisticStore for Node {
    async fn snapshot(&self, keys: &[&str]) -> Reply<Vec<Option<Stored>>> {
        let keys: Vec<String> = keys.iter().map(|&key| key.to_owned()).collect();
        let is_flawed = self.is_flawed();
        self.request(move |state| {
            if state.now_and_then(Flaw::SnapshotsLag) {
                state.lagging_entries = state.entries.clone();
            }
            let lags = is_flawed && state.has(Flaw::SnapshotsLag);
            let entries = if lags { &state.lagging_entries } else { &state.entries };
            let stored = |entry: &Entry| Stored { text: entry.text.clone(), version: entry.index };
            keys.iter().map(|key| entries.get(key).map(stored)).collect()
        })
        .await
    }

    async fn commit(&self, guards: &[Guard<'_>], writes: &[(&str, String)]) -> Reply<bool> {
        let guards: Vec<_> =
            guards.iter().map(|guard| (guard.key.to_owned(), guard.version)).collect();
        let mut writes: Vec<_> =
            writes.iter().map(|(key, text)| ((*key).to_owned(), text.clone())).collect();
        self.request(move |state| {
            let holds = |(key, version): &(String, Option<u64>)| {
                state.entries.get(key).map(|entry| entry.index) == *version
            };
            if !guards.iter().all(holds) && !state.has(Flaw::IgnoresGuards) {
                return false;
            }
            if state.has(Flaw::CommitsFirstWriteOnly) {
                writes.truncate(1);
            }
            state.index += 1;
            for (key, text) in writes {
                state.entries.insert(key, Entry { text, index: state.index, lease: None });
            }
            true
        })
        .await
    }
}

struct Watch {
    node: Node,
    prefix: String,
    /// The state as of the latest news.
    told: Listing,
}

#[async_trait]
impl Watcher for Watch {
    async fn next(&mut self) -> Reply<WatchUpdate> {
        let end = Instant::now() + WATCH_WAIT;
        while self.node.apply(|state| state.index) == self.told.index && Instant::now() < end {
            self.node.travel(100).await;
        }
        let prefix = self.prefix.clone();
        let told = self.told.clone();
        let is_flawed = self.node.is_flawed();
        let look = move |state: &mut State| {
            let mut listing = state.listing(&prefix);
            let misses_deletions = is_flawed && state.has(Flaw::WatchMissesDeletions);
            if !state.streams_changes {
                let deleted = told.entries.into_iter().filter(|_| misses_deletions);
                deleted.for_each(|(key, index)| _ = listing.entries.entry(key).or_insert(index));
                return (WatchUpdate::State(listing.clone()), listing);
            }
            let mut changes = Vec::new();
            let new = state.changes.partition_point(|change| change.index <= told.index);
            let untold = state.changes[new..].to_vec();
            for Change { key, index, value } in untold {
                let is_skipped = (misses_deletions && value.is_none())
                    || (is_flawed && state.now_and_then(Flaw::WatchSkipsChanges));
                let is_repeated = is_flawed && state.now_and_then(Flaw::WatchRepeatsChanges);
                let times = usize::from(!is_skipped) + usize::from(is_repeated);
                changes.extend(vec![
                    Change { key: key[prefix.len()..].to_owned(), index, value };
                    times
                ]);
            }
            (WatchUpdate::Changes(changes), listing)
        };
        let (news, listing) = self.node.request(look).await?;
        self.told = listing;
        Ok(news)
    }
}

impl Node {
    pub(super) async fn invoke_lease(&self, op: LeaseOp<'_>) -> Reply<OpResult> {
        match op {
            LeaseOp::Prepare => Ok(OpResult::Done(())),
            LeaseOp::Grant { ttl } => self.grant(ttl).await.map(OpResult::from),
            LeaseOp::Renew(lease) => self.renew(lease).await.map(OpResult::from),
            LeaseOp::Revoke(lease) => self.revoke(lease).await.map(OpResult::from),
            LeaseOp::Claim { key, lease, value } => {
                self.claim(key, lease, value).await.map(OpResult::from)
            }
            LeaseOp::WriteFenced { lock, lease, token, key, value } => {
                self.write_fenced(lock, lease, token, key, value).await.map(OpResult::from)
            }
        }
    }

    async fn grant(&self, ttl: Duration) -> Reply<Lease> {
        self.request(move |state| {
            state.index += 1;
            let id = state.index.to_string();
            state.extend_lease(&id, ttl);
            Lease { id, ttl, lifetime: 2 * ttl }
        })
        .await
    }

    async fn renew(&self, lease: &Lease) -> Reply<bool> {
        let lease = lease.clone();
        let is_flawed = self.is_flawed();
        self.request(move |state| {
            let denies = is_flawed && state.has(Flaw::NodeDeniesLeases);
            let is_known = state.leases.contains_key(&lease.id) && !denies;
            if is_known {
                state.extend_lease(&lease.id, lease.ttl);
            }
            is_known
        })
        .await
    }

    async fn revoke(&self, lease: &Lease) -> Reply<()> {
        let id = lease.id.clone();
        self.request(move |state| state.end_lease(&id)).await
    }

    async fn claim(&self, key: &str, lease: &Lease, value: u64) -> Reply<ClaimOutcome> {
        let key = key.to_owned();
        let id = lease.id.clone();
        self.request(move |state| {
            if !state.leases.contains_key(&id) {
                ClaimOutcome::NoLease
            } else if state.entries.contains_key(&key) && !state.has(Flaw::SharesLocks) {
                ClaimOutcome::Held
            } else {
                state.put(&key, value, Some(id));
                ClaimOutcome::Won(state.index)
            }
        })
        .await
    }

    async fn write_fenced(
        &self,
        lock: &str,
        _: &Lease,
        token: u64,
        key: &str,
        value: u64,
    ) -> Reply<bool> {
        let lock = lock.to_owned();
        let key = key.to_owned();
        self.request(move |state| {
            let holds = state.entries.get(&lock).is_some_and(|entry| entry.index == token);
            let is_accepted =
                holds || state.has(Flaw::IgnoresFencing) || state.has(Flaw::SharesLocks);
            if is_accepted {
                state.put(&key, value, None);
            }
            is_accepted
        })
        .await
    }
}
