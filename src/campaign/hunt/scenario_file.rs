//! Writes a finding as a scenario, in the few keys that a person would have written.

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::bundle::{Bundle, SCENARIO};
use crate::campaign::document::Document;
use crate::overlay;
use crate::scenario::Catalog;

/// `bundle` is a failing run, in a folder beside the file that is to be written. Its scenario has
/// every key, and is cut down to those that differ from their defaults.
pub(super) fn text(bundle: &Bundle, description: &str, comments: &[String]) -> Result<String> {
    let resolved = std::fs::read_to_string(bundle.path(SCENARIO))?;
    let mut scenario: Table = resolved.parse()?;
    let mut document = Document::default();
    comments.iter().for_each(|comment| document.comment(comment));
    // These lines name the secrets that were left out.
    resolved.lines().take_while(|line| line.starts_with('#')).for_each(|line| document.line(line));
    document.key("description", description);
    document.key("seed", scenario.remove("seed").context("a bundle's scenario has a seed")?);

    let mut take = |key: &str| scenario.remove(key).unwrap_or_else(|| Table::new().into());
    match take("system") {
        Value::Array(systems) => {
            for system in systems {
                add_table(&mut document, "[[system]]", plain_system(system, bundle)?);
            }
        }
        system => add_table(&mut document, "[system]", plain_system(system, bundle)?),
    }
    let mut overlay: Table = take("overlay").try_into()?;
    remove_defaults(&mut overlay, &Table::try_from(overlay::Settings::default())?);
    add_table(&mut document, "[overlay]", overlay);
    add_table(&mut document, "[workload]", plain_workload(take("workload").try_into()?)?);
    add_table(&mut document, "[stability]", take("stability").try_into()?);
    let nemesis = take("nemesis");
    for step in nemesis.get("steps").and_then(Value::as_array).into_iter().flatten() {
        add_table(&mut document, "[[nemesis.steps]]", step.clone().try_into()?);
    }
    Ok(document.text)
}

/// A system is named if its file is the built-in one, and otherwise uses the bundle's copy.
fn plain_system(section: Value, bundle: &Bundle) -> Result<Table> {
    let mut section: Table = section.try_into()?;
    let text = |key| section.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let file = text("use");
    let source = std::fs::read_to_string(bundle.path(&file))?;
    if Catalog::Systems.get(&text("name")) == Some(source.as_str()) {
        section.remove("use");
        section.remove("files");
    } else {
        let folder = bundle.folder.file_name().unwrap_or_default().to_string_lossy();
        section.insert("use".to_owned(), format!("{folder}/{file}").into());
    }
    Ok(section)
}

fn plain_workload(mut workload: Table) -> Result<Table> {
    let kind = workload.get("kind").and_then(Value::as_str).unwrap_or_default().to_owned();
    let built_in = |name: &str| Catalog::Workloads.get(name).unwrap_or_default().parse::<Table>();
    let mut defaults = built_in("register")?;
    defaults.extend(built_in(&kind)?);
    remove_defaults(&mut workload, &defaults);
    workload.insert("use".to_owned(), kind.into());
    Ok(workload)
}

fn remove_defaults(table: &mut Table, defaults: &Table) {
    table.retain(|key, value| key != "description" && defaults.get(key) != Some(value));
}

fn add_table(document: &mut Document, header: &'static str, mut table: Table) {
    table.retain(|_, value| !value.as_table().is_some_and(Table::is_empty));
    if !table.is_empty() {
        document.table(header);
        for (key, value) in table {
            document.key(&key, value);
        }
    }
}
