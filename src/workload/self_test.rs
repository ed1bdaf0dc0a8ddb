//! A check of the client against a healthy cluster, before any verdict rests on it.
//!
//! Servers ignore parameters that they do not know, and answer a wrong path much as they answer an
//! absent key. Either would turn into a false alarm or an empty pass. This file tries the
//! operations on one key, and each workload tries those that it adds.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::client::{Ability, Client};
use super::op::{CasOutcome, Op, Versioned};
use super::op_error::{OpError, Reply};
use super::profile::Profile;
use super::trial::{PATIENCE, Trial};
use super::workloads::WorkloadKind;

const RETRY_AFTER: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A reply that makes no sense so many times running never will.
const MOST_REPEATS: usize = 20;

/// Two clients of one node, and what to try with them.
pub(crate) struct NodeClients<'a> {
    /// The client in the strongest read mode.
    pub strongest: &'a dyn Client,
    /// The client in the workload's read mode.
    pub chosen: &'a dyn Client,
    /// What the store can do.
    pub abilities: &'a [Ability],
    pub profile: &'a Profile,
    /// Whether to try all that the store can do, rather than what the profile uses.
    pub tries_every_workload: bool,
}

impl NodeClients<'_> {
    fn workloads(&self) -> Vec<WorkloadKind> {
        if !self.tries_every_workload {
            return vec![self.profile.kind];
        }
        let can_run = |kind: &WorkloadKind| kind.needs().iter().all(|needed| self.has(*needed));
        WorkloadKind::ALL.into_iter().filter(can_run).collect()
    }

    fn has(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    fn deletes(&self) -> bool {
        let needs_delete = |kind: &WorkloadKind| kind.needs().contains(&Ability::Delete);
        let is_used = self.profile.mix.delete > 0 || self.workloads().iter().any(needs_delete);
        is_used && self.has(Ability::Delete)
    }
}

/// Fails with every mismatch, a line each. The names of the keys that it uses begin with `key`.
pub(crate) async fn run(subject: &NodeClients<'_>, key: &str) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let isolation = subject.profile.isolation.unwrap_or_default();
    let mut errors = Vec::new();
    loop {
        // An earlier attempt may have left anything behind, so each has keys of its own.
        let key = format!("{key}-{}", errors.len());
        let mut trial = Trial::new(subject.strongest, isolation, deadline);
        if let Err(error) = try_everything(&mut trial, subject, &key).await {
            if Instant::now() < deadline && !is_hopeless(&error, &errors) {
                errors.push(error);
                sleep(RETRY_AFTER).await;
                continue;
            }
            trial.expect(false, format!("a request had no result: {error}"));
        }
        if !trial.mismatches().is_empty() {
            bail!(trial.mismatches().join("\n"));
        }
        return Ok(());
    }
}

/// A refusal may end once the cluster is ready. Any other error that keeps coming back will not.
fn is_hopeless(error: &OpError, earlier_errors: &[OpError]) -> bool {
    let repeats = earlier_errors.iter().rev().take_while(|earlier| *earlier == error).count();
    !matches!(error, OpError::Refused(_)) && repeats >= MOST_REPEATS
}

async fn try_everything(trial: &mut Trial<'_>, subject: &NodeClients<'_>, key: &str) -> Reply<()> {
    try_read_and_write(trial, subject.chosen, key).await?;
    if subject.has(Ability::Cas) {
        try_cas(trial, &format!("{key}-cas")).await?;
    }
    if subject.deletes() {
        try_delete(trial, &format!("{key}-delete")).await?;
    }
    for kind in subject.workloads() {
        subject.profile.generator(kind).self_test(trial, &format!("{key}-{kind}")).await?;
    }
    Ok(())
}

async fn try_read_and_write(trial: &mut Trial<'_>, chosen: &dyn Client, key: &str) -> Reply<()> {
    trial.expect_value(key, None, "of a new key").await?;
    trial.write(key, 5).await?;
    trial.expect_value(key, Some(5), "after a write").await?;
    while trial.mismatches().is_empty()
        && chosen.call::<Versioned>(Op::Read { key }).await?.value != Some(5)
        && trial.may_wait("reads in the chosen mode never saw a write")
    {
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

async fn try_cas(trial: &mut Trial<'_>, key: &str) -> Reply<()> {
    let client = trial.client;
    let is_applied = async |expected, value| -> Reply<bool> {
        let outcome: CasOutcome = client.call(Op::Cas { key, expected, value }).await?;
        Ok(outcome == CasOutcome::Applied)
    };
    let absent = Versioned::default();
    trial.expect(is_applied(absent, 1).await?, "creating a new key was refused");
    let first = trial.expect_value(key, Some(1), "after a create").await?;
    trial.expect(is_applied(first, 2).await?, "a CAS from the current value was refused");
    trial.expect_value(key, Some(2), "after a CAS").await?;
    trial.expect(!is_applied(first, 3).await?, "a CAS from an old value was accepted");
    trial.expect(!is_applied(absent, 4).await?, "a key was created twice");
    trial.expect_value(key, Some(2), "after two CASes that should have been refused").await?;
    Ok(())
}

async fn try_delete(trial: &mut Trial<'_>, key: &str) -> Reply<()> {
    trial.write(key, 1).await?;
    trial.call::<()>(Op::Delete { key }).await?;
    trial.expect_value(key, None, "after a delete").await?;
    // Deleting an absent key must succeed too.
    trial.call(Op::Delete { key }).await
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use parking_lot::Mutex;

    use super::*;
    use crate::workload::{OpResult, unsupported};

    /// No real server can be made to ignore a correct CAS condition.
    struct Registers {
        values: Mutex<HashMap<String, u64>>,
        honours_cas: bool,
    }

    #[async_trait::async_trait]
    impl Client for Registers {
        async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
            let mut values = self.values.lock();
            match op {
                Op::Read { key } => {
                    Ok(Versioned { value: values.get(key).copied(), version: 0 }.into())
                }
                Op::Write { key, value } => {
                    values.insert(key.to_owned(), value);
                    Ok(OpResult::Done(()))
                }
                Op::Cas { key, expected, value } => {
                    if self.honours_cas && values.get(key).copied() != expected.value {
                        return Ok(CasOutcome::Mismatch.into());
                    }
                    values.insert(key.to_owned(), value);
                    Ok(CasOutcome::Applied.into())
                }
                Op::Delete { .. }
                | Op::Txn { .. }
                | Op::Append { .. }
                | Op::Transfer { .. }
                | Op::Balances { .. }
                | Op::List { .. }
                | Op::Lease(_) => unsupported(),
            }
        }
    }

    #[tokio::test]
    async fn a_store_that_ignores_the_condition_is_caught() {
        let test = async |honours_cas| {
            let store = Registers { values: Mutex::default(), honours_cas };
            let subject = NodeClients {
                strongest: &store,
                chosen: &store,
                abilities: &[Ability::Cas],
                profile: &toml::from_str(include_str!("../../workloads/register.toml")).unwrap(),
                tries_every_workload: false,
            };
            run(&subject, "k").await.map_err(|error| error.to_string())
        };
        assert_eq!(test(true).await, Ok(()));
        let said = test(false).await.unwrap_err();
        assert!(
            said.starts_with("a CAS from an old value was accepted\na key was created twice\n"),
            "{said}"
        );
    }
}
