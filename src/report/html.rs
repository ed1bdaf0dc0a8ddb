//! The page of a run and the page of `keelhaul timeline`: the data that their templates get.

use anyhow::Result;
use serde_json::{Value, json};

use super::chart::Chart;
use super::headline::headline;
use super::labels::{format_recovery, format_time, is_of_run};
use super::page_data::PageData;
use super::{chart, counterexample, overview, templates};
use crate::analysis::{
    Analysis, Finding, RecoveryTime, SystemAnalysis, leadership_summary, moment_of,
};
use crate::bundle::{Bundle, HostFacts, SCENARIO};
use crate::history::fault::Fault;
use crate::leadership::{Diagnosis, Tenure, Timeline};
use crate::time::{MILLISECOND, Nanos, seconds};
use crate::words::format_duration;

// A page gets only this many of each. The JSON and the CSV files have all.
const MAX_DIAGNOSES: usize = 20;
const MAX_FIGURES: usize = 5;
const MAX_ROWS: usize = 200;

/// report.html
pub(super) fn run(bundle: &Bundle, analysis: &Analysis) -> Result<String> {
    let manifest = &analysis.manifest;
    let titles: Vec<String> = analysis.systems.iter().map(SystemAnalysis::title).collect();
    let findings: Vec<Value> = analysis.findings.iter().take(MAX_ROWS).map(finding_item).collect();
    let faults: Vec<Value> =
        analysis.faults.iter().take(MAX_ROWS).map(|fault| fault_row(fault, analysis)).collect();
    let hosts: Vec<Value> = manifest.hosts.iter().map(host_row).collect();
    let mut systems = Vec::new();
    if analysis.has_started() {
        for system in &analysis.systems {
            systems.push(system_section(bundle, analysis, system)?);
        }
    }
    let hosts_flag = if manifest.lab { "" } else { " --hosts FILE" };
    let context = json!({
        "manifest": manifest,
        "started": manifest.origin.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
        "verdict": analysis.verdict,
        "headline": headline(analysis),
        "titles": titles,
        "findings": findings,
        "cleanup_command": analysis.cleanup,
        "repeat_command": format!("keelhaul run {SCENARIO}{hosts_flag}"),
        "systems": systems,
        "faults": faults,
        "faults_left_out": analysis.faults.len().saturating_sub(MAX_ROWS),
        "hosts": hosts,
    });
    templates::render("run.html", context)
}

fn finding_item(finding: &Finding) -> Value {
    json!({
        "label": finding.label(),
        "text": finding.text,
        "time": finding.time,
        "system": finding.system,
    })
}

fn fault_row(fault: &Fault, analysis: &Analysis) -> Value {
    let in_seconds = |time: Nanos| format!("{:.1} s", seconds(time));
    let recoveries: Vec<String> = analysis
        .systems
        .iter()
        .map(|system| recovery_cell(system.recovery_from(fault, &analysis.faults)))
        .collect();
    json!({
        "description": fault.description,
        "time": fault.start,
        "start": in_seconds(fault.start),
        "end": fault.end.map(in_seconds),
        "restored": fault.restored.map(in_seconds),
        "confirmed": fault.confirmed,
        "unchecked": fault.was_not_looked_for(),
        "evidence": fault.evidence,
        "problem": fault.problem,
        "recoveries": recoveries,
    })
}

/// How long after the end of a fault's effect a system recovered.
fn recovery_cell(recovery: Option<RecoveryTime>) -> String {
    match recovery {
        None => "not seen".to_owned(),
        Some(RecoveryTime::Agreed(0)) => format_recovery(0),
        Some(RecoveryTime::Agreed(took)) => format!("{} later", format_duration(took)),
        Some(RecoveryTime::Wrote(took)) => format!("wrote {} later", format_duration(took)),
    }
}

fn host_row(host: &HostFacts) -> Value {
    json!({
        "facts": host,
        "offset": format!("{:+.1} ms", host.clock_offset as f64 / MILLISECOND as f64),
        "round_trip": host.round_trips.values().max().copied().map(format_duration),
    })
}

fn system_section(bundle: &Bundle, analysis: &Analysis, system: &SystemAnalysis) -> Result<Value> {
    let violations = &system.report.violations;
    let mut figures = Vec::new();
    for violation in violations.iter().take(MAX_FIGURES) {
        let html = counterexample::figure(&system.history, violation)?;
        figures.push(json!({"html": html, "time": moment_of(violation)}));
    }
    let mut checks = Vec::new();
    for check in overview::checks(system) {
        checks.push(json!({
            "name": check.name,
            "verdict": check.verdict,
            "summary": check.summary,
        }));
    }
    let chart = chart::of_run(system, &analysis.faults);
    Ok(json!({
        "title": system.title(),
        "deployment": system.deployment,
        "operations": overview::operations(system),
        "checks": checks,
        "has_leader": system.timeline.has_leader,
        "page_data": PageData::of(bundle, analysis, system)?,
        "figures": figures,
        "figures_left_out": violations.len().saturating_sub(MAX_FIGURES),
        "leaders": leaders(&system.timeline, chart),
    }))
}

/// The page of `keelhaul timeline --html`.
pub(crate) fn timelines(timelines: &[Timeline]) -> Result<String> {
    let systems: Vec<Value> =
        timelines.iter().map(|timeline| timeline_section(timeline, timelines.len())).collect();
    templates::render("timeline.html", json!({"systems": systems}))
}

fn timeline_section(timeline: &Timeline, systems: usize) -> Value {
    let mut findings = Vec::new();
    for reason in &timeline.reasons {
        findings.push(json!({"label": timeline.verdict, "text": reason.text, "time": reason.time}));
    }
    for warning in &timeline.warnings {
        findings.push(json!({"label": "warning", "text": warning.text, "time": warning.time}));
    }
    json!({
        "system": timeline.system,
        "cause": timeline.main_cause().map(|cause| &cause.clause),
        "page_data": PageData::of_logs(timeline, systems),
        "from": format_time(timeline, timeline.span.start),
        "to": format_time(timeline, timeline.span.end),
        "findings": findings,
        "leaders": leaders(timeline, chart::of_logs(timeline)),
    })
}

/// What both pages show of a system's leaders.
fn leaders(timeline: &Timeline, chart: Chart) -> Value {
    let all_diagnoses = overview::diagnoses(timeline);
    let shown_diagnoses = all_diagnoses.iter().take(MAX_DIAGNOSES);
    let diagnoses: Vec<Value> =
        shown_diagnoses.map(|diagnosis| diagnosis_article(timeline, diagnosis)).collect();
    let tenures: Vec<Value> =
        timeline.tenures.iter().take(MAX_ROWS).map(|tenure| tenure_row(timeline, tenure)).collect();
    json!({
        "verdict": timeline.verdict,
        "summary": leadership_summary(timeline),
        "of_run": is_of_run(timeline),
        "chart": chart,
        "diagnoses": diagnoses,
        "diagnoses_left_out": all_diagnoses.len().saturating_sub(MAX_DIAGNOSES),
        "forced_losses": timeline.forced_losses_summary(),
        "tenures": tenures,
        "tenures_left_out": timeline.tenures.len().saturating_sub(MAX_ROWS),
    })
}

fn diagnosis_article(timeline: &Timeline, diagnosis: &Diagnosis) -> Value {
    let mut steps = Vec::new();
    for step in &diagnosis.steps {
        steps.push(json!({
            "time": step.time,
            "time_label": format_time(timeline, step.time),
            "text": step.text,
            "source": step.source,
        }));
    }
    json!({
        "event": diagnosis.event,
        "summary": diagnosis.summary,
        "note": diagnosis.note,
        "suspect": overview::suspect(timeline, diagnosis),
        "steps": steps,
        "remedies": diagnosis.remedies,
    })
}

fn tenure_row(timeline: &Timeline, tenure: &Tenure) -> Value {
    json!({
        "node": timeline.evidence.name(tenure.node),
        "term": tenure.term,
        "start": tenure.start.map(|time| format_time(timeline, time)),
        "end": tenure.end.map(|time| format_time(timeline, time)),
        "length": tenure.length().map(format_duration),
        "loss": tenure.loss.map(|loss| loss.in_words()),
    })
}
