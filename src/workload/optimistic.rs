//! Appends and transfers for a store whose transactions cannot compute, such as etcd or Consul.
//!
//! The client reads all keys at once, works out the writes, and commits them on the condition that
//! no key it read has changed. A conflict fails the operation, which is not tried again.

use async_trait::async_trait;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::op::{Balances, ListStep, Transfer, TransferOutcome};
use super::op_error::{OpError, Reply, stored_value, written_number};
use crate::history::client_errors::CONFLICT;

/// A list is stored as its elements with this between them.
const SEPARATOR: &str = ",";

/// What a key holds.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub text: String,
    /// The store's index of the key's last change.
    pub version: u64,
}

/// A condition that a key is unchanged.
pub(crate) struct Guard<'a> {
    pub key: &'a str,
    /// `None` if the key was absent.
    pub version: Option<u64>,
}

#[async_trait]
pub(crate) trait OptimisticStore: Sync {
    /// What each key holds, all at one moment. `None` stands for an absent key.
    async fn snapshot(&self, keys: &[&str]) -> Reply<Vec<Option<Stored>>>;

    /// Writes each key's text atomically, if every guard holds. Returns whether they did.
    async fn commit(&self, guards: &[Guard<'_>], writes: &[(&str, String)]) -> Reply<bool>;
}

/// Gives the list that each read saw, in the order of the reads.
pub(crate) async fn append(
    store: &impl OptimisticStore,
    steps: &[ListStep],
) -> Reply<Vec<Vec<Value>>> {
    let keys: IndexSet<&str> = steps.iter().map(|step| step.key.as_str()).collect();
    let keys = Vec::from_iter(keys);
    let snapshot = store.snapshot(&keys).await.map_err(as_refusal)?;
    let elements = |stored: &Option<Stored>| match stored {
        Some(stored) => stored.text.split(SEPARATOR).map(str::to_owned).collect(),
        None => Vec::new(),
    };
    let mut lists: IndexMap<&str, Vec<String>> =
        keys.iter().copied().zip(snapshot.iter().map(elements)).collect();

    let mut reads = Vec::new();
    let mut changed_keys = IndexSet::new();
    for step in steps {
        let list = lists.entry(&step.key).or_default();
        match step.appended {
            Some(element) => {
                list.push(element.to_string());
                changed_keys.insert(step.key.as_str());
            }
            None => reads.push(list.iter().map(|element| stored_value(element)).collect()),
        }
    }
    if !changed_keys.is_empty() {
        let writes: Vec<_> =
            changed_keys.into_iter().map(|key| (key, lists[key].join(SEPARATOR))).collect();
        commit(store, &keys, &snapshot, &writes).await?;
    }
    Ok(reads)
}

pub(crate) async fn transfer(
    store: &impl OptimisticStore,
    transfer: Transfer<'_>,
) -> Reply<TransferOutcome> {
    let Transfer { from, to, amount } = transfer;
    let keys = [from, to];
    let snapshot = store.snapshot(&keys).await.map_err(as_refusal)?;
    let balance = |position: usize| written_number(&snapshot.get(position)?.as_ref()?.text);
    let debited = balance(0).and_then(|balance| balance.checked_sub(amount));
    let credited = balance(1).and_then(|balance| balance.checked_add(amount));
    let Some((debited, credited)) = debited.zip(credited) else {
        return Ok(TransferOutcome::InsufficientFunds);
    };
    let writes = [(from, debited.to_string()), (to, credited.to_string())];
    commit(store, &keys, &snapshot, &writes).await?;
    Ok(TransferOutcome::Moved)
}

pub(crate) async fn balances(store: &impl OptimisticStore, accounts: &[String]) -> Reply<Balances> {
    let keys: Vec<&str> = accounts.iter().map(String::as_str).collect();
    let balance =
        |stored: Option<Stored>| stored.map_or(Value::Null, |own| stored_value(&own.text));
    Ok(Balances(store.snapshot(&keys).await?.into_iter().map(balance).collect()))
}

async fn commit(
    store: &impl OptimisticStore,
    keys: &[&str],
    snapshot: &[Option<Stored>],
    writes: &[(&str, String)],
) -> Reply<()> {
    let versions = snapshot.iter().map(|stored| stored.as_ref().map(|stored| stored.version));
    let guards: Vec<Guard> =
        keys.iter().zip(versions).map(|(key, version)| Guard { key, version }).collect();
    if store.commit(&guards, writes).await? {
        Ok(())
    } else {
        Err(OpError::Refused(CONFLICT.to_owned()))
    }
}

/// Whatever became of the read, no write has been sent yet.
fn as_refusal(error: OpError) -> OpError {
    OpError::Refused(error.to_string())
}
