//! Two folders of runs, paired by scenario.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use serde::Serialize;

use super::conclusion::conclude;
use super::measures::{Measured, measure};
use super::sides::{self, Side};
use super::two_runs::changed_settings;
use crate::analysis::difference::Difference;
use crate::analysis::runs::Run;
use crate::report::templates;
use crate::words::{counted, listed};

#[derive(Serialize)]
pub(crate) struct TwoFolders {
    names: [String; 2],
    scenarios: Vec<PairedScenario>,
    /// Sentences on the runs that are in no comparison.
    notes: Vec<String>,
}

#[derive(Serialize)]
struct PairedScenario {
    name: String,
    standing: String,
    /// `etcd 3.4.23 → 3.5.30: needless losses fell from 1 to 0, in 5 runs each.`
    conclusion: String,
    remarks: Vec<String>,
    changed_settings: Vec<String>,
    rows: Vec<FigureRow>,
}

/// One figure, with its value in each run of A and of B.
#[derive(Serialize)]
struct FigureRow {
    name: &'static str,
    difference: &'static str,
    sides: [Vec<RunValue>; 2],
}

#[derive(Serialize)]
struct RunValue {
    text: String,
    /// A percentage of the row's largest value.
    position: Option<f64>,
}

impl TwoFolders {
    pub fn new(a: &Path, b: &Path) -> Result<TwoFolders> {
        let mut notes = Vec::new();
        let runs_a = sides::read(a, &mut notes)?;
        let runs_b = sides::read(b, &mut notes)?;
        for (folder, own, other) in [(a, &runs_a, &runs_b), (b, &runs_b, &runs_a)] {
            let alone = Vec::from_iter(own.keys().filter(|&name| !other.contains_key(name)));
            if !alone.is_empty() {
                notes.push(format!("Only {} has {}.", folder.display(), listed(&alone)));
            }
        }
        let mut scenarios = Vec::new();
        for (name, before) in &runs_a {
            if let Some(after) = runs_b.get(name) {
                scenarios.push(PairedScenario::new(name, before, after)?);
            }
        }
        ensure!(
            !scenarios.is_empty(),
            "the folders have no scenario in common. {} Run the same scenarios into both",
            notes.join(" ")
        );
        Ok(TwoFolders { names: [a, b].map(|path| path.display().to_string()), scenarios, notes })
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for scenario in &self.scenarios {
            let standing = scenario.standing.to_uppercase();
            lines.push(format!("{standing} {}: {}", scenario.name, scenario.conclusion));
            lines.extend(scenario.remarks.iter().map(|remark| format!("  {remark}")));
        }
        lines.extend(self.notes.iter().cloned());
        lines.push(format!("\nA: {}\nB: {}", self.names[0], self.names[1]));
        for scenario in &self.scenarios {
            lines.push(format!("\n{}", scenario.name));
            lines.extend(scenario.changed_settings.iter().map(|setting| format!("  {setting}")));
            for row in &scenario.rows {
                let labels = [(row.name, "A"), (row.difference, "B")];
                for ((label, side), values) in labels.into_iter().zip(&row.sides) {
                    let texts = Vec::from_iter(values.iter().map(|value| value.text.as_str()));
                    let indent = if side == "A" { "" } else { "  " };
                    let label = format!("{indent}{label}");
                    lines.push(format!("  {label:26} {side}: {}", texts.join(", ")));
                }
            }
        }
        lines.join("\n")
    }

    pub fn page(&self) -> Result<String> {
        templates::render("compare_folders.html", self)
    }
}

impl PairedScenario {
    fn new(name: &str, side_a: &Side, side_b: &Side) -> Result<PairedScenario> {
        let before = &side_a.runs;
        let after = &side_b.runs;
        let measured = measure(before, after);
        let mut conclusion = conclude(side_a, side_b, &measured);
        conclusion.remarks.extend(remark_on_unlike_runs("A", before)?);
        conclusion.remarks.extend(remark_on_unlike_runs("B", after)?);
        conclusion.remarks.extend(remark_on_shared_runs(before, after));
        let versions =
            [before, after].map(|runs| IndexSet::from_iter(runs.iter().map(Run::versions)));
        let changed = changed_settings(&before[before.len() - 1], &after[after.len() - 1])?;
        let verdict = |run: &Run| RunValue { text: run.verdict.to_string(), position: None };
        let verdicts = [before, after].map(|runs| runs.iter().map(verdict).collect());
        let mut rows = vec![FigureRow { name: "verdict", difference: "", sides: verdicts }];
        rows.extend(measured.iter().map(FigureRow::new));
        Ok(PairedScenario {
            name: name.to_owned(),
            standing: conclusion.standing.to_string(),
            conclusion: format!("{}: {}.", version_change(versions), conclusion.main_clause),
            remarks: conclusion.remarks,
            changed_settings: changed.iter().map(ToString::to_string).collect(),
            rows,
        })
    }
}

/// Says so if one side's runs were not all made with the same versions and settings.
fn remark_on_unlike_runs(side: &str, runs: &[Run]) -> Result<Option<String>> {
    let mut differences = IndexSet::new();
    let Some((latest, earlier)) = runs.split_last() else { return Ok(None) };
    for run in earlier {
        if run.versions() != latest.versions() {
            differences.insert("their versions".to_owned());
        }
        let changed = changed_settings(run, latest)?;
        differences.extend(changed.into_iter().map(|setting| setting.name));
    }
    let differences = Vec::from_iter(differences);
    Ok((!differences.is_empty()).then(|| {
        format!("The runs of {side} differ in {}, and are counted together.", listed(&differences))
    }))
}

fn remark_on_shared_runs(before: &[Run], after: &[Run]) -> Option<String> {
    let is_in_a = |run: &&Run| {
        before.iter().any(|other| (other.origin, other.seed) == (run.origin, run.seed))
    };
    let shared = after.iter().filter(is_in_a).count();
    (shared > 0).then(|| format!("{} in both folders.", counted(shared, "run is", "runs are")))
}

/// `etcd 3.4.23 → 3.5.30`
fn version_change(versions: [IndexSet<String>; 2]) -> String {
    let is_mixed = versions.iter().any(|versions| versions.len() > 1);
    let [before, after] = versions.map(|versions| Vec::from_iter(versions).join(" or "));
    if before == after {
        return before;
    }
    if is_mixed {
        return format!("{before} → {after}");
    }
    let first_system = before.split_inclusive(' ').next().unwrap_or_default();
    format!("{before} → {}", after.strip_prefix(first_system).unwrap_or(&after))
}

impl FigureRow {
    fn new(measured: &Measured) -> FigureRow {
        let sides = [&measured.before, &measured.after];
        let largest = sides.into_iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
        let run_value = |&value: &f64| RunValue {
            text: measured.format(value),
            position: Some(100.0 * value / largest),
        };
        let difference = match measured.difference() {
            Difference::Same => "the same",
            Difference::Fell => "fell",
            Difference::Rose => "rose",
            Difference::TooFewRuns => "too few runs to tell",
            Difference::TooScattered => "too scattered to tell",
        };
        let sides = sides.map(|values| match values.is_empty() {
            true => vec![RunValue { text: "not measured".to_owned(), position: None }],
            false => values.iter().map(run_value).collect(),
        });
        FigureRow { name: measured.name, difference, sides }
    }
}
