//! When every node named one leader, and whether that came soon enough after the last heal.

use std::ops::Range;

use serde::Serialize;

use super::input::RunContext;
use super::limits::Limits;
use super::observation::{Evidence, Fact, Observation};
use super::tenure::Tenure;
use crate::ids::{NodeId, PerNode};
use crate::time::{Nanos, SECOND, nanos};

/// A stall of the controller up to this long only blurs the time that a recovery took.
const LONGEST_HARMLESS_STALL: Nanos = 2 * SECOND;

/// How the cluster came back from one heal.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Recovery {
    pub healed: Nanos,
    /// How much later the lasting agreement began. Unknown if a fault or the run's end came first.
    pub took: Option<Nanos>,
}

/// Whether the cluster has recovered since the last heal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outlook {
    Recovered,
    /// Too early to say.
    Pending,
    /// The nodes answer, and do not agree.
    Overdue,
    /// These nodes were the targets of a fault, and never became ready again.
    NeverReady(Vec<NodeId>),
    /// Overdue, but only because these nodes answer no probe.
    Unobserved(Vec<NodeId>),
}

pub(super) fn assess(
    evidence: &Evidence,
    tenures: &[Tenure],
    limits: &Limits,
    run: &RunContext,
) -> (Vec<Recovery>, Outlook) {
    let (agreements, last_views) = agreements(evidence, tenures, run, Silence::Counts);
    let settled_after = |healed: Nanos| settled_after(&agreements, healed, limits, run);
    let recovery = |healed: Nanos| {
        let is_measurable = |&since: &Nanos| {
            let is_disturbed =
                run.faults.iter().any(|fault| fault.until() > healed && fault.start <= since);
            // An agreement that was first seen after a stall may have begun at any time in it.
            let was_unwatched =
                run.controller_stalls.time_within(healed..since) > LONGEST_HARMLESS_STALL;
            !is_disturbed && !was_unwatched
        };
        let took = settled_after(healed).filter(is_measurable).map(|since| since - healed);
        Recovery { healed, took }
    };
    let recoveries = run.faults.iter().filter_map(|fault| fault.restored).map(recovery).collect();

    let last_heal = run.faults.iter().map(|fault| fault.until()).max().unwrap_or(run.watched.start);
    let deadline = run.stalls.deadline(last_heal, nanos(limits.recover_within));
    let may_yet_settle = agreements
        .last()
        .is_some_and(|agreement| agreement.end == run.watched.end && agreement.start <= deadline);
    let unprobed = unprobed_since(evidence, run, last_heal);
    let settled = settled_after(last_heal).filter(|_| last_heal < run.watched.end);
    let ended_before_deadline = run.watched.end <= deadline;
    let outlook = if !unprobed.is_empty() {
        if ended_before_deadline { Outlook::Pending } else { Outlook::Unobserved(unprobed) }
    } else if settled.is_some_and(|since| since <= deadline) {
        Outlook::Recovered
    } else if settled.is_none() && (ended_before_deadline || may_yet_settle) {
        Outlook::Pending
    } else {
        overdue(evidence, tenures, limits, run, last_heal..deadline, &last_views)
    };
    (recoveries, outlook)
}

/// When the first agreement began that, after `healed`, was watched for as long as `settle`.
fn settled_after(
    agreements: &[Range<Nanos>],
    healed: Nanos,
    limits: &Limits,
    run: &RunContext,
) -> Option<Nanos> {
    agreements.iter().find_map(|agreement| {
        let since = agreement.start.max(healed);
        let settled = run.controller_stalls.deadline(since, nanos(limits.settle));
        (settled <= agreement.end).then_some(since)
    })
}

/// The nodes of which no probe was recorded after the last heal, although one should have been.
fn unprobed_since(evidence: &Evidence, run: &RunContext, last_heal: Nanos) -> Vec<NodeId> {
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
    run: &RunContext,
    window: Range<Nanos>,
    last_views: &PerNode<NodeView>,
) -> Outlook {
    let after_heal = evidence.during(window.start..=run.watched.end);
    let is_silent = |node: &NodeId| last_views[*node] == NodeView::Silent;
    let has_answered = |node: NodeId| {
        let answers = |seen: &Observation| seen.fact.is_probe() && seen.fact != Fact::ProbedSilent;
        after_heal.iter().any(|seen| seen.node == node && answers(seen))
    };
    let is_down = |node: &NodeId| {
        let gives_no_answer = matches!(last_views[*node], NodeView::Silent | NodeView::Dead);
        gives_no_answer && !has_answered(*node) && is_silenced_by_fault(evidence.name(*node), run)
    };
    let never_ready: Vec<NodeId> = evidence.ids().filter(is_down).collect();
    if !never_ready.is_empty() {
        return Outlook::NeverReady(never_ready);
    }

    // Probes that were lost now and then say nothing against the cluster.
    let (agreements_but_for_silence, _) = agreements(evidence, tenures, run, Silence::Ignored);
    let settled = settled_after(&agreements_but_for_silence, window.start, limits, run);
    if settled.is_some_and(|since| since <= window.end) {
        let lost_a_probe = |node: &NodeId| {
            after_heal.iter().any(|seen| seen.node == *node && seen.fact == Fact::ProbedSilent)
        };
        let unobserved = evidence.ids().filter(|node| lost_a_probe(node) || is_silent(node));
        return Outlook::Unobserved(unobserved.collect());
    }
    let silent: Vec<NodeId> = evidence.ids().filter(is_silent).collect();
    let heard: Vec<NodeView> =
        last_views.iter().copied().filter(|view| *view != NodeView::Silent).collect();
    if !silent.is_empty() && (heard.is_empty() || agree(&heard)) {
        Outlook::Unobserved(silent)
    } else {
        Outlook::Overdue
    }
}

/// Whether a fault explains a node's silence, which is otherwise laid to the controller's network.
/// In a system with no leader the probe asks whether the node is ready, which a cut can also end.
fn is_silenced_by_fault(node: &str, run: &RunContext) -> bool {
    run.faults.iter().any(|fault| {
        let was_stopped = run.systems.iter().any(|system| fault.effect.disables(system, node));
        was_stopped || (!run.has_leader && fault.nodes.iter().any(|target| target == node))
    })
}

/// What the controller last learnt of a node.
#[derive(Clone, Copy, PartialEq)]
enum NodeView {
    Silent,
    Dead,
    /// It answered, and named this leader or none.
    Names(Option<NodeId>),
}

/// Whether an unanswered probe breaks an agreement.
#[derive(Clone, Copy, PartialEq)]
enum Silence {
    Counts,
    Ignored,
}

fn agree(views: &[NodeView]) -> bool {
    matches!(views.first(), Some(NodeView::Names(Some(_))))
        && views.iter().all(|view| *view == views[0])
}

/// A node's view after an observation of it.
fn view_after(
    seen: &Observation,
    before: NodeView,
    run: &RunContext,
    silence: Silence,
) -> NodeView {
    match seen.fact {
        // With no leader to name, all nodes that answer agree.
        Fact::ProbedFollower if !run.has_leader => NodeView::Names(NodeId::new(0)),
        Fact::ProbedSilent if !run.has_leader => NodeView::Silent,
        Fact::ProbedLeader => NodeView::Names(Some(seen.node)),
        Fact::ProbedFollower | Fact::ProbedCandidate => NodeView::Names(seen.peer),
        Fact::ProbedSilent if before != NodeView::Dead && silence == Silence::Counts => {
            NodeView::Silent
        }
        Fact::Exited => NodeView::Dead,
        // Only the controller's own observations show recovery; no log line does.
        _ => before,
    }
}

/// The spans in which all nodes named one leader, and each node's last view.
fn agreements(
    evidence: &Evidence,
    tenures: &[Tenure],
    run: &RunContext,
    silence: Silence,
) -> (Vec<Range<Nanos>>, PerNode<NodeView>) {
    let mut views = evidence.per_node(NodeView::Silent);
    let mut spans = Vec::new();
    let mut agreed_since = None;
    for seen in evidence.during(Nanos::MIN..=run.watched.end) {
        views[seen.node] = view_after(seen, views[seen.node], run, silence);
        if agree(&views.raw) {
            agreed_since.get_or_insert(seen.time);
        } else if let Some(start) = agreed_since.take() {
            spans.push(start..seen.time);
        }
    }
    spans.extend(agreed_since.map(|start| start..run.watched.end));
    (split_at_leader_changes(spans, tenures), views)
}

/// A leader can fall and rise again between two probes, which breaks an agreement all the same.
fn split_at_leader_changes(spans: Vec<Range<Nanos>>, tenures: &[Tenure]) -> Vec<Range<Nanos>> {
    let mut changes: Vec<Nanos> =
        tenures.iter().flat_map(|tenure| [tenure.start, tenure.end]).flatten().collect();
    changes.sort_unstable();
    let mut pieces = Vec::new();
    for Range { mut start, end } in spans {
        let first = changes.partition_point(|&change| change <= start);
        for &change in changes[first..].iter().take_while(|&&change| change < end) {
            pieces.push(start..change);
            start = change;
        }
        pieces.push(start..end);
    }
    pieces
}
