//! A check of the client against a healthy cluster, before any verdict rests on it.
//!
//! Servers ignore parameters that they do not know, and answer a wrong path much as they answer an
//! absent key. Either would turn into a false alarm or an empty pass.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use tokio::time::Instant;

use super::{Client, Swap, Trouble, Versioned};

/// A new cluster refuses requests for a while after it has a leader.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);

/// `strongest` and `chosen` reach one node, in the strongest read mode and in the workload's.
pub(crate) async fn run(
    strongest: &dyn Client,
    chosen: &dyn Client,
    has_cas: bool,
    key: &str,
) -> Result<()> {
    let end = Instant::now() + PATIENCE;
    for attempt in 0.. {
        match try_once(strongest, chosen, has_cas, &format!("{key}-{attempt}"), end).await {
            Err(error) if error.is::<Trouble>() && Instant::now() < end => {
                tokio::time::sleep(PAUSE).await
            }
            outcome => return outcome,
        }
    }
    bail!("no attempt was made")
}

async fn try_once(
    client: &dyn Client,
    chosen: &dyn Client,
    has_cas: bool,
    key: &str,
    end: Instant,
) -> Result<()> {
    let expect = async |value: Option<u64>, when: &str| {
        let seen = client.read(key).await?;
        ensure!(seen.value == value, "a read {when} gave {:?}, not {value:?}", seen.value);
        Ok(seen)
    };
    let absent = expect(None, "of a new key").await?;
    if has_cas {
        let applied = async |expected: Versioned, value: u64| {
            anyhow::Ok(client.cas(key, expected, value).await? == Swap::Applied)
        };
        ensure!(applied(absent, 1).await?, "creating a new key was refused");
        ensure!(!applied(absent, 2).await?, "a key was created twice");
        let first = expect(Some(1), "after a refused create").await?;
        ensure!(applied(first, 3).await?, "a CAS from the current value was refused");
        ensure!(!applied(first, 4).await?, "a CAS from an old value was accepted");
        expect(Some(3), "after a refused CAS").await?;
    }
    client.write(key, 5).await?;
    expect(Some(5), "after a write").await?;
    while chosen.read(key).await?.value != Some(5) {
        (Instant::now() < end)
            .then_some(())
            .ok_or_else(|| anyhow!("reads in the chosen mode never saw a write"))?;
        tokio::time::sleep(PAUSE / 10).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::workload::Reply;

    /// No real server can be made to ignore a correct CAS condition.
    struct Register {
        value: Mutex<Option<u64>>,
        honours_cas: bool,
    }

    #[async_trait::async_trait]
    impl Client for Register {
        async fn read(&self, _: &str) -> Reply<Versioned> {
            Ok(Versioned { value: *self.value.lock().unwrap(), version: 0 })
        }

        async fn write(&self, _: &str, value: u64) -> Reply<()> {
            *self.value.lock().unwrap() = Some(value);
            Ok(())
        }

        async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<Swap> {
            if self.honours_cas && self.read(key).await? != expected {
                return Ok(Swap::Mismatch);
            }
            self.write(key, value).await.map(|()| Swap::Applied)
        }
    }

    #[tokio::test]
    async fn a_store_that_ignores_the_condition_is_caught() {
        let test = async |honours_cas| {
            let store = Register { value: Mutex::new(None), honours_cas };
            run(&store, &store, true, "k").await.map_err(|error| error.to_string())
        };
        assert_eq!(test(true).await, Ok(()));
        assert_eq!(test(false).await, Err("a key was created twice".to_owned()));
    }
}
