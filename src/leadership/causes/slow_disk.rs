//! A sync outlasted a timeout.

use crate::ids::NodeId;
use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD};
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{LATE_HEARTBEAT, SLOW_SYNC, Signal, THOUGHT_DEAD, UNREACHABLE};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::words::format_duration;

/// etcd reports no sync that is quicker than this.
const SHORTEST_REPORTED_SYNC: Nanos = SECOND;
/// So many slow syncs, with no other long delay among them, are no coincidence.
const RECURRING: usize = 3;

const SYNC_OF_A_FAST_DISK: Nanos = 10 * MILLISECOND;

pub(super) struct SlowDisk;

impl Cause for SlowDisk {
    fn name(&self) -> &'static str {
        "slow-disk"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        of_leader(loss).or_else(|| of_followers(loss)).or_else(|| unreported(loss))
    }

    fn clause(&self, extent: &Extent) -> String {
        let Some(size) = extent.size else {
            return format!("{} may have been waiting for a disk", extent.nodes);
        };
        let relation =
            if size > extent.setup.election_timeout { "longer than" } else { "close to" };
        format!(
            "the disk of {} took {} to sync, {relation} {}",
            extent.nodes,
            format_duration(size),
            extent.setup.timeout_phrase()
        )
    }

    fn how_to_confirm(&self) -> &'static str {
        "watch `w_await` in `iostat -x 1` and `/proc/pressure/io`, which rise only if the disk \
         is slow"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let mend = format!(
            "Give the data folder on {} a fast disk of its own. Look for what else writes there at \
             those times, such as a backup, and for a cloud volume that runs out of its quota.",
            extent.nodes
        );
        let mend = Remedy::inferred(mend).tested_by(RemedyTest::FaultSize(SYNC_OF_A_FAST_DISK));
        [mend].into_iter().chain(extent.longer_timeout()).collect()
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::ByFault(FaultRecipe {
            fault: "slow-disk",
            size_key: "latency",
            least_timeouts: 2,
            victim: Victim::EachLeader,
        })
    }
}

/// The last heartbeat before a sync is sent a little earlier, so a sync just short of the timeout
/// is enough.
fn is_long(loss: &Circumstances, sync: &Signal) -> bool {
    sync.duration >= Some(loss.timeout * 4 / 5)
}

fn of_leader(loss: &Circumstances) -> Option<Suspicion> {
    let sync = loss.leaders_delay(SLOW_SYNC).filter(|sync| is_long(loss, sync))?;
    // A process that is stopped in the middle of a sync reports a slow sync too.
    let is_proven = ran_during(loss, sync) || only_syncs_are_slow(loss);
    let support = if is_proven { Support::Stated } else { Support::Circumstantial };
    Some(Suspicion::new(support, loss.leader, vec![loss.quote(sync)]).lasting(sync.duration))
}

/// Whether the node logged something in the middle of its sync, and so was running.
fn ran_during(loss: &Circumstances, sync: &Signal) -> bool {
    let margin = sync.duration.unwrap_or(0) / 10 + loss.resolution;
    let middle = sync.start() + margin..=sync.seen.time - margin;
    loss.observations_of(sync.seen.node, middle).any(|seen| seen.line.is_some())
}

/// Whether slow syncs recur around the loss, and account for every very late heartbeat.
fn only_syncs_are_slow(loss: &Circumstances) -> bool {
    let around = loss.loss.time - NEIGHBOURHOOD..=loss.loss.time + NEIGHBOURHOOD;
    let has_its_sync = |late: &Signal| {
        let slack = loss.timeout / 2 + loss.resolution;
        let times = late.start() - slack..=late.seen.time + slack;
        loss.signal_by(late.seen.node, SLOW_SYNC, times).is_some()
    };
    let heartbeats = loss.signals(LATE_HEARTBEAT, around.clone()).iter();
    let mut very_late = heartbeats.filter(|late| late.duration > Some(SHORTEST_REPORTED_SYNC));
    loss.signals(SLOW_SYNC, around).len() >= RECURRING && very_late.all(has_its_sync)
}

/// A follower that waits for its disk answers nothing, and may call an election afterwards.
fn of_followers(loss: &Circumstances) -> Option<Suspicion> {
    if loss.late_heartbeat().is_some() {
        return None;
    }
    let long_sync = |node: NodeId| {
        let earliest_end = loss.onset() - 2 * loss.timeout - loss.resolution;
        let syncs = loss.signals(SLOW_SYNC, earliest_end..=loss.loss.time + NEIGHBOURHOOD);
        syncs.iter().find(|sync| {
            sync.seen.node == node && is_long(loss, sync) && sync.start() < loss.onset()
        })
    };
    let syncs: Vec<&Signal> = match loss.lone_challenger() {
        Some(challenger) => vec![long_sync(challenger)?],
        None if loss.lost_quorum() => loss.peers().filter_map(long_sync).collect(),
        None => return None,
    };
    let first = syncs.first()?;
    let took_the_quorum = 2 * syncs.len() >= loss.evidence.nodes.len();
    let was_cut_off = loss.signal_about(first.seen.node, UNREACHABLE, loss.lead_up()).is_some();
    let is_enough = (took_the_quorum || !loss.lost_quorum()) && !was_cut_off;
    let support = if is_enough { Support::Specific } else { Support::Possible };
    let steps = syncs.iter().map(|sync| loss.quote(sync)).collect();
    let nodes = syncs.iter().map(|sync| sync.seen.node).collect();
    Some(
        Suspicion { nodes, ..Suspicion::new(support, first.seen.node, steps) }
            .lasting(first.duration),
    )
}

/// A leader that was late may have waited for a sync that its log would not report.
fn unreported(loss: &Circumstances) -> Option<Suspicion> {
    let step = if loss.logs_would_show(SLOW_SYNC) {
        let is_short = |late: &&Signal| late.duration < Some(SHORTEST_REPORTED_SYNC * 4 / 5);
        loss.quote(loss.late_heartbeat().filter(is_short)?)
    } else {
        // Gossip needs no disk, so a node that missed it was not merely waiting for one.
        let after = loss.onset()..=loss.noticed() + 10 * loss.timeout;
        let was_on_time = loss.last_lease_warning().is_some_and(|last| loss.is_punctual(last));
        let was_late = loss.lost_quorum() || loss.overstay().is_some();
        if !was_late || was_on_time || loss.signal_by(loss.leader, THOUGHT_DEAD, after).is_some() {
            return None;
        }
        loss.cite(loss.step_down?, "was late, and this system has no line for a slow sync")
    };
    Some(Suspicion::new(Support::Possible, loss.leader, vec![step]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::observation::Fact;

    #[test]
    fn a_leader_that_ran_through_its_slow_sync_shows_it() {
        let logs = MadeUpLogs::like_etcd().replaced(9000, 9002);
        let timeline = logs.signal(11_000, 'a', SLOW_SYNC).lasting(3500).timeline();
        assert_eq!(
            timeline.warnings[0].text,
            "An unplanned loss of leadership: a lost the lead. The cause is slow-disk: the disk \
             of a took 3.5 s to sync, longer than the assumed election timeout of 1 s."
        );
        let suspect = timeline.diagnoses[0].1.suspect.unwrap();
        assert_eq!(timeline.evidence.name(suspect), "a");
    }

    #[test]
    fn one_slow_sync_in_silence_may_as_well_be_a_stall() {
        let logs = || {
            let slow = MadeUpLogs::like_etcd().signal(11_000, 'a', SLOW_SYNC).lasting(3500);
            slow.signal(11_001, 'a', LATE_HEARTBEAT).lasting(3300).replaced(9000, 11_002)
        };
        assert_eq!(logs().causes(), ["slow-disk likely at a", "stalled likely at a"]);
        let advice = &logs().timeline().causes[0].remedies[0].text;
        assert!(advice.contains("iostat") && advice.contains("vmstat"), "{advice}");
    }

    #[test]
    fn a_follower_that_campaigns_after_its_slow_sync_is_the_suspect() {
        let logs = MadeUpLogs::like_etcd().signal(8000, 'c', SLOW_SYNC).lasting(4000);
        let logs = logs.line(8001, 'c', Fact::Campaigned).deposed_by_c(9000);
        assert_eq!(logs.causes(), ["slow-disk likely at c"]);
    }

    #[test]
    fn a_slow_sync_long_before_the_loss_or_after_it_explains_nothing() {
        for (time, node) in [(5000, 'a'), (12_000, 'a'), (9100, 'c')] {
            let logs = MadeUpLogs::like_etcd().signal(time, node, SLOW_SYNC).lasting(1500);
            assert_eq!(logs.replaced(9000, 9002).causes(), [""; 0], "{time}");
        }
    }
}
