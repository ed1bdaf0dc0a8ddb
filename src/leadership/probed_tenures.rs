//! What probes add to, and take from, the tenures that the logs show.

use super::observation::{Evidence, Fact, Observation};
use super::tenure::Tenure;
use crate::time::{Nanos, SECOND};

/// How far a probe may disagree with a log about one moment: its timeout, and the clocks' error.
const PROBE_SLACK: Nanos = 3 * SECOND;
/// A node that wrongly claims the lead, as a restarted Redis master does, is corrected this soon.
const LONGEST_FALSE_CLAIM: Nanos = 15 * SECOND;

/// Adds the tenures that only probes saw, as when a log is quiet or cut short.
pub(super) fn add(evidence: &Evidence, tenures: &mut Vec<Tenure>) {
    let logged = tenures.len();
    // The index of the tenure in which each node was last probed as the leader.
    let mut leading = evidence.per_node(None::<usize>);
    for (index, seen) in evidence.observations.iter().enumerate() {
        let is_answer = seen.fact.is_probe() && seen.fact != Fact::ProbedSilent;
        if !is_answer && seen.fact != Fact::Exited {
            continue;
        }
        let is_leader = seen.fact == Fact::ProbedLeader;
        if let Some(open) = leading[seen.node] {
            let tenure = &mut tenures[open];
            if is_leader && seen.term == tenure.term {
                continue;
            }
            // A new term alone does not end a logged tenure: a reply can be torn, with the role
            // from before a step-down and the term from after.
            if tenure.end.is_none() && (open >= logged || !is_leader) {
                tenure.close(index, seen);
            }
        }
        leading[seen.node] = is_leader.then(|| find_or_open(evidence, tenures, logged, index));
    }
    let mut probed = tenures.split_off(logged);
    tenures.retain(|tenure| !merge_step_down(evidence, tenure, &mut probed));
    tenures.append(&mut probed);
}

/// The index of the tenure that the probe at `index` saw. The first `logged` tenures are from logs.
fn find_or_open(
    evidence: &Evidence,
    tenures: &mut Vec<Tenure>,
    logged: usize,
    index: usize,
) -> usize {
    let probe = &evidence.observations[index];
    if let Some(nearest) = nearest_logged(evidence, &tenures[..logged], probe) {
        return nearest;
    }
    if let Some(late) = logged_late(evidence, &tenures[..logged], index) {
        tenures[late].start = Some(probe.time);
        return late;
    }
    tenures.push(Tenure::open(index, probe.node, probe));
    tenures.len() - 1
}

/// The index of the logged tenure that covers `probe`, preferring one that began before it.
fn nearest_logged(evidence: &Evidence, logged: &[Tenure], probe: &Observation) -> Option<usize> {
    let covers_probe = |tenure: &Tenure| {
        let had_begun = tenure.opening(evidence).fact == Fact::FoundLeading
            || tenure.start.is_some_and(|start| start - PROBE_SLACK <= probe.time);
        let had_not_ended = tenure.end.is_none_or(|end| probe.time <= end + PROBE_SLACK);
        tenure.node == probe.node && had_begun && had_not_ended
    };
    (0..logged.len()).filter(|&index| covers_probe(&logged[index])).min_by_key(|&index| {
        let start = logged[index].start.unwrap_or_default();
        (start > probe.time, (probe.time - start).abs())
    })
}

/// A quiet log shows a tenure only by its end. If probes saw a tenure end at that time, this gives
/// the probed tenure the logged end, and returns true.
fn merge_step_down(evidence: &Evidence, logged: &Tenure, probed: &mut [Tenure]) -> bool {
    if logged.start.is_some() {
        return false;
    }
    let is_same = |tenure: &&mut Tenure| {
        let ends_near =
            tenure.end.zip(logged.end).is_some_and(|(a, b)| (a - b).abs() <= PROBE_SLACK);
        let is_unmerged = tenure.closing(evidence).is_some_and(|closing| closing.fact.is_probe());
        tenure.node == logged.node && ends_near && is_unmerged && tenure.start <= logged.end
    };
    let Some(tenure) = probed.iter_mut().find(is_same) else { return false };
    tenure.end = logged.end;
    tenure.closed_by = logged.closed_by;
    true
}

/// The index of the logged tenure that the probe at `index` saw before its line was written.
///
/// Some servers answer as the leader at once, and log it only when they have taken office. It is
/// the same tenure if the node's next news, other than more such probes, is that line.
fn logged_late(evidence: &Evidence, logged: &[Tenure], index: usize) -> Option<usize> {
    let probe = &evidence.observations[index];
    let is_news = |seen: &Observation| match seen.fact {
        Fact::Won => true,
        Fact::ProbedFollower | Fact::ProbedCandidate | Fact::Exited | Fact::Stopping => {
            seen.node == probe.node
        }
        _ => seen.node == probe.node && seen.stepped_down,
    };
    let next = index + evidence.observations[index..].iter().position(is_news)?;
    logged.iter().position(|tenure| {
        let is_same_term = tenure.term.zip(probe.term).is_none_or(|(won, probed)| won == probed);
        tenure.opened_by as usize == next && tenure.node == probe.node && is_same_term
    })
}

/// Drops the tenures of nodes that claimed the lead while the true leader carried on.
///
/// A server that restarts may take itself for the leader until it hears otherwise. That is no
/// election, and nobody lost anything.
pub(super) fn drop_false_claims(evidence: &Evidence, tenures: &mut Vec<Tenure>) {
    if !evidence.observations.iter().any(|seen| seen.fact.is_probe()) {
        return;
    }
    let all = tenures.clone();
    tenures.retain(|claim| !all.iter().any(|leader| outlasts(evidence, leader, claim, &all)));
}

/// Whether `leader` held the lead before, during and well after `claim`.
fn outlasts(evidence: &Evidence, leader: &Tenure, claim: &Tenure, all: &[Tenure]) -> bool {
    let Some(claimed) = claim.start else { return false };
    let Some(withdrawn) = claim.end else { return false };
    let well_after = withdrawn.saturating_add(PROBE_SLACK);
    let surrounds = leader.start < Some(claimed) && leader.end.is_none_or(|end| end > well_after);
    // Terms settle it where there are any: a newer one is an election, and two logged wins of
    // one term are a violation that must stay in view.
    let is_election = claim
        .term
        .zip(leader.term)
        .is_some_and(|(claimed, held)| claimed > held || claim.opening(evidence).fact == Fact::Won);
    if !surrounds || is_election || leader.node == claim.node {
        return false;
    }
    // A leader that is paused or cut off may still think that it leads. Then it leaves probes
    // unanswered, or another election follows the claim.
    let is_probed = |seen: &&Observation| seen.node == leader.node && seen.fact.is_probe();
    let latest_probe = evidence.during(Nanos::MIN..=withdrawn).iter().rfind(is_probed);
    let answers_as_leader = latest_probe.is_some_and(|seen| seen.fact == Fact::ProbedLeader);
    let is_followed_by_election =
        all.iter().any(|next| next.start > Some(claimed) && next.start <= Some(well_after));
    let was_brief = withdrawn - claimed <= LONGEST_FALSE_CLAIM;
    answers_as_leader && was_brief && !is_followed_by_election
}
