//! What probes add to, and take from, the tenures that the logs show.

use super::observation::{Evidence, Fact, Observation};
use super::tenure::Tenure;
use crate::time::{Nanos, SECOND};

/// How far a probe may disagree with a log about one moment: its timeout, and the clocks' error.
const PROBE_SLACK: Nanos = 3 * SECOND;
/// A node that others correct, as Sentinel does a restarted master, is corrected within this time.
const LONGEST_FALSE_CLAIM: Nanos = 15 * SECOND;

/// Adds the tenures that only probes saw, as when a log is quiet or cut short.
pub(super) fn add(evidence: &Evidence, tenures: &mut Vec<Tenure>) {
    let logged = tenures.len();
    let mut leading: Vec<Option<usize>> = vec![None; evidence.nodes.len()];
    for (at, seen) in evidence.observations.iter().enumerate() {
        if !(seen.fact.is_probe() || seen.fact == Fact::Exited) || seen.fact == Fact::ProbedSilent {
            continue;
        }
        let current = &mut leading[seen.node.index()];
        if let Some(open) = current.take() {
            let tenure = &mut tenures[open];
            if seen.fact == Fact::ProbedLeader && seen.term == tenure.term {
                *current = Some(open);
                continue;
            }
            // A reply can be torn, with the role from before a step-down and the term from after.
            if tenure.end.is_none() && (open >= logged || seen.fact != Fact::ProbedLeader) {
                tenure.close(at, seen);
            }
        }
        if seen.fact != Fact::ProbedLeader {
            continue;
        }
        let covers = |tenure: &Tenure| {
            let found = tenure.opening(evidence).fact == Fact::FoundLeading;
            let began = found || tenure.start.is_some_and(|start| start - PROBE_SLACK <= seen.time);
            let lasted = tenure.end.is_none_or(|end| seen.time <= end + PROBE_SLACK);
            tenure.node == seen.node && began && lasted
        };
        let nearest = (0..logged).filter(|&i| covers(&tenures[i])).min_by_key(|&i| {
            let start = tenures[i].start.unwrap_or_default();
            (start > seen.time, (seen.time - start).abs())
        });
        let logged_later = || {
            let late = logged_late(evidence, &tenures[..logged], at)?;
            tenures[late].start = Some(seen.time);
            Some(late)
        };
        *current = nearest.or_else(logged_later).or_else(|| {
            tenures.push(Tenure::open(at, seen.node, seen));
            Some(tenures.len() - 1)
        });
    }
    // A fall that a quiet log showed belongs to the tenure that probes saw end there.
    let mut probed = tenures.split_off(logged);
    tenures.retain(|fall| {
        let same = |tenure: &&mut Tenure| {
            let near = tenure.end.zip(fall.end).is_some_and(|(a, b)| (a - b).abs() <= PROBE_SLACK);
            let unclaimed = tenure.closing(evidence).is_some_and(|closing| closing.fact.is_probe());
            tenure.node == fall.node
                && fall.start.is_none()
                && near
                && unclaimed
                && tenure.start <= fall.end
        };
        let joined = probed
            .iter_mut()
            .find(same)
            .map(|tenure| (tenure.end, tenure.closed_by) = (fall.end, fall.closed_by));
        joined.is_none()
    });
    tenures.append(&mut probed);
}

/// The place of the logged tenure that the probe at place `at` saw before its line was written.
///
/// Some servers answer as the leader at once, and log it only when they have taken office. It is
/// the same tenure if the node's next news, other than more such probes, is that line.
fn logged_late(evidence: &Evidence, logged: &[Tenure], at: usize) -> Option<usize> {
    let probe = &evidence.observations[at];
    let is_news = |seen: &Observation| match seen.fact {
        Fact::Won => true,
        Fact::ProbedFollower | Fact::ProbedCandidate | Fact::Exited | Fact::Stopping => {
            seen.node == probe.node
        }
        _ => seen.node == probe.node && seen.stepped_down,
    };
    let next = at + evidence.observations[at..].iter().position(is_news)?;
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
    let (Some(claimed), Some(withdrawn)) = (claim.start, claim.end) else { return false };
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
