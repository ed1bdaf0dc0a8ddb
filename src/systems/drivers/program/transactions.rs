//! The requests to a client program that are each one transaction of its store.

use serde_json::{Value, json};

use super::pool::ProcessPool;
use super::reply::{stored_number, unfitting};
use crate::checker::IsolationLevel;
use crate::history::client_errors::INSUFFICIENT_FUNDS;
use crate::systems::drivers::key_space::KeySpace;
use crate::workload::{Access, Balances, ListStep, OpError, Reply, Transfer, TransferOutcome};

pub(super) struct Transactions<'a> {
    pub pool: &'a ProcessPool,
    pub keys: &'a KeySpace,
    /// The level that the program is to ask of its store.
    pub isolation: IsolationLevel,
}

impl Transactions<'_> {
    pub async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let steps = accesses.iter().map(|access| self.step("write", &access.key, access.written));
        let reply = self.perform("txn", steps.collect()).await?;
        let outcome = |(position, access): (usize, &Access)| match access.written {
            Some(value) => Ok(Some(value)),
            None => stored_number(result_of_step(&reply, position), &reply)
                .map_err(|error| error.at_key(&access.key)),
        };
        accesses.iter().enumerate().map(outcome).collect()
    }

    pub async fn append(&self, steps: &[ListStep]) -> Reply<Vec<Vec<Value>>> {
        let asked = steps.iter().map(|step| self.step("append", &step.key, step.appended));
        let reply = self.perform("append", asked.collect()).await?;
        let reads = steps.iter().enumerate().filter(|(_, step)| step.appended.is_none());
        let list = |(position, _)| {
            let list = result_of_step(&reply, position).filter(|it| it.is_array() || it.is_null());
            let list = list.ok_or_else(|| unfitting(&reply, "value"))?;
            Ok(list.as_array().cloned().unwrap_or_default())
        };
        reads.map(list).collect()
    }

    pub async fn transfer(&self, transfer: Transfer<'_>) -> Reply<TransferOutcome> {
        let request = json!({
            "f": "transfer",
            "isolation": self.isolation,
            "from": self.keys.stored_name(transfer.from),
            "to": self.keys.stored_name(transfer.to),
            "amount": transfer.amount,
        });
        match self.pool.perform(request).await {
            Ok(_) => Ok(TransferOutcome::Moved),
            Err(OpError::Refused(error)) if error == INSUFFICIENT_FUNDS => {
                Ok(TransferOutcome::InsufficientFunds)
            }
            Err(error) => Err(error),
        }
    }

    /// To the program this is a `txn` of reads. Unlike other values, a balance may be negative.
    pub async fn balances(&self, accounts: &[String]) -> Reply<Balances> {
        let steps = accounts.iter().map(|account| self.step("write", account, None));
        let reply = self.perform("txn", steps.collect()).await?;
        let balance = |position| match result_of_step(&reply, position) {
            Some(balance) if balance.is_null() || balance.is_i64() || balance.is_string() => {
                Ok(balance.clone())
            }
            Some(garbage) => Ok(garbage.to_string().into()),
            None => Err(unfitting(&reply, "value")),
        };
        (0..accounts.len()).map(balance).collect::<Reply<_>>().map(Balances)
    }

    /// `[change, key, value]`, or without a value `["read", key, null]`.
    fn step(&self, change: &str, key: &str, value: Option<u64>) -> Value {
        let function = if value.is_some() { change } else { "read" };
        json!([function, self.keys.stored_name(key), value])
    }

    async fn perform(&self, f: &str, steps: Value) -> Reply<Value> {
        self.pool.perform(json!({"f": f, "isolation": self.isolation, "value": steps})).await
    }
}

fn result_of_step(reply: &Value, position: usize) -> Option<&Value> {
    reply["value"][position].get(2)
}
