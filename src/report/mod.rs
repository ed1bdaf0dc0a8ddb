//! HTML, CSV, JUnit and terminal text.

mod chart;
pub(crate) mod compare;
pub(crate) mod counterexample;
pub(crate) mod csv;
mod headline;
pub(crate) mod html;
pub(crate) mod index;
mod junit;
mod moments;
mod printable;
pub(crate) mod sweep;
pub(crate) mod text;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::bundle::{Bundle, REPORT, SUMMARY};
use crate::leadership::Timeline;
use crate::time::Nanos;
pub(crate) use printable::printable;

pub(crate) const JUNIT: &str = "junit.xml";
pub(crate) const MARKDOWN: &str = "summary.md";

/// Writes every file of a bundle that is made from its recordings.
pub(crate) fn write_all(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    bundle.write(REPORT, html::run(bundle, analysis)?)?;
    bundle.write(JUNIT, junit::render(analysis)?)?;
    let finding = |finding: &crate::analysis::Finding| {
        format!("- **{}**: {}\n", finding.label(), index::markdown(&finding.text))
    };
    let [scenario, headline] = [&analysis.manifest.scenario, &headline::headline(analysis)]
        .map(|text| index::markdown(text));
    let findings: String = analysis.findings.iter().map(finding).collect();
    bundle.write(
        MARKDOWN,
        format!("## {scenario}: {}\n\n{headline}\n\n{findings}", analysis.verdict),
    )?;
    csv::write_all(bundle, analysis)?;
    // Last, so that a summary means that the rest is there.
    bundle.write_json(SUMMARY, &analysis.summary())
}

/// A moment of a run as the time since its start, and one of a log by the clock.
fn moment(timeline: &Timeline, time: Nanos) -> String {
    match timeline.outlook {
        Some(_) => format!("{:.3} s", time as f64 / 1e9),
        None => timeline.moment(time).strftime("%Y-%m-%d %H:%M:%S%.3fZ").to_string(),
    }
}

/// What a variant is called in JSON.
fn word(variant: impl serde::Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|value| value.as_str().map(String::from))
        .unwrap_or_default()
}
