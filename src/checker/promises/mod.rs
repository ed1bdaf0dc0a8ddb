//! The checks of the workloads that test another promise than linearizability.
//!
//! Each lets a write that timed out land at any later time, or never. docs/workloads.md has their
//! operations.

mod lease;
mod lock;
mod set;
mod watch;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::{Error, Key, ModelKind, Report, Seconds, Verdict, Violation, ViolationKind, describe};
use crate::history::{Function, History, Operation, Outcome, Payload, excerpt};

pub(crate) use set::SetTotals;

/// The `mode` of a list that a node gave from its own copy.
pub(crate) const OWN_COPY: &str = "own-copy";
/// The `error` with which a node denied a lease.
pub(crate) const NO_LEASE: &str = "no such lease";

/// The model of a history that holds one of these workloads' operations.
pub(super) fn model(history: &History) -> Option<ModelKind> {
    let others =
        history.operations.iter().filter(|operation| operation.function == Function::Other);
    let mut symbols = Vec::new();
    for operation in others {
        if !symbols.contains(&operation.f) && symbols.len() < 16 {
            symbols.push(operation.f);
        }
    }
    let has =
        |f: &str| symbols.iter().any(|&symbol| history.values.name(symbol).as_deref() == Some(f));
    let signs = [
        ("commit", ModelKind::Lock),
        ("grant", ModelKind::Lease),
        ("watch", ModelKind::Watch),
        ("insert", ModelKind::Set),
    ];
    signs.into_iter().find(|(f, _)| has(f)).map(|(_, model)| model)
}

pub(super) fn check(
    history: &History,
    model: ModelKind,
    calm: &[Range<i64>],
    started: Instant,
) -> Result<Report, Error> {
    let mut keys: Vec<Vec<Op>> = vec![Vec::new(); history.keys.len()];
    for (position, operation) in history.operations.iter().enumerate() {
        keys[operation.key as usize].push(Op { history, position });
    }
    keys.retain(|key| !key.is_empty());
    let mut found = Found::default();
    keys.iter().for_each(|key| check_reads(key, &mut found));
    let mut totals = None;
    match model {
        ModelKind::Set => totals = Some(set::check_all(&keys, &mut found)?),
        ModelKind::Watch => watch::check(&keys, &mut found)?,
        ModelKind::Lease => keys.iter().try_for_each(|key| lease::check(key, calm, &mut found))?,
        _ => keys.iter().try_for_each(|key| lock::check(key, &mut found))?,
    }
    let mut reasons = found.doubts;
    if reasons.len() > 3 {
        let more = reasons.drain(3..).count();
        reasons.push(format!("there are {more} more such doubts"));
    }
    if !found.tested && reasons.is_empty() && found.violations.is_empty() {
        reasons.push(format!("nothing succeeded that the {model} model could check"));
    }
    Ok(Report {
        verdict: Verdict::of(!found.violations.is_empty(), !reasons.is_empty()),
        operations: history.operations.len(),
        keys: keys.len(),
        seconds: Seconds {
            read: history.read_time.as_secs_f64(),
            check: started.elapsed().as_secs_f64(),
            explain: 0.0,
        },
        violations: found.violations,
        model,
        reasons,
        set: totals,
    })
}

#[derive(Default)]
struct Found {
    violations: Vec<Violation>,
    violated_keys: HashSet<u32>,
    doubts: Vec<String>,
    /// Some operation could have shown a violation.
    tested: bool,
}

impl Found {
    /// The first operation gives the key. A key reports only its first violation.
    fn violation(&mut self, kind: ViolationKind, operations: &[Op], explanation: String) {
        let (history, own) =
            (operations[0].history, operations[0].history.keys[operations[0].key as usize]);
        let (key, system) = (Key(history.values.json(own.name)), history.values.name(own.system));
        if !self.violated_keys.insert(operations[0].key) {
            return;
        }
        let mut details: Vec<_> =
            operations.iter().map(|op| describe::detail(history, op.position, false)).collect();
        details.sort_by_key(|detail| detail.position);
        details.dedup_by_key(|detail| detail.position);
        let operations = details.iter().map(|detail| detail.index).collect();
        self.violations.push(Violation { key, kind, explanation, operations, details, system });
    }
}

/// An operation, with the history that gives its symbols meaning.
#[derive(Clone, Copy)]
struct Op<'a> {
    history: &'a History,
    position: usize,
}

impl std::ops::Deref for Op<'_> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        &self.history.operations[self.position]
    }
}

impl Op<'_> {
    fn is(&self, f: &str) -> bool {
        self.history.values.name(self.f).is_some_and(|name| name == f)
    }

    fn is_ok(&self, f: &str) -> bool {
        self.outcome == Outcome::Ok && self.is(f)
    }

    /// Whether it was acknowledged before `other` began.
    fn precedes(&self, other: &Op) -> bool {
        self.outcome == Outcome::Ok && self.ret < other.call
    }

    fn value<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let json = self.history.values.payload_json(self.value);
        T::deserialize(&json).map_err(|error| {
            let json = describe::json(&json);
            Error::at(
                self,
                format!(
                    "this workload records no value like {json} ({error}); see docs/workloads.md"
                ),
            )
        })
    }

    fn key_name(&self) -> String {
        excerpt(&self.history.values.label(self.history.keys[self.key as usize].name))
    }

    fn node_name(&self) -> String {
        self.history.values.name(self.node).map_or("a node".to_owned(), |name| excerpt(&name))
    }

    /// `on n2 (#41)`
    fn place(&self) -> String {
        format!("on {} (#{})", self.node_name(), self.index)
    }
}

/// Whatever else a workload promises, a read sees only what a write, a claim or a commit put there.
fn check_reads(key: &[Op], found: &mut Found) {
    let value_of = |op: &Op| op.history.values.payload_json(op.value);
    let mut writers = HashMap::new();
    for &op in key {
        let written = if op.is("commit") {
            value_of(&op)[1].clone()
        } else if op.is("write") || op.is("claim") {
            value_of(&op)
        } else {
            continue;
        };
        note_writer(writers.entry(written).or_insert(op), op);
    }
    for &read in key.iter().filter(|op| op.is_ok("read") && op.value != Payload::NULL) {
        let seen = value_of(&read);
        let writer = writers.get(&seen);
        let what = || format!("A read {} returned {}", read.place(), describe::json(&seen));
        check_written(read, writer, what, found);
    }
}

/// Of several writes of one value, keeps the one that best accounts for the value being seen.
fn note_writer<'a>(best: &mut Op<'a>, other: Op<'a>) {
    if best.outcome == Outcome::Fail {
        *best = other;
    }
}

/// Checks that what `witness` saw was written by `writer`, which had begun and did not fail.
/// `what` says what it saw.
fn check_written(witness: Op, writer: Option<&Op>, what: impl Fn() -> String, found: &mut Found) {
    let Some(&writer) = writer else {
        let text = format!("{}, which nothing wrote.", what());
        return found.violation(ViolationKind::UnwrittenValue, &[witness], text);
    };
    if writer.outcome == Outcome::Fail {
        let text = format!(
            "{}, whose write {} is recorded as failed. That error may have been misclassified.",
            what(),
            writer.place()
        );
        found.violation(ViolationKind::FailedWriteSeen, &[witness, writer], text);
    } else if witness.ret < writer.call {
        let text = format!("{}, whose write {} began only later.", what(), writer.place());
        found.violation(ViolationKind::FutureValue, &[witness, writer], text);
    }
}

#[cfg(test)]
mod tests;
