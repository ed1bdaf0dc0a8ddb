//! `--set PATH=VALUE`, which overrides one key of a scenario.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use toml::{Table, Value};

use super::messages::unknown;
use super::sources::{KeyPath, Sources, path};

/// One `--set PATH=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Override {
    pub path: String,
    pub value: String,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Override, String> {
        match text.split_once('=') {
            Some((path, value)) if !path.split('.').any(str::is_empty) => {
                Ok(Override { path: path.to_owned(), value: value.to_owned() })
            }
            _ => Err("write it as PATH=VALUE, such as system.nodes=5".to_owned()),
        }
    }
}

impl Override {
    pub fn new(path: &str, value: impl ToString) -> Override {
        Override { path: path.to_owned(), value: value.to_string() }
    }

    /// The argument that gives another command this override.
    pub fn as_flag(&self) -> String {
        format!("--set={}={}", self.path, self.value)
    }

    /// A value that is not TOML is text, which saves quoting `30s` and `1.13.1` through a shell.
    pub(super) fn parsed_value(&self) -> Value {
        // As a number, the version 17.10 would become 17.1.
        let is_version = self.path.ends_with(".version") && !self.path.contains(".config.");
        match self.value.parse() {
            Ok(Value::Float(_) | Value::Integer(_)) if is_version => self.value.clone().into(),
            Ok(value) => value,
            Err(_) => self.value.clone().into(),
        }
    }

    /// Sets the key in `document`, and tells `sources` that this flag set it.
    pub(super) fn apply(&self, document: &mut Table, sources: &mut Sources) -> Result<()> {
        let keys: Vec<&str> = self.path.split('.').collect();
        let mut root = Value::Table(std::mem::take(document));
        let assigned = self.assign(&mut root, KeyPath::new(), &keys, sources);
        if let Value::Table(root) = root {
            *document = root;
        }
        assigned.with_context(|| format!("--set {}", self.path))
    }

    /// Follows `keys` down from `place`, which is at `place_key`, and puts the value at their end.
    fn assign(
        &self,
        place: &mut Value,
        place_key: KeyPath,
        keys: &[&str],
        sources: &mut Sources,
    ) -> Result<()> {
        let Some((&key, later_keys)) = keys.split_first() else {
            *place = self.parsed_value();
            sources.add_flag(&self.path, place_key);
            return Ok(());
        };
        let below = |key: &dyn ToString| [place_key.clone(), path(&[key])].concat();
        match place {
            Value::Table(table) => {
                let entry = table.entry(key).or_insert_with(|| Table::new().into());
                self.assign(entry, below(&key), later_keys, sources)
            }
            Value::Array(items) => match index_of(items, key) {
                Some(index) => self.assign(&mut items[index], below(&index), later_keys, sources),
                // A path that names no system, such as system.nodes, applies to every system.
                None if place_key == ["system"] => {
                    for (index, system) in items.iter_mut().enumerate() {
                        self.assign(system, below(&index), keys, sources)?;
                    }
                    Ok(())
                }
                None => bail!(unknown("entry", key, &names_of_entries(items))),
            },
            _ => {
                let name = place_key.last().map_or("", String::as_str);
                bail!("`{name}` holds a value, so it has no key `{key}`")
            }
        }
    }
}

/// An entry of a list is picked by its `name`, or else by its index.
fn index_of(items: &[Value], key: &str) -> Option<usize> {
    let named = items.iter().position(|item| name_of(item) == Some(key));
    named.or_else(|| key.parse().ok().filter(|&index| index < items.len()))
}

fn names_of_entries(items: &[Value]) -> Vec<String> {
    let names = items.iter().filter_map(name_of).map(String::from);
    names.chain((0..items.len()).map(|index| index.to_string())).collect()
}

fn name_of(item: &Value) -> Option<&str> {
    item.get("name")?.as_str()
}
