//! Turns each operation into the statements of a system's file.

use std::net::SocketAddr;

use async_trait::async_trait;

use super::link::Link;
use super::transactions::{Progress, Runner};
use crate::systems::drivers::wire::{Connection, Login, Statements, WireError, register_value};
use crate::workload::{CasOutcome, Listing, Op, OpResult, Reply, Versioned, unsupported};

pub(super) struct Session<L> {
    link: L,
    progress: Progress,
}

#[async_trait]
impl<L: Link> Connection for Session<L> {
    async fn open(address: SocketAddr, login: &Login) -> Result<Session<L>, WireError> {
        Ok(Session { link: L::open(address, login).await?, progress: Progress::Idle })
    }

    fn is_closed(&mut self) -> bool {
        // A transaction that could not be rolled back must not be committed by the next one.
        self.link.is_closed() || self.is_uncommitted()
    }

    async fn query(&mut self, text: &str) -> Result<String, WireError> {
        Ok(self.link.send(text).await?.first().unwrap_or_default())
    }

    async fn perform(&mut self, op: Op<'_>, statements: &Statements) -> Reply<OpResult> {
        let Some(sql) = &statements.section().sql else { return unsupported() };
        let sql = sql.get_ref();
        let mut runner =
            Runner { link: &mut self.link, progress: &mut self.progress, statements, sql };
        let result = match op {
            Op::Read { key } => read(&mut runner, key).await.map(OpResult::from),
            Op::Write { key, value } => runner.write(key, value.into()).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                cas(&mut runner, key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => delete(&mut runner, key).await.map(OpResult::from),
            Op::List { prefix, own_copy } => {
                list(&mut runner, prefix, own_copy).await.map(OpResult::from)
            }
            Op::Txn { accesses, isolation } => {
                runner.txn(accesses, isolation).await.map(OpResult::from)
            }
            Op::Append { steps, isolation } => {
                runner.append(steps, isolation).await.map(OpResult::from)
            }
            Op::Transfer { transfer, isolation } => {
                runner.transfer(transfer, isolation).await.map(OpResult::from)
            }
            Op::Balances { accounts, isolation } => {
                runner.balances(accounts, isolation).await.map(OpResult::from)
            }
            Op::Lease(_) => unsupported(),
        };
        runner.roll_back_if_unfinished().await;
        result
    }

    fn is_uncommitted(&self) -> bool {
        self.progress == Progress::Uncommitted
    }
}

async fn read<L: Link>(runner: &mut Runner<'_, L>, key: &str) -> Reply<Versioned> {
    let text = runner.read(key).await?;
    Ok(Versioned { value: register_value(text)?, version: 0 })
}

async fn cas<L: Link>(
    runner: &mut Runner<'_, L>,
    key: &str,
    expected: Versioned,
    value: u64,
) -> Reply<CasOutcome> {
    let statements = runner.statements;
    let Some(template) = &runner.sql.cas else { return unsupported() };
    let arguments = [
        ("key", statements.stored_name(key)),
        ("value", value.into()),
        ("old", expected.value.into()),
    ];
    match runner.link.send(&statements.render(template, &arguments)?).await {
        Ok(rows) if rows.affected == 0 => Ok(CasOutcome::Mismatch),
        Ok(_) => Ok(CasOutcome::Applied),
        Err(error) if statements.is_mismatch(&error) => Ok(CasOutcome::Mismatch),
        Err(error) => Err(statements.meaning_of(&error)),
    }
}

async fn delete<L: Link>(runner: &mut Runner<'_, L>, key: &str) -> Reply<()> {
    let arguments = [("key", runner.statements.stored_name(key))];
    runner.send(runner.sql.delete.as_ref(), &arguments).await.map(drop)
}

async fn list<L: Link>(runner: &mut Runner<'_, L>, prefix: &str, own_copy: bool) -> Reply<Listing> {
    let statements = runner.statements;
    let arguments = [("prefix", statements.stored_name(prefix)), ("own", own_copy.into())];
    let rows = runner.send(runner.sql.list.as_ref(), &arguments).await?;
    Ok(statements.listing(prefix, rows.values.iter().flatten()))
}
