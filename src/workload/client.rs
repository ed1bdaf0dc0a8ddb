//! What a workload needs from a system.

use async_trait::async_trait;

/// Why an operation has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Trouble {
    /// The reply proves that nothing was applied.
    #[error("{0}")]
    Refused(String),
    /// It may have been applied, or may be later.
    #[error("{0}")]
    Unknown(String),
}

pub(crate) type Reply<T> = Result<T, Trouble>;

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

/// Talks to one node. Each call is one request: never a retry, a redirect or a read in passing.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    async fn read(&self, key: &str) -> Reply<Versioned>;
    async fn write(&self, key: &str, value: u64) -> Reply<()>;
    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<Swap>;
}
