//! Putting a scenario's document together: `use` pulls files in, and `--set` overrides.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use toml::{Table, Value};

use super::builtin::Catalog;
use super::sources::{KeyPath, Sources, path, unknown};

/// Each section that takes `use`, with what it uses by default.
const SECTIONS: [(&str, Catalog, Option<&str>); 3] = [
    ("overlay", Catalog::Overlays, None),
    ("workload", Catalog::Workloads, Some("register")),
    ("nemesis", Catalog::Schedules, None),
];

/// One `--set PATH=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Override {
    pub path: String,
    pub value: String,
}

impl Override {
    /// The argument that gives another command this override.
    pub fn as_flag(&self) -> String {
        format!("--set={}={}", self.path, self.value)
    }

    /// What is not TOML is text, which saves quoting `30s` and `1.13.1` through a shell.
    pub(super) fn parsed_value(&self) -> Value {
        // As a number, the version 17.10 would become 17.1.
        let is_version = self.path.ends_with(".version") && !self.path.contains(".config.");
        match self.value.parse() {
            Ok(Value::Float(_) | Value::Integer(_)) if is_version => self.value.clone().into(),
            Ok(value) => value,
            Err(_) => self.value.clone().into(),
        }
    }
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

/// A file's or a built-in's text.
pub(super) struct Text {
    pub label: String,
    pub text: String,
    /// What its relative paths start from.
    pub folder: PathBuf,
    pub is_built_in: bool,
}

impl Text {
    pub fn built_in(catalog: Catalog, name: &str) -> Option<Text> {
        Some(Text {
            label: format!("the built-in {} {name}", catalog.noun()),
            text: catalog.get(name)?.to_owned(),
            folder: PathBuf::new(),
            is_built_in: true,
        })
    }

    /// Parses it as the part of the merged document under `prefix`.
    fn add_to(&self, sources: &mut Sources, prefix: KeyPath) -> Result<Table> {
        match self.is_built_in {
            true => sources.add_built_in(&self.label, &self.text, prefix),
            false => sources.add_file(&self.label, &self.text, prefix),
        }
    }
}

/// A built-in name is taken as such, unless a file has that very name.
pub(super) fn fetch(catalog: Catalog, name: &str, folder: &Path) -> Result<Text> {
    let file = folder.join(name);
    if let Some(text) = Text::built_in(catalog, name).filter(|_| !file.is_file()) {
        return Ok(text);
    }
    if !file.is_file() && !name.contains(['/', '.']) {
        let names: Vec<&str> = catalog.entries().into_iter().map(|(name, _)| name).collect();
        bail!("{}; or give a file", unknown(catalog.noun(), name, &names));
    }
    let text = super::text_file::read(&file)
        .with_context(|| format!("cannot read the {} {}", catalog.noun(), file.display()))?;
    Ok(Text {
        label: file.display().to_string(),
        text,
        folder: file.parent().unwrap_or(folder).to_owned(),
        is_built_in: false,
    })
}

/// The whole document, with no `use` left and its paths absolute.
pub(super) fn document(
    scenario: &Text,
    overrides: &[Override],
    sources: &mut Sources,
) -> Result<Table> {
    let mut table = scenario.add_to(sources, KeyPath::new())?;
    if let Some(system) = table.get_mut("system").filter(|system| system.is_table()) {
        *system = Value::Array(vec![system.clone()]);
    }
    for section in table.iter_mut().map(|(_, section)| section) {
        anchor(section, &scenario.folder);
    }
    let (uses, others): (Vec<_>, Vec<_>) = overrides
        .iter()
        .partition(|set| SECTIONS.iter().any(|(key, ..)| set.path == format!("{key}.use")));
    for set in &uses {
        // Another schedule is meant to replace the steps, wherever they were written.
        table
            .get_mut("nemesis")
            .and_then(Value::as_table_mut)
            .filter(|_| set.path == "nemesis.use")
            .map(|nemesis| nemesis.remove("steps"));
        apply(&mut table, set, sources)?;
    }
    for (key, catalog, default) in SECTIONS {
        let from_flag = uses.iter().any(|set| set.path.starts_with(key));
        let folder = if from_flag { Path::new("") } else { &scenario.folder };
        let Value::Table(section) = table.entry(key).or_insert_with(|| Table::new().into()) else {
            continue;
        };
        let at = path(&[&key, &"use"]);
        let named = match section.remove("use") {
            Some(Value::String(name)) => Some(
                fetch(catalog, &name, folder)
                    .map_err(|error| sources.error(&at, &format!("{error:#}")))?,
            ),
            Some(_) => {
                return Err(sources.error(&at, "`use` takes a built-in name or a file, in quotes"));
            }
            None => None,
        };
        let default = default.and_then(|name| Text::built_in(catalog, name));
        for used in named.into_iter().chain(default) {
            let mut under = Value::Table(used.add_to(sources, path(&[&key]))?);
            anchor(&mut under, &used.folder);
            if from_flag && under.get("unrolled") == Some(&Value::Boolean(true)) {
                // A saved schedule already holds every pass that the scenario's `repeat` made.
                section.remove("repeat");
            }
            underlay(section, under);
        }
    }
    for set in others {
        apply(&mut table, set, sources)?;
    }
    Ok(table)
}

/// Makes a section's paths relative to its file. A program's bare name is left for the search.
fn anchor(section: &mut Value, folder: &Path) {
    match section {
        Value::Array(sections) => sections.iter_mut().for_each(|section| anchor(section, folder)),
        Value::Table(table) => {
            if let Some(Value::String(file)) = table
                .get_mut("file")
                .filter(|file| file.as_str().is_some_and(|file| !file.starts_with("~/")))
            {
                *file = folder.join(&file).to_string_lossy().into_owned();
            }
            let holds_paths = |key: &str| {
                ["attach", "upgrade", "token", "tls", "ca", "cert", "key"].contains(&key)
            };
            table
                .iter_mut()
                .filter(|(key, _)| holds_paths(key))
                .for_each(|(_, inner)| anchor(inner, folder));
            for (_, value) in table.iter_mut().filter(|(key, _)| key.ends_with("binary")) {
                if let Some(file) = value.as_str().filter(|file| {
                    !file.starts_with("~/") && (file.contains('/') || folder.join(file).is_file())
                }) {
                    *value = Path::new(".")
                        .join(folder)
                        .join(file)
                        .to_string_lossy()
                        .into_owned()
                        .into();
                }
            }
        }
        _ => {}
    }
}

/// Gives `table` whatever `under` has and it lacks.
fn underlay(table: &mut Table, under: Value) {
    let Value::Table(under) = under else { return };
    for (key, value) in under {
        match table.get_mut(&key) {
            Some(Value::Table(inner)) => underlay(inner, value),
            Some(_) => {}
            None => drop(table.insert(key, value)),
        }
    }
}

fn apply(table: &mut Table, set: &Override, sources: &mut Sources) -> Result<()> {
    let value = set.parsed_value();
    let mut root = Value::Table(std::mem::take(table));
    let keys: Vec<&str> = set.path.split('.').collect();
    let outcome = assign(&mut root, &keys, &value, KeyPath::new(), &mut |landed| {
        sources.add_flag(&set.path, landed)
    });
    if let Value::Table(root) = root {
        *table = root;
    }
    outcome.map_err(|why| anyhow!("--set {}: {why}", set.path))
}

fn assign(
    place: &mut Value,
    keys: &[&str],
    value: &Value,
    at: KeyPath,
    landed: &mut dyn FnMut(KeyPath),
) -> Result<(), String> {
    let Some((&key, rest)) = keys.split_first() else {
        *place = value.clone();
        landed(at);
        return Ok(());
    };
    let deeper = |key: &dyn ToString| [at.clone(), path(&[key])].concat();
    match place {
        Value::Table(table) => assign(
            table.entry(key).or_insert_with(|| Table::new().into()),
            rest,
            value,
            deeper(&key),
            landed,
        ),
        Value::Array(items) => {
            let name = |item: &Value| item.get("name").and_then(Value::as_str).map(String::from);
            let names: Vec<String> = items
                .iter()
                .filter_map(name)
                .chain((0..items.len()).map(|index| index.to_string()))
                .collect();
            let named = items.iter().position(|item| name(item).as_deref() == Some(key));
            match named.or(key.parse().ok().filter(|&index| index < items.len())) {
                Some(index) => assign(&mut items[index], rest, value, deeper(&index), landed),
                None if at == ["system"] => {
                    items.iter_mut().enumerate().try_for_each(|(index, item)| {
                        assign(item, keys, value, deeper(&index), landed)
                    })
                }
                None => Err(unknown("entry", key, &names)),
            }
        }
        _ => Err(format!(
            "`{}` holds a value, so it has no key `{key}`",
            at.last().map_or("", String::as_str)
        )),
    }
}
