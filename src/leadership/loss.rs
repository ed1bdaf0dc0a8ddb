//! Which losses were forced, and which of the others make flaps.

use std::ops::Range;

use super::observation::{Evidence, Fact, NodeId};
use super::tenure::{Loss, Tenure};
use super::{Limits, Run};
use crate::history::event::{Nanos, SECOND, nanos};
use crate::history::fault::{Effect, Quorum};

pub(super) fn classify(
    evidence: &Evidence,
    tenures: &mut [Tenure],
    limits: &Limits,
    run: Option<&Run>,
) {
    for tenure in tenures {
        let Some(end) = tenure.end else { continue };
        let from =
            end.saturating_sub(nanos(limits.forced_within)).max(tenure.start.unwrap_or(Nanos::MIN));
        tenure.loss = match run {
            None if was_planned(evidence, tenure, from, end) => Some(Loss::Forced),
            None => Some(Loss::Unexplained),
            Some(run) if end >= run.watched.end => {
                tenure.end = None;
                None
            }
            Some(run) if end < run.watched.start => Some(Loss::Startup),
            Some(run) if was_forced(evidence, run, tenure.node, from, end) => Some(Loss::Forced),
            Some(_) => Some(Loss::Needless),
        };
    }
}

fn was_planned(evidence: &Evidence, tenure: &Tenure, from: Nanos, end: Nanos) -> bool {
    // Some servers log a transfer only once it has succeeded, and others only on the successor.
    evidence.during(from..=end + 2 * SECOND).iter().any(|seen| {
        let about_leader =
            seen.node == tenure.node || (seen.peer == Some(tenure.node) && seen.time <= end);
        matches!(seen.fact, Fact::Stopping | Fact::Transferring) && about_leader
    })
}

/// Whether, at any time in `from..=end`, faults stopped or unseated `leader`, or left it without a
/// majority of the voters.
fn was_forced(evidence: &Evidence, run: &Run, leader: NodeId, from: Nanos, end: Nanos) -> bool {
    // The leader's standing can only worsen when a fault starts or the voters change.
    let starts =
        run.faults.iter().map(|fault| fault.start).filter(|start| (from..=end).contains(start));
    let changes = evidence.during(from..=end).iter().filter(|seen| standing(seen.fact).is_some());
    starts.chain(changes.map(|seen| seen.time)).chain([from]).any(|moment| {
        let active =
            run.faults.iter().filter(|fault| fault.start <= moment && moment <= fault.until());
        let (effects, leader): (Vec<&Effect>, _) =
            (active.map(|fault| &fault.effect).collect(), evidence.name(leader));
        let voters =
            voters(evidence, moment).into_iter().map(|voter| evidence.name(voter)).collect();
        // A fault on the system that this one runs on is a fault on this one.
        let struck = |system: &String| {
            let quorum = Quorum { system, voters: Vec::clone(&voters), raft_port: run.raft_port };
            let unseats = |effect: &&Effect| {
                effect.concerns(system) && effect.unseats.iter().any(|node| node == leader)
            };
            effects.iter().any(unseats) || !quorum.upholds(leader, &effects)
        };
        !effects.is_empty() && run.systems.iter().any(struck)
    })
}

/// A node's place in the Raft configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Standing {
    Voter,
    NonVoter,
    Removed,
}

/// The standing that a fact gives its peer.
pub(super) fn standing(fact: Fact) -> Option<Standing> {
    match fact {
        Fact::Removed => Some(Standing::Removed),
        Fact::AddedNonvoter => Some(Standing::NonVoter),
        Fact::Promoted => Some(Standing::Voter),
        _ => None,
    }
}

fn voters(evidence: &Evidence, moment: Nanos) -> Vec<NodeId> {
    let mut standings = vec![Standing::Voter; evidence.nodes.len()];
    for seen in evidence.during(Nanos::MIN..=moment) {
        if let Some((peer, standing)) = seen.peer.zip(standing(seen.fact)) {
            standings[peer.index()] = standing;
        }
    }
    evidence.ids().filter(|node| standings[node.index()] == Standing::Voter).collect()
}

/// The runs of `losses`, given as times in order, that are long and dense enough to be flaps.
pub(super) fn flaps(losses: impl Iterator<Item = Nanos>, limits: &Limits) -> Vec<Range<usize>> {
    let (mut flaps, mut run, mut previous) = (Vec::new(), 0..0, Nanos::MIN);
    for (at, time) in losses.chain([Nanos::MAX]).enumerate() {
        if time == Nanos::MAX || time.saturating_sub(previous) > nanos(limits.flap_gap) {
            if run.len() >= limits.flap_losses {
                flaps.push(run);
            }
            run = at..at;
        }
        (run.end, previous) = (at + 1, time);
    }
    flaps
}
