//! One loss of the lead with the signals around it, and the questions that causes ask of them.

use std::ops::RangeInclusive;

use super::chain::EvidenceStep;
use super::cluster_setup::{ClusterSetup, NEARLY_PUNCTUAL};
use super::loss_context::LossContext;
use super::observation::{Evidence, Fact, Observation};
use super::signal::{LATE_HEARTBEAT, NO_REPLY, Signal, SignalIndex, SignalKind};
use crate::ids::{NodeId, PerNode};
use crate::time::{Nanos, SECOND};

/// The least time before a loss in which a signal counts as leading up to it. Dials time out
/// after 10 s and then back off, so a shorter time could fall between two complaints.
const LEAST_LEAD_UP: Nanos = 30 * SECOND;
/// How far from a loss the same trouble is looked for, and the end of a delay or of a downtime.
pub(super) const NEIGHBOURHOOD: Nanos = 600 * SECOND;

/// What is the same for all losses of a cluster.
pub(super) struct ClusterSignals<'a> {
    pub index: SignalIndex<'a>,
    pub setup: ClusterSetup,
    /// Whether the node's own log is at hand.
    pub has_log: PerNode<bool>,
}

pub(super) struct Circumstances<'a> {
    pub loss: LossContext<'a>,
    pub evidence: &'a Evidence,
    pub cluster: &'a ClusterSignals<'a>,
    pub leader: NodeId,
    /// The election timeout.
    pub timeout: Nanos,
    /// How much later than its log says an event may have happened.
    pub resolution: Nanos,
    /// The leader's own step-down, which may come after its successor's win. None if the leader
    /// was killed or its log is not at hand.
    pub step_down: Option<&'a Observation>,
    /// The first campaign by another node that can have led to the loss.
    pub first_campaign: Option<&'a Observation>,
}

pub(super) fn is_campaign(seen: &Observation) -> bool {
    // A win takes the place of its campaign.
    matches!(seen.fact, Fact::Campaigned | Fact::Canvassed | Fact::Won)
}

impl<'a> Circumstances<'a> {
    pub fn new(loss: LossContext<'a>, cluster: &'a ClusterSignals<'a>) -> Circumstances<'a> {
        let evidence = loss.evidence;
        let leader = loss.tenure.node;
        let timeout = cluster.setup.election_timeout;
        let resolution = evidence.resolution();
        let since =
            (loss.time - 4 * timeout - resolution).max(loss.tenure_start().saturating_add(1));
        let recent = evidence.during(since..=loss.time);
        Circumstances {
            first_campaign: recent.iter().find(|seen| seen.node != leader && is_campaign(seen)),
            step_down: loss
                .tenure
                .closing(evidence)
                .filter(|seen| seen.stepped_down || seen.fact.proves_leadership()),
            loss,
            evidence,
            cluster,
            leader,
            timeout,
            resolution,
        }
    }

    /// When the election began. What began later is its effect, and not its cause.
    pub fn onset(&self) -> Nanos {
        self.first_campaign.map_or(self.loss.time, |seen| seen.time)
    }

    /// About when the followers last heard the leader. They wait from one to two timeouts.
    pub fn last_heard(&self) -> Nanos {
        self.onset() - self.timeout * 13 / 10
    }

    /// When the leader stepped down, or else when it was replaced.
    pub fn noticed(&self) -> Nanos {
        self.step_down.map_or(self.loss.time, |seen| seen.time)
    }

    /// The last part of the time since the previous loss.
    pub fn lead_up(&self) -> RangeInclusive<Nanos> {
        let reach = LEAST_LEAD_UP.max(6 * self.timeout);
        (self.loss.time - reach).max(*self.loss.window.start())..=self.loss.time
    }

    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<> {
        let leader = self.leader;
        self.evidence.ids().filter(move |&node| node != leader)
    }

    pub fn has_log(&self, node: NodeId) -> bool {
        self.cluster.has_log[node]
    }

    /// Whether the system has a line for this signal, so that its absence means something.
    pub fn logs_would_show(&self, kind: SignalKind) -> bool {
        self.evidence.known_signals.iter().any(|name| **name == *kind.name)
    }

    pub fn signals(&self, kind: SignalKind, times: RangeInclusive<Nanos>) -> &'a [Signal<'a>] {
        self.cluster.index.during(kind, times)
    }

    /// The last signal of a kind that `node` wrote.
    pub fn signal_by(
        &self,
        node: NodeId,
        kind: SignalKind,
        times: RangeInclusive<Nanos>,
    ) -> Option<&'a Signal<'a>> {
        self.signals(kind, times).iter().rfind(|signal| signal.seen.node == node)
    }

    /// The last signal of a kind that names `node` as the peer.
    pub fn signal_about(
        &self,
        node: NodeId,
        kind: SignalKind,
        times: RangeInclusive<Nanos>,
    ) -> Option<&'a Signal<'a>> {
        self.signals(kind, times).iter().rfind(|signal| signal.seen.peer == Some(node))
    }

    /// What `node` itself logged or was seen to do, probes aside.
    pub fn observations_of(
        &self,
        node: NodeId,
        times: RangeInclusive<Nanos>,
    ) -> impl DoubleEndedIterator<Item = &'a Observation> + use<'a> {
        let is_its_own = move |seen: &&Observation| seen.node == node && !seen.fact.is_probe();
        self.evidence.during(times).iter().filter(is_its_own)
    }

    /// The leader's longest delay of a kind that can have brought the election about: it began
    /// before the election, and ended too late for the followers to have heard from it since.
    pub fn leaders_delay(&self, kind: SignalKind) -> Option<&'a Signal<'a>> {
        // The leader's own step-down is a second anchor, in case the nodes' clocks disagree.
        let latest_start = self.onset().max(self.noticed() - self.timeout / 2) + self.resolution;
        let earliest_end =
            (self.onset() - self.timeout - self.resolution).max(self.loss.tenure_start());
        let candidates = self.signals(kind, earliest_end..=self.noticed() + NEIGHBOURHOOD);
        candidates
            .iter()
            .filter(|signal| signal.seen.node == self.leader && signal.start() <= latest_start)
            .max_by_key(|signal| signal.duration)
    }

    /// A heartbeat of the leader that was late enough to cost it the lead. The line gives only the
    /// excess over two intervals, so the gap was longer than the line's duration.
    pub fn late_heartbeat(&self) -> Option<&'a Signal<'a>> {
        self.leaders_delay(LATE_HEARTBEAT).filter(|late| late.duration >= Some(self.timeout / 2))
    }

    pub fn lost_quorum(&self) -> bool {
        self.loss.was_triggered_by(Fact::LostQuorum)
    }

    /// The shortest silence that the leader warned of as it stepped down. That peer's silence took
    /// the quorum away.
    pub fn last_lease_warning(&self) -> Option<&'a Signal<'a>> {
        let stepped_down = self.step_down?.time;
        let times =
            stepped_down - self.timeout / 2 - self.resolution..=stepped_down + self.resolution;
        let warnings = self.signals(NO_REPLY, times).iter();
        warnings
            .filter(|signal| signal.seen.node == self.leader)
            .min_by_key(|signal| signal.duration)
    }

    /// Whether the leader's timer for that warning fired on time, so that the leader was running.
    pub fn is_punctual(&self, warning: &Signal) -> bool {
        let lease = self.timeout / 2;
        self.cluster.setup.knows_election_timeout
            && warning.duration.is_some_and(|silence| silence <= lease + NEARLY_PUNCTUAL)
    }

    /// Whether the silence that a warning tells of can have lasted until the loss. No line marks its
    /// end, but a call that goes unanswered fails after 10 s, and the leader then complains again.
    pub fn may_have_lasted(&self, warning: &Signal) -> bool {
        const CALL_TIMEOUT: Nanos = 11 * SECOND;
        let later = self.evidence.during(warning.seen.time + 1..=self.loss.time);
        let is_complaint =
            |seen: &Observation| seen.fact == Fact::LostContact && seen.peer == warning.seen.peer;
        self.loss.time - warning.start() <= CALL_TIMEOUT + self.resolution
            || later.iter().any(is_complaint)
    }

    /// For how long, at the least, the leader went on leading after its successor had won.
    pub fn overstay(&self) -> Option<Nanos> {
        let won = self.loss.next_tenure.filter(|next| next.node != self.leader)?.start?;
        Some(self.step_down?.time - won - self.resolution).filter(|&overstay| overstay > 0)
    }

    /// The follower whose term deposed a leader that the other followers still heard.
    pub fn lone_challenger(&self) -> Option<NodeId> {
        let trigger = self.loss.trigger.filter(|seen| seen.fact != Fact::SawNewerLeader)?;
        let challenger = self.loss.challenger?;
        let next_win = self.loss.next_tenure.and_then(|next| next.start);
        let was_replaced_already = next_win.is_some_and(|won| won < trigger.time);
        let run_up = self.evidence.during(self.onset()..=self.loss.time - 1);
        let others_campaigned = run_up
            .iter()
            .any(|seen| is_campaign(seen) && seen.node != challenger && seen.node != self.leader);
        (!was_replaced_already && !others_campaigned).then_some(challenger)
    }

    /// The first campaign of `node` in the lead-up, once it had had time to hear of this leader.
    pub fn first_campaign_of(&self, node: NodeId) -> Option<&'a Observation> {
        let settled = self.loss.tenure_start().saturating_add(self.timeout / 2);
        let since = settled.max(*self.lead_up().start());
        self.observations_of(node, since..=self.loss.time).find(|seen| is_campaign(seen))
    }

    /// A stop, an exit or a start of `node` in the lead-up, the cluster's own start aside.
    pub fn recent_restart(&self, node: NodeId) -> Option<&'a Observation> {
        let since = self.loss.tenure_start().max(*self.lead_up().start());
        self.observations_of(node, since..=self.loss.time)
            .rfind(|seen| matches!(seen.fact, Fact::Started | Fact::Stopping | Fact::Exited))
    }

    /// A step of the evidence that says what a signal's line says.
    pub fn quote(&self, signal: &Signal) -> EvidenceStep {
        EvidenceStep::of_signal(self.evidence, signal)
    }

    /// A step of the evidence that says `predicate` of the node that wrote the line.
    pub fn cite(&self, seen: &Observation, predicate: &str) -> EvidenceStep {
        let text = format!("{} {predicate}.", self.evidence.name(seen.node));
        EvidenceStep { time: seen.time, text, source: self.evidence.citation(seen) }
    }
}
