//! A node raised its term while it was out of touch, and the leader stepped down on meeting it.

use crate::ids::NodeId;
use crate::leadership::pattern::{Pattern, Fit, Scope, PatternMatch};
use crate::leadership::loss_context::LossContext;
use crate::leadership::observation::{Fact, Observation, Term};

pub(super) const NAME: &str = "inflated-term";

pub(super) struct InflatedTerm;

impl Pattern for InflatedTerm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn examine(&self, loss: &LossContext) -> Option<PatternMatch> {
        let suspect = loss.challenger?;
        // A non-voter cannot win an election, so its newer term can only be an inflated one.
        if loss.was_triggered_by(Fact::OutrankedByNonvoter) {
            return Some(PatternMatch { fit: Fit::Stated, suspect });
        }
        if was_replaced_in_its_absence(loss) {
            return None;
        }
        let met_newer_term = loss.trigger.is_some();
        let is_inflated = was_terms_ahead(loss, suspect)
            || (met_newer_term && (was_away(loss, suspect) || next_leader_skipped_terms(loss)));
        is_inflated.then_some(PatternMatch { fit: Fit::Inferred, suspect })
    }

    fn summary(&self, suspect: &str, scope: Scope) -> String {
        match scope {
            Scope::Loss => format!(
                "An inflated term: {suspect} called elections that it could not win while it was \
                 out of touch, and the leader stepped down on meeting its newer term."
            ),
            Scope::Flap => format!(
                "An inflated term, again and again: {suspect} keeps calling elections that it \
                 cannot win, and each new leader steps down on meeting its term."
            ),
        }
    }

    fn remedy(&self, suspect: &str) -> String {
        format!(
            "Find out why {suspect} lost touch, and whether its connections now work in both \
             directions."
        )
    }

    /// A flap shows why the term keeps being inflated, which one loss cannot.
    fn yields_to_flap(&self) -> bool {
        true
    }
}

/// A leader that died, or that met the term of a successor who had already won, lost to an
/// ordinary election, however many rounds that took.
fn was_replaced_in_its_absence(loss: &LossContext) -> bool {
    let won = loss.next_tenure.and_then(|next| next.start);
    loss.tenure.closing(loss.evidence).is_some_and(|closing| {
        matches!(closing.fact, Fact::Started | Fact::Stopping | Fact::Exited)
            || won.is_some_and(|won| won < closing.time)
    })
}

fn was_away(loss: &LossContext, suspect: NodeId) -> bool {
    let mut faults = loss.faults_on(suspect);
    loss.dropped_out(suspect)
        || loss.lost_contacts_with(suspect).next().is_some()
        || faults.any(|fault| fault.start <= loss.time && fault.until() >= loss.tenure_start())
}

/// An ordinary challenger is one term ahead of the leader, so two show a failed election.
fn was_terms_ahead(loss: &LossContext, suspect: NodeId) -> bool {
    let shows_suspects_term = |seen: &&Observation| {
        (seen.node == suspect || seen.peer == Some(suspect)) && seen.fact != Fact::Canvassed
    };
    let mut of_suspect = loss.observations.iter().filter(shows_suspects_term);
    of_suspect.any(|seen| terms_ahead(loss, seen.term) >= 2)
}

/// An election raises the term by one, and by two after a split vote.
fn next_leader_skipped_terms(loss: &LossContext) -> bool {
    loss.next_tenure.is_some_and(|next| terms_ahead(loss, next.term) >= 3)
}

/// How far `term` is past that of the lost tenure. Zero if either is unknown.
fn terms_ahead(loss: &LossContext, term: Option<Term>) -> u32 {
    term.zip(loss.tenure.term).map_or(0, |(newer, lost)| newer.get().saturating_sub(lost.get()))
}
