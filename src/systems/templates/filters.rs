//! The filters that keelhaul adds to templates, and how a template prints a value.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value};
use serde_json::Value as Json;

use crate::host::quote;
use crate::systems::config::{Config, plain_text};
use crate::systems::http::base64;
use crate::systems::secrets::{embedded_secrets, is_secret_key};

const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_VALUE_DEPTH: usize = 100;
/// What each item of a list or table counts towards the size of a value, beside its text.
const BYTES_PER_ITEM: usize = 8;

/// In a template whose name has this ending, each value is quoted as one word for the shell.
pub(super) const SHELL_ENDING: &str = ".sh";

pub(super) fn install(environment: &mut Environment) {
    environment.add_filter("base64", |value: Value| to_text(&value).map(base64));
    environment.add_filter("json", |value: Value| to_json(&value));
    environment.add_filter("host", |value: Value| to_host(&value));
    environment.add_filter("flags", |config: Value| to_flags(&config));
    environment.add_filter("secret_exports", |config: Value, prefix: String| {
        to_secret_exports(&config, &prefix)
    });
    environment.set_formatter(|out, state, value| {
        let text = if value.is_undefined() {
            return Err(ErrorKind::UndefinedError.into());
        } else if value.kind() == ValueKind::Bool {
            // In lower case, as TOML and JSON spell booleans.
            value.is_true().to_string()
        } else {
            to_text(value)?
        };
        let needs_quotes = state.name().ends_with(SHELL_ENDING) && !value.is_safe();
        Ok(out.write_str(&if needs_quotes { quote(&text) } else { text })?)
    });
}

fn invalid(why: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

/// Refuses a value that is too large or too deep to print. The limit on a template's steps does
/// not cover this: a list that holds another list twice, sixty times over, takes few steps to make
/// and would never finish printing.
fn printable(value: &Value) -> Result<&Value, Error> {
    let mut size = 0;
    let mut pending = vec![(value.clone(), 0)];
    while let Some((part, depth)) = pending.pop() {
        if depth > MAX_VALUE_DEPTH {
            return Err(invalid("the value is nested too deeply"));
        }
        size += part.as_str().map_or(0, str::len);
        if part.as_object().is_some() {
            for item in part.try_iter().into_iter().flatten().take(MAX_VALUE_BYTES) {
                if part.kind() == ValueKind::Map {
                    pending.push((part.get_item(&item)?, depth + 1));
                }
                pending.push((item, depth + 1));
                size += BYTES_PER_ITEM;
            }
        }
        if size > MAX_VALUE_BYTES {
            return Err(invalid("the value is larger than 1 MiB"));
        }
    }
    Ok(value)
}

fn to_text(value: &Value) -> Result<String, Error> {
    printable(value).map(Value::to_string)
}

fn to_json(value: &Value) -> Result<String, Error> {
    serde_json::to_string(printable(value)?).map_err(invalid)
}

/// Puts brackets around an IPv6 address, so that a port can follow it.
fn to_host(value: &Value) -> Result<String, Error> {
    let host = to_text(value)?;
    Ok(if host.contains(':') { format!("[{host}]") } else { host })
}

/// Gives `--KEY=VALUE` for each setting that holds no secret. Every user of a host can see a
/// process's arguments, so the other settings are left to [`to_secret_exports`].
fn to_flags(config: &Value) -> Result<Value, Error> {
    let mut flags = Vec::new();
    for (key, value) in &to_table(config)? {
        if !holds_secret(key, value) {
            flags.push(quote(&format!("--{key}={}", setting_text(value))));
        }
    }
    Ok(Value::from_safe_string(flags.join(" ")))
}

/// Gives a line `export PREFIXKEY=VALUE` for each setting that holds a secret.
fn to_secret_exports(config: &Value, prefix: &str) -> Result<Value, Error> {
    let mut lines = Vec::new();
    for (key, value) in &to_table(config)? {
        if holds_secret(key, value) {
            let name = format!("{prefix}{}", key.to_uppercase().replace('-', "_"));
            lines.push(format!("export {}={}", quote(&name), quote(&setting_text(value))));
        }
    }
    Ok(Value::from_safe_string(lines.join("\n")))
}

fn to_table(value: &Value) -> Result<Config, Error> {
    serde_json::from_str(&to_json(value)?)
        .map_err(|_| invalid("this filter takes a table, such as `config`"))
}

fn holds_secret(key: &str, value: &Json) -> bool {
    (is_secret_key(key) && value.is_string()) || !embedded_secrets(&setting_text(value)).is_empty()
}

/// A setting's value as a flag takes it, with commas between the items of a list.
fn setting_text(value: &Json) -> String {
    match value.as_array() {
        Some(items) => items.iter().map(setting_text).collect::<Vec<_>>().join(","),
        None => plain_text(value),
    }
}
