//! Turns each operation into a request to a client program.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::lease;
use super::pool::ProcessPool;
use super::reply::{field, stored_number, unfitting};
use super::transactions::Transactions;
use super::watch::ProgramWatcher;
use crate::checker::IsolationLevel;
use crate::history::client_errors::MISMATCH;
use crate::systems::drivers::driver::ClientSetup;
use crate::systems::drivers::key_space::KeySpace;
use crate::workload::{
    Ability, CasOutcome, Client, Listing, Op, OpError, OpResult, Reply, Versioned, Watcher,
};

pub(super) struct ProgramClient {
    pool: Arc<ProcessPool>,
    keys: KeySpace,
    /// A watcher's view is compared with a list, which must then give each key's last change.
    lists_indexes: bool,
}

#[async_trait]
impl Client for ProgramClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::Txn { accesses, isolation } => {
                self.transactions(isolation).txn(accesses).await.map(OpResult::from)
            }
            Op::Append { steps, isolation } => {
                self.transactions(isolation).append(steps).await.map(OpResult::from)
            }
            Op::Transfer { transfer, isolation } => {
                self.transactions(isolation).transfer(transfer).await.map(OpResult::from)
            }
            Op::Balances { accounts, isolation } => {
                self.transactions(isolation).balances(accounts).await.map(OpResult::from)
            }
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Lease(op) => lease::invoke(&self.pool, &self.keys, op).await,
        }
    }

    async fn get_ready(&self) -> Reply<()> {
        self.pool.get_ready().await
    }

    fn watcher(&self, prefix: &str, index: u64) -> Reply<Box<dyn Watcher>> {
        Ok(Box::new(ProgramWatcher {
            pool: self.pool.clone(),
            keys: self.keys.clone(),
            prefix: prefix.to_owned(),
            index,
        }))
    }
}

impl ProgramClient {
    pub fn new(setup: &ClientSetup, keys: KeySpace) -> ProgramClient {
        let abilities = setup.file.keys.client.get_ref().abilities.as_ref();
        let watches = abilities.is_some_and(|listed| listed.get_ref().contains(&Ability::Watch));
        ProgramClient { pool: Arc::new(ProcessPool::new(setup)), keys, lists_indexes: watches }
    }

    async fn read(&self, key: &str) -> Reply<Versioned> {
        let request = json!({"f": "read", "key": self.keys.stored_name(key)});
        let reply = self.pool.perform(request).await?;
        let value = stored_number(reply.get("value"), &reply)?;
        Ok(Versioned { value, version: reply["version"].as_u64().unwrap_or(0) })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let request = json!({"f": "write", "key": self.keys.stored_name(key), "value": value});
        self.pool.perform(request).await.map(drop)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let request = json!({
            "f": "cas",
            "key": self.keys.stored_name(key),
            "old": expected.value,
            "version": expected.version,
            "value": value,
        });
        match self.pool.perform(request).await {
            Ok(_) => Ok(CasOutcome::Applied),
            Err(OpError::Refused(error)) if error == MISMATCH => Ok(CasOutcome::Mismatch),
            Err(error) => Err(error),
        }
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        let request = json!({"f": "delete", "key": self.keys.stored_name(key)});
        self.pool.perform(request).await.map(drop)
    }

    fn transactions(&self, isolation: IsolationLevel) -> Transactions<'_> {
        Transactions { pool: &self.pool, keys: &self.keys, isolation }
    }

    async fn list(&self, prefix: &str, own_copy: bool) -> Reply<Listing> {
        let request =
            json!({"f": "list", "prefix": self.keys.stored_name(prefix), "own": own_copy});
        let reply = self.pool.perform(request).await?;
        let names: Vec<&str> = field(&reply, "value")?;
        let indexes: Vec<u64> =
            if self.lists_indexes { field(&reply, "indexes")? } else { vec![0; names.len()] };
        if indexes.len() != names.len() {
            return Err(unfitting(&reply, "indexes"));
        }
        let mut entries = BTreeMap::new();
        for (name, index) in names.into_iter().zip(indexes) {
            entries.extend(self.keys.key_under(prefix, name).map(|key| (key, index)));
        }
        Ok(Listing { index: reply["index"].as_u64().unwrap_or(0), entries })
    }
}
