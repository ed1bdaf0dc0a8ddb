//! junit.xml: a test case for each check. `unknown` is an error there, since a skip looks green.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::printable;
use crate::analysis::nights::Nights;
use crate::analysis::{Analysis, Finding, Outcome, RUN};

pub(super) fn render(analysis: &Analysis) -> Result<String> {
    let scenario = &analysis.manifest.scenario;
    let mut suite = TestSuite::new(scenario.as_str());
    let of_run = analysis.findings.iter().filter(|finding| finding.check == RUN);
    suite.add_test_case(case(scenario, "run", of_run.collect()));
    for system in analysis.systems.iter().filter(|_| analysis.has_started()) {
        let name = &system.deployment.name;
        let judged = system.checks.iter().filter(|check| check.verdict.is_some());
        for check in judged.map(|check| check.name) {
            let own = analysis
                .findings
                .iter()
                .filter(|finding| finding.check == check && finding.system.as_ref() == Some(name));
            suite.add_test_case(case(scenario, &format!("{name} {check}"), own.collect()));
        }
    }
    to_xml([suite])
}

/// A suite for each scenario of the latest night, and a case for each of its runs.
pub(super) fn of_night(nights: &Nights) -> Result<String> {
    let mut suites = BTreeMap::<&str, TestSuite>::new();
    for run in nights.latest() {
        let suite =
            suites.entry(&run.scenario).or_insert_with(|| TestSuite::new(run.scenario.as_str()));
        let name = format!("run {}", suite.test_cases.len() + 1);
        let mut case = case(&run.scenario, &name, run.unexcused(nights.known).collect());
        case.set_time(Duration::from_nanos(run.figures.duration.max(0) as u64));
        suite.add_test_case(case);
    }
    for known in nights.stale() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type("stale").set_message("This known failure no longer occurs.");
        let mut case =
            TestCase::new(format!("known {} {}", known.check, known.kinds().join(" ")), status);
        case.set_classname(known.scenario.as_str());
        suites.entry(&known.scenario).and_modify(|suite| _ = suite.add_test_case(case));
    }
    to_xml(suites.into_values())
}

/// The XML library escapes markup, but lets through characters that XML forbids, such as U+FFFE.
fn to_xml(suites: impl IntoIterator<Item = TestSuite>) -> Result<String> {
    let xml = Report::new("keelhaul").add_test_suites(suites).to_string()?;
    Ok(printable(&xml).into_owned())
}

fn case(scenario: &str, name: &str, findings: Vec<&Finding>) -> TestCase {
    let text = findings.iter().map(|finding| finding.text.as_str()).collect::<Vec<_>>().join("\n");
    let mut status = TestCaseStatus::success();
    if let Some(worst) = findings.first().filter(|worst| worst.outcome != Outcome::Pass) {
        status = TestCaseStatus::non_success(if worst.outcome == Outcome::Fail {
            NonSuccessKind::Failure
        } else {
            NonSuccessKind::Error
        });
        status.set_type(worst.outcome.to_string()).set_message(worst.text.as_str());
    }
    let mut case = TestCase::new(name, status);
    case.set_classname(scenario);
    if !text.is_empty() {
        case.set_system_out(text);
    }
    case
}
