//! A timeline's signals as its chart shows them.

use super::chain::EvidenceStep;
use super::observation::{Evidence, Fact, Observation};
use super::signal::{Signal, SignalGroup};
use super::timeline::Timeline;
use crate::ids::NodeId;
use crate::time::Nanos;

/// A signal, or a lost contact, a stop or a restart, which the chart shows as signals too.
pub(crate) struct SignalMark<'a> {
    seen: &'a Observation,
    signal: Option<Signal<'a>>,
}

impl SignalMark<'_> {
    pub fn node(&self) -> NodeId {
        self.seen.node
    }

    /// From when the delay began to when it was logged.
    pub fn times(&self) -> std::ops::Range<Nanos> {
        self.signal.map_or(self.seen.time, |signal| signal.start())..self.seen.time
    }

    /// What the line says.
    pub fn sentence(&self, evidence: &Evidence) -> String {
        if let Some(signal) = &self.signal {
            return EvidenceStep::of_signal(evidence, signal).text;
        }
        let node = evidence.name(self.seen.node);
        match (self.seen.fact, self.seen.peer) {
            (Fact::LostContact, Some(peer)) => {
                format!("{node} lost contact with {}.", evidence.name(peer))
            }
            (Fact::LostContact, None) => format!("{node} lost contact with a peer."),
            (Fact::Started, _) => format!("{node} started."),
            _ => format!("{node} stopped."),
        }
    }
}

impl Timeline {
    /// The signals of one group, from the first leader on. Before that, the servers are starting
    /// and do not yet reach each other.
    pub fn signal_marks(&self, group: SignalGroup) -> impl Iterator<Item = SignalMark<'_>> {
        let first_win = self.tenures.first().and_then(|tenure| tenure.start);
        let observations = self.evidence.during(first_win.unwrap_or(Nanos::MIN)..=Nanos::MAX);
        observations.iter().filter_map(move |seen| {
            let group_of_fact = match seen.fact {
                Fact::LostContact => SignalGroup::Silences,
                Fact::Started | Fact::Stopping | Fact::Exited => SignalGroup::Restarts,
                Fact::Signal => SignalGroup::Other,
                // The other facts are roles and membership, which the nodes' own rows show.
                _ => return None,
            };
            let signal = Signal::of(&self.evidence, seen);
            let is_wanted = signal.map_or(group_of_fact, |signal| signal.group()) == group;
            is_wanted.then_some(SignalMark { seen, signal })
        })
    }
}
