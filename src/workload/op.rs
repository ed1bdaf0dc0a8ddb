//! Operations and their results, as data: what a workload asks of a client, and what it gets back.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::checker::IsolationLevel;

/// One request to one node. Each variant names the [`OpResult`] that answers it. All but `Read`
/// and `Write` are sent only to a store that has the ability of the same name.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op<'a> {
    /// Gives `Read`.
    Read { key: &'a str },
    /// Gives `Done`.
    Write { key: &'a str, value: u64 },
    /// Writes `value` only if the key is still as `expected`. Gives `Cas`.
    Cas { key: &'a str, expected: Versioned, value: u64 },
    /// Gives `Done`, also for an absent key.
    Delete { key: &'a str },
    /// Carries out all accesses atomically. No key is used twice. Gives `Txn`.
    Txn { accesses: &'a [Access], isolation: IsolationLevel },
    /// Carries out all steps in one transaction. A key may be used several times, and a read sees
    /// the appends before it. Gives `Lists`.
    Append { steps: &'a [ListStep], isolation: IsolationLevel },
    /// Reads both accounts and writes both, in one transaction. Gives `Transfer`.
    Transfer { transfer: Transfer<'a>, isolation: IsolationLevel },
    /// Reads all accounts in one transaction, on a store that has transfers. Gives `Balances`.
    Balances { accounts: &'a [String], isolation: IsolationLevel },
    /// Lists the node's own copy, or else uses the strongest read that there is. Gives `List`.
    List { prefix: &'a str, own_copy: bool },
    /// Gives what the [`LeaseOp`] names.
    Lease(LeaseOp<'a>),
}

/// The operations of a store that has leases.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LeaseOp<'a> {
    /// Sets up whatever leases need. It comes before the first grant, and may come again.
    /// Gives `Done`.
    Prepare,
    /// Gives `Granted`.
    Grant { ttl: Duration },
    /// Gives `LeaseHeld`.
    Renew(&'a Lease),
    /// Gives `Done`, also for a lease that has ended.
    Revoke(&'a Lease),
    /// Creates a key that ends with the lease, unless another lease holds it. Gives `Claim`.
    Claim { key: &'a str, lease: &'a Lease, value: u64 },
    /// Writes `key` only if the claim on `lock` that gave `token` still stands. Gives `LeaseHeld`.
    WriteFenced { lock: &'a str, lease: &'a Lease, token: u64, key: &'a str, value: u64 },
}

/// Declares [`OpResult`], with the conversions between it and the contents of each variant.
macro_rules! op_results {
    ($($(#[$doc:meta])* $variant:ident($contents:ty),)*) => {
        /// What an operation gave. A client makes one with `OpResult::from`.
        #[derive(Debug)]
        pub(crate) enum OpResult {
            $($(#[$doc])* $variant($contents),)*
        }

        $(
            impl From<$contents> for OpResult {
                fn from(contents: $contents) -> OpResult {
                    OpResult::$variant(contents)
                }
            }

            impl TryFrom<OpResult> for $contents {
                type Error = OpResult;

                fn try_from(result: OpResult) -> Result<$contents, OpResult> {
                    match result {
                        OpResult::$variant(contents) => Ok(contents),
                        other => Err(other),
                    }
                }
            }
        )*
    };
}

op_results! {
    Done(()),
    Read(Versioned),
    Cas(CasOutcome),
    /// The value that each access read or wrote.
    Txn(Vec<Option<u64>>),
    /// The list that each read saw. An element that is no number was never appended.
    Lists(Vec<Vec<Value>>),
    Transfer(TransferOutcome),
    Balances(Balances),
    List(Listing),
    Granted(Lease),
    Claim(ClaimOutcome),
    /// Whether the lease or the claim still stood, so that the operation took effect.
    LeaseHeld(bool),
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
pub(crate) enum CasOutcome {
    Applied,
    /// The server refused, because the key had another value.
    Mismatch,
    /// The server refused, and said in the same atomic step which value the key had.
    Saw(Option<u64>),
}

/// One part of a transaction.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub key: String,
    /// The value to write, or none to read the key.
    pub written: Option<u64>,
}

/// One part of a transaction on lists.
#[derive(Clone, Debug)]
pub(crate) struct ListStep {
    pub key: String,
    /// The element to append, or none to read the list.
    pub appended: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub amount: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TransferOutcome {
    Moved,
    /// Nothing was written, because the payer has too little or an account is missing.
    InsufficientFunds,
}

/// What each account holds: null if it is absent, and otherwise a number unless it is damaged.
#[derive(Debug)]
pub(crate) struct Balances(pub Vec<Value>);

/// The keys under a prefix, at one index of the store.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Listing {
    /// Zero if the store has no index.
    pub index: u64,
    /// Each key without the prefix, and the index of its last change.
    pub entries: BTreeMap<String, u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub id: String,
    /// The least time for which the lease lives after a renewal.
    pub ttl: Duration,
    /// The most time for which it lives after a renewal, unless the leader changes.
    pub lifetime: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ClaimOutcome {
    /// The key was created. The number is the claim's fencing token.
    Won(u64),
    /// Another lease holds the key.
    Held,
    /// The store does not know the claiming lease.
    NoLease,
}
