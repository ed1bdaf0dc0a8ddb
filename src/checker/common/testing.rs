//! Short histories for the checks' own tests.

use std::time::Instant;

use serde_json::{Value, json};

use crate::checker::budget::Budget;
use crate::checker::check::{Check, Findings};
use crate::checker::options::Options;
use crate::checker::report::{Verdict, ViolationKind};
use crate::checker::shape::HistoryShape;
use crate::history::{History, ReadOptions};

/// The kind of the first violation, or else the verdict.
pub(in crate::checker) type Judgement = Result<Verdict, ViolationKind>;

/// Judges operations that follow one another, each `SECOND NODE F KEY TYPE VALUE [MODE or ERROR]`.
pub(in crate::checker) fn judge(check: &dyn Check, lines: &[&str]) -> Judgement {
    judge_with(check, lines, &Options::default())
}

pub(in crate::checker) fn judge_with(
    check: &dyn Check,
    lines: &[&str],
    options: &Options,
) -> Judgement {
    let findings = findings(check, lines, options);
    match findings.violations.first() {
        Some(violation) => {
            assert!(check.kinds().contains(&violation.kind), "{} is undeclared", violation.kind);
            Err(violation.kind)
        }
        None => Ok(findings.verdict()),
    }
}

pub(in crate::checker) fn findings(
    check: &dyn Check,
    lines: &[&str],
    options: &Options,
) -> Findings {
    let text: String = lines.iter().enumerate().map(|(at, line)| events(at, line)).collect();
    let history = History::read(text.as_bytes(), &ReadOptions::default()).unwrap();
    assert!(check.recognises(&HistoryShape::of(&history)));
    check.judge(&history, options, Budget::new(options, Instant::now())).unwrap()
}

/// The call and the completion that one line stands for, as JSON lines.
fn events(process: usize, line: &str) -> String {
    let words: Vec<&str> = line.splitn(7, ' ').collect();
    let [second, node, f, key, outcome, value, ..] = words[..] else { panic!("{line}") };
    let mode_or_error = words.get(6);
    let time = (second.parse::<f64>().unwrap() * 1e9) as i64;
    let event = |event_type: &str, value: &Value| {
        json!({
            "process": process, "time": time, "node": node, "f": f, "key": key,
            "type": event_type, "value": value, "mode": mode_or_error, "error": mode_or_error,
        })
    };
    let value: Value = serde_json::from_str(value).unwrap();
    let writes = ["insert", "write", "claim", "commit"].contains(&f);
    let argument = if writes { &value } else { &Value::Null };
    format!("{}\n{}\n", event("invoke", argument), event(outcome, &value))
}
