//! The pages, each one offline file. Their templates and styles are in pages/.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::chart::Chart;
use super::{counterexample, headline, moment, moments, text};
use crate::analysis::{Analysis, CheckReport, SystemAnalysis, leadership_summary, moment_of};
use crate::bundle::{Bundle, SCENARIO};
use crate::leadership::{Diagnosis, Timeline};
use crate::time::Nanos;
use crate::words::format_duration;

/// More are in the JSON and the CSV.
const MAX_DIAGNOSES: usize = 20;
const MAX_FIGURES: usize = 5;
const MAX_ROWS: usize = 200;

pub(super) fn render(page: &str, context: serde_json::Value) -> Result<String> {
    let mut templates = Environment::new();
    // The names' ending is what turns escaping on.
    templates.add_template("base.html", include_str!("pages/base.html"))?;
    templates.add_template("parts.html", include_str!("pages/parts.html"))?;
    templates.add_template("run.html", include_str!("pages/run.html"))?;
    templates.add_template("timeline.html", include_str!("pages/timeline.html"))?;
    templates.add_template("sweep.html", include_str!("pages/sweep.html"))?;
    templates.add_template("index.html", include_str!("pages/index.html"))?;
    templates.add_template("compare.html", include_str!("pages/compare.html"))?;
    let script = include_str!("pages/chart.js");
    templates.add_global("script", Value::from_safe_string(script.to_owned()));
    // No other script may run, whatever a key or a log line holds.
    templates.add_global(
        "script_hash",
        Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(script))),
    );
    templates
        .add_global("style", Value::from_safe_string(include_str!("pages/style.css").to_owned()));
    Ok(templates.get_template(page)?.render(Value::from(Serde(context)))?)
}

pub(super) fn run(bundle: &Bundle, analysis: &Analysis) -> Result<String> {
    let manifest = &analysis.manifest;
    let seconds = |time: Option<Nanos>| time.map(|time| format!("{:.1} s", time as f64 / 1e9));
    let faults = analysis.faults.iter().take(MAX_ROWS).map(|fault| {
        let recovered = analysis.systems.iter().map(|system| {
            let recovery = system.timeline.recoveries.iter().find(|recovery| Some(recovery.healed) == fault.restored);
            recovery.and_then(|recovery| recovery.took).map(|took| if took == 0 { "at once".to_owned() } else { format_duration(took) })
        });
        json!({
            "description": fault.description, "time": fault.start, "start": seconds(Some(fault.start)), "end": seconds(fault.end),
            "restored": seconds(fault.restored), "confirmed": fault.confirmed, "unchecked": fault.was_not_looked_for(),
            "evidence": fault.evidence, "problem": fault.problem, "recovered": recovered.collect::<Vec<_>>(),
        })
    });
    let hosts = manifest.hosts.iter().map(|host| {
        let slowest = host.round_trips.values().max().copied().map(format_duration);
        json!({"facts": host, "offset": format!("{:+.1} ms", host.clock_offset as f64 / 1e6), "round_trip": slowest})
    });
    let findings = analysis.findings.iter().take(MAX_ROWS).map(|finding| json!({"label": finding.label(), "text": finding.text, "time": finding.time, "system": finding.system}));
    let ran = analysis.systems.iter().filter(|_| analysis.has_started());
    render(
        "run.html",
        json!({
            "manifest": manifest,
            "started": manifest.origin.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
            "verdict": analysis.verdict,
            "headline": headline::headline(analysis),
            "findings": findings.collect::<Vec<_>>(),
            "cleanup": analysis.cleanup, "repeat": format!("keelhaul run {SCENARIO}{}", if manifest.lab { "" } else { " --hosts FILE" }), "titles": analysis.systems.iter().map(SystemAnalysis::title).collect::<Vec<_>>(),
            "systems": ran.map(|system| system_section(bundle, analysis, system)).collect::<Result<Vec<_>>>()?,
            "faults": faults.collect::<Vec<_>>(), "unlisted": analysis.faults.len().saturating_sub(MAX_ROWS),
            "hosts": hosts.collect::<Vec<_>>(),
        }),
    )
}

fn system_section(
    bundle: &Bundle,
    analysis: &Analysis,
    system: &SystemAnalysis,
) -> Result<serde_json::Value> {
    let report = &system.report;
    let figures = report
        .violations
        .iter()
        .take(MAX_FIGURES)
        .map(|violation| {
 Ok(json!({"html": counterexample::figure(&system.history, violation)?, "time": moment_of(violation)})) });
    let check = |check: &CheckReport| json!({"name": check.name, "verdict": check.verdict, "summary": check.summary});
    let (data, left_out) = moments::of(bundle, analysis, system)?;
    Ok(json!({
        "title": system.title(),
        "deployment": system.deployment,
        "operations": text::operations(system),
        "checks": system.checks.iter().map(check).collect::<Vec<_>>(),
        "leaderless": !system.timeline.has_leader,
        "data": data,
        "left_out": left_out,
        "figures": figures.collect::<Result<Vec<_>>>()?,
        "undrawn": report.violations.len().saturating_sub(MAX_FIGURES),
        "leaders": leaders(&system.timeline, Chart::new(&system.timeline, &analysis.faults, Some(system))),
    }))
}

/// The page of `keelhaul timeline --html`.
pub(crate) fn timelines(timelines: &[Timeline]) -> Result<String> {
    let section = |timeline: &Timeline| {
        let reasons = timeline
            .reasons
            .iter()
            .map(|text| json!({"label": timeline.verdict, "text": text, "time": text.time}));
        let warnings = timeline
            .warnings
            .iter()
            .map(|text| json!({"label": "warning", "text": text, "time": text.time}));
        json!({
            "system": timeline.system,
            "from": moment(timeline, timeline.span.start),
            "to": moment(timeline, timeline.span.end),
            "findings": reasons.chain(warnings).collect::<Vec<_>>(),
            "leaders": leaders(timeline, Chart::new(timeline, &[], None)),
        })
    };
    render("timeline.html", json!({"systems": timelines.iter().map(section).collect::<Vec<_>>()}))
}

fn leaders(timeline: &Timeline, chart: Chart) -> serde_json::Value {
    let of_flaps = timeline.flaps.iter().filter_map(|flap| flap.diagnosis.as_deref());
    let all: Vec<&Diagnosis> = of_flaps.chain(timeline.lone_losses()).collect();
    let diagnosis = |found: &&Diagnosis| {
        let steps = found.steps.iter().map(|step| json!({"at": step.time, "time": moment(timeline, step.time), "text": step.text, "source": step.source}));
        json!({
            "event": found.event, "summary": found.summary, "note": found.note, "suspect": text::suspect(timeline, found),
            "steps": steps.collect::<Vec<_>>(), "remedies": found.remedies,
        })
    };
    let tenures = timeline.tenures.iter().take(MAX_ROWS).map(|tenure| {
        let [start, end] = [tenure.start, tenure.end].map(|time| time.map(|time| moment(timeline, time)));
        json!({
            "node": timeline.evidence.name(tenure.node), "term": tenure.term, "start": start, "end": end,
            "length": tenure.length().map(format_duration), "loss": tenure.loss,
        })
    });
    json!({
        "verdict": timeline.verdict,
        "summary": leadership_summary(timeline),
        "of_run": timeline.outlook.is_some(),
        "chart": chart,
        "diagnoses": all.iter().take(MAX_DIAGNOSES).map(diagnosis).collect::<Vec<_>>(),
        "untold": all.len().saturating_sub(MAX_DIAGNOSES),
        "tenures": tenures.collect::<Vec<_>>(),
        "unlisted": timeline.tenures.len().saturating_sub(MAX_ROWS),
    })
}
