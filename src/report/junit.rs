//! junit.xml. The verdict `unknown` is an error there, since a skipped test looks green.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::printable;
use crate::analysis::nights::Nights;
use crate::analysis::{Analysis, Finding, Outcome, RUN};
use crate::scenario::known::Known;

/// A test case for the run itself, and one for each check that judged a system.
pub(super) fn of_run(analysis: &Analysis) -> Result<String> {
    let scenario = &analysis.manifest.scenario;
    let findings_of = |check| analysis.findings.iter().filter(move |found| found.check == check);
    let mut suite = TestSuite::new(scenario.as_str());
    suite.add_test_case(test_case(scenario, RUN, findings_of(RUN).collect()));
    for system in analysis.systems.iter().filter(|_| analysis.has_started()) {
        let system_name = &system.deployment.name;
        for check in system.checks.iter().filter(|check| check.verdict.is_some()) {
            let findings = findings_of(check.name)
                .filter(|finding| finding.system.as_ref() == Some(system_name))
                .collect();
            let name = format!("{system_name} {}", check.name);
            suite.add_test_case(test_case(scenario, &name, findings));
        }
    }
    to_xml([suite])
}

/// A suite for each scenario of the latest night, and a test case for each of its runs.
pub(super) fn of_latest_night(nights: &Nights) -> Result<String> {
    let mut suites = BTreeMap::<&str, TestSuite>::new();
    for run in nights.latest() {
        let scenario = run.scenario.as_str();
        let suite = suites.entry(scenario).or_insert_with(|| TestSuite::new(scenario));
        let name = format!("run {}", suite.test_cases.len() + 1);
        let mut case = test_case(scenario, &name, run.unexcused(nights.known).collect());
        case.set_time(Duration::from_nanos(run.figures.duration.max(0) as u64));
        suite.add_test_case(case);
    }
    for known in nights.stale() {
        if let Some(suite) = suites.get_mut(known.scenario.as_str()) {
            suite.add_test_case(stale_known_failure(known));
        }
    }
    to_xml(suites.into_values())
}

/// The XML library escapes markup, but lets through characters that XML forbids, such as U+FFFE.
fn to_xml(suites: impl IntoIterator<Item = TestSuite>) -> Result<String> {
    let xml = Report::new("keelhaul").add_test_suites(suites).to_string()?;
    Ok(printable(&xml).into_owned())
}

/// The worst of `findings` must come first.
fn test_case(scenario: &str, name: &str, findings: Vec<&Finding>) -> TestCase {
    let status = findings.first().map_or_else(TestCaseStatus::success, |worst| status_of(worst));
    let mut case = TestCase::new(name, status);
    case.set_classname(scenario);
    let texts: Vec<&str> = findings.iter().map(|finding| finding.text.as_str()).collect();
    if !texts.is_empty() {
        case.set_system_out(texts.join("\n"));
    }
    case
}

fn status_of(finding: &Finding) -> TestCaseStatus {
    let kind = match finding.outcome {
        Outcome::Pass => return TestCaseStatus::success(),
        Outcome::Fail => NonSuccessKind::Failure,
        Outcome::Unknown | Outcome::Error => NonSuccessKind::Error,
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(finding.outcome.to_string()).set_message(finding.text.as_str());
    status
}

fn stale_known_failure(known: &Known) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_type("stale").set_message("This known failure no longer occurs.");
    let name = format!("known {} {}", known.check, known.kinds().join(" "));
    let mut case = TestCase::new(name, status);
    case.set_classname(known.scenario.as_str());
    case
}
