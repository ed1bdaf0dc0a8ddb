//! A node that came back as a non-voter deposes one leader after another with its inflated term.

use super::inflated_term;
use crate::leadership::pattern::{BugRemark, Pattern, Conclusion, FlapContext, Scope, PatternMatch};
use crate::leadership::known_issues::{BugStatus, KnownBug};
use crate::leadership::loss_context::LossContext;

pub(super) struct NonVoterLoop;

impl Pattern for NonVoterLoop {
    fn name(&self) -> &'static str {
        "non-voter-loop"
    }

    /// One loss shows only an inflated term.
    fn examine(&self, _: &LossContext) -> Option<PatternMatch> {
        None
    }

    fn explains_flap(&self, flap: &FlapContext) -> bool {
        flap.mostly(|loss, _| loss.was_deposed_by_nonvoter())
    }

    fn has_own_cure(&self) -> bool {
        true
    }

    fn summary(&self, suspect: &str, _: Scope) -> String {
        format!(
            "The non-voter loop: {suspect} came back as a non-voter with an inflated term. The \
             voters never take that term from its vote requests, so each new leader meets it in a \
             replication reply and steps down, until the cluster's term has caught up."
        )
    }

    fn remedy(&self, suspect: &str) -> String {
        format!(
            "To end a storm now, stop the server on {suspect}, move its Raft data aside and start \
             it again, so that it joins with no term. Restarting it alone keeps the term."
        )
    }

    /// The loop needs vote requests that go unheard. A bug can do that, and so can a link that
    /// works one way only, so the remark says which of the two it is.
    fn remark_on(&self, bug: &KnownBug, conclusion: &Conclusion) -> Option<BugRemark> {
        let is_loop_of_a_voter = conclusion.pattern == Some(inflated_term::NAME)
            && conclusion.scope == Scope::Flap
            && conclusion.has_one_way_fault;
        let is_loop = conclusion.pattern == Some(self.name()) || is_loop_of_a_voter;
        if is_loop && conclusion.has_one_way_fault {
            let text = format!(
                "The one-way cut imitates {} by leaving the vote requests unheard, on any version. \
                 So it cannot test the fix for that bug: only a plain outage can.",
                bug.name
            );
            return Some(BugRemark { text, is_blamed: false });
        }
        match &bug.status {
            BugStatus::Present { build } => {
                let text = format!("{build} has {}, which causes this loop.", bug.name);
                (is_loop || conclusion.deposed_by_nonvoter).then(|| BugRemark::blaming(text))
            }
            BugStatus::VersionUnknown => is_loop.then(|| BugRemark::for_unknown_version(bug)),
            BugStatus::Absent { build } => {
                let text = format!(
                    "{build} does not have the known bug that causes this loop, so look for a link \
                     that carries the suspect's traffic one way only."
                );
                is_loop.then_some(BugRemark { text, is_blamed: false })
            }
        }
    }
}
