//! Jepsen's independent keys, which travel inside the value as `[key value]`.

use indexmap::IndexSet;

use super::{Function, History, KeyId, Operation, Outcome, Payload, ReadError, Value, Values};

/// Moves keys out of tuples if the history has them. Afterwards only a CAS has a pair as its
/// value; any other list of two is one value again.
pub(super) fn resolve(
    history: &mut History,
    independent: Option<bool>,
    keyed_read: bool,
) -> Result<(), ReadError> {
    let has_keys = history.keys.iter().any(|key| key.name != Value::NULL);
    if independent.unwrap_or_else(|| !has_keys && has_tuples(history, keyed_read)) {
        split(history)?;
    }
    for operation in &mut history.operations {
        if operation.value.pair().is_some() && operation.function != Function::Cas {
            let list = history.values.payload_json(operation.value);
            operation.value = Payload::one(history.values.intern(&list));
        }
    }
    Ok(())
}

/// Whether the values are tuples. Pairs may also be the values of one register, so this looks for
/// a sign that only tuples give.
fn has_tuples(history: &mut History, keyed_read: bool) -> bool {
    let values = &history.values;
    let is_pair = |operation: &Operation| operation.value.pair().is_some();
    let mut with_values =
        history.operations.iter().filter(|operation| !is_unanswered_read(operation));
    if keyed_read {
        return true;
    }
    if !with_values.clone().all(is_pair) {
        return false;
    }
    // A lock has no value, so a pair can only be there for its key.
    if with_values.clone().any(|operation| operation.function == Function::Acquire) {
        return true;
    }
    // A set of pairs would have a pair first in its reads too, where a tuple has its key.
    let has_f = |f: &str| {
        let name = values.find(&f.into());
        with_values.clone().any(|operation| Some(operation.f.value()) == name)
    };
    if has_f("add") || has_f("transfer") {
        let mut reads = with_values.filter(|operation| operation.function.is_read());
        return reads
            .all(|read| read.value.pair().is_some_and(|(key, _)| !values.json(key).is_array()));
    }
    let mut with_lists = with_values
        .clone()
        .filter(|op| matches!(op.function, Function::Cas | Function::Txn))
        .peekable();
    if with_lists.peek().is_some() {
        return with_lists.all(|operation| wraps_list(operation, values));
    }
    if with_values.any(|operation| operation.function.is_read()) {
        history.warnings.push(
            "every value is a pair, and was taken as one register's value; \
             if they are [key value] tuples, pass --independent"
                .into(),
        );
    }
    false
}

fn is_unanswered_read(operation: &Operation) -> bool {
    operation.function.is_read() && operation.outcome != Outcome::Ok
}

/// Whether the value is like `[key [old new]]`.
fn wraps_list(operation: &Operation, values: &Values) -> bool {
    operation.value.pair().is_some_and(|(key, value)| {
        key != Value::NULL && !values.json(key).is_array() && values.json(value).is_array()
    })
}

fn split(history: &mut History) -> Result<(), ReadError> {
    let mut keys = IndexSet::<KeyId>::new();
    history.operations.retain(|op| op.value.pair().is_some() || !is_unanswered_read(op));
    for operation in &mut history.operations {
        let Some((name, value)) = operation.value.pair() else {
            return Err(ReadError::at(
                operation.line,
                "this operation's value is no [key value] tuple, although others are; \
                 give it its key, or pass --independent=false",
            ));
        };
        let system = history.keys[operation.key as usize].system;
        operation.key = keys.insert_full(KeyId { system, name }).0 as u32;
        operation.value = match operation.function {
            Function::Cas => history.values.payload(&history.values.json(value)),
            Function::Txn => {
                let steps = history.values.json(value);
                history.values.transaction(&steps).unwrap_or(Payload::one(value))
            }
            _ => Payload::one(value),
        };
    }
    history.keys = keys.into_iter().collect();
    Ok(())
}
