//! Words for operations, values, durations and limits.

use serde_json::Value as Json;

use super::budget::Limit;
use super::search::WIDTH_MAX;
use super::{Detail, Options};
use crate::history::{Function, History, Operation, Outcome, Value, excerpt, word};

/// The most characters of a value that are shown.
const VALUE_CHARS_MAX: usize = 60;

/// A value as JSON. A long one loses its middle, since appends change the end.
pub(super) fn json(value: &Json) -> String {
    let text: Vec<char> = value.to_string().chars().collect();
    if text.len() <= VALUE_CHARS_MAX {
        return text.into_iter().collect();
    }
    let (head, tail) =
        (&text[..VALUE_CHARS_MAX / 4], &text[text.len() - VALUE_CHARS_MAX * 3 / 4..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

pub(super) fn value(history: &History, value: Value) -> String {
    json(&history.values.json(value))
}

/// What an operation did, such as `cas 4 → 9`.
pub(super) fn action(history: &History, operation: &Operation) -> String {
    let f = history.values.label(operation.f.value());
    let payload = history.values.payload_json(operation.value);
    match (operation.function, operation.value.pair()) {
        (Function::Read | Function::Get, _) if operation.outcome != Outcome::Ok => f,
        (Function::Delete | Function::Acquire | Function::Release, _) => f,
        (Function::Cas, Some((old, new))) => {
            let saw = match operation.observed {
                seen if seen == Value::MISSING || operation.outcome != Outcome::Mismatch => {
                    "".into()
                }
                seen => format!(", saw {}", value(history, seen)),
            };
            format!("{f} {} → {}{saw}", value(history, old), value(history, new))
        }
        (Function::Txn, _) => {
            let steps = payload.as_array().into_iter().flatten().map(|step| {
                let key = step[1].as_str().map_or_else(|| json(&step[1]), excerpt);
                format!("{} {key}={}", word(&step[0]).unwrap_or_default(), json(&step[2]))
            });
            format!("{f} [{}]", excerpt(&steps.collect::<Vec<_>>().join(", ")))
        }
        _ => format!("{f} {}", json(&payload)),
    }
}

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
    }
}

/// Nanoseconds to two or three digits, such as `3.2 s`.
pub(crate) fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (size, unit) = units.into_iter().find(|unit| nanoseconds >= unit.0).unwrap_or((1.0, "ns"));
    let amount = format!("{:.*}", usize::from(nanoseconds < 10.0 * size), nanoseconds / size);
    format!("{} {unit}", amount.trim_end_matches(".0"))
}

/// `a, b and c`, with at most `most` items spelled out.
pub(super) fn list(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => {
            format!("{} and {} more", items[..most].join(", "), items.len() - most)
        }
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// Why `what` has no verdict, and the remedy.
pub(super) fn limit(limit: Limit, what: &str, options: &Options) -> String {
    match limit {
        Limit::Time => {
            let time = duration(options.time_limit.unwrap_or_default().as_nanos() as f64);
            format!("the time limit of {time} ran out on {what}; raise --time-limit")
        }
        Limit::Memory => {
            let size = options.memory_limit.unwrap_or(u64::MAX) as f64 / f64::from(1 << 20);
            format!("the memory limit of {size:.1} MiB ran out on {what}; raise --memory-limit")
        }
        Limit::Work => format!("the search of {what} was given up once another key had failed"),
        Limit::Width => format!(
            "more than {WIDTH_MAX} operations are open at once on {what}; \
             record calls that timed out as `info`"
        ),
        Limit::Defect => format!(
            "two checks of {what} disagree, which is a bug in keelhaul or in a model that is \
             not deterministic; please report it with the history"
        ),
    }
}
