//! When every node named one leader, and whether that came soon enough after the last heal.

use std::ops::Range;

use serde::Serialize;

use super::observation::{Evidence, Fact, NodeId, Observation};
use super::tenure::Tenure;
use super::{Limits, Run};
use crate::time::{Nanos, SECOND, nanos};

/// A stall of the controller up to this long only blurs the time that a recovery took.
const LONGEST_BLINK: Nanos = 2 * SECOND;

/// How the cluster came back from one heal.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Recovery {
    pub healed: Nanos,
    /// How much later the lasting agreement began. Unknown if a fault or the run's end came first.
    pub took: Option<Nanos>,
}

/// The state of things after the last heal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outlook {
    Recovered,
    /// Too early to say.
    Pending,
    /// The nodes answer, and do not agree.
    Overdue,
    /// These nodes were struck by a fault, and never became ready again.
    NeverReady(Vec<NodeId>),
    /// Overdue, but only because these nodes answer no probe.
    Unobserved(Vec<NodeId>),
}

pub(super) fn assess(
    evidence: &Evidence,
    tenures: &[Tenure],
    limits: &Limits,
    run: &Run,
) -> (Vec<Recovery>, Outlook) {
    let (calms, last_views) = calms(evidence, tenures, run, false);
    let settled_after = |healed: Nanos| settled_after(&calms, healed, limits, run);
    let recovery = |healed: Nanos| {
        let is_measurable = |&since: &Nanos| {
            let is_disturbed =
                run.faults.iter().any(|fault| fault.until() > healed && fault.start <= since);
            // An agreement that was first seen after a stall may have begun at any time in it.
            let was_unwatched = run.controller_stalls.time_within(healed..since) > LONGEST_BLINK;
            !is_disturbed && !was_unwatched
        };
        let took = settled_after(healed).filter(is_measurable).map(|since| since - healed);
        Recovery { healed, took }
    };
    let recoveries = run.faults.iter().filter_map(|fault| fault.restored).map(recovery).collect();

    let last_heal = run.faults.iter().map(|fault| fault.until()).max().unwrap_or(run.watched.start);
    let deadline = run.stalls.deadline(last_heal, nanos(limits.recover_within));
    let may_yet_settle =
        calms.last().is_some_and(|calm| calm.end == run.watched.end && calm.start <= deadline);
    let unprobed = unprobed_since(evidence, run, last_heal);
    let settled = settled_after(last_heal).filter(|_| last_heal < run.watched.end);
    let outlook = match settled {
        _ if !unprobed.is_empty() && run.watched.end <= deadline => Outlook::Pending,
        _ if !unprobed.is_empty() => Outlook::Unobserved(unprobed),
        Some(since) if since <= deadline => Outlook::Recovered,
        None if run.watched.end <= deadline || may_yet_settle => Outlook::Pending,
        _ => overdue(evidence, tenures, limits, run, last_heal..deadline, &last_views),
    };
    (recoveries, outlook)
}

/// When the first agreement began that, after `healed`, was watched for as long as `settle`.
fn settled_after(
    calms: &[Range<Nanos>],
    healed: Nanos,
    limits: &Limits,
    run: &Run,
) -> Option<Nanos> {
    calms.iter().find_map(|calm| {
        let since = calm.start.max(healed);
        let settled = run.controller_stalls.deadline(since, nanos(limits.settle));
        (settled <= calm.end).then_some(since)
    })
}

/// The nodes of which no probe was recorded after the last heal, although one should have been.
fn unprobed_since(evidence: &Evidence, run: &Run, last_heal: Nanos) -> Vec<NodeId> {
    if !run.probes_after_heals || run.faults.is_empty() {
        return Vec::new();
    }
    let later = evidence.during(last_heal..=run.watched.end);
    let was_probed = |node| later.iter().any(|seen| seen.node == node && seen.fact.is_probe());
    evidence.ids().filter(|&node| !was_probed(node)).collect()
}

/// Says whether the cluster is to blame for an agreement that did not begin within `window`.
fn overdue(
    evidence: &Evidence,
    tenures: &[Tenure],
    limits: &Limits,
    run: &Run,
    window: Range<Nanos>,
    last_views: &[View],
) -> Outlook {
    let after_heal = evidence.during(window.start..=run.watched.end);
    let is_silent = |node: &NodeId| last_views[node.index()] == View::Silent;
    let has_answered = |node: NodeId| {
        let answers = |seen: &Observation| seen.fact.is_probe() && seen.fact != Fact::ProbedSilent;
        after_heal.iter().any(|seen| seen.node == node && answers(seen))
    };
    let is_down = |node: &NodeId| {
        let gives_no_answer = matches!(last_views[node.index()], View::Silent | View::Dead);
        gives_no_answer && !has_answered(*node) && was_struck(evidence.name(*node), run)
    };
    let never_ready: Vec<NodeId> = evidence.ids().filter(is_down).collect();
    if !never_ready.is_empty() {
        return Outlook::NeverReady(never_ready);
    }

    // Probes that were lost now and then say nothing against the cluster.
    let (calms_but_for_silence, _) = calms(evidence, tenures, run, true);
    let settled = settled_after(&calms_but_for_silence, window.start, limits, run);
    if settled.is_some_and(|since| since <= window.end) {
        let lost_a_probe = |node: &NodeId| {
            after_heal.iter().any(|seen| seen.node == *node && seen.fact == Fact::ProbedSilent)
        };
        let unobserved = evidence.ids().filter(|node| lost_a_probe(node) || is_silent(node));
        return Outlook::Unobserved(unobserved.collect());
    }
    let silent: Vec<NodeId> = evidence.ids().filter(is_silent).collect();
    let heard: Vec<View> =
        last_views.iter().copied().filter(|view| *view != View::Silent).collect();
    if !silent.is_empty() && (heard.is_empty() || agree(&heard)) {
        Outlook::Unobserved(silent)
    } else {
        Outlook::Overdue
    }
}

/// Whether a node's silence is a fault's doing, and not that of the way from the controller to it.
/// In a system with no leader the probe asks whether the node is ready, which a cut can also end.
fn was_struck(node: &str, run: &Run) -> bool {
    run.faults.iter().any(|fault| {
        let was_stopped = run.systems.iter().any(|system| fault.effect.disables(system, node));
        was_stopped || (!run.has_leader && fault.nodes.iter().any(|target| target == node))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Silent,
    Dead,
    Names(Option<NodeId>),
}

fn agree(views: &[View]) -> bool {
    matches!(views.first(), Some(View::Names(Some(_))))
        && views.iter().all(|view| *view == views[0])
}

/// The spans in which all nodes named one leader, and each node's last view.
fn calms(
    evidence: &Evidence,
    tenures: &[Tenure],
    run: &Run,
    ignore_silence: bool,
) -> (Vec<Range<Nanos>>, Vec<View>) {
    let end = run.watched.end;
    let mut views = vec![View::Silent; evidence.nodes.len()];
    let (mut agreed, mut since) = (Vec::new(), None);
    for seen in evidence.during(Nanos::MIN..=end) {
        let view = &mut views[seen.node.index()];
        *view = match seen.fact {
            // With no leader to name, nodes that answer agree.
            Fact::ProbedFollower if !run.has_leader => View::Names(NodeId::new(0)),
            Fact::ProbedSilent if !run.has_leader => View::Silent,
            Fact::ProbedLeader => View::Names(Some(seen.node)),
            Fact::ProbedFollower | Fact::ProbedCandidate => View::Names(seen.peer),
            Fact::ProbedSilent if *view != View::Dead && !ignore_silence => View::Silent,
            Fact::Exited => View::Dead,
            _ => continue,
        };
        match (agree(&views), since) {
            (true, None) => since = Some(seen.time),
            (false, Some(start)) => {
                agreed.push(start..seen.time);
                since = None;
            }
            _ => {}
        }
    }
    agreed.extend(since.map(|start| start..end));

    // A leader can fall and rise again between two probes.
    let mut breaks: Vec<Nanos> =
        tenures.iter().flat_map(|tenure| [tenure.start, tenure.end]).flatten().collect();
    breaks.sort_unstable();
    let mut calms = Vec::new();
    for Range { mut start, end } in agreed {
        let first = breaks.partition_point(|&moment| moment <= start);
        for &moment in breaks[first..].iter().take_while(|&&moment| moment < end) {
            calms.push(start..moment);
            start = moment;
        }
        calms.push(start..end);
    }
    (calms, views)
}
