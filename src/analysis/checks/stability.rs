//! The check `stability`: the cluster keeps its leader unless a fault forces it out, and recovers
//! after the last heal. The module `leadership` does the judging.

use anyhow::Result;
use serde_json::{Value, json};

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::check_report::CheckReport;
use crate::analysis::finding::{Finding, STABILITY};
use crate::analysis::system::SystemAnalysis;
use crate::checker::Verdict;
use crate::leadership::Timeline;
use crate::words::{counted, format_duration};

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let timeline = &input.system.timeline;
    let notes = timeline.reasons.iter().chain(&timeline.warnings);
    let findings =
        notes.map(|note| Finding::new(note.verdict.into(), note.kind, note.time, &note.text));

    let mut report = CheckReport {
        name: STABILITY,
        verdict: None,
        summary: "no verdict, since this system has no leader".to_owned(),
        // Even a system without a leader can fail to recover.
        failure: failure_phrase(timeline).map(String::from),
        details: Value::Null,
    };
    if timeline.has_leader {
        report.verdict = Some(timeline.verdict);
        report.summary = leadership_summary(timeline);
        report.details = details(input.system);
    }
    Ok(CheckOutput { findings: findings.collect(), report: Some(report) })
}

/// `3 elections won, 2 losses (1 needless), 2.1 s without a leader`
pub(crate) fn leadership_summary(timeline: &Timeline) -> String {
    let elections = counted(timeline.elections(), "election", "elections");
    let losses = counted(timeline.losses(), "loss", "losses");
    let mut summary = format!("{elections} won, {losses}");
    if timeline.losses() > 0 {
        // Logs alone do not say which faults there were, so they cannot show a loss to be needless.
        let is_of_a_run = timeline.outlook.is_some();
        let kind = if is_of_a_run { "needless" } else { "unplanned" };
        summary += &format!(" ({} {kind})", timeline.needless_losses());
    }
    let leaderless = timeline.time_without_leader();
    if leaderless > 0 {
        summary += &format!(", {} without a leader", format_duration(leaderless));
    }
    if !timeline.saw_every_election {
        summary += "; short tenures may have been missed";
    }
    summary
}

fn failure_phrase(timeline: &Timeline) -> Option<&'static str> {
    let failures: Vec<_> =
        timeline.reasons.iter().filter(|note| note.verdict == Verdict::Fail).collect();
    if failures.is_empty() {
        None
    } else if failures.iter().all(|note| note.kind == "no-recovery") {
        Some("did not recover")
    } else {
        Some("did not keep a stable leader")
    }
}

/// What `keelhaul timeline --json` prints, with the spans in which no write succeeded.
fn details(system: &SystemAnalysis) -> Value {
    let mut details = json!(system.timeline);
    let gaps = system.traffic.write_gaps.iter();
    details["write_gaps"] = gaps.map(|gap| json!({"start": gap.start, "end": gap.end})).collect();
    details
}
