//! Sending statements, alone and in transactions, and what an error in each place proves.

use minijinja::Value;

use super::link::{Link, Rows};
use crate::checker::IsolationLevel;
use crate::systems::drivers::wire::{Statements, balance, register_value};
use crate::systems::file::{SqlSection, Text};
use crate::workload::{
    Access, Balances, ListStep, OpError, Reply, Transfer, TransferOutcome, stored_value,
    unsupported,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    /// No transaction is open, or its COMMIT has been sent.
    Idle,
    Uncommitted,
}

/// Sends the statements of one operation.
pub(super) struct Runner<'a, L> {
    pub link: &'a mut L,
    pub progress: &'a mut Progress,
    pub statements: &'a Statements,
    pub sql: &'static SqlSection,
}

impl<L: Link> Runner<'_, L> {
    pub async fn send(
        &mut self,
        template: Option<&Text>,
        arguments: &[(&'static str, Value)],
    ) -> Reply<Rows> {
        let Some(template) = template else { return unsupported() };
        let sent = self.link.send(&self.statements.render(template, arguments)?).await;
        sent.map_err(|error| match self.progress {
            // No COMMIT will follow, so the transaction fails whatever the error is.
            Progress::Uncommitted => OpError::Refused(error.summary()),
            Progress::Idle => self.statements.meaning_of(&error),
        })
    }

    pub async fn read(&mut self, key: &str) -> Reply<Option<String>> {
        let arguments = [("key", self.statements.stored_name(key))];
        Ok(self.send(Some(&self.sql.read), &arguments).await?.first())
    }

    pub async fn write(&mut self, key: &str, value: Value) -> Reply<()> {
        let arguments = [("key", self.statements.stored_name(key)), ("value", value)];
        self.send(Some(&self.sql.write), &arguments).await.map(drop)
    }

    async fn begin(&mut self, isolation: IsolationLevel) -> Reply<()> {
        *self.progress = Progress::Uncommitted;
        let arguments =
            [("isolation", isolation.to_string().into()), ("level", sql_level(isolation).into())];
        self.send(self.sql.begin.as_ref(), &arguments).await.map(drop)
    }

    async fn commit(&mut self) -> Reply<()> {
        *self.progress = Progress::Idle;
        let sent = self.link.send("COMMIT").await;
        sent.map(drop).map_err(|error| self.statements.meaning_of(&error))
    }

    pub async fn roll_back_if_unfinished(&mut self) {
        if *self.progress == Progress::Uncommitted && self.link.send("ROLLBACK").await.is_ok() {
            *self.progress = Progress::Idle;
        }
    }

    pub async fn txn(
        &mut self,
        accesses: &[Access],
        isolation: IsolationLevel,
    ) -> Reply<Vec<Option<u64>>> {
        self.begin(isolation).await?;
        let mut values = Vec::new();
        for Access { key, written } in accesses {
            values.push(match *written {
                Some(value) => self.write(key, value.into()).await.map(|()| Ok(Some(value)))?,
                None => register_value(self.read(key).await?).map_err(|error| error.at_key(key)),
            });
        }
        // The history takes a transaction that saw garbage as committed, so that is told only now.
        self.commit().await?;
        values.into_iter().collect()
    }

    pub async fn append(
        &mut self,
        steps: &[ListStep],
        isolation: IsolationLevel,
    ) -> Reply<Vec<Vec<serde_json::Value>>> {
        self.begin(isolation).await?;
        let mut lists = Vec::new();
        for step in steps {
            let key = ("key", self.statements.stored_name(&step.key));
            if let Some(element) = step.appended {
                self.send(self.sql.append.as_ref(), &[key, ("value", element.into())]).await?;
            } else {
                let list = self.send(self.sql.read_list.as_ref(), &[key]).await?.first();
                lists.push(
                    list.unwrap_or_default().split_terminator(',').map(stored_value).collect(),
                );
            }
        }
        self.commit().await?;
        Ok(lists)
    }

    pub async fn transfer(
        &mut self,
        transfer: Transfer<'_>,
        isolation: IsolationLevel,
    ) -> Reply<TransferOutcome> {
        self.begin(isolation).await?;
        let payer = self.read(transfer.from).await?.and_then(|text| text.parse::<i64>().ok());
        let payee = self.read(transfer.to).await?.and_then(|text| text.parse::<i64>().ok());
        let payer = payer.and_then(|balance| balance.checked_sub_unsigned(transfer.amount));
        let payee = payee.and_then(|balance| balance.checked_add_unsigned(transfer.amount));
        let (Some(payer @ 0..), Some(payee)) = (payer, payee) else {
            return Ok(TransferOutcome::InsufficientFunds);
        };
        self.write(transfer.from, payer.into()).await?;
        self.write(transfer.to, payee.into()).await?;
        self.commit().await?;
        Ok(TransferOutcome::Moved)
    }

    pub async fn balances(
        &mut self,
        accounts: &[String],
        isolation: IsolationLevel,
    ) -> Reply<Balances> {
        self.begin(isolation).await?;
        let mut balances = Vec::new();
        for account in accounts {
            balances.push(balance(self.read(account).await?));
        }
        self.commit().await?;
        Ok(Balances(balances))
    }
}

/// The level of standard SQL that comes nearest.
fn sql_level(isolation: IsolationLevel) -> &'static str {
    match isolation {
        IsolationLevel::ReadCommitted => "READ COMMITTED",
        IsolationLevel::RepeatableRead | IsolationLevel::SnapshotIsolation => "REPEATABLE READ",
        IsolationLevel::Serializable
        | IsolationLevel::StrongSessionSerializable
        | IsolationLevel::StrictSerializable => "SERIALIZABLE",
    }
}
