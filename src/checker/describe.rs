//! Words for operations, values and durations.

use serde_json::Value as Json;

use super::report::{Detail, Key};
use crate::history::{Action, Function, History, Operation, Outcome, Value, excerpt, word};

/// The most characters of a value that are shown.
const VALUE_CHARS_MAX: usize = 60;
/// The most steps of a transaction that are shown in one line.
const STEPS_MAX: usize = 12;

/// A value as JSON. A long one loses its middle, since appends change the end.
pub(super) fn json(value: &Json) -> String {
    let text: Vec<char> = value.to_string().chars().collect();
    if text.len() <= VALUE_CHARS_MAX {
        return text.into_iter().collect();
    }
    let head = &text[..VALUE_CHARS_MAX / 4];
    let tail = &text[text.len() - VALUE_CHARS_MAX * 3 / 4..];
    head.iter().chain(&['…']).chain(tail).collect()
}

pub(super) fn value(history: &History, value: Value) -> String {
    json(&history.values.json(value))
}

/// The key of `operation`, and its system if the history names one.
pub(super) fn key_and_system(history: &History, operation: &Operation) -> (Key, Option<String>) {
    let id = history.keys[operation.key as usize];
    (Key(history.values.json(id.name)), history.values.name(id.system))
}

/// What an operation did, such as `cas 4 → 9`.
pub(super) fn action(history: &History, operation: &Operation) -> String {
    let f = history.values.label(operation.f.value());
    let payload = history.values.payload_json(operation.value);
    match operation.function {
        Function::Read | Function::Get if operation.outcome != Outcome::Ok => f,
        Function::Delete | Function::Acquire | Function::Release => f,
        Function::Cas => {
            let Some((old, new)) = operation.value.pair() else {
                return format!("{f} {}", json(&payload));
            };
            let mut text = format!("{f} {} → {}", value(history, old), value(history, new));
            if operation.outcome == Outcome::Mismatch && operation.observed != Value::MISSING {
                text += &format!(", saw {}", value(history, operation.observed));
            }
            text
        }
        Function::Txn => {
            let steps = payload.as_array().into_iter().flatten();
            let steps: Vec<String> = steps.map(transaction_step).collect();
            format!("{f} [{}]", excerpt(&steps.join(", ")))
        }
        Function::Read
        | Function::Get
        | Function::Write
        | Function::Put
        | Function::Append
        | Function::Other => format!("{f} {}", json(&payload)),
    }
}

/// `write x=1`, from `["write", "x", 1]`.
fn transaction_step(step: &Json) -> String {
    let f = word(&step[0]).unwrap_or_default();
    let key = step[1].as_str().map_or_else(|| json(&step[1]), excerpt);
    format!("{f} {key}={}", json(&step[2]))
}

/// Each step of a transaction, such as `append 4 to x` or `read x = [1,4]`.
pub(crate) fn steps(history: &History, operation: &Operation) -> Vec<String> {
    let values = &history.values;
    let describe = |number| {
        let step = values.steps.get(number);
        let key = excerpt(&values.label(values.steps.key_name(step.key)));
        let value = json(&values.action_json(step.action));
        match step.action {
            Action::Append(_) => format!("append {value} to {key}"),
            Action::Write(_) => format!("write {value} to {key}"),
            _ if operation.outcome != Outcome::Ok => format!("read {key}"),
            Action::Read(_) | Action::ReadList(_) => format!("read {key} = {value}"),
        }
    };
    operation.value.steps().into_iter().flatten().map(describe).collect()
}

/// Describes the transaction at `position` as explanations of its isolation do.
pub(super) fn transaction(history: &History, position: usize, context: bool) -> Detail {
    let operation = &history.operations[position];
    let mut steps = steps(history, operation);
    if steps.len() > STEPS_MAX {
        let more = steps.drain(STEPS_MAX..).count();
        steps.push(format!("and {more} more"));
    }
    Detail {
        name: format!("T{}", operation.index),
        action: format!("[{}]", steps.join(", ")),
        ..detail(history, position, context)
    }
}

/// Describes the operation at `position`. `context` marks one that is not part of the conflict.
pub(crate) fn detail(history: &History, position: usize, context: bool) -> Detail {
    let operation = &history.operations[position];
    let name = |symbol| history.values.name(symbol).map(|name| excerpt(&name));
    Detail {
        index: operation.index,
        process: excerpt(&history.values.label(operation.process)),
        f: name(operation.f).unwrap_or_default(),
        node: name(operation.node),
        mode: name(operation.mode),
        action: action(history, operation),
        outcome: operation.outcome.name(),
        error: name(operation.error),
        call: operation.call_time.get(),
        ret: operation.ret_time.get(),
        context,
        position,
        name: format!("#{}", operation.index),
    }
}

/// Nanoseconds to two or three digits, such as `3.2 s`.
pub(crate) fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let largest_that_fits = units.into_iter().find(|&(size, _)| nanoseconds >= size);
    let (size, unit) = largest_that_fits.unwrap_or((1.0, "ns"));
    let decimals = if nanoseconds < 10.0 * size { 1 } else { 0 };
    let amount = format!("{:.decimals$}", nanoseconds / size);
    format!("{} {unit}", amount.trim_end_matches(".0"))
}

/// `a, b and c`, with at most `most` items spelled out.
pub(super) fn list(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [_, _, ..] if items.len() > most => {
            format!("{} and {} more", items[..most].join(", "), items.len() - most)
        }
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}
