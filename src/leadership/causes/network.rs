//! A link or a node's connection failed: nodes that were running did not hear each other.

use std::ops::RangeInclusive;

use crate::ids::NodeId;
use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::chain::EvidenceStep;
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD, is_campaign};
use crate::leadership::known_issues::Remedy;
use crate::leadership::observation::{Fact, Observation};
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{
    LATE_HEARTBEAT, NO_REPLY, REFUSED, Signal, UNREACHABLE, VOTE_IGNORED,
};
use crate::time::Nanos;

pub(super) struct Network;

impl Cause for Network {
    fn name(&self) -> &'static str {
        "network"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        // A leader that was late needs no failed link to go unheard.
        if loss.late_heartbeat().is_some() {
            return None;
        }
        match loss.lone_challenger() {
            Some(follower) => of_follower(loss, follower),
            None => of_leader(loss),
        }
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("{} lost touch with the others{}", extent.nodes, extent.for_how_long())
    }

    fn how_to_confirm(&self) -> &'static str {
        "run `mtr` between the nodes in both directions, and watch `TcpRetransSegs` in `nstat`, \
         which show lost or late packets"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let text = format!(
            "Check the path between {} and the other servers at those times, in both directions: \
             the link, any overlay or VPN, firewalls, and the peers' certificates.",
            extent.nodes
        );
        let mend = Remedy::inferred(text).tested_by(RemedyTest::NoFault);
        [mend].into_iter().chain(extent.longer_timeout()).collect()
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::ByFault(FaultRecipe {
            fault: "partition",
            size_key: "duration",
            least_timeouts: 3,
            victim: Victim::AsInTheLogs,
        })
    }
}

/// The leader ran, and the followers did not hear it or it did not hear them.
fn of_leader(loss: &Circumstances) -> Option<Suspicion> {
    let leader = loss.leader;
    let around = loss.last_heard() - loss.timeout..=loss.noticed() + 12 * loss.timeout;
    let Some(step_down) = loss.step_down else {
        // Without the leader's log, its host may as well have been down.
        return if loss.has_log(leader) { None } else { of_failed_dials(loss, around) };
    };
    let is_down = |peer: NodeId| {
        let just_before = loss.last_heard() - loss.timeout..=loss.loss.time;
        loss.recent_restart(peer).is_some_and(|seen| seen.fact != Fact::Started)
            || loss.signal_about(peer, REFUSED, just_before).is_some()
    };
    if loss.peers().any(is_down) {
        return None;
    }

    let failed_dial = loss
        .signal_by(leader, UNREACHABLE, around.clone())
        .or_else(|| loss.signal_about(leader, UNREACHABLE, around.clone()));
    let punctual_warning = loss.last_lease_warning().filter(|last| loss.is_punctual(last));
    let rival_campaign = loss.evidence.during(around).iter().find(|seen| {
        is_campaign(seen) && seen.node != leader && seen.time <= step_down.time + 3 * loss.timeout
    });
    let mut steps = Vec::new();
    if let Some(warning) = punctual_warning {
        let mut step = loss.quote(warning);
        step.text += " That warning came on time, so the leader itself was running.";
        steps.push(step);
    } else if loss.logs_would_show(NO_REPLY) {
        // The warning was late or is missing, which only a failed dial can outweigh.
        failed_dial.filter(|_| loss.last_lease_warning().is_none() && loss.overstay().is_none())?;
    } else if loss.logs_would_show(LATE_HEARTBEAT) && rival_campaign.is_some() && went_unheard(loss)
    {
        steps.push(loss.cite(step_down, "had logged no late heartbeat when it stepped down"));
    } else {
        failed_dial?;
    }
    steps.extend(failed_dial.map(|dial| loss.quote(dial)));
    steps.extend(rival_campaign.map(|seen| loss.cite(seen, "was running, and heard no leader")));

    // Followers that are stalled look the same to the leader, and their own logs then show it.
    let followers_were_silent =
        rival_campaign.is_none() && loss.peers().all(|peer| loss.has_log(peer));
    let support = match failed_dial {
        None if followers_were_silent => Support::Possible,
        Some(_) | None => Support::Circumstantial,
    };
    let began = punctual_warning.map_or(loss.last_heard(), Signal::start);
    let size = back_in_touch(loss, step_down).map(|seen| seen.time - began);
    Some(Suspicion::new(support, leader, steps).lasting(size))
}

/// Only the followers' logs tell of the loss. A follower that could not reach the leader may have
/// been cut off itself, which shows in that it could not reach another node either.
fn of_failed_dials(loss: &Circumstances, around: RangeInclusive<Nanos>) -> Option<Suspicion> {
    let dials = loss.signals(UNREACHABLE, around);
    let is_to_leader = |dial: &&Signal| dial.seen.peer == Some(loss.leader);
    let dial_to_another = |to_leader: &Signal| {
        let mut by_same_node = dials.iter().filter(|dial| dial.seen.node == to_leader.seen.node);
        by_same_node.rfind(|dial| dial.seen.peer.is_some() && !is_to_leader(dial))
    };
    let mut to_leader = dials.iter().filter(is_to_leader);
    if let Some(dial) = to_leader.clone().rfind(|dial| dial_to_another(dial).is_none()) {
        return Some(Suspicion::new(Support::Circumstantial, loss.leader, vec![loss.quote(dial)]));
    }
    let dial = to_leader.next_back()?;
    let steps = vec![loss.quote(dial), loss.quote(dial_to_another(dial)?)];
    Some(Suspicion::new(Support::Circumstantial, dial.seen.node, steps))
}

/// Whether the leader missed the election. One that only waits for its disk hears of it at once.
fn went_unheard(loss: &Circumstances) -> bool {
    let noticeable = loss.timeout / 20..=loss.timeout * 5 / 4;
    match loss.overstay() {
        _ if loss.lost_quorum() => true,
        Some(overstay) => noticeable.contains(&overstay),
        None => false,
    }
}

/// The first line, from its step-down on, in which the old leader hears from another node.
fn back_in_touch<'a>(loss: &Circumstances<'a>, step_down: &Observation) -> Option<&'a Observation> {
    use Fact::{Followed, HeardElected, Outranked, SawNewerLeader, SawNewerTerm, Won};
    let after = step_down.time..=step_down.time + NEIGHBOURHOOD;
    loss.observations_of(loss.leader, after).find(|seen| {
        matches!(
            seen.fact,
            Followed | HeardElected | Outranked | SawNewerLeader | SawNewerTerm | Won
        )
    })
}

/// One follower ran without hearing the leader, and then deposed it.
fn of_follower(loss: &Circumstances, follower: NodeId) -> Option<Suspicion> {
    if loss.recent_restart(follower).is_some() {
        return None;
    }
    let lead_up = loss.lead_up();
    let dial_to = loss.signal_about(follower, UNREACHABLE, lead_up.clone());
    let dial_from = loss.signal_by(follower, UNREACHABLE, lead_up.clone());
    let absence = absence(loss, follower);
    let campaign = loss.first_campaign_of(follower);
    let unheard_campaign = campaign.filter(|seen| loss.loss.time - seen.time >= loss.timeout / 4);
    // Where a stall loses ticks, as in etcd, it makes no follower campaign.
    let ignored_vote = loss
        .signal_about(follower, VOTE_IGNORED, loss.onset()..=loss.loss.time)
        .filter(|_| loss.logs_would_show(LATE_HEARTBEAT) && loss.has_log(loss.leader));

    let mut steps: Vec<EvidenceStep> = Vec::new();
    steps.extend(absence.map(|seen| {
        loss.cite(seen, &format!("lost contact with {}", loss.evidence.name(follower)))
    }));
    let signals = [dial_to, dial_from, ignored_vote].into_iter().flatten();
    steps.extend(
        signals.filter(|signal| Some(signal.seen) != absence).map(|signal| loss.quote(signal)),
    );
    steps.extend(unheard_campaign.map(|seen| {
        loss.cite(seen, "was running, and called an election that the leader did not hear of")
    }));
    steps.first()?;
    steps.sort_by_key(|step| step.time);

    // A running leader with a lease would have missed the follower, and a running follower would
    // have campaigned. If either sign is lacking, that node may have been the one at fault.
    let is_sign_lacking = (absence.is_none() && loss.has_log(loss.leader))
        || (unheard_campaign.is_none() && loss.has_log(follower));
    let may_have_stalled = loss.logs_would_show(NO_REPLY) && is_sign_lacking;
    let support = match (dial_to, dial_from) {
        // Each end ran, and said that it could not connect to the other.
        (Some(_), Some(_)) => Support::Stated,
        (None, None) if may_have_stalled => Support::Possible,
        _ => Support::Circumstantial,
    };
    let stopped_hearing = campaign.map(|seen| seen.time - loss.timeout * 3 / 2);
    let silence_began =
        |seen| Signal::of(loss.evidence, seen).map_or(seen.time, |line| line.start());
    let began = absence.map(silence_began).into_iter().chain(stopped_hearing).min();
    Some(
        Suspicion::new(support, follower, steps).lasting(began.map(|began| loss.loss.time - began)),
    )
}

/// The first complaint of the absence from which `follower` has just returned, if it has.
fn absence<'a>(loss: &Circumstances<'a>, follower: NodeId) -> Option<&'a Observation> {
    use Fact::{AddedNonvoter, LostContact, RegainedContact};
    let since = loss.loss.tenure_start().max(loss.loss.time - NEIGHBOURHOOD);
    let observations = loss.evidence.during(since..=loss.loss.time).iter().rev();
    let mut about_follower = observations
        .filter(|seen| {
            seen.peer == Some(follower)
                && matches!(seen.fact, LostContact | RegainedContact | AddedNonvoter)
        })
        .peekable();
    let latest = *about_follower.peek().filter(|latest| loss.lead_up().contains(&latest.time))?;
    let is_over = |line: Signal| line.name == NO_REPLY.name && !loss.may_have_lasted(&line);
    if Signal::of(loss.evidence, latest).is_some_and(is_over) {
        return None;
    }

    // Going backwards, the absence is the run of complaints before the return.
    let complaints = about_follower.skip_while(|seen| seen.fact != LostContact);
    let mut first = None;
    for seen in complaints.take_while(|seen| seen.fact == LostContact) {
        first = Some(seen);
        // A leader warns once as a silence begins.
        if Signal::of(loss.evidence, seen).is_some_and(|line| line.name == NO_REPLY.name) {
            break;
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;

    #[test]
    fn a_leader_that_warns_on_time_was_running_and_cut_off() {
        let logs = MadeUpLogs::like_consul().silence(9000, 'a', NO_REPLY, 'b').lasting(501);
        let logs = logs.line(9000, 'a', Fact::LostQuorum).line(10_000, 'b', Fact::Won);
        assert_eq!(logs.causes(), ["network likely at a"]);
    }

    #[test]
    fn a_follower_that_campaigns_unheard_was_cut_off_and_failed_dials_show_it() {
        let logs = || {
            let campaign = MadeUpLogs::like_consul().line(5000, 'c', Fact::Campaigned).in_term(3);
            campaign.silence(4000, 'a', NO_REPLY, 'c').lasting(501).deposed_by_c(9000)
        };
        assert_eq!(logs().causes(), ["network likely at c"]);
        let dials =
            logs().silence(7000, 'a', UNREACHABLE, 'c').silence(7000, 'c', UNREACHABLE, 'a');
        assert_eq!(dials.causes(), ["network shown at c"]);
    }

    #[test]
    fn a_follower_that_reaches_no_peer_does_not_blame_the_leader() {
        let logs = || MadeUpLogs::like_consul().silence(9000, 'c', UNREACHABLE, 'a');
        let causes =
            |logs: MadeUpLogs| logs.line(10_000, 'b', Fact::Won).seen_only_by('c').causes();
        assert_eq!(causes(logs()), ["network likely at a"]);
        assert_eq!(causes(logs().silence(9000, 'c', UNREACHABLE, 'b')), ["network likely at c"]);
    }

    #[test]
    fn a_silence_that_must_have_ended_long_before_explains_nothing() {
        let logs = MadeUpLogs::like_consul().silence(4000, 'a', NO_REPLY, 'c').lasting(501);
        let logs = logs.line(19_900, 'c', Fact::Campaigned).deposed_by_c(20_000);
        assert_eq!(logs.causes(), [""; 0]);
    }

    #[test]
    fn a_quorum_that_was_shut_down_is_no_fault_of_the_network() {
        let logs = MadeUpLogs::like_consul().line(8000, 'b', Fact::Stopping);
        let logs = logs.line(8500, 'c', Fact::Stopping).silence(9000, 'a', NO_REPLY, 'c');
        assert_eq!(logs.lasting(501).line(9000, 'a', Fact::LostQuorum).causes(), [""; 0]);
    }
}
