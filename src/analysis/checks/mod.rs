//! The checks of a run. Each is a file here, with a function `check`, and a line of [`CHECKS`].
//!
//! The findings, summary.json, junit.xml and every report follow that list.

mod availability;
mod controller;
mod coverage;
mod faults;
mod interface;
mod reach;
mod stability;
mod workload;

use anyhow::Result;

use super::finding::{Finding, Outcome, RUN};
use super::recorded_run::RecordedRun;
use super::requests::Requests;
use super::system::SystemAnalysis;
use crate::bundle::Bundle;
use interface::{Check, CheckInput};

pub(crate) use stability::leadership_summary;

/// Findings of equal severity are listed in this order, with those of the whole run first.
const CHECKS: &[Check] = &[
    Check::WholeRun(controller::check),
    Check::WholeRun(faults::check),
    Check::TestedSystem(workload::check),
    Check::EverySystem(stability::check),
    Check::TestedSystem(availability::check),
    Check::TestedSystem(coverage::check),
    Check::TestedSystem(reach::check),
];

/// Makes the checks of the run as a whole.
pub(super) fn check_run(run: &RecordedRun) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in CHECKS {
        match check {
            Check::WholeRun(check) => findings.extend(check(run)),
            Check::EverySystem(_) | Check::TestedSystem(_) => {}
        }
    }
    // A run that tested nothing must not pass, even if nothing else is wrong with it.
    if !run.workload_started() && findings.iter().all(Finding::is_warning) {
        let text = "The workload never started.";
        findings.push(Finding::new(Outcome::Unknown, "not-started", None, text));
    }
    findings
}

/// Makes the checks of one system. Stores their reports in `system`, and returns their findings.
pub(super) fn check_system(
    bundle: &Bundle,
    run: &RecordedRun,
    system: &mut SystemAnalysis,
) -> Result<Vec<Finding>> {
    let requests =
        Requests::of(&system.history, &system.deployment, system.about.client_is_program);
    let input = CheckInput { bundle, run, system, requests: &requests };
    let has_company = run.manifest.systems.len() > 1;
    let title = if has_company { format!("{}: ", system.about.title) } else { String::new() };

    let mut reports = Vec::new();
    let mut findings = Vec::new();
    for check in CHECKS {
        let output = match check {
            Check::WholeRun(_) => continue,
            Check::TestedSystem(_) if system.deployment.is_base => continue,
            Check::TestedSystem(check) | Check::EverySystem(check) => check(&input)?,
        };
        let with_verdict = output.report.as_ref().filter(|report| report.verdict.is_some());
        let name = with_verdict.map_or(RUN, |report| report.name);
        findings.extend(output.findings.into_iter().map(|finding| Finding {
            check: name.to_owned(),
            system: Some(system.deployment.name.clone()),
            text: format!("{title}{}", finding.text),
            ..finding
        }));
        reports.extend(output.report);
    }
    system.checks = reports;
    Ok(findings)
}
