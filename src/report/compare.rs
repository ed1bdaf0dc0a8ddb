//! Two runs side by side.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::runs::Run;
use crate::bundle::{SCENARIO, SUMMARY, archive};
use crate::words::{format_duration, with_commas};

const SECTIONS: [&str; 3] = ["Versions and hosts", "Settings", "Outcomes"];
const MISSING: &str = "-";

/// For each section, facts by their names.
type Side = [IndexMap<String, String>; 3];

#[derive(Serialize)]
pub(crate) struct Comparison {
    names: [String; 2],
    sections: Vec<Section>,
}

#[derive(Serialize)]
struct Section {
    title: &'static str,
    rows: Vec<[String; 3]>,
}

/// A folder may have been pruned, but an archive is whole or damaged.
fn file(path: &Path, name: &str) -> Result<Option<String>> {
    match path.is_file() {
        true => archive::with_file(path, name, |file| Ok(Some(std::io::read_to_string(file)?))),
        false => Ok(std::fs::read_to_string(path.join(name)).ok()),
    }
}

/// As `--set` would name each.
fn flatten(value: &Value, path: &str, settings: &mut IndexMap<String, String>) {
    let mut under = |key: &str, value| {
        flatten(value, format!("{path}.{key}").trim_start_matches('.'), settings)
    };
    match value {
        Value::Object(table) => table
            .iter()
            .filter(|(key, _)| *key != "description")
            .for_each(|(key, value)| under(key, value)),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().for_each(|(at, item)| {
                under(item["name"].as_str().unwrap_or(&at.to_string()), item)
            });
        }
        other => drop(settings.insert(
            path.to_owned(),
            other.as_str().map_or_else(|| other.to_string(), String::from),
        )),
    }
}

fn side(path: &Path) -> Result<Side> {
    let (run, [mut versions, mut settings, mut outcomes]) = (Run::read(path)?, Side::default());
    let summary: Value = serde_json::from_str(&file(path, SUMMARY)?.unwrap_or_default())?;
    let list = |name: &str| summary[name].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut add = |name: String, fact: String| {
        let known = versions.entry(name).or_default();
        if !known.split(", ").any(|other| other == fact) {
            *known = format!("{known}, {fact}").trim_start_matches(", ").to_owned();
        }
    };
    add("systems".to_owned(), run.versions());
    for binary in list("binaries") {
        add(
            text(&binary["name"]),
            format!("{} ({:.8})", text(&binary["version"]), text(&binary["sha256"]))
                .trim()
                .to_owned(),
        );
    }
    add(
        "hosts".to_owned(),
        format!(
            "{}{}",
            list("hosts").count(),
            if summary["lab"] == true { " in a lab" } else { "" }
        ),
    );
    list("hosts").for_each(|host| {
        add(
            "kernels".to_owned(),
            format!("{} {}", text(&host["kernel"]), text(&host["architecture"])),
        )
    });
    match file(path, SCENARIO)?.and_then(|text| toml::from_str::<Value>(&text).ok()) {
        Some(scenario) => flatten(&scenario, "", &mut settings),
        None => drop(settings.insert(SCENARIO.to_owned(), "not kept".to_owned())),
    }
    let mut kinds = BTreeMap::<String, String>::new();
    run.findings.iter().for_each(|finding| {
        _ = kinds.entry(format!("{}, {}", finding.check, finding.kind)).or_insert(finding.label())
    });
    let (figures, time) =
        (run.figures, |time: Option<i64>| time.map_or(MISSING.to_owned(), format_duration));
    let facts = [
        ("faults", list("faults").count().to_string()),
        ("operations", run.operations.to_string()),
        (
            "needless losses",
            figures.needless_losses.map_or(MISSING.to_owned(), |losses| losses.to_string()),
        ),
        ("longest recovery", time(figures.recovery)),
        ("no write succeeded for", time(figures.unavailable)),
        ("latency, median", time(figures.latency_p50)),
        ("latency, 99th percentile", time(figures.latency_p99)),
    ];
    outcomes.insert("verdict".to_owned(), run.verdict.to_string());
    let counts = [
        ("acknowledged writes", figures.acknowledged_writes),
        ("lost writes", figures.lost_writes),
    ];
    let counts = counts.into_iter().filter_map(|(name, count)| Some((name, with_commas(count?))));
    outcomes.extend(counts.chain(facts).map(|(name, fact)| (name.to_owned(), fact)).chain(kinds));
    Ok([versions, settings, outcomes])
}

impl Comparison {
    /// Every outcome, and whatever else differs.
    pub fn new(paths: [&Path; 2]) -> Result<Comparison> {
        let (a, b) = (side(paths[0])?, side(paths[1])?);
        let section = |nth: usize| {
            let names =
                a[nth].keys().chain(b[nth].keys().filter(|name| !a[nth].contains_key(*name)));
            let fact = |side: &Side, name: &String| {
                side[nth].get(name).map_or(MISSING.to_owned(), String::clone)
            };
            let rows = names.map(|name| [name.clone(), fact(&a, name), fact(&b, name)]);
            Section {
                title: SECTIONS[nth],
                rows: rows.filter(|[_, a, b]| a != b || nth == 2).collect(),
            }
        };
        Ok(Comparison {
            names: paths.map(|path| path.display().to_string()),
            sections: (0..SECTIONS.len()).map(section).collect(),
        })
    }

    pub fn text(&self) -> String {
        let rows = || self.sections.iter().flat_map(|section| &section.rows);
        let [name, first] = [0, 1]
            .map(|column| rows().map(|row| row[column].chars().count()).max().unwrap_or(0).min(44));
        let mut text = format!(
            "A: {}\nB: {}\n\n  {:name$}  {:first$}  B",
            self.names[0], self.names[1], "", "A"
        );
        for Section { title, rows } in &self.sections {
            text += &format!("\n{title}{}", if rows.is_empty() { ": the same" } else { "" });
            text.extend(rows.iter().map(|[what, a, b]| {
                format!("\n{} {what:name$}  {a:first$}  {b}", if a == b { ' ' } else { '*' })
            }));
        }
        text
    }

    pub fn page(&self) -> Result<String> {
        super::html::render("compare.html", json!(self))
    }
}
