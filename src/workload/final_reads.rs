//! Reads every key at the end of a run: those still in use through every node, and each retired
//! one through one node.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::context::Context;
use super::process::Process;
use crate::ids::NodeId;

/// How many final reads are under way at once on each node.
const READERS_PER_NODE: u64 = 4;
/// How soon a read that every node has failed is tried again.
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// A reader gives up once this many keys in a row could not be read through any node.
const MOST_UNREADABLE_IN_A_ROW: usize = 2;

#[async_trait]
pub(super) trait KeyReader: Sync {
    /// Reads the key with this number, and returns whether the history now has its value.
    async fn read_key(&self, process: &mut Process<'_>, key: u64) -> bool;
}

pub(super) async fn read_every_key(context: &Context, reader: &dyn KeyReader) {
    let pool = context.keys.lock().clone();
    let live: HashSet<u64> = pool.live().collect();
    let node_count = context.node_count() as u64;
    let mut readers = Vec::new();
    for node in context.clients.nodes.keys() {
        let is_read_here =
            |key: &u64| key % node_count == node.index() as u64 || live.contains(key);
        for nth in 0..READERS_PER_NODE {
            let newest_first = (0..pool.count()).rev().filter(is_read_here);
            let keys = newest_first.filter(|key| key / node_count % READERS_PER_NODE == nth);
            readers.push(read_keys(context, node, keys.collect(), reader));
        }
    }
    join_all(readers).await;
}

async fn read_keys(context: &Context, node: NodeId, keys: Vec<u64>, reader: &dyn KeyReader) {
    let mut process = Process::new(context, node);
    let mut unreadable_in_a_row = 0;
    for key in keys {
        if read_through_any_node(&mut process, key, reader).await {
            unreadable_in_a_row = 0;
        } else {
            unreadable_in_a_row += 1;
            if unreadable_in_a_row == MOST_UNREADABLE_IN_A_ROW {
                return;
            }
        }
    }
}

/// An election may be under way, so the nodes are tried in turn for as long as one request may
/// take. The process stays with the node that answered, since a node that failed this read would
/// take a timeout for each of the next keys too.
pub(super) async fn read_through_any_node(
    process: &mut Process<'_>,
    key: u64,
    reader: &dyn KeyReader,
) -> bool {
    let context = process.context;
    let give_up_at = Instant::now() + context.timeout;
    loop {
        for _ in 0..context.node_count() {
            // The reader may move the process to other nodes.
            let node = process.node;
            if reader.read_key(process, key).await {
                process.node = node;
                return true;
            }
            process.node = context.clients.node_after(node);
        }
        if Instant::now() >= give_up_at || !context.pause(RETRY_AFTER).await {
            return false;
        }
    }
}
