//! `append`: transactions that append unique elements to lists, and read whole lists. Each read
//! shows the order of all appends before it, from which the check infers the isolation level.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checker::ModelKind;
use crate::config_error::{Checked, require};
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::final_reads::{KeyReader, read_every_key};
use crate::workload::interface::{Generator, Workload};
use crate::workload::mix::Action;
use crate::workload::op::{ListStep, Op};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::Trial;

/// The `key` of every event. A transaction may use any list, so the history cannot be split.
const HISTORY_KEY: &str = "lists";
/// Consul takes 64 operations in a transaction, and each step may need two.
const MOST_STEPS: usize = 32;

#[derive(Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Append {
    /// A transaction has from one to this many steps.
    max_steps: usize,
}

impl Default for Append {
    fn default() -> Append {
        Append { max_steps: 4 }
    }
}

impl Workload for Append {
    const NEEDS: &'static [Ability] = &[Ability::Append];
    const MODEL: ModelKind = ModelKind::ListAppend;
    const MODEL_WITH_ISOLATION: Option<ModelKind> = Some(ModelKind::ListAppend);

    fn validate(&self) -> Checked<()> {
        let remedy = format!("give a number of steps from 1 to {MOST_STEPS}");
        require((1..=MOST_STEPS).contains(&self.max_steps), "max_steps", &remedy)
    }
}

#[async_trait]
impl Generator for Append {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        let read = |name| ListStep { key: format!("{key}{name}"), appended: None };
        let append = |name, element| ListStep { appended: Some(element), ..read(name) };
        // The elements descend, so that a client which sorts them is caught.
        let cases = [
            (vec![read('a'), append('a', 9), read('a')], json!([[], [9]])),
            (vec![append('a', 8), append('b', 7), append('a', 6), read('a')], json!([[9, 8, 6]])),
            (vec![read('b'), read('c'), read('a')], json!([[7], [], [9, 8, 6]])),
        ];
        for (steps, expected) in cases {
            let op = Op::Append { steps: &steps, isolation: trial.isolation };
            let lists: Vec<Vec<Value>> = if only_reads(&steps) {
                trial.call_until(op, |lists| json!(lists) == expected).await?
            } else {
                trial.call(op).await?
            };
            let lists = json!(lists);
            let mismatch = format!("the reads of a transaction gave {lists}, not {expected}");
            trial.expect(lists == expected, mismatch);
        }
        Ok(())
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let mut steps = Vec::new();
        for _ in 0..process.rng.usize(1..=self.max_steps) {
            let appends = process.pick_action() != Action::Read;
            let appended = appends.then(|| process.context.unique_value());
            steps.push(ListStep { key: list_name(process.pick_key()), appended });
        }
        transact(process, &steps).await;
    }

    async fn finish(&self, context: &Context) {
        read_every_key(context, self).await;
    }
}

#[async_trait]
impl KeyReader for Append {
    async fn read_key(&self, process: &mut Process<'_>, key: u64) -> bool {
        transact(process, &[ListStep { key: list_name(key), appended: None }]).await
    }
}

fn list_name(number: u64) -> String {
    format!("a{number}")
}

fn only_reads(steps: &[ListStep]) -> bool {
    steps.iter().all(|step| step.appended.is_none())
}

/// Returns whether the transaction committed.
async fn transact(process: &mut Process<'_>, steps: &[ListStep]) -> bool {
    let asked = recorded_steps(steps, &[]);
    let call = Call { only_reads: only_reads(steps), ..Call::change("txn", HISTORY_KEY, asked) };
    let op = Op::Append { steps, isolation: process.context.isolation };
    let describe = |lists: &Vec<Vec<Value>>, event: &mut Event| {
        event.value = recorded_steps(steps, lists);
    };
    process.perform(call, process.client().call(op), describe).await.is_some()
}

/// The history's form of a transaction, as Jepsen has it. `lists` are what the reads saw, if known.
fn recorded_steps(steps: &[ListStep], lists: &[Vec<Value>]) -> Value {
    let mut lists = lists.iter();
    let record = |step: &ListStep| match step.appended {
        Some(element) => json!(["append", step.key, element]),
        None => json!(["r", step.key, lists.next()]),
    };
    steps.iter().map(record).collect()
}
