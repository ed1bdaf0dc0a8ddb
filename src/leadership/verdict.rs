//! The stability verdict, with its reasons and warnings.

use super::limits::Severity;
use super::{Flap, Limits, MAX_DIAGNOSES, Outlook, Run, Timeline, loss, tenure};
use crate::checker::Verdict;
use crate::history::event::{Nanos, SECOND, counted, nanos, spoken};

/// A stall explains only the losses that come this soon after it.
const STALL_REACH: Nanos = 3 * SECOND;
/// More findings of one kind are only counted.
const MAX_LISTED: usize = 10;

#[derive(Default)]
struct Findings {
    reasons: Vec<(Verdict, String)>,
    warnings: Vec<String>,
}

pub(super) fn judge(timeline: &mut Timeline, limits: &Limits, run: Option<&Run>) {
    let mut found = Findings::default();
    double_wins(timeline, &mut found);
    flaps(timeline, limits, run, &mut found);
    lone_losses(timeline, &mut found);
    recovery(timeline, limits, &mut found);
    if run.is_some() {
        unlogged(timeline, &mut found);
    }
    if timeline.tenures.is_empty() {
        let advice = if run.is_some() { "" } else { " Add the logs of the other servers." };
        found.reasons.push((
            Verdict::Unknown,
            format!("No leader was seen at any time, so there is nothing to judge.{advice}"),
        ));
    }
    found.reasons.sort_by_key(|(verdict, _)| *verdict != Verdict::Fail);
    timeline.verdict = found.reasons.first().map_or(Verdict::Pass, |(verdict, _)| *verdict);
    timeline.reasons = found.reasons.into_iter().map(|(_, reason)| reason).collect();
    timeline.warnings = found.warnings;
}

fn double_wins(timeline: &Timeline, found: &mut Findings) {
    let evidence = &timeline.evidence;
    for (first, second) in
        tenure::double_wins(evidence, &timeline.tenures).into_iter().take(MAX_LISTED)
    {
        let [a, b] = [first, second].map(|tenure| {
            let place = evidence
                .source(tenure.opening(evidence))
                .map(|at| format!(" ({}:{})", at.file, at.line));
            format!("{}{}", evidence.name(tenure.node), place.unwrap_or_default())
        });
        let term = first.term.map_or(0, u32::from);
        let reason =
            format!("Two leaders in one term: {a} and {b} each logged that it won term {term}.");
        found.reasons.push((Verdict::Fail, reason));
    }
}

fn flaps(timeline: &Timeline, limits: &Limits, run: Option<&Run>, found: &mut Findings) {
    let mut listed = [0; 3];
    for flap in &timeline.flaps {
        let verdict = match limits.flaps {
            Severity::Warn => Verdict::Pass,
            Severity::Fail
                if run.is_some_and(|run| stalls_explain(timeline, flap, limits, run)) =>
            {
                Verdict::Unknown
            }
            Severity::Fail => Verdict::Fail,
        };
        listed[verdict as usize] += 1;
        if listed[verdict as usize] > MAX_LISTED {
            continue;
        }
        let said = format!(
            "The leader flapped: {} in {}. {}",
            counted(
                flap.losses,
                if run.is_some() { "needless loss" } else { "unexplained loss" },
                losses_word(run)
            ),
            spoken(flap.end - flap.start),
            flap.pattern.summary(flap.suspect.map(|node| timeline.evidence.name(node)), true)
        );
        match verdict {
            Verdict::Pass => found.warnings.push(said),
            Verdict::Fail => found.reasons.push((verdict, said)),
            Verdict::Unknown => found.reasons.push((
                verdict,
                format!("{said} But a host or the controller stalled at those times, which explains it. Run again on a quieter machine."),
            )),
        }
    }
    if listed.iter().any(|&count| count > MAX_LISTED) {
        found.warnings.push(format!("There are {} flaps in all.", timeline.flaps.len()));
    }
}

fn losses_word(run: Option<&Run>) -> &'static str {
    if run.is_some() { "needless losses" } else { "unexplained losses" }
}

/// Whether no flap is left once the losses that follow a stall are set aside.
fn stalls_explain(timeline: &Timeline, flap: &Flap, limits: &Limits, run: &Run) -> bool {
    let stalled = |time: &Nanos| {
        run.stalls.iter().any(|stall| (stall.start..=stall.end + STALL_REACH).contains(time))
    };
    let losses = timeline
        .tenures
        .iter()
        .filter(|tenure| tenure.is_needless())
        .filter_map(|tenure| tenure.end);
    let mut rest: Vec<Nanos> =
        losses.filter(|&time| flap.covers(time) && !stalled(&time)).collect();
    rest.sort_unstable();
    loss::flaps(rest.into_iter(), limits).is_empty()
}

fn lone_losses(timeline: &Timeline, found: &mut Findings) {
    let kind = if timeline.outlook.is_some() { "A needless" } else { "An unexplained" };
    for diagnosis in timeline.lone_losses().take(MAX_LISTED) {
        found
            .warnings
            .push(format!("{kind} loss of leadership: {} {}", diagnosis.event, diagnosis.summary));
    }
    let needless = timeline.needless_losses();
    let alone = needless - timeline.flaps.iter().map(|flap| flap.losses).sum::<usize>();
    if alone > timeline.lone_losses().take(MAX_LISTED).count() {
        found
            .warnings
            .push(format!("There are {} outside flaps in all.", counted(alone, "loss", "losses")));
    }
    if needless > MAX_DIAGNOSES {
        found.warnings.push(format!(
            "Only the first {MAX_DIAGNOSES} losses and flaps have their evidence listed."
        ));
    }
}

/// Probes alone see no leader at all in a storm, so they cannot vouch for stability.
fn unlogged(timeline: &Timeline, found: &mut Findings) {
    let evidence = &timeline.evidence;
    if let Some(tenure) =
        timeline.tenures.iter().find(|tenure| tenure.opening(evidence).fact.is_probe())
    {
        let reason = format!(
            "{} led, but its log does not show the election, so short tenures may have been missed. The servers must log at level INFO or finer.",
            evidence.name(tenure.node)
        );
        found.reasons.push((Verdict::Unknown, reason));
    }
}

fn recovery(timeline: &Timeline, limits: &Limits, found: &mut Findings) {
    let (settle, within) = (spoken(nanos(limits.settle)), spoken(nanos(limits.recover_within)));
    found.reasons.extend(match &timeline.outlook {
        None | Some(Outlook::Recovered) => None,
        Some(Outlook::Pending) => Some((
            Verdict::Unknown,
            format!("The run ended before every node had named one leader for {settle} after the last heal."),
        )),
        Some(Outlook::Overdue) => Some((
            Verdict::Fail,
            format!("The cluster did not recover: within {within} of the last heal its nodes never began to name one leader for {settle} unbroken."),
        )),
        Some(Outlook::Unobserved(nodes)) => {
            let names: Vec<&str> = nodes.iter().map(|&node| timeline.evidence.name(node)).collect();
            Some((Verdict::Unknown, format!("Recovery could not be seen, because {} left probes unanswered.", names.join(" and "))))
        }
    });
}
