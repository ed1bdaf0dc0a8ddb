//! A write found no space.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::Circumstances;
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::NO_SPACE;

pub(super) struct DiskFull;

impl Cause for DiskFull {
    fn name(&self) -> &'static str {
        "disk-full"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let since = (*loss.lead_up().start()).min(loss.loss.time - loss.resolution);
        let times = since..=loss.noticed() + loss.resolution;
        if let Some(full) = loss.signal_by(loss.leader, NO_SPACE, times.clone()) {
            // A leader that steps down for a reason of its own may have failed some other write.
            let support =
                if loss.loss.trigger.is_none() { Support::Stated } else { Support::Circumstantial };
            return Some(Suspicion::new(support, loss.leader, vec![loss.quote(full)]));
        }
        // A follower's full disk costs the lead only through that follower's absence or campaign.
        let matters = |&node: &_| loss.lost_quorum() || loss.lone_challenger() == Some(node);
        let of_followers: Vec<_> = loss
            .peers()
            .filter(matters)
            .filter_map(|node| loss.signal_by(node, NO_SPACE, times.clone()))
            .collect();
        let steps = of_followers.iter().map(|full| loss.quote(full)).collect();
        let nodes = of_followers.iter().map(|full| full.seen.node).collect();
        Some(Suspicion {
            nodes,
            ..Suspicion::new(Support::Specific, of_followers.first()?.seen.node, steps)
        })
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("a write found no space on the disk of {}", extent.nodes)
    }

    fn how_to_confirm(&self) -> &'static str {
        "run `df -h` and `df -i` on the data folder"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let text = format!(
            "Free space or inodes on the data disk of {}, without deleting the server's own files. \
             Then keep logs and other programs' data off that disk, and alert on its use.",
            extent.nodes
        );
        vec![Remedy::inferred(text).tested_by(RemedyTest::NoFault)]
    }

    fn reproduction(&self) -> Reproduction {
        // A server goes on for a while in the space that it has already reserved.
        Reproduction::ByFault(FaultRecipe {
            fault: "disk-full",
            size_key: "duration",
            least_timeouts: 5,
            victim: Victim::EachLeader,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::observation::Fact;

    #[test]
    fn a_leader_that_finds_no_space_and_steps_down_shows_it() {
        let logs = MadeUpLogs::like_consul().signal(9000, 'a', NO_SPACE);
        assert_eq!(logs.line(9001, 'a', Fact::Followed).causes(), ["disk-full shown at a"]);
    }

    #[test]
    fn a_full_disk_on_a_bystander_explains_nothing() {
        let logs = MadeUpLogs::like_consul().signal(9000, 'c', NO_SPACE);
        assert_eq!(logs.line(9001, 'a', Fact::Followed).causes(), [""; 0]);
    }
}
