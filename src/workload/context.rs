//! What all clients of one system share while a workload runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::client::{Ability, Client};
use super::key_pool::KeyPool;
use super::mix::Mix;
use crate::checker::IsolationLevel;
use crate::history::event::Event;
use crate::ids::{NodeId, PerNode};

/// One system, as the workload sees it.
pub(crate) struct SystemClients {
    pub system: String,
    /// The read mode that the clients use.
    pub mode: String,
    pub abilities: &'static [Ability],
    /// Only the leader serves, so a client that is refused goes on at the next node.
    pub leader_only: bool,
    /// Each node's name and client.
    pub nodes: PerNode<(String, Arc<dyn Client>)>,
    /// Hands out process numbers, which all systems of a run share.
    pub processes: Arc<AtomicU64>,
    pub record: Arc<RecordEvent>,
}

/// Gives an event its index and time, and appends it to the history.
type RecordEvent = dyn Fn(&mut Event) + Send + Sync;

impl SystemClients {
    /// The node after `node`, or the first one after the last.
    pub(super) fn node_after(&self, node: NodeId) -> NodeId {
        NodeId::from((node.index() + 1) % self.nodes.len())
    }

    pub(super) fn new_process_number(&self) -> u64 {
        self.processes.fetch_add(1, Ordering::Relaxed)
    }
}

pub(super) struct Context {
    pub clients: SystemClients,
    pub mix: Mix,
    pub isolation: IsolationLevel,
    /// How long one request may take.
    pub timeout: Duration,
    /// How many keys are in use at once.
    pub key_count: usize,
    pub keys: Mutex<KeyPool>,
    next_value: AtomicU64,
    /// Cancelled when the clients may begin.
    pub ready: CancellationToken,
    /// Cancelled when a write has succeeded.
    pub has_written: CancellationToken,
    /// Cancelled when the clients are to begin no further turn.
    pub stop: CancellationToken,
    /// Cancelled when the final reads are over.
    pub done: CancellationToken,
    /// Cancelled when the run is given up. The outcome of operations in flight is then unknown.
    pub abandon: CancellationToken,
}

impl Context {
    pub fn new(
        clients: SystemClients,
        mix: Mix,
        isolation: IsolationLevel,
        timeout: Duration,
        keys: KeyPool,
        abandon: CancellationToken,
    ) -> Context {
        Context {
            clients,
            mix,
            isolation,
            timeout,
            key_count: keys.live().count(),
            keys: Mutex::new(keys),
            next_value: AtomicU64::new(1),
            ready: abandon.child_token(),
            has_written: CancellationToken::new(),
            stop: abandon.child_token(),
            done: abandon.child_token(),
            abandon,
        }
    }

    /// A value that no other operation writes.
    pub fn unique_value(&self) -> u64 {
        self.next_value.fetch_add(1, Ordering::Relaxed)
    }

    pub fn node_count(&self) -> usize {
        self.clients.nodes.len()
    }

    /// Sleeps, and returns false if the run was abandoned meanwhile.
    pub async fn pause(&self, time: Duration) -> bool {
        self.abandon.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }
}
