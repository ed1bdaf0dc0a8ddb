//! The register as a careful user of porcupine-rs would write it: split by key, with small states,
//! and without the operations that constrain nothing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation};
use serde_json::Value;

use crate::Result;

#[derive(Clone)]
pub struct Register;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Read(Option<i64>),
    Write(Option<i64>),
    Cas(Option<i64>, Option<i64>),
    Mismatch(Option<i64>),
    TimedOutCas(Option<i64>, Option<i64>),
}

impl Model for Register {
    type State = Option<i64>;
    type Op = (usize, Step);
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        let mut keys = Vec::<Vec<_>>::new();
        for operation in history {
            keys.resize(keys.len().max(operation.op.0 + 1), Vec::new());
            keys[operation.op.0].push(operation.clone());
        }
        keys
    }

    fn init() -> Option<i64> {
        None
    }

    fn step(&state: &Option<i64>, &(_, step): &(usize, Step)) -> (bool, Option<i64>) {
        match step {
            Step::Read(seen) => (state == seen, state),
            Step::Write(new) => (true, new),
            Step::Cas(old, new) => (state == old, new),
            Step::Mismatch(old) => (state != old, state),
            Step::TimedOutCas(old, new) => (true, if state == old { new } else { state }),
        }
    }
}

pub fn check(history: &[Operation<Register>], limit: Duration) -> &'static str {
    match porcupine_rs::check_operations_timeout(history, limit) {
        CheckResult::Ok => "pass",
        CheckResult::Illegal => "fail",
        CheckResult::Unknown => "unknown",
    }
}

/// Porcupine knows no timeouts, so such an operation returns at the end of time.
pub fn read(file: &Path) -> Result<Vec<Operation<Register>>> {
    let (mut history, mut open, mut keys) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut add = |call_time, invoke: &Value, ret, completion: &Value| {
        let Some(step) = step(invoke, completion) else { return };
        let fresh = keys.len();
        let op = (*keys.entry(invoke["key"].to_string()).or_insert(fresh), step);
        let return_time = if completion["type"] == "info" { i64::MAX } else { ret };
        history.push(Operation { client_id: None, call_time, return_time, op, metadata: None });
    };
    for (rank, line) in (0..).zip(BufReader::new(File::open(file)?).lines()) {
        let event: Value = serde_json::from_str(&line?)?;
        let Some(process) = event["process"].as_i64() else { continue };
        match open.remove(&process) {
            Some((call, invoke)) => add(call, &invoke, rank, &event),
            None => drop(open.insert(process, (rank, event))),
        }
    }
    for (call, invoke) in open.into_values() {
        add(call, &invoke, i64::MAX, &serde_json::json!({"type": "info"}));
    }
    history.sort_by_key(|operation| operation.call_time);
    Ok(history)
}

fn step(invoke: &Value, completion: &Value) -> Option<Step> {
    let (old, new) = (invoke["value"][0].as_i64(), invoke["value"][1].as_i64());
    Some(match (invoke["f"].as_str()?, completion["type"].as_str()?) {
        ("read", "ok") => Step::Read(completion["value"].as_i64()),
        ("write", "ok" | "info") => Step::Write(invoke["value"].as_i64()),
        ("cas", "ok") => Step::Cas(old, new),
        ("cas", "info") => Step::TimedOutCas(old, new),
        ("cas", "fail") if completion["error"] == "mismatch" => {
            completion.get("observed").map_or(Step::Mismatch(old), |seen| Step::Read(seen.as_i64()))
        }
        _ => return None,
    })
}
