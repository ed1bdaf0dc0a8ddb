//! `txn`: reads and writes of several keys at once. A key of the history is a group of the store's.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Access, Generator, Op, Process, Session};
use crate::history::event::{Event, Function};

const GROUP: [char; 3] = ['a', 'b', 'c'];

pub(super) struct Txn;

#[async_trait]
impl Generator for Txn {
    async fn turn(&self, process: &mut Process<'_>) {
        let (only_reads, group) = (process.pick_function() == Function::Read, process.pick_key());
        let mut names = GROUP;
        process.rng.shuffle(&mut names);
        let count = process.rng.usize(2..=GROUP.len());
        let access = |(nth, name): (usize, &char)| {
            let writes = !only_reads && (nth == 0 || process.rng.bool());
            Access {
                key: format!("g{group}{name}"),
                written: writes.then(|| process.session.value()),
            }
        };
        let accesses: Vec<Access> = names[..count].iter().enumerate().map(access).collect();
        transact(process, group, &accesses).await;
    }

    async fn finish(&self, session: &Session) {
        session.each_key(read_group).await;
    }
}

/// Says whether the group was read.
async fn read_group(mut process: Process<'_>, group: u64) -> bool {
    let reads = GROUP.map(|name| Access { key: format!("g{group}{name}"), written: None });
    transact(&mut process, group, &reads).await || process.saw_garbage()
}

fn steps(accesses: &[Access], values: impl Iterator<Item = Option<u64>>) -> Value {
    let step = |(Access { key, written }, value): (&Access, _)| {
        json!([if written.is_some() { "write" } else { "read" }, key, value])
    };
    accesses.iter().zip(values).map(step).collect()
}

async fn transact(process: &mut Process<'_>, group: u64, accesses: &[Access]) -> bool {
    let (key, request) =
        (format!("g{group}"), process.client().call::<Vec<Option<u64>>>(Op::Txn(accesses)));
    let asked = steps(accesses, accesses.iter().map(|Access { written, .. }| *written));
    let describe = |values: &Vec<Option<u64>>, event: &mut Event| {
        event.value = steps(accesses, values.iter().copied())
    };
    match accesses.iter().all(|Access { written, .. }| written.is_none()) {
        true => process.look(Function::Txn, &key, asked, request, describe).await.is_some(),
        false => process.perform(Function::Txn, &key, asked, request, describe).await.is_some(),
    }
}
