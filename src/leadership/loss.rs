//! Which losses a fault forced, and which were needless.

use std::collections::BTreeMap;

use super::input::{RunContext, TimelineInput};
use super::limits::Limits;
use super::observation::{Evidence, Fact, Observation};
use super::signal::{CRASHED, FAILED_CHECK, KILLED, NO_SPACE, OUT_OF_MEMORY, SETUP_FAILED, Signal};
use super::tenure::{Loss, Tenure};
use crate::history::fault::{Effect, Fault, Quorum};
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND, nanos};

/// The times of the losses that each fault forced, by the fault's index in [`RunContext::faults`].
pub(super) type ForcedLosses = BTreeMap<usize, Vec<Nanos>>;

/// Sets the `loss` of every tenure that has ended.
pub(super) fn classify(
    evidence: &Evidence,
    tenures: &mut [Tenure],
    limits: &Limits,
    run: Option<&RunContext>,
) -> ForcedLosses {
    let mut forced = ForcedLosses::new();
    for tenure in tenures {
        let Some(end) = tenure.end else { continue };
        let from = earliest_forcing(tenure, end, limits);
        let Some(run) = run else {
            let is_planned = was_planned(evidence, tenure, from, end);
            tenure.loss = Some(if is_planned { Loss::Forced } else { Loss::Unexplained });
            continue;
        };
        // A log may date a loss before the fault that caused it.
        let latest_end = end.saturating_add(evidence.resolution() + run.clock_error(end));
        tenure.loss = if end >= run.watched.end {
            tenure.end = None;
            None
        } else if end < run.watched.start {
            Some(Loss::Startup)
        } else if !limits.count_forced
            && let Some(fault) = forcing_fault(evidence, run, limits, tenure.node, from, latest_end)
        {
            forced.entry(fault).or_default().push(end);
            Some(Loss::Forced)
        } else {
            Some(Loss::Needless)
        };
    }
    forced
}

/// Whether the logs show a shutdown of the leader, or a transfer of the lead, in `from..=end`.
fn was_planned(evidence: &Evidence, tenure: &Tenure, from: Nanos, end: Nanos) -> bool {
    // Some servers log a transfer only once it has succeeded, and others only on the successor.
    let around = evidence.during(from..=end + 2 * SECOND);
    let was_announced = around.iter().any(|seen| {
        let about_leader =
            seen.node == tenure.node || (seen.peer == Some(tenure.node) && seen.time <= end);
        matches!(seen.fact, Fact::Stopping | Fact::Transferring) && about_leader
    });
    // A server also hands over or shuts down by itself when it cannot go on, and a supervisor
    // stops one that fails its checks.
    let is_breakdown = |seen: &Observation| {
        let breakdowns =
            [NO_SPACE, OUT_OF_MEMORY, FAILED_CHECK, CRASHED, KILLED].map(|kind| kind.name);
        Signal::of(evidence, seen).is_some_and(|signal| breakdowns.contains(&signal.name))
    };
    let broke_down = || {
        let own_lines = around.iter().filter(|seen| seen.node == tenure.node);
        let until_stop = own_lines.take_while(|seen| seen.fact != Fact::Stopping);
        until_stop.filter(|seen| seen.time <= end).any(is_breakdown)
    };
    was_announced && setup_failure(evidence, tenure).is_none() && !broke_down()
}

/// Whether someone asked the leader to stop or to hand over. Such a loss has no cause to look for.
pub(super) fn was_asked_for(input: &TimelineInput, tenure: &Tenure) -> bool {
    /// The faults that do to a leader what an operator would.
    const ORDERLY_FAULTS: [&str; 4] = ["restart", "upgrade", "transfer", "remove"];
    let Some(end) = tenure.end else { return false };
    let from = earliest_forcing(tenure, end, &input.limits);
    let is_orderly = |fault: &Fault| {
        ORDERLY_FAULTS.contains(&fault.kind.as_str()) && fault.start <= end && fault.until() >= from
    };
    let is_loop = || input.run.is_none() && keeps_being_stopped(&input.evidence, tenure.node, end);
    tenure.loss == Some(Loss::Forced)
        && !is_loop()
        && (input.faults_on(tenure.node).any(is_orderly)
            || was_planned(&input.evidence, tenure, from, end))
}

/// Whether `node` was stopped and started more often around `time` than maintenance would need, as
/// by a liveness probe.
pub(super) fn keeps_being_stopped(evidence: &Evidence, node: NodeId, time: Nanos) -> bool {
    const REACH: Nanos = 600 * SECOND;
    const TOO_OFTEN: usize = 3;
    let around = evidence.during(time - REACH..=time + REACH).iter();
    let facts = around.filter(|seen| seen.node == node).map(|seen| seen.fact);
    let stops_and_starts: Vec<Fact> =
        facts.filter(|fact| matches!(fact, Fact::Stopping | Fact::Started)).collect();
    let restarts =
        stops_and_starts.windows(2).filter(|pair| *pair == [Fact::Stopping, Fact::Started]);
    restarts.count() >= TOO_OFTEN
}

/// Only what happened during the tenure, and recently, can have forced its loss at `end`.
fn earliest_forcing(tenure: &Tenure, end: Nanos, limits: &Limits) -> Nanos {
    end.saturating_sub(nanos(limits.forced_within)).max(tenure.start.unwrap_or(Nanos::MIN))
}

/// The line in which the leader failed to take office, if it wrote one before it stepped down.
pub(super) fn setup_failure<'a>(evidence: &'a Evidence, tenure: &Tenure) -> Option<Signal<'a>> {
    /// A leader that fails gives up within this time, even if it retries first.
    const REACH: Nanos = 60 * SECOND;
    let closing = tenure.closing(evidence);
    let end = tenure.end?;
    let until = closing.map_or(end, |seen| seen.time).min(end + SECOND);
    let from = (end - REACH).max(tenure.start.unwrap_or(Nanos::MIN));
    // Within one second of a coarse log, only the order of the lines tells which came first.
    let precedes = |seen: &Observation, other: &Observation| {
        (seen.time, seen.file, seen.line) < (other.time, other.file, other.line)
    };
    let is_in_tenure = |seen: &&Observation| {
        seen.node == tenure.node
            && seen.fact == Fact::Signal
            && (tenure.start.is_none() || precedes(tenure.opening(evidence), seen))
            && closing.is_none_or(|closing| precedes(seen, closing))
    };
    let lines = evidence.during(from..=until).iter().filter(is_in_tenure);
    lines.filter_map(|seen| Signal::of(evidence, seen)).find(|line| line.name == SETUP_FAILED.name)
}

/// The fault that, at some time in `from..=end`, stopped or unseated `leader`, or left it without
/// a majority of the voters. Where several did that together, it is the latest of them.
fn forcing_fault(
    evidence: &Evidence,
    run: &RunContext,
    limits: &Limits,
    leader: NodeId,
    from: Nanos,
    end: Nanos,
) -> Option<usize> {
    let leader = evidence.name(leader);
    let election_timeout = nanos(limits.election_timeout());
    // The leader's hold on its majority can only weaken when a fault starts or the voters change.
    let starts =
        run.faults.iter().map(|fault| fault.start).filter(|start| (from..=end).contains(start));
    let changes = evidence.during(from..=end).iter().filter(|seen| standing(seen.fact).is_some());
    starts.chain(changes.map(|seen| seen.time)).chain([from]).find_map(|moment| {
        let matters =
            |fault: &Fault| fault.is_active_at(moment) && !fault.effect.is_mild(election_timeout);
        let latest = run.faults.iter().rposition(matters)?;
        let effects: Vec<&Effect> =
            run.faults.iter().filter(|fault| matters(fault)).map(|fault| &fault.effect).collect();
        let voters: Vec<&str> =
            voters(evidence, moment).into_iter().map(|voter| evidence.name(voter)).collect();
        // `run.systems` includes the system that this one runs on, whose faults count too.
        let loses_its_leader = |system: &String| {
            let quorum = Quorum { system, voters: voters.clone(), raft_port: run.raft_port };
            let unseats = |effect: &&Effect| {
                effect.concerns(system) && effect.unseats.iter().any(|node| node == leader)
            };
            effects.iter().any(unseats) || !quorum.can_lead(leader, &effects)
        };
        run.systems.iter().any(loses_its_leader).then_some(latest)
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
    let changes = [
        (Fact::Removed, Standing::Removed),
        (Fact::AddedNonvoter, Standing::NonVoter),
        (Fact::Promoted, Standing::Voter),
    ];
    changes.into_iter().find(|&(change, _)| change == fact).map(|(_, standing)| standing)
}

fn voters(evidence: &Evidence, moment: Nanos) -> Vec<NodeId> {
    let mut standings = evidence.per_node(Standing::Voter);
    for seen in evidence.during(Nanos::MIN..=moment) {
        if let Some((peer, standing)) = seen.peer.zip(standing(seen.fact)) {
            standings[peer] = standing;
        }
    }
    evidence.ids().filter(|&node| standings[node] == Standing::Voter).collect()
}
