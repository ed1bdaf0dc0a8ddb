//! Putting a scenario's document together: `use` pulls files in, and `--set` overrides.

use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use super::builtin::Catalog;
use super::named_text::NamedText;
use super::overrides::Override;
use super::sources::{KeyPath, Sources, path};

/// A section of a scenario that takes `use`.
struct Section {
    key: &'static str,
    catalog: Catalog,
    /// The built-in file that gives each key that nothing else gives.
    defaults: Option<&'static str>,
}

const SECTIONS: [Section; 3] = [
    Section { key: "overlay", catalog: Catalog::Overlays, defaults: None },
    Section { key: "workload", catalog: Catalog::Workloads, defaults: Some("register") },
    Section { key: "nemesis", catalog: Catalog::Schedules, defaults: None },
];

/// The tables within a section that may hold a path.
const TABLES_WITH_PATHS: [&str; 7] = ["attach", "upgrade", "token", "tls", "ca", "cert", "key"];

/// The whole document. None of [`SECTIONS`] has a `use` left, and every path starts from the
/// current folder.
pub(super) fn document(
    scenario: &NamedText,
    overrides: &[Override],
    sources: &mut Sources,
) -> Result<Table> {
    let mut document = scenario.add_to(sources, KeyPath::new())?;
    if let Some(system) = document.get_mut("system").filter(|system| system.is_table()) {
        *system = Value::Array(vec![system.clone()]);
    }
    for (_, section) in &mut document {
        anchor_paths(section, &scenario.folder);
    }

    // A flag that sets a `use` is applied before files are pulled in, and any other flag after.
    let sets_a_use = |set: &&Override| SECTIONS.iter().any(|section| section.is_chosen_by(set));
    for set in overrides.iter().filter(sets_a_use) {
        // Another schedule is meant to replace the steps, wherever they were written.
        if set.path == "nemesis.use"
            && let Some(Value::Table(nemesis)) = document.get_mut("nemesis")
        {
            nemesis.remove("steps");
        }
        set.apply(&mut document, sources)?;
    }
    for section in &SECTIONS {
        let table = document.entry(section.key).or_insert_with(|| Table::new().into());
        if let Value::Table(table) = table {
            let is_from_flag = overrides.iter().any(|set| section.is_chosen_by(set));
            section.pull_in(table, &scenario.folder, is_from_flag, sources)?;
        }
    }
    for set in overrides.iter().filter(|set| !sets_a_use(set)) {
        set.apply(&mut document, sources)?;
    }
    Ok(document)
}

impl Section {
    fn is_chosen_by(&self, set: &Override) -> bool {
        set.path.strip_suffix(".use") == Some(self.key)
    }

    /// Gives `table` the keys that it lacks, from the file that it uses and from the defaults.
    fn pull_in(
        &self,
        table: &mut Table,
        scenario_folder: &Path,
        is_from_flag: bool,
        sources: &mut Sources,
    ) -> Result<()> {
        let folder = if is_from_flag { Path::new("") } else { scenario_folder };
        let used = table.remove("use").map(|name| self.read(&name, folder, sources)).transpose()?;
        let defaults = self.defaults.and_then(|name| NamedText::built_in(self.catalog, name));
        for text in used.into_iter().chain(defaults) {
            let mut fallback = Value::Table(text.add_to(sources, path(&[&self.key]))?);
            anchor_paths(&mut fallback, &text.folder);
            if is_from_flag && fallback.get("unrolled") == Some(&Value::Boolean(true)) {
                // A saved schedule already holds every pass that the scenario's `repeat` made.
                table.remove("repeat");
            }
            fill_missing_keys(table, fallback);
        }
        Ok(())
    }

    /// Reads the text that the value of this section's `use` names.
    fn read(&self, name: &Value, folder: &Path, sources: &Sources) -> Result<NamedText> {
        let error = |message: &str| sources.error(&path(&[&self.key, &"use"]), message);
        let Some(name) = name.as_str() else {
            return Err(error("`use` takes a built-in name or a file, in quotes"));
        };
        NamedText::read(self.catalog, name, folder).map_err(|why| error(&format!("{why:#}")))
    }
}

/// Puts `folder`, where the section's file is, before each relative path in a section.
fn anchor_paths(section: &mut Value, folder: &Path) {
    match section {
        Value::Array(sections) => {
            sections.iter_mut().for_each(|section| anchor_paths(section, folder));
        }
        Value::Table(table) => {
            for (key, value) in table {
                match value {
                    Value::String(text) => anchor_path(key, text, folder),
                    _ if TABLES_WITH_PATHS.contains(&key.as_str()) => anchor_paths(value, folder),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Leaves `text` alone unless `key` takes a path. A program's bare name is left to be searched for.
fn anchor_path(key: &str, text: &mut String, folder: &Path) {
    if text.starts_with("~/") {
        return;
    }
    let anchored = folder.join(&text);
    if key == "file" {
        *text = anchored.to_string_lossy().into_owned();
    } else if key.ends_with("binary") && (text.contains('/') || anchored.is_file()) {
        *text = Path::new(".").join(anchored).to_string_lossy().into_owned();
    }
}

/// Gives `table` whatever `fallback` has and it lacks, at any depth.
fn fill_missing_keys(table: &mut Table, fallback: Value) {
    let Value::Table(fallback) = fallback else { return };
    for (key, value) in fallback {
        match table.get_mut(&key) {
            Some(Value::Table(inner)) => fill_missing_keys(inner, value),
            Some(_) => {}
            None => {
                table.insert(key, value);
            }
        }
    }
}
