//! The names of the built-in models. `registry.rs` gives each its check.

use serde::Serialize;

/// A built-in model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum ModelKind {
    /// `read`, `write`, `cas` and `delete`. An absent key reads as null.
    Register,
    /// `get`, `put` and `append`, on strings. An absent key reads as `""`.
    Kv,
    /// `acquire` and `release`.
    Mutex,
    /// `txn`: reads and writes of several registers at once.
    MultiRegister,
    /// `insert` and `list`: no acknowledged element is lost, and replicas agree. Jepsen's `add`
    /// and `read` are understood too.
    Set,
    /// `watch` and `list`, beside writes: every watcher reaches the final state.
    Watch,
    /// `grant`, `claim`, `renew` and `revoke`, beside reads: a key lives as long as its lease.
    Lease,
    /// `commit`, under such a claim: no two holders work from one value.
    Lock,
    /// Transactions that append unique elements to lists and read them, judged by isolation level.
    ListAppend,
    /// Transactions that write unique values to registers and read them, judged by isolation level.
    RwRegister,
    /// `add` and `read` of a number: each read lies within what the adds allow.
    Counter,
    /// `transfer` and `read` of all accounts: every read finds the same total.
    Bank,
}
