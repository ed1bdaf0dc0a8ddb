//! The workload's own check, such as `linearizability` or `set`: what the checker found in the
//! history, as findings.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::check_report::CheckReport;
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::system::{SystemAnalysis, moment_of};
use crate::bundle::HISTORY;
use crate::checker::{Verdict, Violation, ViolationKind};
use crate::words::counted;

/// More violations are only counted. summary.json has them all.
const MAX_VIOLATIONS_EXPLAINED: usize = 3;

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let system = input.system;
    let found = &system.report;
    let check = found.model.check();

    // Anomalies of transactions are few, since there is one for each kind and not for each key.
    let most = if found.isolation.is_some() { usize::MAX } else { MAX_VIOLATIONS_EXPLAINED };
    let explained = found.violations.len().min(most);
    let mut findings = explain(system, &found.violations[..explained]);
    findings.extend(count_by_kind(&found.violations[explained..]));
    for reason in &found.reasons {
        let text = format!("The {} check is undecided: {reason}.", check.name());
        findings.push(Finding::new(Outcome::Unknown, "undecided", None, text));
    }

    let report = CheckReport {
        name: check.name(),
        verdict: Some(found.verdict),
        summary: match &found.isolation {
            Some(levels) => format!("{}. {levels}", found.scope()),
            None => found.scope(),
        },
        failure: (found.verdict == Verdict::Fail).then(|| check.failure_phrase(found)),
        details: details(system),
    };
    Ok(CheckOutput { findings, report: Some(report) })
}

/// A finding for each violation. A remark of the system's makers is quoted only once.
fn explain(system: &SystemAnalysis, violations: &[Violation]) -> Vec<Finding> {
    let mut quoted = HashSet::new();
    let finding = |violation: &Violation| {
        let new_remark = system.remark(violation).filter(|remark| quoted.insert(remark.clone()));
        let remark = new_remark.unwrap_or_default();
        let subject = match violation.anomaly {
            Some(_) => violation.title(),
            None => format!("Key {}", violation.key),
        };
        let text = format!("{subject}: {} {remark}", violation.explanation);
        Finding::new(Outcome::Fail, violation.kind, moment_of(violation), text.trim_end())
    };
    violations.iter().map(finding).collect()
}

/// A finding for each kind of violation, at the time of its first.
fn count_by_kind(violations: &[Violation]) -> Vec<Finding> {
    let mut by_kind: IndexMap<ViolationKind, Vec<&Violation>> = IndexMap::new();
    for violation in violations {
        by_kind.entry(violation.kind).or_default().push(violation);
    }
    let finding = |(kind, alike): (ViolationKind, Vec<&Violation>)| {
        let keys = counted(alike.len(), "more key has", "more keys have");
        let text = format!("{keys} a violation of the kind {kind}.");
        Finding::new(Outcome::Fail, kind, moment_of(alike[0]), text)
    };
    by_kind.into_iter().map(finding).collect()
}

/// What `keelhaul check --json` prints, with the makers' remark beside each violation.
fn details(system: &SystemAnalysis) -> Value {
    let mut details = json!(system.report);
    details["input"] = HISTORY.into();
    for (index, violation) in system.report.violations.iter().enumerate() {
        details["violations"][index]["remark"] = json!(system.remark(violation));
    }
    details
}
