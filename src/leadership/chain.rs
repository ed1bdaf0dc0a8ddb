//! The chain of evidence for a loss: its steps in plain words, each with its log line.

use std::collections::BTreeMap;

use serde::Serialize;

use super::loss_context::LossContext;
use super::observation::{Citation, Evidence, Fact, Observation};
use super::signal::{Signal, SignalGroup};
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND};
use crate::words::{counted, format_duration};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct EvidenceStep {
    pub time: Nanos,
    pub text: String,
    /// None for what the controller did or saw.
    pub source: Option<Citation>,
}

impl EvidenceStep {
    /// Ends `sentence` with the observation's magnitude, if it has one, and a full stop.
    pub(super) fn of(evidence: &Evidence, seen: &Observation, sentence: &str) -> EvidenceStep {
        let text = match evidence.detail(seen).and_then(|detail| detail.magnitude) {
            Some(magnitude) => format!("{sentence} ({magnitude})."),
            None => format!("{sentence}."),
        };
        EvidenceStep { time: seen.time, text, source: evidence.citation(seen) }
    }

    pub(super) fn of_signal(evidence: &Evidence, signal: &Signal) -> EvidenceStep {
        EvidenceStep::of(evidence, signal.seen, &signal.sentence(evidence))
    }
}

/// What happened between the previous loss and this one, in no particular order.
pub(super) fn lead_up(loss: &LossContext, suspect: Option<NodeId>) -> Vec<EvidenceStep> {
    let mut steps = Vec::new();
    match suspect {
        Some(suspect) if suspect == loss.tenure.node => steps.extend(unreached_peers(loss)),
        Some(suspect) => {
            steps.extend(faults_on_suspect(loss, suspect));
            steps.extend(absence(loss, suspect));
            steps.extend(failed_campaigns(loss, suspect));
        }
        None => {}
    }
    steps
}

/// The loss itself.
pub(super) fn step_down(loss: &LossContext) -> EvidenceStep {
    let evidence = loss.evidence;
    let leader = evidence.name(loss.tenure.node);
    let after = match loss.tenure.length() {
        Some(length) => format!(" after leading for {}", format_duration(length)),
        None => String::new(),
    };
    let Some(seen) = loss.tenure.closing(evidence) else {
        let text = format!("{leader} was replaced{after}; its own log does not say why.");
        return EvidenceStep { time: loss.time, text, source: None };
    };
    let peer = seen.peer.map_or("another node", |peer| evidence.name(peer));
    let what = match seen.fact {
        Fact::OutrankedByNonvoter => {
            format!("met a newer term at the non-voter {peer}, and stepped down")
        }
        Fact::Outranked | Fact::SawNewerTerm | Fact::SawNewerLeader => {
            let term = seen.term.map_or("a newer term".to_owned(), |term| format!("term {term}"));
            format!("met {term} at {peer}, and stepped down")
        }
        Fact::LostQuorum => "heard from no majority of the voters, and stepped down".to_owned(),
        Fact::Exited | Fact::Stopping => "stopped".to_owned(),
        Fact::Started => "started again with no sign of a shutdown".to_owned(),
        // Any other fact shows only that the node no longer leads.
        _ => "stepped down".to_owned(),
    };
    EvidenceStep::of(evidence, seen, &format!("{leader} {what}{after}"))
}

/// The next election, and the suspect's promotion under its winner.
pub(super) fn aftermath(loss: &LossContext, suspect: Option<NodeId>) -> Vec<EvidenceStep> {
    let evidence = loss.evidence;
    let Some(next) = loss.next_tenure else { return Vec::new() };
    let Some(won) = next.start else { return Vec::new() };
    let term = next.term.map_or("the next election".to_owned(), |term| format!("term {term}"));
    let mut sentence = format!("{} won {term}", evidence.name(next.node));
    if won > loss.time {
        sentence += &format!(", after {} without a leader", format_duration(won - loss.time));
    }
    let mut steps = vec![EvidenceStep::of(evidence, next.opening(evidence), &sentence)];

    let during_next = evidence.during(won..=next.end.unwrap_or(Nanos::MAX));
    let is_promotion = |seen: &&Observation| seen.fact == Fact::Promoted && seen.peer == suspect;
    if let Some(suspect) = suspect
        && let Some(seen) = during_next.iter().find(is_promotion)
    {
        let sentence = format!("{} was promoted to a voter again", evidence.name(suspect));
        steps.push(EvidenceStep::of(evidence, seen, &sentence));
    }
    steps
}

/// The leader's last failure to reach each peer.
fn unreached_peers(loss: &LossContext) -> impl Iterator<Item = EvidenceStep> {
    let evidence = loss.evidence;
    let leader = loss.tenure.node;
    evidence.ids().filter_map(move |peer| {
        let seen = loss.lost_contacts_with(peer).filter(|seen| seen.node == leader).last()?;
        let sentence = format!("{} could not reach {}", evidence.name(leader), evidence.name(peer));
        Some(EvidenceStep::of(evidence, seen, &sentence))
    })
}

fn faults_on_suspect(loss: &LossContext, suspect: NodeId) -> Vec<EvidenceStep> {
    let mut steps = Vec::new();
    for fault in loss.faults_on(suspect) {
        for (time, label) in [(Some(fault.start), "Fault"), (fault.restored, "Healed")] {
            if let Some(time) = time.filter(|time| loss.window.contains(time)) {
                let text = format!("{label}: {}.", fault.description);
                steps.push(EvidenceStep { time, text, source: None });
            }
        }
    }
    steps
}

/// A cluster's first moments are full of lost contacts and failed elections, which explain nothing.
fn is_after_start_up(loss: &LossContext, seen: &Observation) -> bool {
    !loss.is_first_tenure || loss.tenure.start.is_none_or(|start| seen.time > start)
}

/// How the suspect left the cluster and came back.
fn absence(loss: &LossContext, suspect: NodeId) -> Vec<EvidenceStep> {
    let about_suspect = |fact: Fact| {
        let observations = loss.observations.iter();
        observations.filter(move |seen| seen.fact == fact && seen.peer == Some(suspect))
    };
    let is_settled = |seen: &&Observation| is_after_start_up(loss, seen);
    let lost = about_suspect(Fact::LostContact).find(is_settled);
    let is_a_return = |seen: &&Observation| match lost {
        Some(lost) => lost.time < seen.time,
        // A log that begins within the tenure may begin after the suspect was lost.
        None => loss.tenure.start.is_none(),
    };
    let returned = about_suspect(Fact::RegainedContact).rfind(is_settled).filter(is_a_return);
    let removed = about_suspect(Fact::Removed).next_back();
    let added = about_suspect(Fact::AddedNonvoter).rfind(is_settled);
    let refused = about_suspect(Fact::RefusedNonvoter).next_back();
    let is_start = |seen: &&Observation| seen.fact == Fact::Started && seen.node == suspect;
    let started = loss.observations.iter().filter(is_start).rfind(is_settled);

    let name = loss.evidence.name(suspect);
    let events = [
        (lost, format!("lost contact with {name}")),
        (removed, format!("removed {name} from the cluster")),
        (returned, format!("saw {name} again")),
        (added, format!("added {name} back as a non-voter")),
        (refused, format!("refused {name} a vote, as it is not a voter")),
        (started, "started".to_owned()),
    ];
    let step = |(seen, what): (Option<&Observation>, String)| {
        let seen = seen?;
        let sentence = format!("{} {what}", loss.evidence.name(seen.node));
        Some(EvidenceStep::of(loss.evidence, seen, &sentence))
    };
    events.into_iter().filter_map(step).collect()
}

fn failed_campaigns(loss: &LossContext, suspect: NodeId) -> Option<EvidenceStep> {
    let is_campaign = |seen: &&Observation| {
        seen.fact == Fact::Campaigned && seen.node == suspect && is_after_start_up(loss, seen)
    };
    let last = loss.observations.iter().rfind(is_campaign)?;
    let count = loss.observations.iter().filter(is_campaign).count();
    let elections = counted(count, "election", "elections");
    let mut sentence = format!("{} had called {elections} in vain", loss.evidence.name(suspect));
    if let Some(term) = last.term {
        sentence += &format!(", which inflated its term to {term}");
    }
    if let Some(term) = loss.tenure.term {
        sentence += &format!(" while the cluster's was {term}");
    }
    Some(EvidenceStep::of(loss.evidence, last, &sentence))
}

/// For each node and each signal that it logged just before the loss, the longest line. These are
/// for the reader to weigh where no cause fits.
pub(super) fn last_signals(loss: &LossContext) -> Vec<EvidenceStep> {
    const REACH: Nanos = 10 * SECOND;
    let recent = loss.evidence.during((loss.time - REACH).max(*loss.window.start())..=loss.time);
    let signals = recent.iter().filter(|seen| seen.fact == Fact::Signal);
    let mut longest = BTreeMap::new();
    for signal in signals.filter_map(|seen| Signal::of(loss.evidence, seen)) {
        let entry = longest.entry((signal.seen.node, signal.name)).or_insert(signal);
        if signal.duration >= entry.duration {
            *entry = signal;
        }
    }
    let troubles = longest.values().filter(|signal| signal.group() != SignalGroup::Settings);
    troubles.map(|signal| EvidenceStep::of_signal(loss.evidence, signal)).collect()
}
