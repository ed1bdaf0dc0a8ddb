//! The pages, each one offline file. Their templates and styles are in pages/.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde_json::json;

use super::chart::Chart;
use super::{counterexample, moment, text};
use crate::analysis::{Analysis, Outcome, SystemAnalysis};
use crate::history::event::{Nanos, spoken};
use crate::leadership::{Diagnosis, Timeline};

/// More are in the JSON and the CSV.
const MAX_DIAGNOSES: usize = 20;
const MAX_FIGURES: usize = 5;
const MAX_TENURES: usize = 200;

pub(super) fn render(page: &str, context: serde_json::Value) -> Result<String> {
    let mut templates = Environment::new();
    // The names' ending is what turns escaping on.
    templates.add_template("base.html", include_str!("pages/base.html"))?;
    templates.add_template("parts.html", include_str!("pages/parts.html"))?;
    templates.add_template("run.html", include_str!("pages/run.html"))?;
    templates.add_template("timeline.html", include_str!("pages/timeline.html"))?;
    templates.add_template("sweep.html", include_str!("pages/sweep.html"))?;
    templates
        .add_global("style", Value::from_safe_string(include_str!("pages/style.css").to_owned()));
    Ok(templates.get_template(page)?.render(Value::from(Serde(context)))?)
}

pub(super) fn run(analysis: &Analysis) -> Result<String> {
    let manifest = &analysis.manifest;
    let seconds = |time: Option<Nanos>| time.map(|time| format!("{:.1} s", time as f64 / 1e9));
    let faults = analysis.faults.iter().map(|fault| {
        let recovered = analysis.systems.iter().map(|system| {
            let recovery = system.timeline.recoveries.iter().find(|recovery| Some(recovery.healed) == fault.restored);
            recovery.and_then(|recovery| recovery.took).map(|took| if took == 0 { "at once".to_owned() } else { spoken(took) })
        });
        json!({
            "description": fault.description, "start": seconds(Some(fault.start)), "end": seconds(fault.end),
            "restored": seconds(fault.restored), "confirmed": fault.confirmed,
            "evidence": fault.evidence, "problem": fault.problem, "recovered": recovered.collect::<Vec<_>>(),
        })
    });
    let hosts = manifest.hosts.iter().map(|host| {
        let slowest = host.round_trips.values().max().copied().map(spoken);
        json!({"facts": host, "offset": format!("{:+.1} ms", host.clock_offset as f64 / 1e6), "round_trip": slowest})
    });
    let findings = analysis.findings.iter().map(|finding| {
        let label = if finding.outcome == Outcome::Pass {
            "warning".to_owned()
        } else {
            finding.outcome.to_string()
        };
        json!({"label": label, "text": finding.text})
    });
    let ran = analysis.systems.iter().filter(|system| system.report.operations > 0);
    render(
        "run.html",
        json!({
            "manifest": manifest,
            "started": manifest.origin.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
            "verdict": analysis.verdict,
            "headline": text::headline(analysis),
            "findings": findings.collect::<Vec<_>>(),
            "cleanup": analysis.cleanup,
            "systems": ran.map(|system| system_section(analysis, system)).collect::<Result<Vec<_>>>()?,
            "faults": faults.collect::<Vec<_>>(),
            "hosts": hosts.collect::<Vec<_>>(),
        }),
    )
}

fn system_section(analysis: &Analysis, system: &SystemAnalysis) -> Result<serde_json::Value> {
    let report = &system.report;
    let figures = report
        .violations
        .iter()
        .take(MAX_FIGURES)
        .map(|violation| counterexample::figure(&system.history, violation));
    Ok(json!({
        "title": system.title(),
        "deployment": system.deployment,
        "operations": system.traffic.counts.to_string(),
        "unavailable": Some(system.traffic.unavailable()).filter(|&time| time > 0).map(spoken),
        "linearizability": {"verdict": report.verdict, "scope": report.scope()},
        "figures": figures.collect::<Result<Vec<_>>>()?,
        "undrawn": report.violations.len().saturating_sub(MAX_FIGURES),
        "leaders": leaders(&system.timeline, Chart::new(&system.timeline, &analysis.faults, Some(&system.traffic))),
    }))
}

/// The page of `keelhaul timeline --html`.
pub(crate) fn timelines(timelines: &[Timeline]) -> Result<String> {
    let section = |timeline: &Timeline| {
        let reasons =
            timeline.reasons.iter().map(|text| json!({"label": timeline.verdict, "text": text}));
        let warnings =
            timeline.warnings.iter().map(|text| json!({"label": "warning", "text": text}));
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
        let steps = found.steps.iter().map(|step| json!({"time": moment(timeline, step.time), "text": step.text, "source": step.source}));
        json!({
            "event": found.event, "summary": found.summary, "note": found.note, "suspect": text::suspect(timeline, found),
            "steps": steps.collect::<Vec<_>>(), "remedies": found.remedies,
        })
    };
    let tenures = timeline.tenures.iter().take(MAX_TENURES).map(|tenure| {
        let [start, end] = [tenure.start, tenure.end].map(|time| time.map(|time| moment(timeline, time)));
        json!({
            "node": timeline.evidence.name(tenure.node), "term": tenure.term, "start": start, "end": end,
            "length": tenure.length().map(spoken), "loss": tenure.loss,
        })
    });
    json!({
        "verdict": timeline.verdict,
        "summary": text::leadership(timeline),
        "of_run": timeline.outlook.is_some(),
        "chart": chart,
        "diagnoses": all.iter().take(MAX_DIAGNOSES).map(diagnosis).collect::<Vec<_>>(),
        "untold": all.len().saturating_sub(MAX_DIAGNOSES),
        "tenures": tenures.collect::<Vec<_>>(),
        "unlisted": timeline.tenures.len().saturating_sub(MAX_TENURES),
    })
}
