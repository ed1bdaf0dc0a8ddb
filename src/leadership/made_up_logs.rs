//! The logs of a made-up cluster of three nodes, a, b and c, for the tests of causes.

use std::time::Duration;

use jiff::Timestamp;

use super::explanation::Confidence;
use super::input::TimelineInput;
use super::known_issues::KnownIssues;
use super::limits::Settings;
use super::observation::{Detail, Evidence, Fact, Magnitude, Observation, ObservedNode, Term};
use super::signal::{LATE_HEARTBEAT, NO_REPLY, SLOW_SYNC, SignalKind};
use super::timeline::Timeline;
use crate::ids::NodeId;
use crate::time::MILLISECOND;

/// Times and durations are in milliseconds. The methods `about`, `lasting` and `in_term` add to
/// the latest line.
pub(super) struct MadeUpLogs(Evidence);

fn id(name: char) -> NodeId {
    NodeId::from(name as usize - 'a' as usize)
}

impl MadeUpLogs {
    /// A system that reports slow syncs and late heartbeats. Node a leads from the start.
    pub fn like_etcd() -> MadeUpLogs {
        MadeUpLogs::knowing(&[SLOW_SYNC, LATE_HEARTBEAT])
    }

    /// A system whose leader has a lease, and warns of silent peers. Node a leads from the start.
    pub fn like_consul() -> MadeUpLogs {
        MadeUpLogs::knowing(&[NO_REPLY])
    }

    fn knowing(signals: &[SignalKind]) -> MadeUpLogs {
        let nodes = ["a", "b", "c"].map(|name| ObservedNode { name: name.into(), address: None });
        let logs = MadeUpLogs(Evidence {
            nodes: nodes.into_iter().collect(),
            files: vec!["log".into()],
            known_signals: signals.iter().map(|kind| kind.name.into()).collect(),
            ..Evidence::default()
        });
        logs.line(0, 'b', Fact::Followed).line(0, 'c', Fact::Followed).line(1, 'a', Fact::Won)
    }

    pub fn line(mut self, time: i64, node: char, fact: Fact) -> MadeUpLogs {
        let line = (self.0.observations.len() as u32 + 1).try_into().ok();
        let seen = Observation::new(time * MILLISECOND, id(node), fact);
        let stepped_down = seen.stepped_down || fact.explains_step_down();
        self.0.observations.push(Observation { line, stepped_down, ..seen });
        self
    }

    pub fn signal(self, time: i64, node: char, kind: SignalKind) -> MadeUpLogs {
        self.line(time, node, Fact::Signal).named(kind)
    }

    /// A lost contact with `peer`, of the given kind.
    pub fn silence(self, time: i64, node: char, kind: SignalKind, peer: char) -> MadeUpLogs {
        self.line(time, node, Fact::LostContact).named(kind).about(peer)
    }

    /// Node b wins at `won`, and a steps down on hearing of it at `noticed`.
    pub fn replaced(self, won: i64, noticed: i64) -> MadeUpLogs {
        self.line(won, 'b', Fact::Won).line(noticed, 'a', Fact::SawNewerLeader).about('b')
    }

    /// Node a steps down on meeting the term of c, and b wins a second later.
    pub fn deposed_by_c(self, time: i64) -> MadeUpLogs {
        self.line(time, 'a', Fact::Outranked).about('c').line(time + 1000, 'b', Fact::Won)
    }

    /// Leaves only the log of `reader`, which hears of each win at once.
    pub fn seen_only_by(mut self, reader: char) -> MadeUpLogs {
        for seen in self.0.observations.iter_mut().filter(|seen| seen.fact == Fact::Won) {
            *seen = Observation {
                node: id(reader),
                peer: Some(seen.node),
                fact: Fact::HeardElected,
                ..*seen
            };
        }
        self.0.observations.retain(|seen| seen.node == id(reader));
        self
    }

    pub fn about(mut self, peer: char) -> MadeUpLogs {
        self.0.observations.last_mut().unwrap().peer = Some(id(peer));
        self
    }

    pub fn in_term(mut self, term: u32) -> MadeUpLogs {
        self.0.observations.last_mut().unwrap().term = Term::new(term);
        self
    }

    pub fn lasting(mut self, duration: i64) -> MadeUpLogs {
        self.latest_detail().magnitude = Some(Magnitude::Duration(duration * MILLISECOND));
        self
    }

    fn named(mut self, kind: SignalKind) -> MadeUpLogs {
        self.latest_detail().signal = Some(kind.name.into());
        self
    }

    fn latest_detail(&mut self) -> &mut Detail {
        let latest = self.0.observations.last().unwrap();
        self.0.details.entry((latest.file, latest.line.unwrap(), latest.fact)).or_default()
    }

    pub fn timeline(self) -> Timeline {
        Timeline::new(TimelineInput {
            system: "store".into(),
            origin: Timestamp::UNIX_EPOCH,
            evidence: self.0,
            limits: Settings::default().limits(Duration::from_secs(1)),
            known_issues: KnownIssues::default(),
            run: None,
        })
    }

    /// The causes in order, each as in `slow-disk shown at a`.
    pub fn causes(self) -> Vec<String> {
        let timeline = self.timeline();
        assert!(timeline.losses() > 0, "the logs must have a loss to explain");
        let mut described = Vec::new();
        for cause in &timeline.causes {
            let confidence = match cause.confidence {
                Confidence::Shown => "shown",
                Confidence::Likely => "likely",
            };
            let nodes: String =
                cause.nodes.iter().map(|&node| timeline.evidence.name(node)).collect();
            described.push(format!("{} {confidence} at {nodes}", cause.name));
        }
        described
    }
}
