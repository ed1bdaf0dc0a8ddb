//! When every node named one leader, and whether that came soon enough after the last heal.

use std::ops::Range;

use serde::Serialize;

use super::observation::{Evidence, Fact, NodeId};
use super::tenure::Tenure;
use super::{Limits, Run};
use crate::history::event::{Nanos, nanos};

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
    Overdue,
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
    let settled_after = |healed: Nanos| {
        let lasting =
            |calm: &&Range<Nanos>| calm.end - calm.start.max(healed) >= nanos(limits.settle);
        calms.iter().find(lasting).map(|calm| calm.start.max(healed))
    };
    let recovery = |healed: Nanos| {
        let disturbed = |since: Nanos| {
            run.faults.iter().any(|fault| fault.until() > healed && fault.start <= since)
        };
        let took =
            settled_after(healed).filter(|&since| !disturbed(since)).map(|since| since - healed);
        Recovery { healed, took }
    };
    let recoveries = run.faults.iter().filter_map(|fault| fault.restored).map(recovery).collect();

    let last_heal = run.faults.iter().map(|fault| fault.until()).max().unwrap_or(run.watched.start);
    let deadline = last_heal.saturating_add(nanos(limits.recover_within));
    let may_yet_settle =
        calms.last().is_some_and(|calm| calm.end == run.watched.end && calm.start <= deadline);
    let outlook = match (last_heal < run.watched.end).then(|| settled_after(last_heal)).flatten() {
        Some(since) if since <= deadline => Outlook::Recovered,
        None if run.watched.end <= deadline || may_yet_settle => Outlook::Pending,
        _ if settles_but_for_silence(evidence, tenures, limits, run, last_heal..deadline) => {
            let is_silent = |seen: &&super::Observation| seen.fact == Fact::ProbedSilent;
            let silent = evidence
                .during(last_heal..=run.watched.end)
                .iter()
                .filter(is_silent)
                .map(|seen| seen.node);
            Outlook::Unobserved(
                silent.collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
            )
        }
        _ => overdue(evidence, &last_views),
    };
    (recoveries, outlook)
}

/// Whether only lost probes broke the agreement, which says nothing against the cluster.
fn settles_but_for_silence(
    evidence: &Evidence,
    tenures: &[Tenure],
    limits: &Limits,
    run: &Run,
    window: Range<Nanos>,
) -> bool {
    let (calms, _) = calms(evidence, tenures, run, true);
    calms.iter().any(|calm| {
        calm.start <= window.end && calm.end - calm.start.max(window.start) >= nanos(limits.settle)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Silent,
    Dead,
    Names(Option<NodeId>),
}

fn overdue(evidence: &Evidence, views: &[View]) -> Outlook {
    let silent: Vec<NodeId> =
        evidence.ids().filter(|node| views[node.index()] == View::Silent).collect();
    let heard: Vec<View> = views.iter().copied().filter(|view| *view != View::Silent).collect();
    if !silent.is_empty() && (heard.is_empty() || agree(&heard)) {
        Outlook::Unobserved(silent)
    } else {
        Outlook::Overdue
    }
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
