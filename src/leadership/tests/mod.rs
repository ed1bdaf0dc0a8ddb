//! Timelines of small made-up clusters. This file builds them, and each module tests one subject.

mod diagnoses;
mod flaps;
mod forced_losses;
mod recovery;
mod tenures;

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use super::tenure::Loss;
use super::*;
use crate::checker::Verdict;
use crate::history::fault::{Effect, Fault};
use crate::time::{MILLISECOND, Nanos, SECOND};
use Fact::*;

/// Three nodes, a, b and c, and what they logged. Times are in milliseconds.
struct ClusterBuilder {
    evidence: Evidence,
    faults: Vec<Fault>,
    stalls: Vec<Range<Nanos>>,
    settings: Settings,
    known_issues: KnownIssues,
    has_leader: bool,
    clock_offset_error: Option<Nanos>,
}

fn id(name: char) -> NodeId {
    NodeId::new(name as usize - 'a' as usize).unwrap()
}

impl ClusterBuilder {
    /// a wins term 2 at the start, and all name it.
    fn new() -> ClusterBuilder {
        let nodes = ["a", "b", "c"].map(|name| ObservedNode { name: name.into(), address: None });
        let nodes = nodes.into_iter().collect();
        let evidence = Evidence { nodes, files: vec!["log".into()], ..Evidence::default() };
        let cluster = ClusterBuilder {
            evidence,
            faults: vec![],
            stalls: vec![],
            settings: Settings::default(),
            known_issues: KnownIssues::default(),
            has_leader: true,
            clock_offset_error: None,
        };
        cluster.win(100, 'a', 2).agree(200, 'a')
    }

    fn observe(
        mut self,
        time: i64,
        node: char,
        fact: Fact,
        peer: Option<char>,
        term: u32,
    ) -> ClusterBuilder {
        let number = self.evidence.observations.len() as u32 + 1;
        let line = number.try_into().ok().filter(|_| !fact.is_probe());
        let seen = Observation::new(time * MILLISECOND, id(node), fact);
        self.evidence.observations.push(Observation {
            peer: peer.map(id),
            term: Term::new(term),
            line,
            ..seen
        });
        self
    }

    fn win(self, time: i64, node: char, term: u32) -> ClusterBuilder {
        self.observe(time, node, Won, None, term)
    }

    fn step_down(self, time: i64, node: char, trigger: Fact, peer: Option<char>) -> ClusterBuilder {
        let mut cluster = self.observe(time, node, trigger, peer, 0);
        cluster.evidence.observations.last_mut().unwrap().stepped_down = true;
        cluster
    }

    fn agree(self, time: i64, leader: char) -> ClusterBuilder {
        let probe = |cluster: ClusterBuilder, node| {
            let fact = if node == leader { ProbedLeader } else { ProbedFollower };
            cluster.observe(time, node, fact, Some(leader), 0)
        };
        "abc".chars().fold(self, probe)
    }

    /// c deposes a at each time, and a wins again a second later.
    fn deposals(self, times: &[i64], trigger: Fact) -> ClusterBuilder {
        let depose = |cluster: ClusterBuilder, (nth, &time): (usize, &i64)| {
            cluster.step_down(time, 'a', trigger, Some('c')).win(
                time + 1000,
                'a',
                10 * (nth as u32 + 1),
            )
        };
        times.iter().enumerate().fold(self, depose)
    }

    fn cut(mut self, node: char, from: i64, to: i64, ports: &[u16]) -> ClusterBuilder {
        let others = "abc".chars().filter(|&other| other != node);
        let mut cuts: Vec<_> = others.map(|other| (node.to_string(), other.to_string())).collect();
        if ports.is_empty() {
            cuts.extend(cuts.clone().into_iter().map(|(a, b)| (b, a)));
        }
        let start = from * MILLISECOND;
        let restored = Some(to * MILLISECOND);
        let effect = Effect { cuts, ports: ports.into(), ..Effect::default() };
        self.faults.push(Fault {
            nodes: vec![node.into()],
            start,
            end: restored,
            restored,
            effect,
            ..Fault::default()
        });
        self
    }

    /// Changes what the latest fault did.
    fn effect(mut self, change: impl FnOnce(&mut Effect)) -> ClusterBuilder {
        change(&mut self.faults.last_mut().unwrap().effect);
        self
    }

    fn stop(self, node: char, from: i64, to: i64) -> ClusterBuilder {
        let stops = Effect { stops: vec![node.into()], ..Effect::default() };
        self.cut(node, from, to, &[]).effect(|effect| *effect = stops)
    }

    /// Has every needless loss count towards a flap, as a scenario's `flap_losses = 3` does.
    fn counting_losses(mut self) -> ClusterBuilder {
        self.settings.flap_losses = 3.try_into().ok();
        self
    }

    fn judge(self, run_end: Option<i64>) -> Timeline {
        let ClusterBuilder {
            evidence,
            faults,
            stalls,
            settings,
            known_issues,
            has_leader,
            clock_offset_error,
        } = self;
        let run = run_end.map(|end| RunContext {
            faults,
            systems: vec!["s".into()],
            has_leader,
            logs: LogCoverage { knows_wins: true, silent_nodes: Vec::new() },
            raft_port: 1,
            watched: SECOND..end * MILLISECOND,
            stalls: stalls.iter().cloned().collect(),
            controller_stalls: stalls.into_iter().collect(),
            probes_after_heals: false,
            clock_offset_error,
        });
        let limits = settings.limits(Duration::from_secs(1));
        Timeline::new(TimelineInput {
            system: "s".into(),
            origin: Timestamp::UNIX_EPOCH,
            evidence,
            limits,
            known_issues,
            run,
        })
    }

    fn run(self) -> Timeline {
        self.judge(Some(300_000))
    }

    fn logs(self) -> Timeline {
        self.judge(None)
    }
}

fn losses(timeline: &Timeline) -> Vec<Loss> {
    timeline.tenures.iter().filter_map(|tenure| tenure.loss).collect()
}

fn pattern(timeline: &Timeline) -> (&'static str, Option<NodeId>) {
    let diagnosis = timeline
        .flaps
        .first()
        .and_then(|flap| flap.diagnosis.as_deref())
        .unwrap_or(&timeline.diagnoses[0].1);
    (diagnosis.pattern, diagnosis.suspect)
}
