//! A new leader could not take office, and gave up the lead.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::Circumstances;
use crate::leadership::known_issues::Remedy;
use crate::leadership::loss::setup_failure;
use crate::leadership::reproduction::Reproduction;

pub(super) struct FailedSetup;

impl Cause for FailedSetup {
    fn name(&self) -> &'static str {
        "failed-setup"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let failure = setup_failure(loss.evidence, loss.loss.tenure)?;
        // A leader that lost its quorum did not give up the lead: its setup failed for that reason.
        if loss.lost_quorum() {
            return None;
        }
        // A successor's term may depose a leader that is handing over, but so may a stranger's.
        let successor = loss.loss.next_tenure.map(|next| next.node);
        let was_deposed = loss.loss.trigger.is_some() && loss.loss.challenger != successor;
        let support = if was_deposed { Support::Circumstantial } else { Support::Stated };
        Some(Suspicion::new(support, loss.leader, vec![loss.quote(&failure)]))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("{} won the lead but failed to take office", extent.nodes)
    }

    fn how_to_confirm(&self) -> &'static str {
        "see whether every new leader logs the same error just after its win"
    }

    fn remedies(&self, _: &Extent) -> Vec<Remedy> {
        let text = "Mend what the error in the quoted line names, and read the lines just \
             before it. If every leader fails alike, the fault is in the configuration or the \
             stored state that they share, and no restart or timeout will help.";
        vec![Remedy::inferred(text)]
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::Impossible("it lies in the cluster's own configuration or data")
    }
}

#[cfg(test)]
mod tests {
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::observation::Fact;
    use crate::leadership::signal::SETUP_FAILED;

    #[test]
    fn a_handover_after_a_failed_setup_is_not_planned() {
        let logs = || {
            let failed = MadeUpLogs::like_consul().signal(50, 'a', SETUP_FAILED);
            failed.line(60, 'a', Fact::Transferring).line(70, 'a', Fact::Followed)
        };
        assert_eq!(logs().causes(), ["failed-setup shown at a"]);
        assert_eq!(logs().timeline().needless_losses(), 1);
    }

    #[test]
    fn a_setup_that_fails_because_the_lead_is_gone_is_no_cause() {
        let logs = MadeUpLogs::like_consul().line(70, 'a', Fact::Followed);
        assert_eq!(logs.signal(71, 'a', SETUP_FAILED).causes(), [""; 0]);
    }
}
