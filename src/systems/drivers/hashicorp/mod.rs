//! What the drivers of Consul and Nomad share, since both are built on hashicorp/raft.

mod blocking_query;
mod cluster;

pub(super) use blocking_query::{BlockingQuery, entries, index_header};
pub(super) use cluster::AgentApi;

/// Raft's errors from before the log is appended to. "leadership lost while committing log" and
/// "raft is already shutdown" are not among them, because the entry may have survived.
pub(super) const RAFT_REFUSALS: &[&str] =
    &["node is not the leader", "leadership transfer in progress", "timed out enqueuing operation"];
