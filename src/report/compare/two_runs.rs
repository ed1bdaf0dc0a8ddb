//! Two runs side by side.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::Value;

use crate::analysis::runs::Run;
use crate::bundle::{SCENARIO, SUMMARY, archive};
use crate::report::templates;
use crate::time::Nanos;
use crate::words::{format_duration, with_commas};

/// Stands for a fact that a run does not have.
const MISSING: &str = "-";
/// In a terminal, a longer cell runs over instead of widening its whole column.
const MAX_COLUMN_WIDTH: usize = 44;

/// Facts about one run, by their names.
type Facts = IndexMap<String, String>;

/// All that is compared, for one run.
struct RunFacts {
    versions: Facts,
    settings: Facts,
    outcomes: Facts,
}

#[derive(Serialize)]
pub(crate) struct TwoRuns {
    names: [String; 2],
    sections: [ComparisonSection; 3],
}

#[derive(Serialize)]
struct ComparisonSection {
    title: &'static str,
    rows: Vec<ComparisonRow>,
}

/// One fact, with its value in each of the runs A and B.
#[derive(Serialize)]
pub(super) struct ComparisonRow {
    pub name: String,
    a: String,
    b: String,
}

impl fmt::Display for ComparisonRow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {} → {}", self.name, self.a, self.b)
    }
}

impl TwoRuns {
    /// Every outcome of two bundles or archives, and whatever else differs between them.
    pub fn new(path_a: &Path, path_b: &Path) -> Result<TwoRuns> {
        let a = RunFacts::read(path_a)?;
        let b = RunFacts::read(path_b)?;
        let differing = |title, a, b| {
            let mut rows = side_by_side(a, b);
            rows.retain(|row| row.a != row.b);
            ComparisonSection { title, rows }
        };
        let sections = [
            differing("Versions and hosts", &a.versions, &b.versions),
            differing("Settings", &a.settings, &b.settings),
            ComparisonSection { title: "Outcomes", rows: side_by_side(&a.outcomes, &b.outcomes) },
        ];
        Ok(TwoRuns { names: [path_a, path_b].map(|path| path.display().to_string()), sections })
    }

    pub fn text(&self) -> String {
        let name_width = self.column_width(|row| &row.name);
        let a_width = self.column_width(|row| &row.a);
        let [path_a, path_b] = &self.names;
        let mut text = format!("A: {path_a}\nB: {path_b}\n");
        text += &format!("\n  {:name_width$}  {:a_width$}  B", "", "A");
        for section in &self.sections {
            text += &format!("\n{}", section.title);
            if section.rows.is_empty() {
                text += ": the same";
            }
            for ComparisonRow { name, a, b } in &section.rows {
                let mark = if a == b { ' ' } else { '*' };
                text += &format!("\n{mark} {name:name_width$}  {a:a_width$}  {b}");
            }
        }
        text
    }

    fn column_width(&self, column: fn(&ComparisonRow) -> &str) -> usize {
        let rows = self.sections.iter().flat_map(|section| &section.rows);
        let longest = rows.map(|row| column(row).chars().count()).max();
        longest.unwrap_or(0).min(MAX_COLUMN_WIDTH)
    }

    pub fn page(&self) -> Result<String> {
        templates::render("compare.html", self)
    }
}

/// The settings in which two runs differ. Seeds always differ, and a pruned run no longer has its
/// settings.
pub(super) fn changed_settings(a: &Run, b: &Run) -> Result<Vec<ComparisonRow>> {
    let scenarios = read_file(&a.path, SCENARIO)?.zip(read_file(&b.path, SCENARIO)?);
    let Some((scenario_a, scenario_b)) = scenarios else { return Ok(Vec::new()) };
    let mut rows = side_by_side(&settings(Some(scenario_a)), &settings(Some(scenario_b)));
    rows.retain(|row| row.a != row.b && row.name != "seed");
    Ok(rows)
}

/// A row for each fact that either run has.
fn side_by_side(a: &Facts, b: &Facts) -> Vec<ComparisonRow> {
    let names: IndexSet<&String> = a.keys().chain(b.keys()).collect();
    let value = |facts: &Facts, name: &str| facts.get(name).map_or(MISSING, |text| text).to_owned();
    let row =
        |name: &String| ComparisonRow { name: name.clone(), a: value(a, name), b: value(b, name) };
    names.into_iter().map(row).collect()
}

impl RunFacts {
    fn read(path: &Path) -> Result<RunFacts> {
        let run = Run::read(path)?;
        let summary: Value = serde_json::from_str(&read_file(path, SUMMARY)?.unwrap_or_default())?;
        Ok(RunFacts {
            versions: versions(&run, &summary),
            settings: settings(read_file(path, SCENARIO)?),
            outcomes: outcomes(&run, &summary),
        })
    }
}

/// A file of a bundle or of its archive. A pruned folder may lack the file; an archive that lacks
/// it is damaged.
fn read_file(bundle: &Path, name: &str) -> Result<Option<String>> {
    if bundle.is_file() {
        archive::with_file(bundle, name, |file| Ok(Some(std::io::read_to_string(file)?)))
    } else {
        Ok(std::fs::read_to_string(bundle.join(name)).ok())
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn versions(run: &Run, summary: &Value) -> Facts {
    // A fact may have several values, as when the hosts' kernels differ.
    let mut facts: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    let mut add = |name, value: String| facts.entry(name).or_default().insert(value);
    add("systems", run.versions());
    for binary in items(&summary["binaries"]) {
        let build = format!("{} ({:.8})", text_of(&binary["version"]), text_of(&binary["sha256"]));
        add(text_of(&binary["name"]), build.trim().to_owned());
    }
    let hosts = items(&summary["hosts"]);
    let place = if summary["lab"] == true { " in a lab" } else { "" };
    add("hosts", format!("{}{place}", hosts.len()));
    for host in hosts {
        add("kernels", format!("{} {}", text_of(&host["kernel"]), text_of(&host["architecture"])));
    }
    let joined = |(name, values): (&str, _)| (name.to_owned(), Vec::from_iter(values).join(", "));
    facts.into_iter().map(joined).collect()
}

fn settings(scenario: Option<String>) -> Facts {
    let mut settings = Facts::new();
    if let Some(scenario) = scenario.and_then(|text| toml::from_str::<Value>(&text).ok()) {
        flatten(&scenario, "", &mut settings);
    } else {
        settings.insert(SCENARIO.to_owned(), "not kept".to_owned());
    }
    settings
}

/// Adds each setting within `value`, under the path by which `--set` would name it.
fn flatten(value: &Value, path: &str, settings: &mut Facts) {
    let path_of = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
    if let Value::Object(table) = value {
        for (key, inner) in table.iter().filter(|(key, _)| *key != "description") {
            flatten(inner, &path_of(key), settings);
        }
    } else if items(value).iter().any(Value::is_object) {
        for (index, item) in items(value).iter().enumerate() {
            let key = item["name"].as_str().map_or_else(|| index.to_string(), String::from);
            flatten(item, &path_of(&key), settings);
        }
    } else {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        settings.insert(path.to_owned(), text);
    }
}

fn outcomes(run: &Run, summary: &Value) -> Facts {
    let figures = &run.figures;
    let duration = |time: Option<Nanos>| time.map_or(MISSING.to_owned(), format_duration);
    let needless_losses = figures.needless_losses.map(|losses| losses.to_string());
    let mut facts = Facts::new();
    let mut add = |name: &str, value: String| facts.insert(name.to_owned(), value);
    add("verdict", run.verdict.to_string());
    if let Some(count) = figures.acknowledged_writes {
        add("acknowledged writes", with_commas(count));
    }
    if let Some(count) = figures.lost_writes {
        add("lost writes", with_commas(count));
    }
    add("faults", items(&summary["faults"]).len().to_string());
    add("operations", run.operations.to_string());
    add("needless losses", needless_losses.unwrap_or(MISSING.to_owned()));
    add("longest recovery", duration(figures.recovery));
    add("no write succeeded for", duration(figures.unavailable));
    add("latency, median", duration(figures.latency_p50));
    add("latency, 99th percentile", duration(figures.latency_p99));

    // Findings come worst first, so each kind keeps its worst label.
    let mut labels_by_kind = BTreeMap::new();
    for finding in &run.findings {
        let kind = format!("{}, {}", finding.check, finding.kind);
        labels_by_kind.entry(kind).or_insert(finding.label());
    }
    facts.extend(labels_by_kind);
    facts
}
