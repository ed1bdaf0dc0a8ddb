//! A node drops out again and again, and deposes the leader each time that it returns.

use super::inflated_term;
use crate::leadership::pattern::{Pattern, FlapContext, Scope, PatternMatch};
use crate::leadership::loss_context::LossContext;

pub(super) struct BlinkingLink;

impl Pattern for BlinkingLink {
    fn name(&self) -> &'static str {
        "blinking-link"
    }

    /// One loss shows only an inflated term.
    fn examine(&self, _: &LossContext) -> Option<PatternMatch> {
        None
    }

    fn explains_flap(&self, flap: &FlapContext) -> bool {
        flap.mostly(|loss, pattern| {
            pattern == Some(inflated_term::NAME)
                && loss.challenger.is_some_and(|node| loss.dropped_out(node))
        })
    }

    fn summary(&self, suspect: &str, _: Scope) -> String {
        format!(
            "A blinking link: {suspect} keeps dropping out, raises its term each time, and deposes \
             the leader each time that it returns."
        )
    }

    fn remedy(&self, suspect: &str) -> String {
        format!("Mend the link to {suspect}, or stop its server until the link holds.")
    }
}
