//! One loss of the lead, as patterns examine it.

use std::ops::RangeInclusive;

use super::input::TimelineInput;
use super::observation::{Evidence, Fact, Observation};
use super::tenure::Tenure;
use crate::history::fault::Fault;
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND};

/// How long before a loss the campaign that caused it can have begun.
const CAMPAIGN_REACH: Nanos = 5 * SECOND;

pub(super) struct LossContext<'a> {
    /// The limits with the election timeout, and in a run the faults and stalls.
    pub input: &'a TimelineInput,
    pub evidence: &'a Evidence,
    /// The tenure that was lost, and the one that followed it.
    pub tenure: &'a Tenure,
    pub next_tenure: Option<&'a Tenure>,
    pub is_first_tenure: bool,
    /// When the lead was lost.
    pub time: Nanos,
    /// From the previous loss to this one.
    pub window: RangeInclusive<Nanos>,
    /// What was observed in that window.
    pub observations: &'a [Observation],
    /// The leader's own line that says why it stepped down.
    pub trigger: Option<&'a Observation>,
    /// The node whose term or campaign deposed the leader.
    pub challenger: Option<NodeId>,
}

impl<'a> LossContext<'a> {
    /// For the end of the tenure at `index`.
    pub fn new(input: &'a TimelineInput, tenures: &'a [Tenure], index: usize) -> LossContext<'a> {
        let evidence = &input.evidence;
        let tenure = &tenures[index];
        let time = tenure.end.unwrap_or_default();
        let previous_loss = index.checked_sub(1).and_then(|previous| tenures[previous].end);
        let after_previous_loss = previous_loss.map_or(Nanos::MIN, |end| end + 1);
        let window = after_previous_loss.min(tenure.start.unwrap_or(Nanos::MAX))..=time;
        let trigger = tenure.closing(evidence).filter(|seen| seen.fact.explains_step_down());
        LossContext {
            input,
            evidence,
            tenure,
            next_tenure: tenures.get(index + 1),
            is_first_tenure: index == 0,
            time,
            observations: evidence.during(window.clone()),
            window,
            trigger,
            challenger: challenger(evidence, tenure, trigger),
        }
    }

    /// When the tenure began, or the beginning of time if the logs do not show that.
    pub fn tenure_start(&self) -> Nanos {
        self.tenure.start.unwrap_or(Nanos::MIN)
    }

    pub fn was_triggered_by(&self, fact: Fact) -> bool {
        self.trigger.is_some_and(|seen| seen.fact == fact)
    }

    pub fn was_deposed_by_nonvoter(&self) -> bool {
        self.challenger.is_some() && self.was_triggered_by(Fact::OutrankedByNonvoter)
    }

    /// The run's faults that targeted `node`, at any time.
    pub fn faults_on(&self, node: NodeId) -> impl Iterator<Item = &'a Fault> + use<'a> {
        self.input.faults_on(node)
    }

    /// The lines of the window in which some node lost contact with `node`.
    pub fn lost_contacts_with(&self, node: NodeId) -> impl Iterator<Item = &'a Observation> {
        let is_lost =
            move |seen: &&Observation| seen.fact == Fact::LostContact && seen.peer == Some(node);
        self.observations.iter().filter(is_lost)
    }

    /// Whether `node` lost touch during the tenure. A run knows that from its faults.
    pub fn dropped_out(&self, node: NodeId) -> bool {
        let tenure = self.tenure_start()..=self.time;
        match self.input.run {
            Some(_) => self.faults_on(node).any(|fault| tenure.contains(&fault.start)),
            None => self.lost_contacts_with(node).any(|seen| tenure.contains(&seen.time)),
        }
    }
}

fn challenger(
    evidence: &Evidence,
    tenure: &Tenure,
    trigger: Option<&Observation>,
) -> Option<NodeId> {
    // A leader that loses its quorum steps down unchallenged.
    if trigger.is_some_and(|seen| seen.fact == Fact::LostQuorum) {
        return None;
    }
    // A newer leader only tells of an election, which another node may have begun.
    let named = trigger.filter(|seen| seen.fact != Fact::SawNewerLeader).and_then(|seen| seen.peer);
    named.or_else(|| {
        let end = tenure.end?;
        let is_rival_campaign = |seen: &&Observation| {
            matches!(seen.fact, Fact::Campaigned | Fact::Won)
                && seen.node != tenure.node
                && seen.term > tenure.term
        };
        let around_loss = evidence.during(end - CAMPAIGN_REACH..=end + SECOND / 2);
        around_loss.iter().find(is_rival_campaign).map(|seen| seen.node)
    })
}
