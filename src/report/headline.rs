//! A run's verdict in one sentence, which claims only what was checked.

use crate::analysis::{Analysis, Outcome, SystemAnalysis};
use crate::checker::{ModelKind, SetTotals, Verdict, ViolationKind};
use crate::words::{counted, format_duration, listed, with_commas};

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
    let replicas_agree = tested.iter().all(|system| system.uncompared_replicas().is_empty());
    let kept = match tested.first().map(|system| system.report.model) {
        Some(ModelKind::Set) if replicas_agree => "kept every acknowledged write on every replica",
        Some(ModelKind::Set) => "kept every acknowledged write",
        Some(ModelKind::Watch) => "kept its promise to every watcher",
        Some(ModelKind::Lease) => "kept every lease to its time",
        Some(ModelKind::Lock) => "let one holder of a lock commit at a time",
        Some(ModelKind::Register | ModelKind::Kv | ModelKind::Mutex | ModelKind::MultiRegister)
        | None => "stayed linearizable",
    };
    let is_linearizability = tested.iter().all(|system| system.report.model.is_linearizability());
    let stable = match (is_stable, is_linearizability) {
        (false, _) => "",
        (true, true) => " and stable",
        (true, false) => " and stayed stable",
    };
    let warnings = match analysis.warnings().count() {
        0 => String::new(),
        count => format!(", with {}", counted(count, "warning", "warnings")),
    };
    format!("{} {kept}{stable} {}{warnings}.", listed(&titles), faults(analysis))
}

/// `through 3 faults`
fn faults(analysis: &Analysis) -> String {
    let all = analysis.faults.len();
    let through = format!("through {}", counted(all, "fault", "faults"));
    match analysis.faults.iter().filter(|fault| !fault.confirmed).count() {
        _ if all == 0 => "with no fault".to_owned(),
        0 => through,
        unchecked if unchecked == all => format!("{through} whose effect was not checked"),
        unchecked => format!("{through} ({unchecked} with no check of the effect)"),
    }
}

fn failed(analysis: &Analysis) -> String {
    let clause = |system: &SystemAnalysis| {
        let failures = failures(system);
        (!failures.is_empty()).then(|| format!("{} {}", system.title(), failures.join(", and ")))
    };
    let clauses: Vec<String> = analysis.systems.iter().filter_map(clause).collect();
    match analysis.findings.first().map(|finding| finding.kind.as_str()) {
        _ if !clauses.is_empty() => clauses.join("; ") + ".",
        Some("unmet-check") => "A check of the schedule did not hold.".to_owned(),
        _ => "A server exited or panicked with no fault to blame.".to_owned(),
    }
}

/// What a system did wrong, a phrase for each check that failed.
fn failures(system: &SystemAnalysis) -> Vec<String> {
    let mut failures = Vec::new();
    if system.report.verdict == Verdict::Fail {
        failures.push(broken_promise(system));
    }
    let stability = system.timeline.reasons.iter().filter(|note| note.verdict == Verdict::Fail);
    let kinds: Vec<&str> = stability.map(|note| note.kind).collect();
    if kinds.iter().any(|kind| *kind != "no-recovery") {
        failures.push("did not keep a stable leader".to_owned());
    } else if !kinds.is_empty() {
        failures.push("did not recover".to_owned());
    }
    if system.availability.verdict == Verdict::Fail {
        let longest = format_duration(system.availability.longest);
        failures.push(format!("took no write for {longest} while a majority was up"));
    }
    failures
}

fn broken_promise(system: &SystemAnalysis) -> String {
    let report = &system.report;
    if let Some(totals) = report.set.as_ref().filter(|totals| totals.lost_writes > 0) {
        return lost_writes(totals);
    }
    let has = |kind| report.violations.iter().any(|violation| violation.kind == kind);
    let shows_unwritten_value = report.violations.iter().all(|violation| {
        use ViolationKind::{FailedWriteSeen, FutureValue, UnwrittenValue};
        matches!(violation.kind, UnwrittenValue | FailedWriteSeen | FutureValue)
    });
    let phrase = match report.model {
        ModelKind::Register | ModelKind::Kv | ModelKind::Mutex | ModelKind::MultiRegister => {
            "gave results that are not linearizable"
        }
        _ if shows_unwritten_value => "showed a value that had not been written",
        ModelKind::Set if has(ViolationKind::Diverged) => "has replicas that differ",
        ModelKind::Set => "left an acknowledged write out of a list for a time",
        ModelKind::Watch => "broke its promise to a watcher",
        ModelKind::Lease => "did not keep a lease to its time",
        ModelKind::Lock => "let two clients hold a lock",
    };
    phrase.to_owned()
}

/// `lost 1,698 of 3,094 acknowledged writes, made from 12.3 s to 25.1 s into the run`
fn lost_writes(totals: &SetTotals) -> String {
    let when = match (totals.lost_from.map(format_duration), totals.lost_until.map(format_duration))
    {
        (Some(from), Some(until)) if from != until => {
            format!(", made from {from} to {until} into the run")
        }
        (Some(from), _) => format!(", made {from} into the run"),
        _ => String::new(),
    };
    let lost = with_commas(totals.lost_writes);
    format!("lost {lost} of {} acknowledged writes{when}", with_commas(totals.acknowledged_writes))
}
