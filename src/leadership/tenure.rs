//! From observations to tenures. A node's own log is believed first, then its probes, then what
//! other nodes heard.

use serde::Serialize;

use super::observation::{Evidence, Fact, NodeId, Observation, Term};
use crate::time::{Nanos, SECOND};

/// How long the news of one election takes to reach every node.
const NEWS_SLACK: Nanos = 5 * SECOND;
/// One term seen twice further apart than this is more likely a cluster that was rebuilt.
const SAME_CLUSTER: Nanos = 600 * SECOND;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tenure {
    pub node: NodeId,
    pub term: Option<Term>,
    /// Unknown when a log begins in the middle of the tenure.
    pub start: Option<Nanos>,
    pub end: Option<Nanos>,
    pub loss: Option<Loss>,
    /// The observation that first showed it.
    pub opened_by: u32,
    /// The observation with which the node itself gave it up, which may come after `end`.
    pub closed_by: Option<std::num::NonZeroU32>,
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

    pub(super) fn open(at: usize, node: NodeId, seen: &Observation) -> Tenure {
        let start = Some(seen.time);
        Tenure {
            node,
            term: seen.term,
            start,
            end: None,
            loss: None,
            opened_by: at as u32,
            closed_by: None,
        }
    }

    pub(super) fn close(&mut self, at: usize, seen: &Observation) {
        self.end = Some(seen.time);
        self.closed_by = std::num::NonZeroU32::new(at as u32 + 1);
    }
}

/// The tenures that the nodes' own logs show.
pub(super) fn from_logs(evidence: &Evidence) -> Vec<Tenure> {
    #[derive(Clone, Copy, PartialEq)]
    enum Role {
        Unknown,
        Leader(usize),
        Other,
    }
    let mut tenures: Vec<Tenure> = Vec::new();
    let mut roles = vec![Role::Unknown; evidence.nodes.len()];
    let mut last_loss = vec![Nanos::MIN; evidence.nodes.len()];
    for (at, seen) in evidence.observations.iter().enumerate() {
        let role = &mut roles[seen.node.index()];
        // A log that starts late, or keeps only warnings, shows a leader only as it falls. Several
        // peers may each report the same fall.
        if *role == Role::Unknown && seen.fact.proves_leadership() {
            let last_loss = &mut last_loss[seen.node.index()];
            if seen.time.saturating_sub(*last_loss) > SECOND / 2 {
                let mut tenure =
                    Tenure { start: None, term: None, ..Tenure::open(at, seen.node, seen) };
                tenure.close(at, seen);
                tenures.push(tenure);
            }
            *last_loss = seen.time;
        }
        if seen.fact == Fact::FoundLeading && !matches!(role, Role::Leader(_)) {
            *role = Role::Leader(tenures.len());
            tenures.push(Tenure { start: None, ..Tenure::open(at, seen.node, seen) });
        }
        // A cause alone ends nothing: a reply to an earlier tenure can arrive during this one.
        let leaves = seen.stepped_down
            || matches!(
                seen.fact,
                Fact::Won
                    | Fact::Campaigned
                    | Fact::Canvassed
                    | Fact::Started
                    | Fact::Stopping
                    | Fact::Exited
            );
        if leaves {
            if let Role::Leader(open) = *role {
                tenures[open].close(at, seen);
            }
            if *role != Role::Unknown || seen.line.is_some() {
                *role = Role::Other;
            }
        }
        if seen.fact == Fact::Won {
            *role = Role::Leader(tenures.len());
            tenures.push(Tenure::open(at, seen.node, seen));
        }
    }
    tenures
}

/// Adds the tenures of leaders whose own logs are not at hand.
pub(super) fn add_from_hearsay(evidence: &Evidence, tenures: &mut Vec<Tenure>) {
    let mut speaks = vec![false; evidence.nodes.len()];
    for seen in &evidence.observations {
        speaks[seen.node.index()] = true;
    }
    let mut last: Option<(&Observation, Vec<NodeId>)> = None;
    for (at, seen) in evidence.observations.iter().enumerate() {
        let Some(leader) = seen.peer.filter(|leader| {
            matches!(seen.fact, Fact::HeardElected | Fact::SawNewerLeader)
                && !speaks[leader.index()]
        }) else {
            continue;
        };
        if let Some((news, hearers)) = &mut last {
            let recent = seen.time - news.time <= NEWS_SLACK;
            let old_news = match seen.term {
                Some(_) => seen.term == news.term || (recent && seen.term < news.term),
                None => recent && news.peer == seen.peer && !hearers.contains(&seen.node),
            };
            if old_news {
                hearers.push(seen.node);
                continue;
            }
        }
        tenures.push(Tenure::open(at, leader, seen));
        last = Some((seen, vec![seen.node]));
    }
}

/// A leader that is cut off or paused may notice long after it has been replaced.
pub(super) fn end_at_later_wins(tenures: &mut [Tenure]) {
    let mut open: Vec<usize> = Vec::new();
    for next in 0..tenures.len() {
        let winner = tenures[next];
        let Some(won) = winner.start else { continue };
        open.retain(|&earlier| {
            let tenure = &mut tenures[earlier];
            let later = tenure.term.zip(winner.term).is_none_or(|(old, new)| new > old);
            let rebuilt = tenure.start.is_some_and(|start| won - start > SAME_CLUSTER)
                && winner.term < tenure.term;
            if tenure.end.is_none_or(|end| end > won) && (later || rebuilt) {
                tenure.end = Some(won);
            }
            tenure.end.is_none_or(|end| end > won)
        });
        open.push(next);
    }
}

/// Pairs of tenures in which two nodes each logged that they won the same term. Probes prove
/// nothing here: they can pair a new leader with an old term.
pub(super) fn double_wins<'a>(
    evidence: &Evidence,
    tenures: &'a [Tenure],
) -> Vec<(&'a Tenure, &'a Tenure)> {
    let mut recent = std::collections::VecDeque::<&Tenure>::new();
    let mut pairs = Vec::new();
    for tenure in
        tenures.iter().filter(|t| t.term.is_some() && t.opening(evidence).fact == Fact::Won)
    {
        let stale = |old: &&Tenure| {
            tenure.start.zip(old.start).is_some_and(|(now, then)| now - then > SAME_CLUSTER)
        };
        while recent.front().is_some_and(stale) || recent.len() > 64 {
            recent.pop_front();
        }
        let rival = recent.iter().find(|old| old.term == tenure.term && old.node != tenure.node);
        pairs.extend(rival.map(|&rival| (rival, tenure)));
        recent.push_back(tenure);
    }
    pairs
}
