//! Results for the terminal.

use super::headline::headline;
use super::labels::{format_time, serialized_name};
use super::overview;
use crate::analysis::{Analysis, SystemAnalysis, leadership_summary};
use crate::bundle::{Bundle, REPORT};
use crate::leadership::{Diagnosis, Timeline};
use crate::words::{counted, format_duration};

// The terminal gets only this many of each. The pages and the JSON have more.
const MAX_DIAGNOSES: usize = 3;
const MAX_VIOLATIONS: usize = 3;
const MAX_OPERATIONS_OF_A_VIOLATION: usize = 10;
const MAX_TENURES: usize = 20;

/// What `run` and `report` print for a bundle.
pub(crate) fn run(analysis: &Analysis, bundle: &Bundle) -> String {
    let verdict = analysis.verdict.to_string().to_uppercase();
    let scenario = &analysis.manifest.scenario;
    let mut lines = vec![format!("{verdict} {scenario}: {}", headline(analysis))];
    for finding in &analysis.findings {
        lines.push(format!("  {}: {}", finding.label(), finding.text.replace('\n', "\n  ")));
    }
    if analysis.has_started() {
        lines.extend(analysis.systems.iter().flat_map(system_lines));
    }
    lines.push(format!("\nreport: {}", bundle.path(REPORT).display()));
    lines.join("\n")
}

fn system_lines(system: &SystemAnalysis) -> Vec<String> {
    let mut lines = Vec::new();
    if system.deployment.is_base {
        lines.push(format!("\n{}, underneath", system.title()));
    } else {
        lines.push(format!("\n{}, {} reads", system.title(), system.deployment.reads));
        lines.push(format!("  operations:      {}", overview::operations(system)));
    }
    for check in overview::checks(system) {
        let label = format!("{}:", check.name);
        let verdict = check.verdict.map(|verdict| format!("{verdict}, ")).unwrap_or_default();
        lines.push(format!("  {label:17}{verdict}{}", check.summary));
    }
    for violation in system.report.violations.iter().take(MAX_VIOLATIONS) {
        lines.push(format!("\n{}", violation.title()));
        for operation in violation.details.iter().take(MAX_OPERATIONS_OF_A_VIOLATION) {
            lines.push(format!("  {operation}"));
        }
    }
    lines.extend(diagnoses(&system.timeline));
    lines
}

/// What `timeline` prints for one system.
pub(crate) fn timeline(timeline: &Timeline) -> String {
    let verdict = timeline.verdict.to_string().to_uppercase();
    let mut lines =
        vec![format!("{verdict} {}: {}", timeline.system, leadership_summary(timeline))];
    lines.extend(timeline.reasons.iter().map(|reason| format!("  {}: {reason}", timeline.verdict)));
    lines.extend(timeline.warnings.iter().map(|warning| format!("  warning: {warning}")));
    lines.extend(tenure_table(timeline));
    lines.extend(diagnoses(timeline));
    lines.join("\n")
}

fn tenure_table(timeline: &Timeline) -> Vec<String> {
    let shown = || timeline.tenures.iter().take(MAX_TENURES);
    let name_lengths = shown().map(|tenure| timeline.evidence.name(tenure.node).len());
    let Some(longest_name) = name_lengths.max() else { return Vec::new() };
    let name_width = longest_name.max("leader".len());
    let row = |leader: &str, term: &str, from: &str, lasted: &str, loss: &str| {
        let row = format!("  {leader:name_width$}  {term:>6}  {from:24}  {lasted:>12}  {loss}");
        row.trim_end().to_owned()
    };
    let unknown = || "?".to_owned();

    let mut lines = vec![String::new(), row("leader", "term", "from", "lasted", "loss")];
    for tenure in shown() {
        let leader = timeline.evidence.name(tenure.node);
        let term = tenure.term.map_or_else(unknown, |term| term.to_string());
        let from = tenure.start.map_or_else(unknown, |start| format_time(timeline, start));
        let lasted = match tenure.end {
            Some(_) => tenure.length().map_or_else(unknown, format_duration),
            None => "to the end".to_owned(),
        };
        lines.push(row(
            leader,
            &term,
            &from,
            &lasted,
            tenure.loss.map_or("", |loss| loss.in_words()),
        ));
    }
    if timeline.tenures.len() > MAX_TENURES {
        let more = timeline.tenures.len() - MAX_TENURES;
        lines.push(format!("  and {more} more; --csv lists them all"));
    }
    lines
}

fn diagnoses(timeline: &Timeline) -> Vec<String> {
    let all = overview::diagnoses(timeline);
    let mut lines = Vec::new();
    for diagnosis in all.iter().take(MAX_DIAGNOSES) {
        lines.extend(diagnosis_lines(timeline, diagnosis));
    }
    if all.len() > MAX_DIAGNOSES {
        let more = counted(all.len() - MAX_DIAGNOSES, "more diagnosis is", "more diagnoses are");
        lines.push(format!("\n{more} in the HTML and the JSON."));
    }
    lines.extend(timeline.forced_losses_summary().map(|summary| format!("\n{summary}")));
    lines
}

fn diagnosis_lines(timeline: &Timeline, diagnosis: &Diagnosis) -> Vec<String> {
    let mut lines = vec![format!("\n{}", diagnosis.event)];
    let times: Vec<String> =
        diagnosis.steps.iter().map(|step| format_time(timeline, step.time)).collect();
    let time_width = times.iter().map(String::len).max().unwrap_or(0);
    for (step, time) in diagnosis.steps.iter().zip(times) {
        let mut line = format!("  {time:>time_width$}  {}", step.text);
        if let Some(source) = &step.source {
            line += &format!(" [{}:{}]", source.file, source.line);
        }
        lines.push(line);
    }
    if let Some(suspect) = overview::suspect(timeline, diagnosis) {
        lines.push(format!("  suspect: {suspect}"));
    }
    if let Some(note) = &diagnosis.note {
        lines.push(format!("  note: {note}"));
    }
    for remedy in &diagnosis.remedies {
        lines.push(format!("  try ({}): {}", serialized_name(remedy.basis), remedy.text));
    }
    lines
}
