//! Keeping the secrets in a server's configuration out of bundles and logs.

use std::sync::{PoisonError, RwLock};

use serde_json::Value;

use crate::systems::{Config, is_secret};

const REDACTED: &str = "<redacted>";
/// A shorter value is more likely a setting, such as `simple`, whose removal would garble a log.
const SHORTEST_IN_LOGS: usize = 8;

/// Calls `visit` with the path and place of each secret text.
fn each(value: &mut Value, path: &str, secret: bool, visit: &mut dyn FnMut(&str, &mut Value)) {
    match value {
        Value::Object(table) => {
            for (key, value) in table {
                each(
                    value,
                    format!("{path}.{key}").trim_start_matches('.'),
                    secret || is_secret(key),
                    visit,
                );
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| each(item, path, secret, visit)),
        Value::String(_) if secret => visit(path, value),
        _ => {}
    }
}

/// Takes the secrets out, and returns their paths.
pub(super) fn remove(config: &mut Config) -> Vec<String> {
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Object(table) => table.retain(|_, value| prune(value)),
            Value::Array(items) => items.retain_mut(prune),
            _ => {}
        }
        !value.is_null()
    }
    let (mut root, mut paths) = (Value::Object(std::mem::take(config)), Vec::new());
    each(&mut root, "", false, &mut |path, value| {
        paths.push(path.to_owned());
        value.take();
    });
    prune(&mut root);
    *config = root.as_object().cloned().unwrap_or_default();
    paths
}

pub(crate) fn redacted(config: &Config) -> Config {
    let mut root = Value::Object(config.clone());
    each(&mut root, "", false, &mut |_, value| *value = REDACTED.into());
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
            each(&mut Value::Object(config.clone()), "", false, &mut |_, value| {
                secrets.extend(
                    value.as_str().filter(|text| text.len() >= SHORTEST_IN_LOGS).map(String::from),
                );
            });
        }
        Scrubber(secrets.into())
    }

    pub fn add(&self, secrets: impl Iterator<Item = String>) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).extend(secrets);
    }

    pub fn scrub(&self, text: &str) -> String {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED))
    }
}
