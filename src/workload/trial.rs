//! One attempt at the self-test: the client under test, and what it has got wrong so far.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::client::Client;
use super::op::{Op, OpResult, Versioned};
use super::op_error::Reply;
use crate::checker::IsolationLevel;

/// How long the self-test may take. A new cluster refuses requests for a while after it has a
/// leader.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// A store may promise no more than that a write shows soon, so a read is repeated this often.
const REREADS: usize = 5;
const REREAD_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Trial<'a> {
    /// The node's client in the strongest read mode.
    pub client: &'a dyn Client,
    /// The level that the workload's transactions will ask for.
    pub isolation: IsolationLevel,
    deadline: Instant,
    mismatches: Vec<String>,
}

impl<'a> Trial<'a> {
    pub fn new(client: &'a dyn Client, isolation: IsolationLevel, deadline: Instant) -> Trial<'a> {
        Trial { client, isolation, deadline, mismatches: Vec::new() }
    }

    pub async fn call<T: TryFrom<OpResult, Error = OpResult>>(&self, op: Op<'_>) -> Reply<T> {
        self.client.call(op).await
    }

    pub async fn write(&self, key: &str, value: u64) -> Reply<()> {
        self.call(Op::Write { key, value }).await
    }

    /// Notes `mismatch` unless `holds`, with the request and the reply if the client keeps them.
    pub fn expect(&mut self, holds: bool, mismatch: impl Into<String>) {
        if holds {
            return;
        }
        let mut mismatch = mismatch.into();
        if let Some(exchange) = self.client.last_exchange() {
            mismatch += &format!("\n    {exchange}");
        }
        self.mismatches.push(mismatch);
    }

    /// Reads `key` and expects `value`. `when` describes the read, as in "a read *after a write*".
    pub async fn expect_value(
        &mut self,
        key: &str,
        value: Option<u64>,
        when: &str,
    ) -> Reply<Versioned> {
        let seen =
            self.call_until(Op::Read { key }, |seen: &Versioned| seen.value == value).await?;
        let mismatch = format!("a read {when} gave {}, not {}", shown(seen.value), shown(value));
        self.expect(seen.value == value, mismatch);
        Ok(seen)
    }

    /// Repeats an operation that only reads, for a moment, until its result is the expected one.
    pub async fn call_until<T: TryFrom<OpResult, Error = OpResult>>(
        &self,
        op: Op<'_>,
        is_expected: impl Fn(&T) -> bool,
    ) -> Reply<T> {
        for _ in 0..REREADS {
            let result = self.call(op).await?;
            if is_expected(&result) {
                return Ok(result);
            }
            sleep(REREAD_AFTER).await;
        }
        self.call(op).await
    }

    /// Whether to go on waiting for something. Once the time is up, `mismatch` is noted.
    pub fn may_wait(&mut self, mismatch: &str) -> bool {
        self.expect(Instant::now() < self.deadline, mismatch);
        self.mismatches.is_empty()
    }

    pub fn mismatches(&self) -> &[String] {
        &self.mismatches
    }
}

fn shown(value: Option<u64>) -> String {
    value.map_or("an absent key".to_owned(), |value| value.to_string())
}
