//! Generators of operations, and the client loops that carry them out.

mod client;
mod lease;
mod lock;
#[cfg(test)]
mod model_store;
#[cfg(test)]
mod model_tests;
mod op;
mod op_error;
mod register;
pub(crate) mod self_test;
mod session;
mod set;
mod txn;
mod watch;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::checker::ModelKind;
use session::Process;

pub(crate) use client::{Ability, Change, Client, WATCH_WAIT, WatchUpdate, Watcher};
pub(crate) use op::{
    Access, CasOutcome, ClaimOutcome, Lease, LeaseOp, Listing, Op, OpResult, Versioned,
};
pub(crate) use op_error::{OpError, Reply, stored_value, unsupported, written_number};
pub(crate) use session::{Session, SystemClients};

/// A scenario's `workload` section. workloads/register.toml has the defaults and their meanings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(default)]
    pub description: String,
    pub kind: WorkloadKind,
    pub reads: String,
    pub clients: NonZeroUsize,
    pub keys: NonZeroUsize,
    pub operations_per_key: NonZeroU32,
    pub rate: NonZeroU32,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    pub min_ok: std::num::NonZeroU64,
    #[serde(with = "humantime_serde")]
    pub ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub stall: Duration,
    pub fencing: bool,
    pub mix: Mix,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WorkloadKind {
    #[default]
    Register,
    Set,
    Txn,
    Lifecycle,
    Watch,
    Lease,
    Lock,
}

/// The relative weights of a writing client's operations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mix {
    pub read: u16,
    pub write: u16,
    pub cas: u16,
    pub delete: u16,
}

/// What sets one kind of workload apart.
#[async_trait]
trait Generator: Send + Sync {
    /// Runs beside the clients and the final reads, and until `session.ready`, before them.
    async fn accompany(&self, session: &Session) {
        session.ready.cancel();
    }

    /// What a client does next.
    async fn turn(&self, process: &mut Process<'_>);

    /// The final reads, once the cluster has recovered.
    async fn finish(&self, session: &Session);
}

impl WorkloadKind {
    pub const ALL: [WorkloadKind; 7] = [
        WorkloadKind::Register,
        WorkloadKind::Set,
        WorkloadKind::Txn,
        WorkloadKind::Lifecycle,
        WorkloadKind::Watch,
        WorkloadKind::Lease,
        WorkloadKind::Lock,
    ];

    fn generator(self) -> Box<dyn Generator> {
        match self {
            WorkloadKind::Register | WorkloadKind::Lifecycle => Box::new(register::Register),
            WorkloadKind::Set => Box::new(set::Set),
            WorkloadKind::Txn => Box::new(txn::Txn),
            WorkloadKind::Watch => Box::new(watch::Watch::default()),
            WorkloadKind::Lease => Box::new(lease::Expiry),
            WorkloadKind::Lock => Box::new(lock::Lock),
        }
    }

    pub fn needs(self) -> &'static [Ability] {
        match self {
            WorkloadKind::Register => &[],
            WorkloadKind::Set => &[Ability::List],
            WorkloadKind::Txn => &[Ability::Txn],
            WorkloadKind::Lifecycle => &[Ability::Delete],
            WorkloadKind::Watch => &[Ability::Watch, Ability::List, Ability::Delete],
            WorkloadKind::Lease | WorkloadKind::Lock => &[Ability::Lease],
        }
    }

    pub fn model(self) -> ModelKind {
        match self {
            WorkloadKind::Register | WorkloadKind::Lifecycle => ModelKind::Register,
            WorkloadKind::Set => ModelKind::Set,
            WorkloadKind::Txn => ModelKind::MultiRegister,
            WorkloadKind::Watch => ModelKind::Watch,
            WorkloadKind::Lease => ModelKind::Lease,
            WorkloadKind::Lock => ModelKind::Lock,
        }
    }

    /// Whether its check would take a stale read for a broken promise of another kind.
    pub fn needs_fresh_reads(self) -> bool {
        matches!(self, WorkloadKind::Set | WorkloadKind::Lease | WorkloadKind::Lock)
    }
}

impl std::fmt::Display for WorkloadKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
