//! `register` and `lifecycle`: reads, writes, CAS and deletes of unique values, on many keys.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checker::ModelKind;
use crate::history::client_errors::MISMATCH;
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::final_reads::{KeyReader, read_every_key};
use crate::workload::interface::{Generator, Workload};
use crate::workload::mix::Action;
use crate::workload::op::{CasOutcome, Op};
use crate::workload::op_error::{Garbage, Reply};
use crate::workload::process::Process;
use crate::workload::trial::Trial;

pub(super) type Register = Registers<false>;
/// The workload `lifecycle` differs only in refusing a store that cannot delete.
pub(super) type Lifecycle = Registers<true>;

#[derive(Deserialize, Serialize)]
pub(super) struct Registers<const NEEDS_DELETE: bool> {}

impl<const NEEDS_DELETE: bool> Workload for Registers<NEEDS_DELETE> {
    const NEEDS: &'static [Ability] = if NEEDS_DELETE { &[Ability::Delete] } else { &[] };
    const MODEL: ModelKind = ModelKind::Register;
}

#[async_trait]
impl<const NEEDS_DELETE: bool> Generator for Registers<NEEDS_DELETE> {
    /// The part of the self-test that all workloads share has tried every operation on one key.
    async fn self_test(&self, _: &mut Trial<'_>, _: &str) -> Reply<()> {
        Ok(())
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let action = process.pick_action();
        let key = key_name(process.pick_key());
        match action {
            Action::Read => _ = process.read(&key).await,
            Action::Write => _ = process.write(&key).await,
            Action::Cas => read_and_cas(process, &key).await,
            Action::Delete => _ = process.delete(&key).await,
        }
    }

    async fn finish(&self, context: &Context) {
        read_every_key(context, self).await;
    }
}

#[async_trait]
impl<const NEEDS_DELETE: bool> KeyReader for Registers<NEEDS_DELETE> {
    async fn read_key(&self, process: &mut Process<'_>, key: u64) -> bool {
        process.read(&key_name(key)).await.is_some() || process.saw_garbage()
    }
}

fn key_name(number: u64) -> String {
    format!("k{number}")
}

async fn read_and_cas(process: &mut Process<'_>, key: &str) {
    let Some(expected) = process.read(key).await else { return };
    let value = process.context.unique_value();
    let call = Call::change("cas", key, json!([expected.value, value]));
    let request = process.client().call::<CasOutcome>(Op::Cas { key, expected, value });
    process.perform(call.on_garbage(describe_garbage), request, describe_cas).await;
}

fn describe_cas(outcome: &CasOutcome, event: &mut Event) {
    match outcome {
        CasOutcome::Applied => {}
        CasOutcome::Mismatch => event.refuse(MISMATCH),
        CasOutcome::Saw(observed) => {
            event.refuse(MISMATCH);
            event.observed = Some(json!(observed));
        }
    }
}

fn describe_garbage(garbage: &Garbage, event: &mut Event) {
    event.refuse(MISMATCH);
    event.observed = Some(json!(garbage.value));
}
