//! The leader heard from no majority of the voters, and stepped down.

use crate::leadership::pattern::{Pattern, Fit, Scope, PatternMatch};
use crate::leadership::loss_context::LossContext;
use crate::leadership::observation::Fact;

pub(super) struct NoQuorum;

impl Pattern for NoQuorum {
    fn name(&self) -> &'static str {
        "no-quorum"
    }

    fn examine(&self, loss: &LossContext) -> Option<PatternMatch> {
        let found = PatternMatch { fit: Fit::Stated, suspect: loss.tenure.node };
        loss.was_triggered_by(Fact::LostQuorum).then_some(found)
    }

    fn summary(&self, suspect: &str, _: Scope) -> String {
        format!("No quorum: {suspect} could not reach a majority of the voters, and stepped down.")
    }

    fn remedy(&self, suspect: &str) -> String {
        format!(
            "Check the links from {suspect} to the other voters, and its CPU and disk: a stall \
             longer than the election timeout looks the same."
        )
    }
}
