//! Results for the terminal.

use super::headline::headline;
use super::{moment, word};
use crate::analysis::{Analysis, SystemAnalysis, leadership_summary};
use crate::bundle::{Bundle, REPORT};
use crate::leadership::{Diagnosis, Timeline};
use crate::words::{counted, format_duration};

/// More are in the HTML and the JSON.
const MAX_DIAGNOSES: usize = 3;
const MAX_VIOLATIONS: usize = 3;

pub(super) fn operations(system: &SystemAnalysis) -> String {
    match system.traffic.unavailable() {
        0 => system.traffic.counts.to_string(),
        time => {
            format!("{}; no write succeeded for {}", system.traffic.counts, format_duration(time))
        }
    }
}

pub(crate) fn run(analysis: &Analysis, bundle: &Bundle) -> String {
    let mut lines = vec![format!(
        "{} {}: {}",
        analysis.verdict.to_string().to_uppercase(),
        analysis.manifest.scenario,
        headline(analysis)
    )];
    for finding in &analysis.findings {
        lines.push(format!("  {}: {}", finding.label(), finding.text.replace('\n', "\n  ")));
    }
    for system in analysis.systems.iter().filter(|_| analysis.has_started()) {
        let (report, timeline) = (&system.report, &system.timeline);
        if system.deployment.is_base {
            lines.push(format!("\n{}, underneath", system.title()));
        } else {
            lines.push(format!("\n{}, {} reads", system.title(), system.deployment.reads));
            lines.push(format!("  operations:      {}", operations(system)));
        }
        for check in &system.checks {
            let label = format!("{}:", check.name);
            let verdict = check.verdict.map(|verdict| format!("{verdict}, ")).unwrap_or_default();
            lines.push(format!("  {label:17}{verdict}{}", check.summary));
        }
        for violation in report.violations.iter().take(MAX_VIOLATIONS) {
            lines.push(format!("\n{}", violation.title()));
            lines.extend(
                violation.details.iter().take(10).map(|operation| format!("  {operation}")),
            );
        }
        diagnoses(timeline, &mut lines);
    }
    lines.push(format!("\nreport: {}", bundle.path(REPORT).display()));
    lines.join("\n")
}

pub(crate) fn timeline(timeline: &Timeline) -> String {
    let mut lines = vec![format!(
        "{} {}: {}",
        timeline.verdict.to_string().to_uppercase(),
        timeline.system,
        leadership_summary(timeline)
    )];
    lines.extend(timeline.reasons.iter().map(|reason| format!("  {}: {reason}", timeline.verdict)));
    lines.extend(timeline.warnings.iter().map(|warning| format!("  warning: {warning}")));
    tenures(timeline, &mut lines);
    diagnoses(timeline, &mut lines);
    lines.join("\n")
}

fn tenures(timeline: &Timeline, lines: &mut Vec<String>) {
    const MAX_TENURES: usize = 20;
    let shown = &timeline.tenures[..timeline.tenures.len().min(MAX_TENURES)];
    let Some(width) =
        shown.iter().map(|tenure| timeline.evidence.name(tenure.node).len().max(6)).max()
    else {
        return;
    };
    lines.push(format!(
        "\n  {:width$}  {:>6}  {:24}  {:>12}  loss",
        "leader", "term", "from", "lasted"
    ));
    for tenure in shown {
        let (unknown, name) = (|| "?".to_owned(), timeline.evidence.name(tenure.node));
        let term = tenure.term.map_or_else(unknown, |term| term.to_string());
        let from = tenure.start.map_or_else(unknown, |start| moment(timeline, start));
        let lasted = if tenure.end.is_none() {
            "to the end".to_owned()
        } else {
            tenure.length().map_or_else(unknown, format_duration)
        };
        lines.push(
            format!("  {name:width$}  {term:>6}  {from:24}  {lasted:>12}  {}", word(tenure.loss))
                .trim_end()
                .to_owned(),
        );
    }
    if timeline.tenures.len() > MAX_TENURES {
        lines.push(format!(
            "  and {} more; --csv lists them all",
            timeline.tenures.len() - MAX_TENURES
        ));
    }
}

fn diagnoses(timeline: &Timeline, lines: &mut Vec<String>) {
    let of_flaps = timeline.flaps.iter().filter_map(|flap| flap.diagnosis.as_deref());
    let all: Vec<&Diagnosis> = of_flaps.chain(timeline.lone_losses()).collect();
    for diagnosis in all.iter().take(MAX_DIAGNOSES) {
        lines.push(format!("\n{}", diagnosis.event));
        let width =
            diagnosis.steps.iter().map(|step| moment(timeline, step.time).len()).max().unwrap_or(0);
        for step in &diagnosis.steps {
            let source = step
                .source
                .as_ref()
                .map(|at| format!(" [{}:{}]", at.file, at.line))
                .unwrap_or_default();
            lines.push(format!("  {:>width$}  {}{source}", moment(timeline, step.time), step.text));
        }
        lines.extend(suspect(timeline, diagnosis).map(|suspect| format!("  suspect: {suspect}")));
        lines.extend(diagnosis.note.iter().map(|note| format!("  note: {note}")));
        lines.extend(
            diagnosis
                .remedies
                .iter()
                .map(|remedy| format!("  try ({}): {}", word(remedy.basis), remedy.text)),
        );
    }
    if all.len() > MAX_DIAGNOSES {
        lines.push(format!(
            "\n{} in the HTML and the JSON.",
            counted(all.len() - MAX_DIAGNOSES, "more diagnosis is", "more diagnoses are")
        ));
    }
}

/// `solaria at 192.168.100.30`
pub(super) fn suspect(timeline: &Timeline, diagnosis: &Diagnosis) -> Option<String> {
    let node = &timeline.evidence.nodes[diagnosis.suspect?];
    let address = node.address.as_ref().filter(|address| **address != node.name);
    Some(format!(
        "{}{}",
        node.name,
        address.map(|address| format!(" at {address}")).unwrap_or_default()
    ))
}
