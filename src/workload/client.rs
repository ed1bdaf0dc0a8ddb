//! What a workload needs from a system.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const GARBAGE_CHARS: usize = 200;

/// Why an operation has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum OpError {
    /// The reply proves that nothing was applied.
    #[error("{0}")]
    Refused(String),
    /// It may have been applied, or may be later.
    #[error("{0}")]
    Unknown(String),
    /// It was carried out, and saw a value that is no number, which no client can have written.
    #[error("{}", .0.message)]
    Garbage(Box<Garbage>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Garbage {
    /// What the store held, or its beginning.
    pub value: String,
    /// In a transaction, the key that held it.
    pub key: Option<String>,
    /// For the self-test, where the likelier cause is a client that misreads the reply.
    pub message: String,
}

impl OpError {
    /// Names the key of a transaction at which garbage was found.
    pub fn at_key(mut self, key: &str) -> OpError {
        if let OpError::Garbage(garbage) = &mut self {
            garbage.key = Some(key.to_owned());
        }
        self
    }

    pub fn garbage(value: &str, message: String) -> OpError {
        let value = value.chars().take(GARBAGE_CHARS).collect();
        OpError::Garbage(Box::new(Garbage { value, key: None, message }))
    }
}

/// The number that a store holds as `text`, if that is exactly how a client would have written it.
pub(crate) fn written_number(text: &str) -> Option<u64> {
    let is_plain = text == "0" || text.starts_with(|first: char| ('1'..='9').contains(&first));
    text.parse().ok().filter(|_| is_plain)
}

/// The number that a store holds as `text`, or else the text itself, for the history.
pub(crate) fn stored_value(text: &str) -> Value {
    written_number(text)
        .map_or_else(|| text.chars().take(GARBAGE_CHARS).collect::<String>().into(), Value::from)
}

pub(crate) type Reply<T> = Result<T, OpError>;

/// What a store can do beside reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ability {
    Cas,
    Delete,
    Txn,
    List,
    Watch,
    Lease,
}

impl Ability {
    pub const ALL: [Ability; 6] = [
        Ability::Cas,
        Ability::Delete,
        Ability::Txn,
        Ability::List,
        Ability::Watch,
        Ability::Lease,
    ];
}

impl std::fmt::Display for Ability {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a read saw.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Versioned {
    /// None for an absent key.
    pub value: Option<u64>,
    /// What a CAS must quote on stores that compare indexes. Zero for an absent key.
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Swap {
    Applied,
    /// The server refused, having seen another value.
    Mismatch,
    /// The same, and it said which, atomically.
    Saw(Option<u64>),
}

/// One part of a transaction: a key, and the value to write, or none to read it.
pub(crate) type Access = (String, Option<u64>);

/// The keys under a prefix, at one index of the store.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Listing {
    /// Zero if the store has none.
    pub index: u64,
    /// Each key, less the prefix, with the index of its last change.
    pub entries: BTreeMap<String, u64>,
}

pub(crate) fn unsupported<T>() -> Reply<T> {
    Err(OpError::Refused("this store has no such operation".to_owned()))
}

/// Talks to one node. Each call is one request: never a retry, a redirect or a read in passing.
/// Those with a default are called only if the store has the [`Ability`].
#[async_trait]
pub(crate) trait Client: Send + Sync {
    /// Runs before each operation, and outside its time: a client program may have to be started.
    async fn get_ready(&self) -> Reply<()> {
        Ok(())
    }

    async fn read(&self, key: &str) -> Reply<Versioned>;
    async fn write(&self, key: &str, value: u64) -> Reply<()>;

    async fn cas(&self, _key: &str, _expected: Versioned, _value: u64) -> Reply<Swap> {
        unsupported()
    }

    async fn delete(&self, _key: &str) -> Reply<()> {
        unsupported()
    }

    /// Gives what each access read or wrote. No key is used twice, or begins another.
    async fn txn(&self, _accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        unsupported()
    }

    /// From the node's `own` copy, or else by the strongest read that there is.
    async fn list(&self, _prefix: &str, _own: bool) -> Reply<Listing> {
        unsupported()
    }

    /// Whether a list can come from the node's own copy.
    fn lists_own_copy(&self) -> bool {
        true
    }

    /// Follows the changes after `index`.
    fn watcher(&self, _prefix: &str, _index: u64) -> Reply<Box<dyn Watcher>> {
        unsupported()
    }

    fn leases(&self) -> Reply<&dyn Leases> {
        unsupported()
    }

    /// The latest request and its reply, where a user declared what they mean.
    fn last_exchange(&self) -> Option<String> {
        None
    }
}

/// How long a watcher waits for news before it reports that there is none.
pub(crate) const WATCH_WAIT: Duration = Duration::from_secs(1);

/// A key less the prefix, the index of its change, and its value unless it was deleted.
pub(crate) type Change = (String, u64, Option<Value>);

pub(crate) enum News {
    /// From a store that promises every change, in order.
    Changes(Vec<Change>),
    /// From one that promises only the current state.
    State(Listing),
}

#[async_trait]
pub(crate) trait Watcher: Send {
    /// After an error, the next call takes up from the last news.
    async fn next(&mut self) -> Reply<News>;

    /// Drops its connection, if it keeps one.
    fn hang_up(&mut self) {}
}

#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub id: String,
    /// It lives at least this long after a renewal,
    pub ttl: Duration,
    /// and under one leader at most this long.
    pub lifetime: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Claim {
    /// With the token that fences it.
    Won(u64),
    Held,
    NoLease,
}

#[async_trait]
pub(crate) trait Leases: Send + Sync {
    /// Runs before the first grant, and may run again.
    async fn prepare(&self) -> Reply<()> {
        Ok(())
    }

    async fn grant(&self, ttl: Duration) -> Reply<Lease>;
    /// Says whether the lease was known.
    async fn renew(&self, lease: &Lease) -> Reply<bool>;
    async fn revoke(&self, lease: &Lease) -> Reply<()>;
    /// Creates a key that ends with the lease, unless another lease holds it.
    async fn claim(&self, key: &str, lease: &Lease, value: u64) -> Reply<Claim>;
    /// Writes `key` only if the claim on `lock` still stands, and says whether it did.
    async fn write_fenced(
        &self,
        lock: &str,
        lease: &Lease,
        token: u64,
        key: &str,
        value: u64,
    ) -> Reply<bool>;
}
