//! Small histories of transactions, as data and as text.

use serde_json::{Value as Json, json};

use crate::checker::{self, IsolationLevel, ModelKind, Options, Report};
use crate::history::{History, ReadOptions};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A key, and the value that is appended or written.
    Write(usize, u32),
    /// A key, and the list that was read. A register shows only the last element.
    Read(usize, Vec<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Ok,
    Fail,
    Info,
}

#[derive(Clone, Debug)]
pub struct Transaction {
    pub process: usize,
    /// The moments of the call and of the completion. No two events share one.
    pub call: usize,
    pub ret: usize,
    pub end: End,
    pub steps: Vec<Step>,
}

pub fn json_lines(transactions: &[Transaction], model: ModelKind) -> String {
    let is_list = model == ModelKind::ListAppend;
    let mut events = Vec::new();
    for transaction in transactions {
        let event = |event_type: &str| {
            let step = |step: &Step| match step {
                Step::Write(key, value) => {
                    json!([if is_list { "append" } else { "w" }, key, value])
                }
                Step::Read(key, _) if event_type != "ok" => json!(["r", key, null]),
                Step::Read(key, list) if is_list => json!(["r", key, list]),
                Step::Read(key, list) => json!(["r", key, list.last()]),
            };
            let value: Json = transaction.steps.iter().map(step).collect();
            json!({"process": transaction.process, "type": event_type, "f": "txn", "value": value})
        };
        events.push((transaction.call, event("invoke")));
        events.push((transaction.ret, event(&format!("{:?}", transaction.end).to_lowercase())));
    }
    events.sort_by_key(|&(moment, _)| moment);
    events.iter().map(|(_, event)| format!("{event}\n")).collect()
}

pub fn check_text(text: &str, model: Option<ModelKind>, level: IsolationLevel) -> Report {
    let history = History::read(text.as_bytes(), &ReadOptions::default()).unwrap();
    let options = Options { model, isolation: Some(level), ..Options::default() };
    checker::check(&history, &options).unwrap()
}
