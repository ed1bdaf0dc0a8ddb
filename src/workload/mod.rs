//! Workloads: what the clients of a run do, and how that is recorded as a history.
//!
//! A [`Session`] runs one workload on one system. It has a `Process` for each client, which asks
//! the workload for its next turn, sends operations through a driver's [`Client`] and records them.
//! `workloads/` has a file for each workload, and `interface.rs` says how to add one.

mod call;
mod client;
mod context;
mod final_reads;
mod interface;
mod key_pool;
mod mix;
mod op;
mod op_error;
pub(crate) mod optimistic;
mod process;
mod profile;
pub(crate) mod self_test;
mod session;
#[cfg(test)]
mod tests;
mod trial;
mod workloads;

pub(crate) use client::{Ability, Change, Client, WATCH_WAIT, WatchUpdate, Watcher};
pub(crate) use context::SystemClients;
pub(crate) use op::{
    Access, Balances, CasOutcome, ClaimOutcome, Lease, LeaseOp, ListStep, Listing, Op, OpResult,
    Transfer, TransferOutcome, Versioned,
};
pub(crate) use op_error::{OpError, Reply, stored_value, unsupported, written_number};
pub(crate) use profile::Profile;
pub(crate) use session::Session;
pub(crate) use workloads::WorkloadKind;
