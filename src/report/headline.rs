//! A run's verdict in one sentence, which claims only what was checked.

use crate::analysis::{Analysis, Outcome, SystemAnalysis, UNMET_CHECK};
use crate::checker::{PassClaim, RunCoverage};
use crate::words::{counted, listed};

pub(super) fn headline(analysis: &Analysis) -> String {
    match analysis.verdict {
        Outcome::Pass => passed(analysis),
        Outcome::Fail => failed(analysis),
        Outcome::Unknown => {
            "The run found nothing wrong, but did not show enough to pass.".to_owned()
        }
        Outcome::Error => "The test itself could not be carried out.".to_owned(),
    }
}

fn passed(analysis: &Analysis) -> String {
    let tested: Vec<&SystemAnalysis> =
        analysis.systems.iter().filter(|system| !system.deployment.is_base).collect();
    let titles: Vec<String> = tested.iter().map(|system| system.title()).collect();
    let is_stable = analysis.systems.iter().all(|system| system.timeline.was_seen_to_be_stable());
    let coverage = RunCoverage {
        every_replica_compared: tested.iter().all(|system| system.uncompared_replicas().is_empty()),
        isolation: tested
            .first()
            .and_then(|system| system.deployment.isolation)
            .unwrap_or_default(),
    };
    let claim = tested.first().map(|system| system.report.model.check().pass_claim(coverage));
    let claim = match claim.unwrap_or(PassClaim::Did("passed")) {
        PassClaim::Stayed(adjective) if is_stable => format!("stayed {adjective} and stable"),
        PassClaim::Stayed(adjective) => format!("stayed {adjective}"),
        PassClaim::Did(phrase) if is_stable => format!("{phrase} and stayed stable"),
        PassClaim::Did(phrase) => phrase.to_owned(),
    };
    let warnings = match analysis.warnings().count() {
        0 => String::new(),
        count => format!(", with {}", counted(count, "warning", "warnings")),
    };
    format!("{} {claim} {}{warnings}.", listed(&titles), faults(analysis))
}

/// `through 3 faults`
fn faults(analysis: &Analysis) -> String {
    let total = analysis.faults.len();
    let unchecked = analysis.faults.iter().filter(|fault| !fault.confirmed).count();
    let through = format!("through {}", counted(total, "fault", "faults"));
    if total == 0 {
        "with no fault".to_owned()
    } else if unchecked == 0 {
        through
    } else if unchecked == total {
        format!("{through} whose effect was not checked")
    } else {
        format!("{through} ({unchecked} with no check of the effect)")
    }
}

fn failed(analysis: &Analysis) -> String {
    let clauses: Vec<String> = analysis.systems.iter().filter_map(failures_of).collect();
    if !clauses.is_empty() {
        return clauses.join("; ") + ".";
    }
    // No system failed a check of its own, so the failure is among the findings of the whole run.
    if analysis.findings.first().is_some_and(|worst| worst.kind == UNMET_CHECK) {
        "A check of the schedule did not hold.".to_owned()
    } else {
        "A server exited or panicked with no fault to blame.".to_owned()
    }
}

/// `etcd 3.4.23 did not recover`, with a phrase for each check that the system failed.
fn failures_of(system: &SystemAnalysis) -> Option<String> {
    let failures: Vec<&str> =
        system.checks.iter().filter_map(|check| check.failure.as_deref()).collect();
    (!failures.is_empty()).then(|| format!("{} {}", system.title(), failures.join(", and ")))
}
