//! A node restarted, and called an election before it had heard from the leader.

use crate::leadership::pattern::{Pattern, Fit, Scope, PatternMatch};
use crate::leadership::loss_context::LossContext;
use crate::leadership::observation::Fact;
use crate::time::{Nanos, SECOND};

/// How long after its start a node's campaign still counts as early.
const EARLY: Nanos = 15 * SECOND;

pub(super) struct EarlyCampaign;

impl Pattern for EarlyCampaign {
    fn name(&self) -> &'static str {
        "early-campaign"
    }

    fn examine(&self, loss: &LossContext) -> Option<PatternMatch> {
        let suspect = loss.challenger?;
        let since = (loss.time - EARLY).max(loss.tenure_start());
        let recent = loss.evidence.during(since..=loss.time);
        let restarted = recent.iter().any(|seen| seen.fact == Fact::Started && seen.node == suspect);
        restarted.then_some(PatternMatch { fit: Fit::Inferred, suspect })
    }

    fn has_own_cure(&self) -> bool {
        true
    }

    fn summary(&self, suspect: &str, _: Scope) -> String {
        format!(
            "An early campaign: {suspect} restarted, and called an election before it had heard \
             from the leader."
        )
    }

    fn remedy(&self, suspect: &str) -> String {
        format!(
            "Start the server on {suspect} only once its network is up, or raise the election \
             timeout above the time that it needs to reconnect."
        )
    }
}
