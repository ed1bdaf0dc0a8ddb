//! `txn`: reads and writes of several keys at once. The store's keys come in groups, and a group is
//! one key of the history.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checker::ModelKind;
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::final_reads::{KeyReader, read_every_key};
use crate::workload::interface::{Generator, Workload};
use crate::workload::mix::Action;
use crate::workload::op::{Access, Op};
use crate::workload::op_error::{Garbage, Reply};
use crate::workload::process::Process;
use crate::workload::trial::Trial;

/// A group's keys are its name followed by each of these.
const MEMBERS: [char; 3] = ['a', 'b', 'c'];

#[derive(Deserialize, Serialize)]
pub(super) struct Txn {}

impl Workload for Txn {
    const NEEDS: &'static [Ability] = &[Ability::Txn];
    const MODEL: ModelKind = ModelKind::MultiRegister;
    const MODEL_WITH_ISOLATION: Option<ModelKind> = Some(ModelKind::RwRegister);
}

#[async_trait]
impl Generator for Txn {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        let access = |member, written| Access { key: format!("{key}{member}"), written };
        for (accesses, expected) in [
            ([access('a', Some(1)), access('b', None)], [Some(1), None]),
            ([access('b', Some(2)), access('a', None)], [Some(2), Some(1)]),
            ([access('a', None), access('b', None)], [Some(1), Some(2)]),
        ] {
            let op = Op::Txn { accesses: &accesses, isolation: trial.isolation };
            let values: Vec<Option<u64>> = trial.call(op).await?;
            let mismatch = format!("a transaction gave {values:?}, not {expected:?}");
            trial.expect(values == expected, mismatch);
        }
        Ok(())
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let only_reads = process.pick_action() == Action::Read;
        let group = group_name(process.pick_key());
        let mut members = MEMBERS;
        process.rng.shuffle(&mut members);
        let count = process.rng.usize(2..=MEMBERS.len());
        let mut accesses = Vec::new();
        for member in &members[..count] {
            let writes = !only_reads && (accesses.is_empty() || process.rng.bool());
            let written = writes.then(|| process.context.unique_value());
            accesses.push(Access { key: format!("{group}{member}"), written });
        }
        transact(process, &group, &accesses).await;
    }

    async fn finish(&self, context: &Context) {
        read_every_key(context, self).await;
    }
}

#[async_trait]
impl KeyReader for Txn {
    async fn read_key(&self, process: &mut Process<'_>, key: u64) -> bool {
        let group = group_name(key);
        let reads = MEMBERS.map(|member| Access { key: format!("{group}{member}"), written: None });
        transact(process, &group, &reads).await || process.saw_garbage()
    }
}

fn group_name(number: u64) -> String {
    format!("g{number}")
}

/// Returns whether the transaction succeeded.
async fn transact(process: &mut Process<'_>, group: &str, accesses: &[Access]) -> bool {
    let asked = steps(accesses, accesses.iter().map(|access| access.written));
    let only_reads = accesses.iter().all(|access| access.written.is_none());
    let call = Call { only_reads, ..Call::change("txn", group, asked) };
    let op = Op::Txn { accesses, isolation: process.context.isolation };
    let request = process.client().call::<Vec<Option<u64>>>(op);
    let describe = |values: &Vec<Option<u64>>, event: &mut Event| {
        event.value = steps(accesses, values.iter().copied());
    };
    process.perform(call.on_garbage(describe_garbage), request, describe).await.is_some()
}

/// The history's form of a transaction: `[["read" or "write", key, value], …]`.
fn steps(accesses: &[Access], values: impl Iterator<Item = Option<u64>>) -> Value {
    let step = |(access, value): (&Access, _)| {
        json!([if access.written.is_some() { "write" } else { "read" }, access.key, value])
    };
    accesses.iter().zip(values).map(step).collect()
}

/// What the transaction's other reads saw is not known, so only its writes stay.
fn describe_garbage(garbage: &Garbage, event: &mut Event) {
    let steps = event.value.as_array().into_iter().flatten();
    let writes = steps.filter(|step| step[0] == "write").cloned();
    event.value = writes.chain([json!(["read", garbage.key, garbage.value])]).collect();
}
