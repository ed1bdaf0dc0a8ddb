//! The configuration holds addresses that the servers no longer have.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD};
use crate::leadership::known_issues::Remedy;
use crate::leadership::observation::Fact;
use crate::leadership::reproduction::Reproduction;
use crate::leadership::signal::UNLISTED_ADDRESS;

pub(super) struct StaleAddress;

impl Cause for StaleAddress {
    fn name(&self) -> &'static str {
        "stale-address"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        // An old address does harm only by leaving the leader unable to reach a node.
        if !loss.lost_quorum() && loss.lone_challenger().is_none() {
            return None;
        }
        let failed_call = loss
            .observations_of(loss.leader, loss.lead_up())
            .rfind(|seen| seen.fact == Fact::LostContact)?;

        // The server whose stop took the quorum away starts at its new address after the loss.
        let around = loss.loss.time - NEIGHBOURHOOD..=loss.loss.time + NEIGHBOURHOOD / 5;
        let unlisted = loss.signals(UNLISTED_ADDRESS, around).iter();
        let matters = |node| match loss.lone_challenger() {
            Some(challenger) => node == challenger,
            None => node != loss.leader,
        };
        let mut moved: Vec<_> = unlisted.filter(|signal| matters(signal.seen.node)).collect();
        moved.sort_by_key(|signal| signal.seen.node);
        moved.dedup_by_key(|signal| signal.seen.node);

        let mut steps =
            vec![loss.cite(failed_call, "could not reach a peer at its listed address")];
        steps.extend(moved.iter().map(|signal| loss.quote(signal)));
        let nodes = moved.iter().map(|signal| signal.seen.node).collect();
        Some(Suspicion {
            nodes,
            ..Suspicion::new(Support::Specific, moved.first()?.seen.node, steps)
        })
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("the cluster's configuration held an old address for {}", extent.nodes)
    }

    fn how_to_confirm(&self) -> &'static str {
        "compare the cluster's list of members with `ip address` on each host"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let texts = [
            format!(
                "Give {} the listed address again, or correct the list of members. With no quorum \
                 left, that takes the system's procedure for recovering from an outage.",
                extent.nodes
            ),
            "Give every server an address or a DNS name that outlives a restart.".to_owned(),
        ];
        texts.map(Remedy::inferred).into()
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::Impossible("no fault changes a node's address")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::signal::UNREACHABLE;

    #[test]
    fn a_peer_at_an_unlisted_address_explains_a_lost_quorum() {
        let logs = MadeUpLogs::like_consul().signal(5000, 'b', UNLISTED_ADDRESS);
        let logs = logs.silence(8000, 'a', UNREACHABLE, 'b').line(9000, 'a', Fact::LostQuorum);
        assert_eq!(logs.causes(), ["stale-address likely at b"]);
    }

    #[test]
    fn an_unlisted_address_that_nobody_failed_to_reach_explains_nothing() {
        let logs = MadeUpLogs::like_consul().signal(5000, 'b', UNLISTED_ADDRESS);
        assert_eq!(logs.line(9000, 'a', Fact::LostQuorum).causes(), [""; 0]);
    }
}
