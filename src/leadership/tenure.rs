//! From observations to tenures. A node's own log is believed first, then its probes, then what
//! other nodes heard.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use serde::Serialize;

use super::observation::{Evidence, Fact, Observation, Term};
use super::signal::{LATE_HEARTBEAT, LEAD_DENIED, NO_REPLY, Signal};
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND};

/// How long the news of one election takes to reach every node.
const NEWS_SLACK: Nanos = 5 * SECOND;
/// One term seen twice further apart than this is more likely a cluster that was rebuilt.
const SAME_CLUSTER: Nanos = 600 * SECOND;
/// Several peers may each make a leader report the same step-down, within this time.
const SAME_STEP_DOWN: Nanos = SECOND / 2;
/// How many earlier wins are searched for a second win of one term.
const DOUBLE_WIN_REACH: usize = 64;

/// One node's time as the leader.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tenure {
    pub node: NodeId,
    pub term: Option<Term>,
    /// Unknown when a log begins in the middle of the tenure.
    pub start: Option<Nanos>,
    pub end: Option<Nanos>,
    pub loss: Option<Loss>,
    /// The index of the observation that first showed the tenure.
    pub opened_by: u32,
    /// One more than the index of the observation with which the node itself gave up the lead.
    /// That may come after `end`.
    pub closed_by: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Loss {
    /// By a fault, or by a shutdown or transfer that the log shows.
    Forced,
    Needless,
    /// Needless as far as logs alone can tell.
    Unexplained,
    /// Before the first operation, so not judged.
    Startup,
}

impl Loss {
    /// The word for people. JSON and CSV have the variant's own name.
    pub fn in_words(self) -> &'static str {
        match self {
            Loss::Forced => "forced",
            Loss::Needless => "needless",
            Loss::Unexplained => "unplanned",
            Loss::Startup => "startup",
        }
    }
}

impl Tenure {
    pub fn is_needless(&self) -> bool {
        matches!(self.loss, Some(Loss::Needless | Loss::Unexplained))
    }

    pub fn length(&self) -> Option<Nanos> {
        Some(self.end? - self.start?)
    }

    pub fn opening<'a>(&self, evidence: &'a Evidence) -> &'a Observation {
        &evidence.observations[self.opened_by as usize]
    }

    pub fn closing<'a>(&self, evidence: &'a Evidence) -> Option<&'a Observation> {
        Some(&evidence.observations[self.closed_by?.get() as usize - 1])
    }

    pub(super) fn open(index: usize, node: NodeId, seen: &Observation) -> Tenure {
        let start = Some(seen.time);
        Tenure {
            node,
            term: seen.term,
            start,
            end: None,
            loss: None,
            opened_by: index as u32,
            closed_by: None,
        }
    }

    pub(super) fn close(&mut self, index: usize, seen: &Observation) {
        self.end = Some(seen.time);
        self.closed_by = NonZeroU32::new(index as u32 + 1);
    }
}

/// What a node's own log has shown of its role so far.
#[derive(Clone, Copy, PartialEq)]
enum LoggedRole {
    Unknown,
    /// With the index of its tenure.
    Leader(usize),
    NotLeader,
}

/// The tenures that the nodes' own logs show.
pub(super) fn from_logs(evidence: &Evidence) -> Vec<Tenure> {
    let mut tenures: Vec<Tenure> = Vec::new();
    let mut roles = evidence.per_node(LoggedRole::Unknown);
    let mut has_acted_as_leader = evidence.per_node(false);
    let mut last_closed = evidence.per_node(None::<usize>);
    let mut last_step_down = evidence.per_node(Nanos::MIN);
    for (index, seen) in evidence.observations.iter().enumerate() {
        let role = &mut roles[seen.node];
        let new_tenure = || Tenure::open(index, seen.node, seen);
        // A log that starts late, or keeps only warnings, shows a leader only as it steps down.
        if *role == LoggedRole::Unknown {
            has_acted_as_leader[seen.node] |= is_leaders_signal(evidence, seen);
        }
        let has_led =
            seen.fact.proves_leadership() || (seen.stepped_down && has_acted_as_leader[seen.node]);
        if *role == LoggedRole::Unknown && has_led {
            if seen.time.saturating_sub(last_step_down[seen.node]) > SAME_STEP_DOWN {
                let mut tenure = Tenure { start: None, term: None, ..new_tenure() };
                tenure.close(index, seen);
                tenures.push(tenure);
            }
            last_step_down[seen.node] = seen.time;
        }
        if seen.fact == Fact::FoundLeading && !matches!(role, LoggedRole::Leader(_)) {
            *role = LoggedRole::Leader(tenures.len());
            tenures.push(Tenure { start: None, ..new_tenure() });
        }
        if seen.fact == Fact::Started
            && let Some(closed) = last_closed[seen.node].take()
            && tenures[closed].closing(evidence).is_some_and(|end| is_part_of_start(end, seen))
        {
            tenures[closed].close(index, seen);
        }
        if ends_tenure(seen) {
            if let LoggedRole::Leader(open) = *role {
                tenures[open].close(index, seen);
                last_closed[seen.node] = Some(open);
            }
            if *role != LoggedRole::Unknown || seen.line.is_some() {
                *role = LoggedRole::NotLeader;
            }
        }
        if seen.fact == Fact::Won {
            *role = LoggedRole::Leader(tenures.len());
            tenures.push(new_tenure());
        }
    }
    tenures
}

/// etcd logs that it is a follower just before it logs its start. That is no step-down.
pub(super) fn is_part_of_start(seen: &Observation, start: &Observation) -> bool {
    seen.fact == Fact::Followed && start.time - seen.time <= SECOND / 5
}

/// Whether a line has a signal that only a leader gives.
fn is_leaders_signal(evidence: &Evidence, seen: &Observation) -> bool {
    let names = [LATE_HEARTBEAT.name, NO_REPLY.name, LEAD_DENIED.name];
    Signal::of(evidence, seen).is_some_and(|signal| names.contains(&signal.name))
}

/// Whether the node's tenure, if it had one, is over. Meeting a newer term ends nothing until the
/// node steps down: a reply to an earlier tenure can arrive during a later one.
fn ends_tenure(seen: &Observation) -> bool {
    use Fact::{Campaigned, Canvassed, Exited, Started, Stopping, Won};
    seen.stepped_down
        || matches!(seen.fact, Won | Campaigned | Canvassed | Started | Stopping | Exited)
}

/// The first report of an election, and the nodes that have reported it.
struct ElectionNews<'a> {
    first: &'a Observation,
    heard_by: Vec<NodeId>,
}

impl ElectionNews<'_> {
    /// Whether `seen` reports this election, or an earlier one.
    fn covers(&self, seen: &Observation) -> bool {
        let is_recent = seen.time - self.first.time <= NEWS_SLACK;
        match seen.term {
            Some(_) => seen.term == self.first.term || (is_recent && seen.term < self.first.term),
            None => {
                is_recent && seen.peer == self.first.peer && !self.heard_by.contains(&seen.node)
            }
        }
    }
}

/// Adds the tenures of leaders whose own logs are not at hand, from what the other nodes heard.
pub(super) fn add_from_other_logs(evidence: &Evidence, tenures: &mut Vec<Tenure>) {
    let mut is_observed = evidence.per_node(false);
    for seen in &evidence.observations {
        is_observed[seen.node] = true;
    }
    let mut latest_news: Option<ElectionNews> = None;
    for (index, seen) in evidence.observations.iter().enumerate() {
        if !matches!(seen.fact, Fact::HeardElected | Fact::SawNewerLeader) {
            continue;
        }
        let Some(leader) = seen.peer.filter(|&leader| !is_observed[leader]) else { continue };
        match &mut latest_news {
            Some(news) if news.covers(seen) => news.heard_by.push(seen.node),
            Some(_) | None => {
                tenures.push(Tenure::open(index, leader, seen));
                latest_news = Some(ElectionNews { first: seen, heard_by: vec![seen.node] });
            }
        }
    }
}

/// Ends each tenure when a later term is won. A leader that is cut off or paused may notice long
/// after it has been replaced.
pub(super) fn end_at_later_wins(tenures: &mut [Tenure]) {
    let mut open: Vec<usize> = Vec::new();
    for next in 0..tenures.len() {
        let winner = tenures[next];
        let Some(won) = winner.start else { continue };
        let outlasts_win = |tenure: &Tenure| tenure.end.is_none_or(|end| end > won);
        open.retain(|&earlier| {
            let tenure = &mut tenures[earlier];
            let is_later_term = tenure.term.zip(winner.term).is_none_or(|(old, new)| new > old);
            let was_rebuilt = tenure.start.is_some_and(|start| won - start > SAME_CLUSTER)
                && winner.term < tenure.term;
            if outlasts_win(tenure) && (is_later_term || was_rebuilt) {
                tenure.end = Some(won);
            }
            outlasts_win(tenure)
        });
        open.push(next);
    }
}

/// The time of the latest election whose winner took office.
pub(super) fn last_win(tenures: &[Tenure]) -> Option<Nanos> {
    // A tenure that ended at the instant of its win is a loss, not the end of a flap.
    let lasted = |tenure: &&Tenure| !tenure.is_needless() || tenure.end > tenure.start;
    tenures.iter().filter(lasted).filter_map(|tenure| tenure.start).max()
}

/// Pairs of tenures in which two nodes each logged that they won the same term. Probes prove
/// nothing here: they can pair a new leader with an old term.
pub(super) fn double_wins<'a>(
    evidence: &Evidence,
    tenures: &'a [Tenure],
) -> Vec<(&'a Tenure, &'a Tenure)> {
    let is_logged_win =
        |tenure: &&Tenure| tenure.term.is_some() && tenure.opening(evidence).fact == Fact::Won;
    let mut recent = VecDeque::<&Tenure>::new();
    let mut pairs = Vec::new();
    for tenure in tenures.iter().filter(is_logged_win) {
        let is_too_old = |old: &&Tenure| {
            tenure.start.zip(old.start).is_some_and(|(now, then)| now - then > SAME_CLUSTER)
        };
        while recent.front().is_some_and(is_too_old) || recent.len() > DOUBLE_WIN_REACH {
            recent.pop_front();
        }
        let rival = recent.iter().find(|old| old.term == tenure.term && old.node != tenure.node);
        pairs.extend(rival.map(|&rival| (rival, tenure)));
        recent.push_back(tenure);
    }
    pairs
}
