//! The register, and the models that are one in disguise: a mutex, and kv without appends.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::input::Input;
use super::object_model::ObjectModel;
use crate::checker::error::Error;
use crate::checker::linearizable::op::{DEAD, Kind, NEVER, Op, Plain, Problem, State};
use crate::checker::options::Options;
use crate::history::{Function, Operation, Outcome, Payload, Value};

/// How many operations are fetched at a time.
const BATCH: usize = 128;

/// A mutex is a register that holds one of these two.
const FREE: Value = Value::NULL;
const HELD: Value = Value::EMPTY_STRING;

pub(super) fn validate_lock(options: &Options) -> Result<(), Error> {
    match options.init {
        None | Some(Json::Null | Json::Bool(_)) => Ok(()),
        _ => Err(Error::new("--init for a mutex is true (held) or false (free)")),
    }
}

pub(super) fn problem<'a>(input: &Input, part: &[u32]) -> Problem<'a> {
    let mut states = FxHashMap::<Value, State>::default();
    states.reserve(part.len() / 2);
    let is_kv = input.model == ObjectModel::Kv;
    let mut state = |value| {
        let value = if is_kv && value == Value::NULL { Value::EMPTY_STRING } else { value };
        let fresh = states.len() as State + 1;
        *states.entry(value).or_insert(fresh)
    };
    let init = state(match &input.options.init {
        Some(held) if input.model == ObjectModel::Mutex => {
            if held == true {
                HELD
            } else {
                FREE
            }
        }
        // A value that the history never mentions only has to differ from all that it does.
        Some(init) => input.history.values.find(init).unwrap_or(Value::MISSING),
        None => Value::NULL,
    });
    let ops = lower(input, part, |_, value| state(value));
    Problem { ops, init, machine: Box::new(Plain) }
}

/// The operations that constrain a key. `number` numbers each value, given the kind of its use:
/// [`Kind::Read`] if it is looked for, [`Kind::Write`] if written, [`Kind::Append`] if appended.
pub(super) fn lower(
    input: &Input,
    part: &[u32],
    mut number: impl FnMut(Kind, Value) -> u32,
) -> Vec<Op> {
    let mut ops = Vec::with_capacity(part.len());
    let mut batch = Vec::with_capacity(BATCH);
    for ids in part.chunks(BATCH) {
        // A key's operations lie far apart. Fetched in a loop without branches, their cache misses
        // overlap.
        batch.clear();
        batch.extend(ids.iter().map(|&id| input.operation(id).clone()));
        for (&id, operation) in ids.iter().zip(&batch) {
            let Some((kind, old, new)) = effect(operation, input.options.nil_matches_any) else {
                continue;
            };
            let ret = if operation.outcome == Outcome::Info { NEVER } else { operation.ret };
            let usage = if kind == Kind::Append { Kind::Append } else { Kind::Write };
            let old = old.map_or(DEAD, |value| number(Kind::Read, value));
            let new = new.map_or(DEAD, |value| number(usage, value));
            ops.push(Op { call: operation.call, ret, kind, old, new, id });
        }
    }
    ops
}

type Effect = (Kind, Option<Value>, Option<Value>);

/// What an operation looked for and what it wrote. `None` if it neither did nor told anything.
#[inline]
fn effect(operation: &Operation, nil_matches_any: bool) -> Option<Effect> {
    let Operation { function, outcome, value, observed, .. } = *operation;
    match outcome {
        Outcome::Fail => None,
        Outcome::Mismatch => {
            let (expected, _) = value.pair()?;
            // Seeing another value says more than not seeing the expected one.
            Some(match observed {
                Value::MISSING => (Kind::Mismatch, Some(expected), None),
                observed => (Kind::Read, Some(observed), None),
            })
        }
        Outcome::Info if function.is_read() => None,
        _ if nil_matches_any && function.is_read() && value == Payload::NULL => None,
        Outcome::Ok | Outcome::Info => intent(operation),
    }
}

/// The effect that an operation has if it succeeds.
#[inline]
fn intent(operation: &Operation) -> Option<Effect> {
    let value = operation.value.single();
    Some(match operation.function {
        Function::Read | Function::Get => (Kind::Read, value, None),
        Function::Write | Function::Put => (Kind::Write, None, value),
        Function::Append => (Kind::Append, None, value),
        Function::Delete => (Kind::Write, None, Some(Value::NULL)),
        Function::Cas => operation.value.pair().map(|(a, b)| (Kind::Cas, Some(a), Some(b)))?,
        Function::Acquire => (Kind::Cas, Some(FREE), Some(HELD)),
        Function::Release => (Kind::Cas, Some(HELD), Some(FREE)),
        Function::Txn | Function::Other => return None,
    })
}

/// Whether `writer` was meant to write the value that `observer` saw.
pub(super) fn supplies(writer: &Operation, observer: &Operation) -> bool {
    match (intent(writer), effect(observer, false)) {
        (Some((_, _, Some(new))), Some((Kind::Read | Kind::Cas, Some(seen), _))) => new == seen,
        _ => false,
    }
}
