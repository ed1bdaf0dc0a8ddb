//! A follower never catches up: it is sent one snapshot after another.

use crate::ids::NodeId;
use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD};
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::Reproduction;
use crate::leadership::signal::{
    SNAPSHOT_FAILED, SNAPSHOT_INSTALLED, SNAPSHOT_SENT, Signal, UNREACHABLE,
};

pub(super) struct SnapshotLoop;

impl Cause for SnapshotLoop {
    fn name(&self) -> &'static str {
        "snapshot-loop"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let matters = |&node: &NodeId| loss.lost_quorum() || loss.lone_challenger() == Some(node);
        loss.peers().filter(matters).find_map(|node| of_follower(loss, node))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("{} was sent one snapshot after another, and did not catch up", extent.nodes)
    }

    fn how_to_confirm(&self) -> &'static str {
        "see whether the follower's applied index stays behind the leader's while its link is up"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let text = format!(
            "Stop the server on {}, which ends its campaigns. Before you start it again, mend what \
             the quoted error names, or have the leader keep more log entries after a snapshot \
             than are written while one is sent and restored.",
            extent.nodes
        );
        vec![Remedy::inferred(text)]
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::Impossible("it takes far more data than a run writes")
    }
}

fn of_follower(loss: &Circumstances, node: NodeId) -> Option<Suspicion> {
    let around = loss.loss.time - NEIGHBOURHOOD..=loss.loss.time + NEIGHBOURHOOD;
    // Each kind is counted alone, since one snapshot can give a line of every kind.
    let repeats = |kind| {
        let concerns_node = |signal: &&Signal| match kind == SNAPSHOT_INSTALLED {
            true => signal.seen.node == node,
            false => signal.seen.peer == Some(node),
        };
        let lines: Vec<_> =
            loss.signals(kind, around.clone()).iter().filter(concerns_node).collect();
        let latest = *lines.iter().rfind(|line| loss.lead_up().contains(&line.seen.time))?;
        let is_another = |line: &&&Signal| (line.seen.time - latest.seen.time).abs() > loss.timeout;
        Some((latest, *lines.iter().find(is_another)?))
    };
    let (latest, another) =
        [SNAPSHOT_FAILED, SNAPSHOT_INSTALLED, SNAPSHOT_SENT].into_iter().find_map(repeats)?;

    // A follower that keeps dropping out or restarting needs a snapshot each time that it returns.
    let was_away = loss.signal_about(node, UNREACHABLE, loss.lead_up()).is_some()
        || loss.recent_restart(node).is_some();
    let support = match latest.name == SNAPSHOT_FAILED.name {
        _ if was_away => Support::Possible,
        true => Support::Specific,
        false => Support::Circumstantial,
    };
    let mut steps = vec![loss.quote(latest), loss.quote(another)];
    steps.sort_by_key(|step| step.time);
    Some(Suspicion::new(support, node, steps))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;

    fn failed_at(times: &[i64]) -> MadeUpLogs {
        let fail = |logs: MadeUpLogs, &time| logs.signal(time, 'a', SNAPSHOT_FAILED).about('c');
        times.iter().fold(MadeUpLogs::like_consul(), fail).deposed_by_c(9000)
    }

    #[test]
    fn repeated_snapshots_to_the_challenger_are_a_loop() {
        assert_eq!(failed_at(&[3000, 8000]).causes(), ["snapshot-loop likely at c"]);
    }

    #[test]
    fn one_snapshot_is_no_loop_however_many_lines_it_gives() {
        assert_eq!(failed_at(&[8000, 8001]).causes(), [""; 0]);
    }
}
