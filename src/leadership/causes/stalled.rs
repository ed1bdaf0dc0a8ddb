//! The process did not run: it was starved of CPU, swapped out or paused.
//!
//! No server logs that. It shows in timers that fire late, and in a log that says nothing while
//! the other nodes act.

use crate::ids::NodeId;
use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD, is_campaign};
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{
    LATE_HEARTBEAT, MISSED_TICK, NO_REPLY, REFUSED, SLOW_LOOP, SLOW_SYNC, Signal, THOUGHT_DEAD,
    UNREACHABLE,
};
use crate::time::Nanos;
use crate::words::format_duration;

/// A running leader may take a heartbeat's interval to hear of an election, and clocks differ a
/// little. So a leader counts as late only by more than this part of the election timeout.
const NOTICEABLE_PART: Nanos = 5;

pub(super) struct Stalled;

impl Cause for Stalled {
    fn name(&self) -> &'static str {
        "stalled"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        late_timer(loss).or_else(|| silent_leader(loss)).or_else(|| silent_followers(loss))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("the server on {} did not run{}", extent.nodes, extent.for_how_long())
    }

    fn how_to_confirm(&self) -> &'static str {
        "watch `st`, `si` and `r` in `vmstat 1`, `/proc/pressure/cpu`, and `nr_throttled` in the \
         cgroup's `cpu.stat`, which rise if the process is kept from running"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let mend = format!(
            "Find what keeps the server on {} from running: a CPU limit, a busy neighbour, spent \
             CPU credits, swapping, or a pause of its virtual machine for a snapshot or a move. \
             Reserve CPU and memory for it.",
            extent.nodes
        );
        let mend = Remedy::inferred(mend).tested_by(RemedyTest::NoFault);
        [mend].into_iter().chain(extent.longer_timeout()).collect()
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::ByFault(FaultRecipe {
            fault: "pause",
            size_key: "duration",
            least_timeouts: 2,
            victim: Victim::EachLeader,
        })
    }
}

/// The leader logged that one of its own timers fired late.
fn late_timer(loss: &Circumstances) -> Option<Suspicion> {
    let is_long = |delay: &&Signal| delay.duration >= Some(loss.timeout / 2);
    // A warning of a silent peer is due when the lease runs out. One that is late because a single
    // peer has been away for long says nothing of the leader.
    let late_warning = loss
        .last_lease_warning()
        .filter(|last| !loss.is_punctual(last) && loss.lone_challenger().is_none());
    let late = loss
        .late_heartbeat()
        .or(late_warning)
        .or_else(|| loss.leaders_delay(SLOW_LOOP).filter(is_long))
        .or_else(|| loss.leaders_delay(MISSED_TICK))?;

    let mut step = loss.quote(late);
    if late.name == NO_REPLY.name {
        step.text += " It gave no earlier warning, so its own timer was late.";
    } else if loss.logs_would_show(SLOW_SYNC) && loss.leaders_delay(SLOW_SYNC).is_none() {
        step.text += " The line may blame the disk, but no slow sync was logged.";
    }
    Some(Suspicion::new(Support::Circumstantial, loss.leader, vec![step]).lasting(late.duration))
}

/// The leader missed a deadline by which a running leader would have logged something.
fn silent_leader(loss: &Circumstances) -> Option<Suspicion> {
    let step_down = loss.step_down?;
    if loss.last_lease_warning().is_some_and(|last| loss.is_punctual(last)) {
        return None;
    }
    let after = step_down.time - loss.resolution..=step_down.time + 10 * loss.timeout;
    let thought_dead = loss.signal_by(loss.leader, THOUGHT_DEAD, after);
    let was_preceded = loss.first_campaign.is_some_and(|seen| seen.time < step_down.time);

    let support = if loss.logs_would_show(NO_REPLY) {
        // A leader with a lease warns and steps down before any follower gives up on it. One that
        // is more than three leases late skips the warning.
        let skipped_warning = loss.lost_quorum() && (was_preceded || thought_dead.is_some());
        let has_overstayed = loss.overstay() > Some(loss.timeout / NOTICEABLE_PART);
        let was_late = skipped_warning || has_overstayed || missed_no_one(loss);
        was_late.then_some(Support::Circumstantial)?
    } else if loss.logs_would_show(LATE_HEARTBEAT) && !loss.lost_quorum() {
        // A leader without one checks its quorum once in each timeout, and so may overstay by one.
        let is_overdue = loss.overstay()? > loss.timeout * 5 / 4;
        if is_overdue { Support::Circumstantial } else { Support::Possible }
    } else {
        return None;
    };

    let predicate = match loss.overstay() {
        Some(overstay) => {
            format!("noticed nothing until {} after its successor's win", format_duration(overstay))
        }
        None => "stepped down late, without the warnings that a running leader gives".to_owned(),
    };
    let mut steps = vec![loss.cite(step_down, &predicate)];
    steps.extend(thought_dead.map(|signal| loss.quote(signal)));
    let size = was_preceded.then(|| step_down.time - loss.last_heard());
    Some(Suspicion::new(support, loss.leader, steps).lasting(size))
}

/// Whether a follower timed out and went unheard, and yet the leader never missed that follower.
fn missed_no_one(loss: &Circumstances) -> bool {
    loss.first_campaign.is_some_and(|campaign| {
        let had_followed = campaign.time >= loss.loss.tenure_start().saturating_add(loss.timeout);
        let went_unheard = loss.noticed() - campaign.time > loss.timeout / NOTICEABLE_PART;
        // A follower that has campaigned for long was missed when it began to.
        let settled = loss.loss.tenure_start().saturating_add(loss.timeout / 2);
        let since = settled.max(loss.loss.time - NEIGHBOURHOOD);
        let mut own_lines = loss.observations_of(campaign.node, since..=campaign.time);
        let began = own_lines.find(|seen| is_campaign(seen)).unwrap_or(campaign).time;
        let was_missed = loss.loss.lost_contacts_with(campaign.node).any(|seen| {
            seen.time >= began - 3 * loss.timeout - loss.resolution
                || began - since < 3 * loss.timeout
        });
        had_followed && went_unheard && !was_missed && loss.recent_restart(campaign.node).is_none()
    })
}

/// Followers stopped answering, and did not campaign meanwhile as they would have if cut off.
fn silent_followers(loss: &Circumstances) -> Option<Suspicion> {
    let matters = |&node: &NodeId| loss.lost_quorum() || loss.lone_challenger() == Some(node);
    let mut silent = loss.peers().filter(matters).map(|node| silent_follower(loss, node));
    let mut all = silent.next()??;
    for other in silent {
        let other = other?;
        all.support = all.support.max(other.support);
        all.nodes.extend(other.nodes);
        all.steps.extend(other.steps);
    }
    Some(all)
}

fn silent_follower(loss: &Circumstances, node: NodeId) -> Option<Suspicion> {
    let warning = loss
        .signal_about(node, NO_REPLY, loss.lead_up())
        .filter(|last| loss.may_have_lasted(last))?;
    // The kernel of a stalled server still accepts connections.
    let failed_to_connect = [UNREACHABLE, REFUSED]
        .into_iter()
        .any(|kind| loss.signal_about(node, kind, warning.start()..=loss.loss.time).is_some());
    if failed_to_connect || loss.recent_restart(node).is_some() {
        return None;
    }
    let mut steps = vec![loss.quote(warning)];
    if !loss.has_log(node) {
        return Some(Suspicion::new(Support::Possible, node, steps));
    }

    let since = warning.seen.time..=warning.seen.time + NEIGHBOURHOOD;
    let woke = loss.observations_of(node, since).next()?;
    let silence = woke.time - warning.start();
    // A running follower campaigns within three timeouts. One that wakes from a stall finds its
    // timer expired, and is heard at once.
    let was_overdue = silence > 3 * loss.timeout + loss.resolution;
    let was_heard_at_once = !loss.lost_quorum() && loss.loss.time - woke.time < loss.timeout / 4;
    if !was_overdue && !was_heard_at_once {
        return None;
    }
    let predicate = format!("logged nothing for {}, until this line", format_duration(silence));
    steps.push(loss.cite(woke, &predicate));
    Some(Suspicion::new(Support::Circumstantial, node, steps).lasting(Some(silence)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::observation::Fact;

    #[test]
    fn a_late_heartbeat_with_no_slow_sync_is_a_stall() {
        let logs = MadeUpLogs::like_etcd().signal(11_000, 'a', LATE_HEARTBEAT).lasting(3000);
        assert_eq!(logs.replaced(9000, 11_002).causes(), ["stalled likely at a"]);
    }

    #[test]
    fn a_lease_that_runs_out_late_is_a_stall_and_gossip_rules_out_the_disk() {
        let logs = || {
            let replaced = MadeUpLogs::like_consul().line(9000, 'b', Fact::Won);
            replaced.line(11_000, 'a', Fact::LostQuorum)
        };
        assert_eq!(logs().causes(), ["stalled likely at a", "slow-disk likely at a"]);
        assert_eq!(logs().signal(11_001, 'a', THOUGHT_DEAD).causes(), ["stalled likely at a"]);
    }

    #[test]
    fn a_follower_that_logs_nothing_while_it_is_missed_has_stalled() {
        let logs = MadeUpLogs::like_consul().silence(3500, 'a', NO_REPLY, 'c').lasting(501);
        let logs = logs.line(8990, 'c', Fact::Campaigned).deposed_by_c(9000);
        assert_eq!(logs.causes()[0], "stalled likely at c");
    }

    #[test]
    fn a_leader_that_hears_of_its_successor_within_a_heartbeat_has_not_stalled() {
        let logs = MadeUpLogs::like_consul().line(9000, 'b', Fact::Won);
        assert_eq!(logs.line(9040, 'a', Fact::Outranked).about('b').causes(), [""; 0]);
    }

    #[test]
    fn a_slightly_late_heartbeat_is_no_stall() {
        let logs = MadeUpLogs::like_etcd().signal(8500, 'a', LATE_HEARTBEAT).lasting(120);
        assert_eq!(logs.replaced(9000, 9002).causes(), [""; 0]);
    }
}
