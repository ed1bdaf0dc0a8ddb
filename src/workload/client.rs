//! What a workload needs from a system: a client for each node, and the abilities of the store.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::op::{Listing, Op, OpResult};
use super::op_error::{OpError, Reply, unsupported};

/// How long a watcher waits for a change before it reports that there is none.
pub(crate) const WATCH_WAIT: Duration = Duration::from_secs(1);

/// What a store can do beside reading and writing.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Ability {
    Cas,
    Delete,
    Txn,
    List,
    Watch,
    Lease,
    /// Transactions that append to lists and read them.
    Append,
    /// Transactions that move an amount from one key to another.
    Transfer,
}

impl Ability {
    pub const ALL: &[Ability] = <Ability as strum::VariantArray>::VARIANTS;
}

/// Talks to one node.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    /// Carries out `op` with one request: never a retry, a redirect or an extra read.
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult>;

    /// Runs before each operation, and outside its time: a client program may have to be started.
    async fn get_ready(&self) -> Reply<()> {
        Ok(())
    }

    /// Follows the changes under `prefix` after `index`, if the store has [`Ability::Watch`].
    fn watcher(&self, _prefix: &str, _index: u64) -> Reply<Box<dyn Watcher>> {
        unsupported()
    }

    /// Whether a list can come from the node's own copy.
    fn lists_own_copy(&self) -> bool {
        true
    }

    /// The latest request and its reply, if a user declared what they mean. The self-test shows it.
    fn last_exchange(&self) -> Option<String> {
        None
    }
}

impl dyn Client + '_ {
    /// Invokes `op`, and unwraps the kind of result that the caller expects of it.
    pub async fn call<T: TryFrom<OpResult, Error = OpResult>>(&self, op: Op<'_>) -> Reply<T> {
        let result = self.invoke(op).await?;
        T::try_from(result)
            .map_err(|other| OpError::Unknown(format!("{op:?} was answered with {other:?}")))
    }
}

/// A stream of the changes under one prefix, through one node.
#[async_trait]
pub(crate) trait Watcher: Send {
    /// Waits at most [`WATCH_WAIT`]. After an error, the next call resumes from the last update.
    async fn next(&mut self) -> Reply<WatchUpdate>;

    /// Drops the watcher's connection, if it keeps one.
    fn hang_up(&mut self) {}
}

pub(crate) enum WatchUpdate {
    /// From a store that promises every change, in order.
    Changes(Vec<Change>),
    /// From a store that promises only the current state.
    State(Listing),
}

/// One write or deletion that a watcher saw.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// The key, without the watched prefix.
    pub key: String,
    pub index: u64,
    /// None for a deletion.
    pub value: Option<Value>,
}
