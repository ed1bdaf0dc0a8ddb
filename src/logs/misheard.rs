//! A line that gives a leader's name garbled, as a paste or a search-and-replace may leave it,
//! must not add a node and an election.

use super::roster::Roster;
use crate::ids::PerNode;
use crate::leadership::{Evidence, Fact, Observation};
use crate::time::{Nanos, SECOND};

/// How long the news of one election takes to reach every node.
const NEWS_SLACK: Nanos = 5 * SECOND;

/// Takes the name out of each report of a leader that no other line names, if the report can be
/// the missing one of an election that other lines show.
pub(super) fn drop_names(evidence: &mut Evidence, roster: &Roster) {
    let mut mentions: PerNode<usize> = roster.entries().map(|_| 0).collect();
    for seen in &evidence.observations {
        for node in [seen.node].into_iter().chain(seen.peer) {
            mentions[node] += 1;
        }
    }
    let names_a_stranger = |seen: &Observation| {
        matches!(seen.fact, Fact::HeardElected | Fact::SawNewerLeader)
            && seen.peer.is_some_and(|peer| mentions[peer] == 1)
    };
    if !evidence.observations.iter().any(names_a_stranger) {
        return;
    }
    evidence.observations.sort_by_key(|seen| seen.time);
    let mut is_garbled: PerNode<bool> = mentions.iter().map(|_| false).collect();
    for report in evidence.observations.iter().filter(|seen| names_a_stranger(seen)) {
        let around = evidence.during(report.time - NEWS_SLACK..=report.time + NEWS_SLACK);
        let is_its_election = |known: &Observation| {
            !names_a_stranger(known) && may_tell_of_one_election(report, known, around)
        };
        if let Some(stranger) = report.peer {
            is_garbled[stranger] = around.iter().any(is_its_election);
        }
    }
    for seen in &mut evidence.observations {
        seen.peer = seen.peer.filter(|&peer| !is_garbled[peer]);
    }
}

/// Whether `known` is a win, or another node's report of one, that `report` may be about too.
fn may_tell_of_one_election(
    report: &Observation,
    known: &Observation,
    around: &[Observation],
) -> bool {
    let winner = match known.fact {
        Fact::Won if known.time <= report.time => Some(known.node),
        Fact::HeardElected if known.node != report.node => known.peer,
        _ => return false,
    };
    if report.term.is_some() && known.term.is_some() {
        return report.term == known.term;
    }
    let mut own_lines = around.iter().filter(|seen| seen.node == report.node);
    if winner == Some(report.node) {
        // A winner's report of itself is not kept, but while it leads it hears of nobody else.
        let since_win = known.time..=report.time;
        return !own_lines.any(|seen| seen.stepped_down && since_win.contains(&seen.time));
    }
    // In a storm one node wins again and again, and each report is about the nearest of those wins.
    let is_about_known = |seen: &Observation| {
        let distance = |other: &Observation| (other.time - seen.time).abs();
        let mut alike = around.iter().filter(|other| other.node == known.node);
        !alike.any(|other| other.fact == known.fact && distance(other) < distance(known))
    };
    let names_winner = |seen: &&Observation| seen.fact == Fact::HeardElected && seen.peer == winner;
    !own_lines.filter(names_winner).any(is_about_known)
}
