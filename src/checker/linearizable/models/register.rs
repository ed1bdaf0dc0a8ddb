//! The register, and the models that reduce to one: a mutex, and a kv key without appends.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::input::Input;
use super::object_model::ObjectModel;
use crate::checker::error::Error;
use crate::checker::linearizable::machine::{PlainMachine, Problem};
use crate::checker::linearizable::op::{DEAD, NEVER, Op, OpKind, StateId};
use crate::checker::options::Options;
use crate::history::{Function, Operation, Outcome, Payload, Value};

/// How many operations are fetched at a time.
const BATCH: usize = 128;

/// A mutex is a register that holds one of these two values.
const FREE: Value = Value::NULL;
const HELD: Value = Value::EMPTY_STRING;

pub(super) fn validate_mutex_init(options: &Options) -> Result<(), Error> {
    match options.init {
        None | Some(Json::Null | Json::Bool(_)) => Ok(()),
        Some(_) => Err(Error::new("--init for a mutex is true (held) or false (free)")),
    }
}

pub(super) fn problem<'a>(input: &Input, part: &[u32]) -> Problem<'a> {
    let mut states = FxHashMap::<Value, StateId>::default();
    states.reserve(part.len() / 2);
    let is_kv = input.model == ObjectModel::Kv;
    let mut state_of = |value| {
        // A kv store does not tell an absent key from an empty string.
        let value = if is_kv && value == Value::NULL { Value::EMPTY_STRING } else { value };
        let next_state = states.len() as StateId + 1;
        *states.entry(value).or_insert(next_state)
    };
    let init = state_of(initial_value(input));
    let ops = to_ops(input, part, |_, value| state_of(value));
    Problem { ops, init, machine: Box::new(PlainMachine) }
}

fn initial_value(input: &Input) -> Value {
    let Some(init) = &input.options.init else { return Value::NULL };
    if input.model == ObjectModel::Mutex {
        return if init == true { HELD } else { FREE };
    }
    // A value that the history never mentions only has to differ from all that it does mention.
    input.history.values.find(init).unwrap_or(Value::MISSING)
}

/// What an operation does with a value.
#[derive(Clone, Copy)]
pub(super) enum ValueUse {
    LookedFor,
    Written,
    Appended,
}

/// The operations that constrain a key. `id_of` gives each value the number that stands for it.
pub(super) fn to_ops(
    input: &Input,
    part: &[u32],
    mut id_of: impl FnMut(ValueUse, Value) -> u32,
) -> Vec<Op> {
    let mut ops = Vec::with_capacity(part.len());
    let mut batch = Vec::with_capacity(BATCH);
    for ids in part.chunks(BATCH) {
        // A key's operations lie far apart in memory. Copying a batch in a loop without branches
        // lets their cache misses overlap.
        batch.clear();
        batch.extend(ids.iter().map(|&id| input.operation(id).clone()));
        for (&id, operation) in ids.iter().zip(&batch) {
            let Some(ValueEffect { kind, old, new }) =
                effect(operation, input.options.nil_matches_any)
            else {
                continue;
            };
            let ret = if operation.outcome == Outcome::Info { NEVER } else { operation.ret };
            let use_of_new =
                if kind == OpKind::Append { ValueUse::Appended } else { ValueUse::Written };
            let old = old.map_or(DEAD, |value| id_of(ValueUse::LookedFor, value));
            let new = new.map_or(DEAD, |value| id_of(use_of_new, value));
            ops.push(Op { call: operation.call, ret, kind, old, new, id });
        }
    }
    ops
}

/// The effect of an [`Op`], before its values are numbered.
struct ValueEffect {
    kind: OpKind,
    /// The value that the operation looked for.
    old: Option<Value>,
    /// The value that the operation wrote or appended.
    new: Option<Value>,
}

/// The effect that an operation had, or may have had. `None` if it neither did nor showed anything.
#[inline]
fn effect(operation: &Operation, nil_matches_any: bool) -> Option<ValueEffect> {
    let Operation { function, outcome, value, observed, .. } = *operation;
    match outcome {
        Outcome::Fail => None,
        Outcome::Mismatch => {
            let (expected, _) = value.pair()?;
            // Having seen a certain other value says more than not having seen the expected one.
            Some(if observed == Value::MISSING {
                ValueEffect { kind: OpKind::Mismatch, old: Some(expected), new: None }
            } else {
                ValueEffect { kind: OpKind::Read, old: Some(observed), new: None }
            })
        }
        Outcome::Info if function.is_read() => None,
        Outcome::Ok if nil_matches_any && function.is_read() && value == Payload::NULL => None,
        Outcome::Ok | Outcome::Info => intended_effect(operation),
    }
}

/// The effect that an operation has if it succeeds.
#[inline]
fn intended_effect(operation: &Operation) -> Option<ValueEffect> {
    let value = operation.value.single();
    let cas = |old, new| ValueEffect { kind: OpKind::Cas, old: Some(old), new: Some(new) };
    Some(match operation.function {
        Function::Read | Function::Get => ValueEffect { kind: OpKind::Read, old: value, new: None },
        Function::Write | Function::Put => {
            ValueEffect { kind: OpKind::Write, old: None, new: value }
        }
        Function::Append => ValueEffect { kind: OpKind::Append, old: None, new: value },
        Function::Delete => ValueEffect { kind: OpKind::Write, old: None, new: Some(Value::NULL) },
        Function::Cas => operation.value.pair().map(|(old, new)| cas(old, new))?,
        Function::Acquire => cas(FREE, HELD),
        Function::Release => cas(HELD, FREE),
        Function::Txn | Function::Other => return None,
    })
}

/// Whether an operation certainly saw something of the state.
pub(super) fn observes(operation: &Operation, nil_matches_any: bool) -> bool {
    operation.outcome != Outcome::Info
        && effect(operation, nil_matches_any).is_some_and(|effect| effect.old.is_some())
}

/// Whether `writer` was meant to write the value that `observer` saw.
pub(super) fn supplies(writer: &Operation, observer: &Operation) -> bool {
    let written = intended_effect(writer).and_then(|effect| effect.new);
    let seen = effect(observer, false)
        .filter(|effect| matches!(effect.kind, OpKind::Read | OpKind::Cas))
        .and_then(|effect| effect.old);
    written.is_some() && written == seen
}
