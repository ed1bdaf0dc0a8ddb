//! A server's configuration: the defaults in a system's file, and a scenario's `system.config`.

use serde_json::{Map, Value};

pub(crate) type Config = Map<String, Value>;

/// Lays `overrides` over `defaults`. Tables are merged key by key, and other values are replaced.
pub(super) fn merged(mut defaults: Config, overrides: &Config) -> Config {
    for (key, value) in overrides {
        let slot = defaults.entry(key).or_insert(Value::Null);
        *slot = match (slot.take(), value) {
            (Value::Object(table), Value::Object(inner)) => Value::Object(merged(table, inner)),
            _ => value.clone(),
        };
    }
    defaults
}

/// The value at a path with dots in it, such as `performance.raft_multiplier`.
pub(super) fn value_at<'a>(config: &'a Config, path: &str) -> Option<&'a Value> {
    if let Some(value) = config.get(path) {
        return Some(value);
    }
    let (table, rest) = path.split_once('.')?;
    value_at(config.get(table)?.as_object()?, rest)
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
