//! The stability verdict, with its reasons and warnings.

use super::diagnosis::Flap;
use super::explanation::cause_sentences;
use super::input::RunContext;
use super::limits::{Limits, Severity};
use super::loss::ForcedLosses;
use super::note::{Note, REPEATED_LOSSES};
use super::recovery::Outlook;
use super::tenure::Tenure;
use super::timeline::{MAX_DIAGNOSES, Timeline};
use super::{flap, tenure};
use crate::checker::Verdict;
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND, nanos};
use crate::words::{counted, format_duration, listed};

/// A stall explains only the losses that come this soon after it.
const STALL_REACH: Nanos = 3 * SECOND;
/// More notes of one kind are only counted.
const MAX_LISTED: usize = 10;
/// One fault explains the loss of the leader that it finds, and perhaps of the next.
const MANY_FORCED_LOSSES: usize = 3;

/// Adds the timeline's notes, which set its verdict.
pub(super) fn judge(
    timeline: &mut Timeline,
    limits: &Limits,
    run: Option<&RunContext>,
    forced: &ForcedLosses,
) {
    let mut notes = double_wins(timeline);
    notes.extend(flaps(timeline, limits, run));
    notes.extend(lone_losses(timeline, run));
    notes.extend(planned_losses_with_a_cause(timeline, run));
    notes.extend(failed_recovery(timeline, limits));
    if let Some(run) = run {
        notes.extend(many_forced_losses(forced, limits, run));
        notes.extend(unlogged_election(timeline, run));
        notes.extend(silent_logs(run));
    }
    notes.extend(no_leader(timeline, run));
    for note in notes {
        timeline.add_note(note);
    }
}

fn warning(kind: &'static str, time: Option<Nanos>, text: String) -> Note {
    Note { verdict: Verdict::Pass, kind, time, text }
}

fn double_wins(timeline: &Timeline) -> Vec<Note> {
    let evidence = &timeline.evidence;
    let winner = |tenure: &Tenure| {
        let name = evidence.name(tenure.node);
        match evidence.citation(tenure.opening(evidence)) {
            Some(citation) => format!("{name} ({}:{})", citation.file, citation.line),
            None => name.to_owned(),
        }
    };
    let note = |(first, second): (&Tenure, &Tenure)| {
        let text = format!(
            "Two leaders in one term: {} and {} each logged that it won term {}.",
            winner(first),
            winner(second),
            first.term.map_or(0, u32::from)
        );
        Note { verdict: Verdict::Fail, kind: "two-leaders", time: second.start, text }
    };
    let pairs = tenure::double_wins(evidence, &timeline.tenures);
    pairs.into_iter().take(MAX_LISTED).map(note).collect()
}

/// The first flaps of each verdict, and the number of flaps if some were left out.
fn flaps(timeline: &Timeline, limits: &Limits, run: Option<&RunContext>) -> Vec<Note> {
    let adjective = if run.is_some() { "needless" } else { "unplanned" };
    let mut notes: Vec<Note> = Vec::new();
    for flap in &timeline.flaps {
        let is_explained = || run.is_some_and(|run| stalls_explain(timeline, flap, limits, run));
        let verdict = match limits.flaps {
            Severity::Warn => Verdict::Pass,
            Severity::Fail if is_explained() => Verdict::Unknown,
            Severity::Fail => Verdict::Fail,
        };
        if notes.iter().filter(|note| note.verdict == verdict).count() == MAX_LISTED {
            continue;
        }
        let mut text = format!(
            "The leader flapped: {} in {}. {}",
            counted(flap.losses, &format!("{adjective} loss"), &format!("{adjective} losses")),
            format_duration(flap.end - flap.start),
            flap.summary(&timeline.evidence)
        );
        if verdict == Verdict::Unknown {
            text += " But a host or the controller stalled at those times, which explains it. \
                     Run again on a quieter machine.";
        }
        notes.push(Note { verdict, kind: "flap", time: Some(flap.start), text });
    }
    let total = timeline.flaps.len();
    if notes.len() < total {
        notes.push(warning("flap", None, format!("There are {total} flaps in all.")));
    }
    notes
}

/// Whether no flap is left once the losses that follow a stall are set aside.
fn stalls_explain(timeline: &Timeline, flap: &Flap, limits: &Limits, run: &RunContext) -> bool {
    let follows_stall = |time: Nanos| {
        run.stalls.iter().any(|stall| (stall.start..=stall.end + STALL_REACH).contains(&time))
    };
    let needless = timeline.tenures.iter().filter(|tenure| tenure.is_needless());
    let mut remaining: Vec<Nanos> = needless
        .filter_map(|tenure| tenure.end)
        .filter(|&time| flap.covers(time) && !follows_stall(time))
        .collect();
    remaining.sort_unstable();
    flap::find(&remaining, tenure::last_win(&timeline.tenures), limits).is_empty()
}

/// Each loss that a fault forced is excused, but many under one fault are worth knowing of.
fn many_forced_losses(forced: &ForcedLosses, limits: &Limits, run: &RunContext) -> Vec<Note> {
    let note = |(&fault, losses): (&usize, &Vec<Nanos>)| {
        let fault = &run.faults[fault];
        let first = losses.iter().copied().min().unwrap_or_default();
        let last = losses.iter().copied().max().unwrap_or_default();
        let mut text = format!(
            "The lead was lost {} times in {} under the one fault \"{}\".",
            losses.len(),
            format_duration(last - first),
            fault.description
        );
        let mut verdict = Verdict::Pass;
        if fault.effect.is_of_unknown_size() && limits.flaps == Severity::Fail {
            text += " The bundle does not say how large that fault was, so this may be a flap.";
            verdict = Verdict::Unknown;
        }
        Note { verdict, kind: REPEATED_LOSSES, time: Some(first), text }
    };
    let many = forced.iter().filter(|(_, losses)| losses.len() >= MANY_FORCED_LOSSES);
    many.take(MAX_LISTED).map(note).collect()
}

fn lone_losses(timeline: &Timeline, run: Option<&RunContext>) -> Vec<Note> {
    const KIND: &str = "needless-loss";
    let opening = if run.is_some() { "A needless" } else { "An unplanned" };
    let mut notes = Vec::new();
    for loss in timeline.lone_losses().take(MAX_LISTED) {
        let text = format!("{opening} loss of leadership: {} {}", loss.event, loss.summary);
        notes.push(warning(KIND, Some(loss.time), text));
    }
    let needless = timeline.needless_losses();
    let in_flaps: usize = timeline.flaps.iter().map(|flap| flap.losses).sum();
    if needless - in_flaps > notes.len() {
        let losses = counted(needless - in_flaps, "loss", "losses");
        notes.push(warning(KIND, None, format!("There are {losses} outside flaps in all.")));
    }
    if needless > MAX_DIAGNOSES {
        let text =
            format!("Only the first {MAX_DIAGNOSES} losses and flaps have their evidence listed.");
        notes.push(warning(KIND, None, text));
    }
    notes
}

/// In logs alone, every orderly stop excuses its loss. But stops that keep coming are worth knowing
/// of, and no other note would tell of them.
fn planned_losses_with_a_cause(timeline: &Timeline, run: Option<&RunContext>) -> Option<Note> {
    if run.is_some() || timeline.needless_losses() > 0 {
        return None;
    }
    let why = cause_sentences(&timeline.causes)?;
    let text = format!("Each loss followed an orderly stop, but the stops keep coming. {why}");
    Some(warning(REPEATED_LOSSES, None, text))
}

/// Probes alone see no leader at all in a storm, so they cannot vouch for stability.
fn unlogged_election(timeline: &Timeline, run: &RunContext) -> Option<Note> {
    let evidence = &timeline.evidence;
    let tenure = timeline.tenures.iter().find(|tenure| tenure.opening(evidence).fact.is_probe())?;
    let (verdict, remedy) = match run.logs.knows_wins {
        true => (Verdict::Unknown, "The servers must log at level INFO or finer."),
        false => (Verdict::Pass, "Give the system's file a [[log]] pattern that means \"won\"."),
    };
    let text = format!(
        "{} led, but its log does not show the election, so short tenures may have been missed. \
         {remedy}",
        evidence.name(tenure.node)
    );
    Some(Note { verdict, kind: "unlogged-election", time: tenure.start, text })
}

/// A node whose log is empty may have led between two probes.
fn silent_logs(run: &RunContext) -> Option<Note> {
    if !run.has_leader || !run.logs.knows_wins || run.logs.silent_nodes.is_empty() {
        return None;
    }
    let text = format!(
        "Nothing was read from the log of {}, so short tenures may have been missed. Have every \
         server log to its standard output, at level INFO or finer.",
        listed(&run.logs.silent_nodes)
    );
    Some(warning("unlogged-election", None, text))
}

fn no_leader(timeline: &Timeline, run: Option<&RunContext>) -> Option<Note> {
    if !timeline.has_leader || !timeline.tenures.is_empty() {
        return None;
    }
    let advice = if run.is_some() { "" } else { " Add the logs of the other servers." };
    let text = format!("No leader was seen at any time, so there is nothing to judge.{advice}");
    Some(Note { verdict: Verdict::Unknown, kind: "no-leader", time: None, text })
}

fn failed_recovery(timeline: &Timeline, limits: &Limits) -> Option<Note> {
    let settle = format_duration(nanos(limits.settle));
    let within = format_duration(nanos(limits.recover_within));
    let names = |nodes: &[NodeId]| {
        listed(&nodes.iter().map(|&node| timeline.evidence.name(node)).collect::<Vec<_>>())
    };
    let (verdict, text) = match timeline.outlook.as_ref()? {
        Outlook::Recovered => return None,
        Outlook::Unobserved(nodes) => {
            let nodes = names(nodes);
            let text =
                format!("Recovery could not be seen, because {nodes} left probes unanswered.");
            (Verdict::Unknown, text)
        }
        Outlook::Pending => {
            let state = if timeline.has_leader { "named one leader" } else { "been ready" };
            let text = format!(
                "The run ended before every node had {state} for {settle} after the last heal."
            );
            (Verdict::Unknown, text)
        }
        Outlook::NeverReady(nodes) => {
            let text = format!(
                "The cluster did not recover: {} never became ready within {within} of the last \
                 heal.",
                names(nodes)
            );
            (Verdict::Fail, text)
        }
        Outlook::Overdue => {
            let state = if timeline.has_leader { "name one leader" } else { "be ready together" };
            let text = format!(
                "The cluster did not recover: within {within} of the last heal its nodes never \
                 began to {state} for {settle} unbroken."
            );
            (Verdict::Fail, text)
        }
    };
    let last_heal = timeline.recoveries.iter().map(|recovery| recovery.healed).max();
    Some(Note { verdict, kind: "no-recovery", time: last_heal, text })
}
