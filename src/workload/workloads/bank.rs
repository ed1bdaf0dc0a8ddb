//! `bank`: transfers between accounts, and reads of all accounts, which must always find the total
//! that the accounts were opened with.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::checker::ModelKind;
use crate::config_error::{Checked, require};
use crate::history::client_errors::INSUFFICIENT_FUNDS;
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::final_reads::{KeyReader, read_through_any_node};
use crate::workload::interface::{Generator, Workload};
use crate::workload::mix::Action;
use crate::workload::op::{Access, Balances, Op, Transfer, TransferOutcome};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::Trial;

/// The `key` of every event, since each read takes in all accounts.
const HISTORY_KEY: &str = "accounts";
/// All accounts are read in one transaction, and Consul takes no more operations in one.
const MOST_ACCOUNTS: usize = 64;
const OPENING_BALANCE: u64 = 25;
/// This is large enough that accounts often run dry, which puts the test for overdrafts to work.
const LARGEST_TRANSFER: u64 = 5;
const RETRY_AFTER: Duration = Duration::from_millis(100);

#[derive(Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Bank {
    accounts: usize,
}

impl Default for Bank {
    fn default() -> Bank {
        Bank { accounts: 8 }
    }
}

impl Workload for Bank {
    const NEEDS: &'static [Ability] = &[Ability::Txn, Ability::Transfer];
    const MODEL: ModelKind = ModelKind::Bank;
    const MODEL_WITH_ISOLATION: Option<ModelKind> = Some(ModelKind::Bank);

    fn validate(&self) -> Checked<()> {
        let remedy = format!("give a number of accounts from 2 to {MOST_ACCOUNTS}");
        require((2..=MOST_ACCOUNTS).contains(&self.accounts), "accounts", &remedy)
    }
}

#[async_trait]
impl Generator for Bank {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        let isolation = trial.isolation;
        let accounts = [format!("{key}a"), format!("{key}b")];
        let [from, to] = &accounts;
        let accesses = opening_writes(&accounts, 5);
        trial.call::<Vec<Option<u64>>>(Op::Txn { accesses: &accesses, isolation }).await?;
        expect_balances(trial, &accounts, [5, 5], "after they were opened").await?;

        let transfer = Op::Transfer { transfer: Transfer { from, to, amount: 3 }, isolation };
        let outcome: TransferOutcome = trial.call(transfer).await?;
        trial.expect(outcome == TransferOutcome::Moved, "a transfer of 3 out of 5 was refused");
        expect_balances(trial, &accounts, [2, 8], "after a transfer").await?;

        let outcome: TransferOutcome = trial.call(transfer).await?;
        let is_refused = outcome == TransferOutcome::InsufficientFunds;
        trial.expect(is_refused, "a transfer of 3 out of 2 was accepted");
        expect_balances(trial, &accounts, [2, 8], "after a refused transfer").await
    }

    async fn run_beside_clients(&self, context: &Context) {
        if self.open_accounts(context).await {
            let nodes = context.clients.nodes.keys();
            join_all(nodes.map(|node| self.wait_until_open(Process::new(context, node)))).await;
        }
        context.ready.cancel();
    }

    async fn turn(&self, process: &mut Process<'_>) {
        if process.pick_action() == Action::Read {
            self.read_accounts(process).await;
        } else {
            self.transfer(process).await;
        }
    }

    async fn finish(&self, context: &Context) {
        let read_through = |node| async move {
            read_through_any_node(&mut Process::new(context, node), 0, self).await;
        };
        join_all(context.clients.nodes.keys().map(read_through)).await;
    }
}

#[async_trait]
impl KeyReader for Bank {
    async fn read_key(&self, process: &mut Process<'_>, _: u64) -> bool {
        self.read_accounts(process).await
    }
}

impl Bank {
    fn account_names(&self) -> Vec<String> {
        (0..self.accounts).map(account_name).collect()
    }

    /// Tries for as long as one request may take. An attempt that timed out and lands late does no
    /// harm: it resets all accounts at once, which keeps the total.
    async fn open_accounts(&self, context: &Context) -> bool {
        let accounts = self.account_names();
        let accesses = opening_writes(&accounts, OPENING_BALANCE);
        let opening = by_account(&accounts, &vec![json!(OPENING_BALANCE); accounts.len()]);
        let give_up_at = Instant::now() + context.timeout;
        let mut process = Process::on_first_node(context);
        loop {
            let op = Op::Txn { accesses: &accesses, isolation: context.isolation };
            let request = process.client().call::<Vec<Option<u64>>>(op);
            let call = Call::change("init", HISTORY_KEY, opening.clone());
            let node = process.node;
            if process.perform(call, request, |_, _| {}).await.is_some() {
                return true;
            }
            process.node = context.clients.node_after(node);
            if Instant::now() >= give_up_at || !context.pause(RETRY_AFTER).await {
                return false;
            }
        }
    }

    /// In a weak read mode a node may not have the accounts yet, which is no loss of money.
    async fn wait_until_open(&self, process: Process<'_>) {
        let context = process.context;
        let accounts = self.account_names();
        let op = Op::Balances { accounts: &accounts, isolation: context.isolation };
        let wait = async {
            while let Ok(balances) = process.client().call::<Balances>(op).await
                && balances.0.iter().all(Value::is_null)
            {
                sleep(RETRY_AFTER).await;
            }
        };
        context.abandon.run_until_cancelled(timeout(context.timeout, wait)).await;
    }

    /// Returns whether the accounts were read.
    async fn read_accounts(&self, process: &mut Process<'_>) -> bool {
        let accounts = self.account_names();
        let op = Op::Balances { accounts: &accounts, isolation: process.context.isolation };
        let describe = |balances: &Balances, event: &mut Event| {
            event.value = by_account(&accounts, &balances.0);
        };
        let call = Call::read("read", HISTORY_KEY);
        process.perform(call, process.client().call(op), describe).await.is_some()
    }

    async fn transfer(&self, process: &mut Process<'_>) {
        let payer = process.rng.usize(..self.accounts);
        let payee = (payer + process.rng.usize(1..self.accounts)) % self.accounts;
        let from = &account_name(payer);
        let to = &account_name(payee);
        let amount = process.rng.u64(1..=LARGEST_TRANSFER);
        let call = Call::change(
            "transfer",
            HISTORY_KEY,
            json!({"from": from, "to": to, "amount": amount}),
        );
        let transfer = Transfer { from, to, amount };
        let op = Op::Transfer { transfer, isolation: process.context.isolation };
        let describe = |outcome: &TransferOutcome, event: &mut Event| match outcome {
            TransferOutcome::Moved => {}
            TransferOutcome::InsufficientFunds => event.refuse(INSUFFICIENT_FUNDS),
        };
        process.perform(call, process.client().call(op), describe).await;
    }
}

fn account_name(number: usize) -> String {
    format!("b{number}")
}

fn opening_writes(accounts: &[String], balance: u64) -> Vec<Access> {
    accounts.iter().map(|key| Access { key: key.clone(), written: Some(balance) }).collect()
}

/// The history's form of all balances: a map from each account's name.
fn by_account(accounts: &[String], balances: &[Value]) -> Value {
    accounts.iter().cloned().zip(balances.iter().cloned()).collect::<Map<_, _>>().into()
}

async fn expect_balances(
    trial: &mut Trial<'_>,
    accounts: &[String],
    expected: [u64; 2],
    when: &str,
) -> Reply<()> {
    let op = Op::Balances { accounts, isolation: trial.isolation };
    let seen = trial.call_until(op, |seen: &Balances| seen.0 == expected).await?;
    let mismatch = format!("two accounts {when} held {}, not {}", json!(seen.0), json!(expected));
    trial.expect(seen.0 == expected, mismatch);
    Ok(())
}
