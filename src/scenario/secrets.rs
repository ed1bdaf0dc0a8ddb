//! Keeping the secrets in a server's configuration out of bundles and logs.

use parking_lot::RwLock;
use serde_json::Value;

use super::overrides::Override;
use crate::systems::Config;
use crate::systems::secrets::{embedded_secrets, is_password_key, is_secret_key};

const REDACTED: &str = "<redacted>";
/// A shorter value is more likely a setting, such as `simple`, whose removal would garble a log.
const SHORTEST_SECRET_IN_LOGS: usize = 8;

/// Calls `visit` with the path and the value of each secret. `is_secret` says that a key above
/// has made all text within `value` secret.
fn visit_secrets(
    value: &mut Value,
    path: &str,
    is_secret: bool,
    visit: &mut dyn FnMut(&str, &mut Value),
) {
    match value {
        Value::Object(table) => {
            // A header or a variable is often written as { name = "Authorization", value = "…" }.
            let names_a_secret =
                table.get("name").and_then(Value::as_str).is_some_and(is_secret_key);
            for (key, value) in table {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                if value.is_number() && is_password_key(key) {
                    visit(&path, value);
                    continue;
                }
                let is_named_value = names_a_secret && key.starts_with("value");
                visit_secrets(
                    value,
                    &path,
                    is_secret || is_named_value || is_secret_key(key),
                    visit,
                );
            }
        }
        Value::Array(items) => {
            // In a list of arguments, the secret follows its flag: ["--password", "…"].
            let mut follows_flag = false;
            for item in items {
                let is_flag = item.as_str().is_some_and(|word| {
                    word.starts_with('-') && !word.contains('=') && is_secret_key(word)
                });
                visit_secrets(item, path, is_secret || follows_flag, visit);
                follows_flag = is_flag;
            }
        }
        Value::String(text) if is_secret || !embedded_secrets(text).is_empty() => {
            visit(path, value)
        }
        _ => {}
    }
}

/// Whether an override puts a secret into a server's configuration.
pub(crate) fn is_in(set: &Override) -> bool {
    let mut value = serde_json::json!(set.parsed_value());
    for key in set.path.rsplit('.') {
        value = serde_json::json!({ key: value });
    }
    let mut found = false;
    visit_secrets(&mut value, "", false, &mut |_, _| found = true);
    found && set.path.split('.').any(|key| key == "config")
}

/// The ways in which a log may repeat a secret: whole, escaped as in JSON, or in part.
fn spellings(secret: &Value) -> Vec<String> {
    let whole = secret.as_str().map_or_else(|| secret.to_string(), String::from);
    let mut spellings = vec![secret.to_string().trim_matches('"').to_owned()];
    spellings.extend(embedded_secrets(&whole).into_iter().map(String::from));
    // Logs are scrubbed a few lines at a time, so each line of a private key counts by itself.
    spellings.extend(whole.lines().map(String::from));
    // A header's value may be logged without its scheme, such as `Basic`.
    spellings.extend(whole.split_once(' ').map(|(_, credentials)| credentials.to_owned()));
    spellings.push(whole);
    spellings.retain(|text| text.len() >= SHORTEST_SECRET_IN_LOGS);
    spellings
}

/// Takes the secrets out of a configuration, and returns their paths.
pub(super) fn remove(config: &mut Config) -> Vec<String> {
    /// Drops the nulls within a value, and says whether to keep the value itself.
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Object(table) => table.retain(|_, value| prune(value)),
            Value::Array(items) => items.retain_mut(prune),
            _ => {}
        }
        !value.is_null()
    }
    let mut root = Value::Object(std::mem::take(config));
    let mut paths = Vec::new();
    visit_secrets(&mut root, "", false, &mut |path, value| {
        paths.push(path.to_owned());
        value.take();
    });
    prune(&mut root);
    *config = root.as_object().cloned().unwrap_or_default();
    paths
}

pub(crate) fn redacted(config: &Config) -> Config {
    let mut root = Value::Object(config.clone());
    visit_secrets(&mut root, "", false, &mut |_, value| *value = REDACTED.into());
    root.as_object().cloned().unwrap_or_default()
}

/// Blanks tokens, and the secrets of some configurations, wherever a text repeats them.
pub(crate) struct Scrubber(RwLock<Vec<String>>);

impl Scrubber {
    pub fn new<'a>(
        configs: impl Iterator<Item = &'a Config>,
        tokens: impl Iterator<Item = String>,
    ) -> Scrubber {
        let mut secrets: Vec<String> = tokens.collect();
        for config in configs {
            visit_secrets(&mut Value::Object(config.clone()), "", false, &mut |_, value| {
                secrets.extend(spellings(value));
            });
        }
        // Blanking a part of a secret first would keep the whole from being found.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Scrubber(secrets.into())
    }

    pub fn add(&self, secrets: impl Iterator<Item = String>) {
        self.0.write().extend(secrets);
    }

    pub fn scrub(&self, text: &str) -> String {
        self.0.read().iter().fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED))
    }
}
