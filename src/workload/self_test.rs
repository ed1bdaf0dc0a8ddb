//! A check of the client against a healthy cluster, before any verdict rests on it.
//!
//! Servers ignore parameters that they do not know, and answer a wrong path much as they answer an
//! absent key. Either would turn into a false alarm or an empty pass.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::{
    Ability, Access, CasOutcome, Change, ClaimOutcome, Client, Lease, LeaseOp, Listing, Op,
    OpError, Versioned, WatchUpdate,
};

/// A new cluster refuses requests for a while after it has a leader.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);
/// A reply that makes no sense so many times running never will.
const MOST_REPEATS: usize = 20;

/// Two clients of one node: in the strongest read mode, and in the workload's.
pub(crate) struct NodeClients<'a> {
    pub strongest: &'a dyn Client,
    pub chosen: &'a dyn Client,
    /// Those to try.
    pub abilities: &'a [Ability],
    pub ttl: Duration,
}

/// Fails with every mismatch, a line each.
pub(crate) async fn run(subject: &NodeClients<'_>, key: &str) -> Result<()> {
    let (end, mut troubles) = (Instant::now() + PATIENCE, Vec::new());
    loop {
        let key = format!("{key}-{}", troubles.len());
        let mut trial =
            Trial { subject, client: subject.strongest, key, end, mismatches: Vec::new() };
        if let Err(trouble) = trial.all().await {
            let repeats = troubles.iter().rev().take_while(|earlier| **earlier == trouble).count();
            let is_senseless = !matches!(trouble, OpError::Refused(_)) && repeats >= MOST_REPEATS;
            if Instant::now() < end && !is_senseless {
                troubles.push(trouble);
                sleep(PAUSE).await;
                continue;
            }
            trial.expect(false, format!("a request had no result: {trouble}"));
        }
        return if trial.mismatches.is_empty() {
            Ok(())
        } else {
            bail!(trial.mismatches.join("\n"))
        };
    }
}

struct Trial<'a> {
    subject: &'a NodeClients<'a>,
    client: &'a dyn Client,
    key: String,
    end: Instant,
    mismatches: Vec<String>,
}

type Tried = Result<(), OpError>;

fn shown(value: Option<u64>) -> String {
    value.map_or("an absent key".to_owned(), |value| value.to_string())
}

impl Trial<'_> {
    fn expect(&mut self, holds: bool, mismatch: impl Into<String>) {
        let exchange = self.client.last_exchange().map(|exchange| format!("\n    {exchange}"));
        self.mismatches.extend((!holds).then(|| mismatch.into() + &exchange.unwrap_or_default()));
    }

    /// Reads until the key has `value`, for a moment: the store may promise no more than that.
    async fn expect_value(
        &mut self,
        key: &str,
        value: Option<u64>,
        when: &str,
    ) -> Result<Versioned, OpError> {
        let mut seen = self.client.call::<Versioned>(Op::Read { key }).await?;
        for _ in 0..5 {
            if seen.value != value {
                sleep(PAUSE / 2).await;
                seen = self.client.call::<Versioned>(Op::Read { key }).await?;
            }
        }
        self.expect(
            seen.value == value,
            format!("a read {when} gave {}, not {}", shown(seen.value), shown(value)),
        );
        Ok(seen)
    }

    async fn all(&mut self) -> Tried {
        let key = self.key.clone();
        self.expect_value(&key, None, "of a new key").await?;
        self.client.call::<()>(Op::Write { key: &key, value: 5 }).await?;
        self.expect_value(&key, Some(5), "after a write").await?;
        while self.mismatches.is_empty()
            && self.subject.chosen.call::<Versioned>(Op::Read { key: &key }).await?.value != Some(5)
        {
            self.expect(Instant::now() < self.end, "reads in the chosen mode never saw a write");
            sleep(PAUSE / 10).await;
        }
        for ability in self.subject.abilities {
            let key = format!("{key}-{ability}");
            match ability {
                Ability::Cas => self.cas(&key).await?,
                Ability::Delete => self.delete(&key).await?,
                Ability::Txn => self.txn(&key).await?,
                Ability::List => self.list(&key).await?,
                Ability::Watch => self.watch(&key).await?,
                Ability::Lease => self.lease(&key).await?,
            }
        }
        Ok(())
    }

    async fn cas(&mut self, key: &str) -> Tried {
        let client = self.client;
        let applied = async |expected, value| {
            Ok(client.call::<CasOutcome>(Op::Cas { key, expected, value }).await?
                == CasOutcome::Applied)
        };
        self.expect(applied(Versioned::default(), 1).await?, "creating a new key was refused");
        let first = self.expect_value(key, Some(1), "after a create").await?;
        self.expect(applied(first, 2).await?, "a CAS from the current value was refused");
        self.expect_value(key, Some(2), "after a CAS").await?;
        self.expect(!applied(first, 3).await?, "a CAS from an old value was accepted");
        self.expect(!applied(Versioned::default(), 4).await?, "a key was created twice");
        self.expect_value(key, Some(2), "after two CASes that should have been refused")
            .await
            .map(drop)
    }

    async fn delete(&mut self, key: &str) -> Tried {
        self.client.call::<()>(Op::Write { key, value: 1 }).await?;
        self.client.call::<()>(Op::Delete { key }).await?;
        self.expect_value(key, None, "after a delete").await?;
        self.client.call::<()>(Op::Delete { key }).await
    }

    async fn txn(&mut self, key: &str) -> Tried {
        let [a, b] = ["a", "b"].map(|name| format!("{key}{name}"));
        for (accesses, expected) in [
            ([(a.clone(), Some(1)), (b.clone(), None)], [Some(1), None]),
            ([(b.clone(), Some(2)), (a.clone(), None)], [Some(2), Some(1)]),
            ([(a, None), (b, None)], [Some(1), Some(2)]),
        ] {
            let accesses = accesses.map(|(key, written)| Access { key, written });
            let values = self.client.call::<Vec<Option<u64>>>(Op::Txn(&accesses)).await?;
            self.expect(
                values == expected,
                format!("a transaction gave {values:?}, not {expected:?}"),
            );
        }
        Ok(())
    }

    async fn list(&mut self, key: &str) -> Tried {
        for name in ["-1", "-2", "x"] {
            self.client.call::<()>(Op::Write { key: &format!("{key}{name}"), value: 1 }).await?;
        }
        let names: Vec<String> = self
            .client
            .call::<Listing>(Op::List { prefix: &format!("{key}-"), own_copy: false })
            .await?
            .entries
            .into_keys()
            .collect();
        self.expect(
            names == ["1", "2"],
            format!("a list gave {names:?}, not the keys 1 and 2 under its prefix"),
        );
        Ok(())
    }

    async fn watch(&mut self, prefix: &str) -> Tried {
        let mut watcher = self.client.watcher(
            prefix,
            self.client.call::<Listing>(Op::List { prefix, own_copy: false }).await?.index,
        )?;
        self.client.call::<()>(Op::Write { key: &format!("{prefix}a"), value: 1 }).await?;
        while self.mismatches.is_empty() {
            match watcher.next().await? {
                WatchUpdate::Changes(changes)
                    if changes.iter().any(|Change { key, value, .. }| {
                        key == "a" && *value == Some(1.into())
                    }) =>
                {
                    break;
                }
                WatchUpdate::State(listing) if listing.entries.contains_key("a") => break,
                _ => self.expect(Instant::now() < self.end, "a watcher never saw a write"),
            }
        }
        Ok(())
    }

    async fn lease(&mut self, lock: &str) -> Tried {
        let (leases, guarded) = (self.client, format!("{lock}-guarded"));
        leases.call::<()>(Op::Lease(LeaseOp::Prepare)).await?;
        // Long enough that neither expires on a slow machine.
        let ttl = self.subject.ttl.max(PATIENCE);
        let (first, second) = (
            leases.call::<Lease>(Op::Lease(LeaseOp::Grant { ttl })).await?,
            leases.call::<Lease>(Op::Lease(LeaseOp::Grant { ttl })).await?,
        );
        let short =
            leases.call::<Lease>(Op::Lease(LeaseOp::Grant { ttl: self.subject.ttl })).await?;
        leases.call::<()>(Op::Lease(LeaseOp::Revoke(&short))).await?;
        let ClaimOutcome::Won(token) = leases
            .call::<ClaimOutcome>(Op::Lease(LeaseOp::Claim { key: lock, lease: &first, value: 1 }))
            .await?
        else {
            self.expect(false, "a claim on a new key was refused");
            return Ok(());
        };
        self.expect(
            leases
                .call::<ClaimOutcome>(Op::Lease(LeaseOp::Claim {
                    key: lock,
                    lease: &second,
                    value: 2,
                }))
                .await?
                == ClaimOutcome::Held,
            "two leases held one key",
        );
        self.expect(
            leases.call::<bool>(Op::Lease(LeaseOp::Renew(&first))).await?,
            "a live lease could not be renewed",
        );
        self.expect(
            leases
                .call::<bool>(Op::Lease(LeaseOp::WriteFenced {
                    lock,
                    lease: &first,
                    token,
                    key: &guarded,
                    value: 1,
                }))
                .await?,
            "a holder was fenced off",
        );
        leases.call::<()>(Op::Lease(LeaseOp::Revoke(&first))).await?;
        leases.call::<()>(Op::Lease(LeaseOp::Revoke(&second))).await?;
        self.expect_value(lock, None, "after its lease was revoked").await?;
        self.expect(
            !leases
                .call::<bool>(Op::Lease(LeaseOp::WriteFenced {
                    lock,
                    lease: &first,
                    token,
                    key: &guarded,
                    value: 2,
                }))
                .await?,
            "a former holder was not fenced off",
        );
        self.expect(
            leases
                .call::<ClaimOutcome>(Op::Lease(LeaseOp::Claim {
                    key: lock,
                    lease: &first,
                    value: 3,
                }))
                .await?
                == ClaimOutcome::NoLease,
            "a revoked lease could claim a key",
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Mutex;

    use super::*;
    use crate::workload::{OpResult, Reply, unsupported};

    /// No real server can be made to ignore a correct CAS condition.
    struct Registers {
        values: Mutex<HashMap<String, u64>>,
        honours_cas: bool,
    }

    #[async_trait::async_trait]
    impl Client for Registers {
        async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
            let mut values = self.values.lock().unwrap();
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
                Op::Delete { .. } | Op::Txn(_) | Op::List { .. } | Op::Lease(_) => unsupported(),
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
                ttl: PAUSE,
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
