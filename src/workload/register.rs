//! `register` and `lifecycle`: reads, writes, CAS and deletes of unique values, on many keys.

use async_trait::async_trait;
use serde_json::json;

use super::{CasOutcome, Generator, Op, Process, Session, Versioned};
use crate::history::client_errors::MISMATCH;
use crate::history::event::Function;

pub(super) struct Register;

#[async_trait]
impl Generator for Register {
    async fn turn(&self, process: &mut Process<'_>) {
        let (function, key) = (process.pick_function(), format!("k{}", process.pick_key()));
        match function {
            Function::Read => drop(process.read(&key).await),
            Function::Delete => drop(process.delete(&key).await),
            Function::Cas => {
                if let Some(seen) = process.read(&key).await {
                    cas(process, &key, seen).await;
                }
            }
            _ => drop(process.write(&key).await),
        }
    }

    async fn finish(&self, session: &Session) {
        session
            .each_key(|mut process, key| async move {
                process.read(&format!("k{key}")).await.is_some() || process.saw_garbage()
            })
            .await;
    }
}

async fn cas(process: &mut Process<'_>, key: &str, seen: Versioned) {
    let value = process.session.value();
    let request = process.client().call::<CasOutcome>(Op::Cas { key, expected: seen, value });
    let recorded =
        process.perform(Function::Cas, key, json!([seen.value, value]), request, |swap, event| {
            if *swap != CasOutcome::Applied {
                event.refuse(MISMATCH);
            }
            if let CasOutcome::Saw(observed) = swap {
                event.observed = Some(json!(observed));
            }
        });
    recorded.await;
}
