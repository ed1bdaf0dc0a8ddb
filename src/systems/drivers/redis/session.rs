//! Turns each operation into the commands of a system's file.

use std::net::SocketAddr;

use async_trait::async_trait;
use minijinja::Value as Argument;
use redis::Value;

use super::link::{RedisLink, TransactionError, text, texts};
use crate::systems::drivers::wire::{
    Connection, Login, Statements, WireError, balance, register_value,
};
use crate::systems::file::{RedisSection, Text};
use crate::workload::{
    Access, Balances, CasOutcome, ListStep, Listing, Op, OpError, OpResult, Reply, Transfer,
    TransferOutcome, Versioned, stored_value, unsupported,
};

pub(super) struct Session(RedisLink);

#[async_trait]
impl Connection for Session {
    async fn open(address: SocketAddr, login: &Login) -> Result<Session, WireError> {
        RedisLink::open(address, login).await.map(Session)
    }

    fn is_closed(&mut self) -> bool {
        self.0.is_closed()
    }

    async fn query(&mut self, command: &str) -> Result<String, WireError> {
        Ok(text(self.0.send(command).await?)?.unwrap_or_default())
    }

    async fn perform(&mut self, op: Op<'_>, statements: &Statements) -> Reply<OpResult> {
        let Some(commands) = &statements.section().redis else { return unsupported() };
        let mut runner = Runner { link: &mut self.0, statements, commands: commands.get_ref() };
        match op {
            Op::Read { key } => runner.read(key).await.map(OpResult::from),
            Op::Write { key, value } => runner.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                runner.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => runner.delete(key).await.map(OpResult::from),
            Op::List { prefix, .. } => runner.list(prefix).await.map(OpResult::from),
            Op::Txn { accesses, .. } => runner.txn(accesses).await.map(OpResult::from),
            Op::Append { steps, .. } => runner.append(steps).await.map(OpResult::from),
            Op::Transfer { transfer, .. } => runner.transfer(transfer).await.map(OpResult::from),
            Op::Balances { accounts, .. } => runner.balances(accounts).await.map(OpResult::from),
            Op::Lease(_) => unsupported(),
        }
    }
}

/// Sends the commands of one operation.
struct Runner<'a> {
    link: &'a mut RedisLink,
    statements: &'a Statements,
    commands: &'static RedisSection,
}

impl Runner<'_> {
    /// The command for `key`. `value` is what it writes, if it writes.
    fn command(&self, template: Option<&Text>, key: &str, value: Option<u64>) -> Reply<String> {
        self.render(template, &[("key", self.statements.stored_name(key)), ("value", value.into())])
    }

    fn render(
        &self,
        template: Option<&Text>,
        arguments: &[(&'static str, Argument)],
    ) -> Reply<String> {
        let Some(template) = template else { return unsupported() };
        self.statements.render(template, arguments)
    }

    async fn send(&mut self, command: String) -> Reply<Value> {
        self.link.send(&command).await.map_err(|error| self.statements.meaning_of(&error))
    }

    async fn transaction(&mut self, commands: Vec<String>) -> Reply<Vec<Value>> {
        self.link.transaction(&commands).await.map_err(|error| match error {
            TransactionError::Discarded(error) => OpError::Refused(error.summary()),
            TransactionError::Exec(error) => self.statements.meaning_of(&error),
            TransactionError::Partial(error) => in_doubt(error),
        })
    }

    async fn read(&mut self, key: &str) -> Reply<Versioned> {
        let reply = self.send(self.command(Some(&self.commands.read), key, None)?).await?;
        Ok(Versioned { value: register_value(text(reply).map_err(in_doubt)?)?, version: 0 })
    }

    async fn write(&mut self, key: &str, value: u64) -> Reply<()> {
        self.send(self.command(Some(&self.commands.write), key, Some(value))?).await.map(drop)
    }

    async fn delete(&mut self, key: &str) -> Reply<()> {
        self.send(self.command(self.commands.delete.as_ref(), key, None)?).await.map(drop)
    }

    async fn cas(&mut self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let arguments = [
            ("key", self.statements.stored_name(key)),
            ("value", value.into()),
            ("old", expected.value.into()),
        ];
        let command = self.render(self.commands.cas.as_ref(), &arguments)?;
        match self.link.send(&command).await {
            Ok(reply) if changed_nothing(&reply) => Ok(CasOutcome::Mismatch),
            Ok(_) => Ok(CasOutcome::Applied),
            Err(error) if self.statements.is_mismatch(&error) => Ok(CasOutcome::Mismatch),
            Err(error) => Err(self.statements.meaning_of(&error)),
        }
    }

    async fn list(&mut self, prefix: &str) -> Reply<Listing> {
        let arguments = [("prefix", self.statements.stored_name(prefix))];
        let reply = self.send(self.render(self.commands.list.as_ref(), &arguments)?).await?;
        Ok(self.statements.listing(prefix, &texts(reply).map_err(in_doubt)?))
    }

    async fn txn(&mut self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let command = |access: &Access| {
            let template = match access.written {
                Some(_) => &self.commands.write,
                None => &self.commands.read,
            };
            self.command(Some(template), &access.key, access.written)
        };
        let commands = accesses.iter().map(command).collect::<Reply<_>>()?;
        let replies = self.transaction(commands).await?;
        let value = |(access, reply): (&Access, Value)| match access.written {
            Some(written) => Ok(Some(written)),
            None => register_value(text(reply).map_err(in_doubt)?)
                .map_err(|error| error.at_key(&access.key)),
        };
        accesses.iter().zip(replies).map(value).collect()
    }

    async fn append(&mut self, steps: &[ListStep]) -> Reply<Vec<Vec<serde_json::Value>>> {
        let command = |step: &ListStep| {
            let template = match step.appended {
                Some(_) => &self.commands.append,
                None => &self.commands.read_list,
            };
            self.command(template.as_ref(), &step.key, step.appended)
        };
        let commands = steps.iter().map(command).collect::<Reply<_>>()?;
        let replies = self.transaction(commands).await?;
        let mut lists = Vec::new();
        for (_, reply) in steps.iter().zip(replies).filter(|(step, _)| step.appended.is_none()) {
            let elements = texts(reply).map_err(in_doubt)?;
            lists.push(elements.iter().map(|element| stored_value(element)).collect());
        }
        Ok(lists)
    }

    async fn transfer(&mut self, transfer: Transfer<'_>) -> Reply<TransferOutcome> {
        let arguments = [
            ("payer", self.statements.stored_name(transfer.from)),
            ("payee", self.statements.stored_name(transfer.to)),
            ("amount", transfer.amount.into()),
        ];
        let reply = self.send(self.render(self.commands.transfer.as_ref(), &arguments)?).await?;
        Ok(match changed_nothing(&reply) {
            true => TransferOutcome::InsufficientFunds,
            false => TransferOutcome::Moved,
        })
    }

    async fn balances(&mut self, accounts: &[String]) -> Reply<Balances> {
        let read = |account: &String| self.command(Some(&self.commands.read), account, None);
        let commands = accounts.iter().map(read).collect::<Reply<_>>()?;
        let replies = self.transaction(commands).await?;
        let balances = replies.into_iter().map(|reply| text(reply).map(balance).map_err(in_doubt));
        balances.collect::<Reply<_>>().map(Balances)
    }
}

fn changed_nothing(reply: &Value) -> bool {
    matches!(reply, Value::Nil | Value::Int(0))
}

fn in_doubt(error: WireError) -> OpError {
    OpError::Unknown(error.summary())
}
