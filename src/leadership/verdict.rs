//! The stability verdict, with its reasons and warnings.

use super::limits::Severity;
use super::loss::ForcedLosses;
use super::{Flap, Limits, MAX_DIAGNOSES, NodeId, Outlook, Run, Timeline, flap, last_win, tenure};
use crate::checker::Verdict;
use crate::time::{Nanos, SECOND, nanos};
use crate::words::{counted, format_duration, listed};

/// A stall explains only the losses that come this soon after it.
const STALL_REACH: Nanos = 3 * SECOND;
/// More findings of one kind are only counted.
const MAX_LISTED: usize = 10;
/// One fault explains the loss of the leader that it finds, and perhaps of the next.
const MANY_FORCED_LOSSES: usize = 3;
pub(super) const REPEATED_LOSSES: &str = "repeated-losses";

/// A reason or a warning. In JSON it is its text.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// `pass` for a warning.
    pub verdict: Verdict,
    pub kind: &'static str,
    pub time: Option<Nanos>,
    pub text: String,
}

impl serde::Serialize for Note {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Default)]
struct Findings(Vec<Note>);

impl Findings {
    fn add(&mut self, verdict: Verdict, kind: &'static str, time: Option<Nanos>, text: String) {
        self.0.push(Note { verdict, kind, time, text });
    }
}

pub(super) fn judge(
    timeline: &mut Timeline,
    limits: &Limits,
    run: Option<&Run>,
    forced: &ForcedLosses,
) {
    let mut found = Findings::default();
    double_wins(timeline, &mut found);
    flaps(timeline, limits, run, &mut found);
    lone_losses(timeline, &mut found);
    recovery(timeline, limits, &mut found);
    if let Some(run) = run {
        many_forced_losses(forced, limits, run, &mut found);
        unlogged(timeline, run, &mut found);
        silent_logs(run, &mut found);
    }
    if timeline.tenures.is_empty() && timeline.has_leader {
        let advice = if run.is_some() { "" } else { " Add the logs of the other servers." };
        let text = format!("No leader was seen at any time, so there is nothing to judge.{advice}");
        found.add(Verdict::Unknown, "no-leader", None, text);
    }
    found.0.into_iter().for_each(|note| timeline.add_note(note));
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
        found.add(Verdict::Fail, "two-leaders", second.start, reason);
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
            format_duration(flap.end - flap.start),
            flap.pattern.summary(flap.suspect.map(|node| timeline.evidence.name(node)), true)
        );
        let stalled = " But a host or the controller stalled at those times, which explains it. Run again on a quieter machine.";
        found.add(
            verdict,
            "flap",
            Some(flap.start),
            said + if verdict == Verdict::Unknown { stalled } else { "" },
        );
    }
    if listed.iter().any(|&count| count > MAX_LISTED) {
        found.add(
            Verdict::Pass,
            "flap",
            None,
            format!("There are {} flaps in all.", timeline.flaps.len()),
        );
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
    flap::find(&rest, last_win(&timeline.tenures), limits).is_empty()
}

/// Leaders that fall one after another under one fault are worth knowing of, though each is excused.
fn many_forced_losses(forced: &ForcedLosses, limits: &Limits, run: &Run, found: &mut Findings) {
    let many = forced.iter().filter(|(_, losses)| losses.len() >= MANY_FORCED_LOSSES);
    for (&place, losses) in many.take(MAX_LISTED) {
        let fault = &run.faults[place];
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
        found.add(verdict, REPEATED_LOSSES, Some(first), text);
    }
}

fn lone_losses(timeline: &Timeline, found: &mut Findings) {
    let kind = if timeline.outlook.is_some() { "A needless" } else { "An unexplained" };
    let mut warn = |time, text| found.add(Verdict::Pass, "needless-loss", time, text);
    for diagnosis in timeline.lone_losses().take(MAX_LISTED) {
        let text = format!("{kind} loss of leadership: {} {}", diagnosis.event, diagnosis.summary);
        warn(Some(diagnosis.time), text);
    }
    let needless = timeline.needless_losses();
    let alone = needless - timeline.flaps.iter().map(|flap| flap.losses).sum::<usize>();
    if alone > timeline.lone_losses().take(MAX_LISTED).count() {
        warn(None, format!("There are {} outside flaps in all.", counted(alone, "loss", "losses")));
    }
    if needless > MAX_DIAGNOSES {
        warn(
            None,
            format!("Only the first {MAX_DIAGNOSES} losses and flaps have their evidence listed."),
        );
    }
}

/// Probes alone see no leader at all in a storm, so they cannot vouch for stability.
fn unlogged(timeline: &Timeline, run: &Run, found: &mut Findings) {
    let evidence = &timeline.evidence;
    let probed = timeline.tenures.iter().find(|tenure| tenure.opening(evidence).fact.is_probe());
    let Some(tenure) = probed else { return };
    let (verdict, remedy) = match run.logs.knows_wins {
        true => (Verdict::Unknown, "The servers must log at level INFO or finer."),
        false => (Verdict::Pass, "Give the system's file a [[log]] pattern that means \"won\"."),
    };
    let name = evidence.name(tenure.node);
    let text = format!(
        "{name} led, but its log does not show the election, so short tenures may have been missed. {remedy}"
    );
    found.add(verdict, "unlogged-election", tenure.start, text);
}

/// A node whose log is empty may have led between two probes.
fn silent_logs(run: &Run, found: &mut Findings) {
    if run.has_leader && run.logs.knows_wins && !run.logs.silent_nodes.is_empty() {
        let text = format!(
            "Nothing was read from the log of {}, so short tenures may have been missed. Have every server log to its standard output, at level INFO or finer.",
            listed(&run.logs.silent_nodes)
        );
        found.add(Verdict::Pass, "unlogged-election", None, text);
    }
}

fn recovery(timeline: &Timeline, limits: &Limits, found: &mut Findings) {
    let settle = format_duration(nanos(limits.settle));
    let within = format_duration(nanos(limits.recover_within));
    let names = |nodes: &[NodeId]| {
        listed(&nodes.iter().map(|&node| timeline.evidence.name(node)).collect::<Vec<_>>())
    };
    let (verdict, text) = match &timeline.outlook {
        None | Some(Outlook::Recovered) => return,
        Some(Outlook::Unobserved(nodes)) => (
            Verdict::Unknown,
            format!("Recovery could not be seen, because {} left probes unanswered.", names(nodes)),
        ),
        Some(Outlook::Pending) => {
            let state = if timeline.has_leader { "named one leader" } else { "been ready" };
            let text = format!(
                "The run ended before every node had {state} for {settle} after the last heal."
            );
            (Verdict::Unknown, text)
        }
        Some(Outlook::NeverReady(nodes)) => (
            Verdict::Fail,
            format!(
                "The cluster did not recover: {} never became ready within {within} of the last heal.",
                names(nodes)
            ),
        ),
        Some(Outlook::Overdue) => {
            let state = if timeline.has_leader { "name one leader" } else { "be ready together" };
            let text = format!(
                "The cluster did not recover: within {within} of the last heal its nodes never began to {state} for {settle} unbroken."
            );
            (Verdict::Fail, text)
        }
    };
    let last_heal = timeline.recoveries.iter().map(|recovery| recovery.healed).max();
    found.add(verdict, "no-recovery", last_heal, text);
}
