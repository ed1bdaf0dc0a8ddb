//! A server was killed or crashed, for want of memory where a line says so.

use crate::ids::NodeId;
use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::chain::EvidenceStep;
use crate::leadership::circumstances::{Circumstances, NEIGHBOURHOOD};
use crate::leadership::known_issues::Remedy;
use crate::leadership::loss::keeps_being_stopped;
use crate::leadership::observation::{Fact, Observation};
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{
    CRASHED, FAILED_CHECK, KILLED, OUT_OF_MEMORY, REFUSED, SignalKind,
};
use crate::leadership::tenure::is_part_of_start;
use crate::time::Nanos;

/// The lines that say how a server ended, the most telling first. systemd reports a kill for want
/// of memory as a kill as well, and one by its watchdog as a crash.
const ENDINGS: [SignalKind; 4] = [OUT_OF_MEMORY, FAILED_CHECK, CRASHED, KILLED];

/// The form of this cause in which the server is asked to stop, again and again.
const STOPPED: &str = "stopped";

pub(super) struct Restarts;

impl Cause for Restarts {
    fn name(&self) -> &'static str {
        "restarts"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        if loss.step_down.is_none() {
            return of_leader(loss);
        }
        let matters = |&node: &NodeId| loss.lost_quorum() || loss.lone_challenger() == Some(node);
        let of_followers = loss.peers().filter(matters).filter_map(|node| of_follower(loss, node));
        of_followers.reduce(|mut all, other| {
            all.nodes.extend(other.nodes);
            all.steps.extend(other.steps);
            all
        })
    }

    fn clause(&self, extent: &Extent) -> String {
        let what = match extent.form {
            Some(form) if form == OUT_OF_MEMORY.name => "was killed for want of memory",
            Some(form) if form == FAILED_CHECK.name => "was ended for failing a health check",
            Some(form) if form == CRASHED.name => "exited on an error",
            Some(STOPPED) => "was stopped yet again",
            Some(_) => "was killed",
            None => "ended with no shutdown",
        };
        let downtime = extent.size.map(|_| format!(" and was down{}", extent.for_how_long()));
        format!("the server on {} {what}{}", extent.nodes, downtime.unwrap_or_default())
    }

    fn how_to_confirm(&self) -> &'static str {
        "look for kills in `journalctl -k`, in the unit's journal, or in the pod's last state"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let nodes = &extent.nodes;
        let text = match extent.form {
            Some(form) if form == OUT_OF_MEMORY.name => format!(
                "Give the server on {nodes} more memory, on the host and in its unit's or \
                 container's limit, or find the requests that make it grow."
            ),
            Some(form) if form == FAILED_CHECK.name => format!(
                "Find why the server on {nodes} fails its watchdog or its liveness probe. Give the \
                 check more time, and do not let it depend on the cluster's having a leader."
            ),
            Some(form) if form == CRASHED.name => {
                format!("Read what the server on {nodes} logged last before each exit.")
            }
            Some(_) | None => format!(
                "Find what ends the server on {nodes}: {}. The usual killers are a want of memory, \
                 a liveness probe and a watchdog.",
                self.how_to_confirm()
            ),
        };
        vec![Remedy::inferred(text).tested_by(RemedyTest::NoFault)]
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::ByFault(FaultRecipe {
            fault: "kill",
            size_key: "duration",
            least_timeouts: 0,
            victim: Victim::EachLeader,
        })
    }
}

/// The leader never stepped down, so it may have died in office.
fn of_leader(loss: &Circumstances) -> Option<Suspicion> {
    let end = loss.loss.tenure.closing(loss.evidence);
    let until = end.map_or(loss.loss.time, |seen| seen.time).min(loss.loss.time + NEIGHBOURHOOD);
    let since = loss.loss.tenure_start().max(*loss.lead_up().start());
    let mut suspicion = ending(loss, loss.leader, since, until);
    let has_stopped_once = end.is_some_and(|seen| seen.fact == Fact::Stopping)
        && !keeps_being_stopped(loss.evidence, loss.leader, loss.loss.time);
    if has_stopped_once && suspicion.steps.is_empty() {
        return None;
    }

    let after = loss.loss.time..=loss.loss.time + NEIGHBOURHOOD;
    let start = loss.observations_of(loss.leader, after).find(|seen| seen.fact == Fact::Started);
    match (end.map(|seen| (seen.fact, seen)), start) {
        (Some((Fact::Stopping, stop)), _) => {
            suspicion.form = suspicion.form.or(Some(STOPPED));
            suspicion.steps.push(loss.cite(stop, "began to shut down"));
        }
        (Some((Fact::Exited, exit)), _) => suspicion.steps.push(loss.cite(exit, "exited")),
        (Some((Fact::Started, _)), Some(start)) => suspicion.steps.push(unclean_start(loss, start)),
        // The log of a leader that stays dead just ends, and its peers find its port closed.
        (None | Some((Fact::Started, _)), _) if loss.has_log(loss.leader) => {
            let around = loss.last_heard() - loss.timeout..=loss.loss.time + 5 * loss.timeout;
            let refused = loss.signal_about(loss.leader, REFUSED, around);
            suspicion.steps.extend(refused.map(|refused| loss.quote(refused)));
        }
        _ => {}
    }
    let died = suspicion.steps.first()?.time;
    let died = if loss.first_campaign.is_some() { died.min(loss.last_heard()) } else { died };
    Some(suspicion.lasting(start.map(|start| start.time - died)))
}

/// A follower that died took the quorum away, or called an election as it came back.
fn of_follower(loss: &Circumstances, node: NodeId) -> Option<Suspicion> {
    let refused = loss.signal_about(node, REFUSED, loss.lead_up());
    let start = match loss.recent_restart(node) {
        Some(seen) if seen.fact == Fact::Stopping => return None,
        Some(seen) => seen,
        None => {
            let after = loss.loss.time..=loss.loss.time + NEIGHBOURHOOD;
            let mut later = loss.observations_of(node, after);
            let next = later.find(|seen| !matches!(seen.fact, Fact::Signal | Fact::Followed));
            next.filter(|seen| seen.fact == Fact::Started && loss.lost_quorum())?
        }
    };
    // A node whose log begins with this start has joined the cluster, and one that logged a
    // shutdown was stopped on purpose.
    let earlier = loss.observations_of(node, Nanos::MIN..=start.time - 1);
    let mut own_lines = earlier.rev().filter(|seen| seen.line.is_some());
    let last_role = own_lines.find(|seen| {
        !matches!(seen.fact, Fact::Signal | Fact::LostContact) && !is_part_of_start(seen, start)
    })?;
    let shortly_before = last_role.time - 10 * loss.timeout..=start.time;
    if loss.observations_of(node, shortly_before).any(|seen| seen.fact == Fact::Stopping) {
        return None;
    }

    let mut suspicion = ending(loss, node, start.time - NEIGHBOURHOOD, start.time);
    suspicion.support = Support::Specific;
    suspicion.steps.extend(refused.map(|refused| loss.quote(refused)));
    suspicion.steps.push(match start.fact {
        Fact::Started => unclean_start(loss, start),
        _ => loss.cite(start, "exited"),
    });
    Some(suspicion)
}

/// A suspicion with the line that says how the server on `node` ended, or else with no steps.
fn ending(loss: &Circumstances, node: NodeId, since: Nanos, until: Nanos) -> Suspicion {
    let line_of = |kind| Some((kind, loss.signal_by(node, kind, since..=until + loss.resolution)?));
    match ENDINGS.into_iter().find_map(line_of) {
        Some((kind, line)) => Suspicion {
            form: Some(kind.name),
            ..Suspicion::new(Support::Stated, node, vec![loss.quote(line)])
        },
        None => Suspicion::new(Support::Specific, node, Vec::new()),
    }
}

fn unclean_start(loss: &Circumstances, start: &Observation) -> EvidenceStep {
    loss.cite(start, "started again with no sign of a shutdown")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;

    #[test]
    fn a_start_with_no_shutdown_is_likely_a_kill_and_the_kernel_shows_it() {
        let logs = || {
            MadeUpLogs::like_consul().line(9000, 'b', Fact::Won).line(11_000, 'a', Fact::Started)
        };
        assert_eq!(logs().causes(), ["restarts likely at a"]);
        let killed = || logs().signal(7500, 'a', OUT_OF_MEMORY).signal(7501, 'a', KILLED);
        assert_eq!(killed().causes(), ["restarts shown at a"]);
        assert_eq!(
            killed().timeline().causes[0].clause,
            "the server on a was killed for want of memory and was down for about 3.5 s"
        );
    }

    #[test]
    fn a_follower_that_crashed_and_campaigns_on_its_return_is_the_suspect() {
        let logs = MadeUpLogs::like_consul().line(7000, 'c', Fact::Started);
        let logs = logs.line(8990, 'c', Fact::Campaigned).deposed_by_c(9000);
        assert_eq!(logs.causes(), ["restarts likely at c"]);
    }

    #[test]
    fn a_server_that_is_stopped_a_third_time_is_no_longer_restarted_by_plan() {
        let stopped = |times: i64| {
            let cycle = |logs: MadeUpLogs, nth: i64| {
                let stop = nth * 60_000;
                let logs =
                    logs.line(stop, 'a', Fact::Stopping).line(stop + 2000, 'a', Fact::Started);
                logs.line(stop + 4000, 'a', Fact::Won)
            };
            (1..=times).fold(MadeUpLogs::like_consul(), cycle).causes()
        };
        assert_eq!(stopped(2), [""; 0]);
        assert_eq!(stopped(3), ["restarts likely at a"]);
    }

    #[test]
    fn a_planned_restart_has_no_cause() {
        let restart = |node| {
            let logs = MadeUpLogs::like_consul().line(5000, node, Fact::Stopping);
            logs.line(7000, node, Fact::Started)
        };
        assert_eq!(restart('a').line(6500, 'b', Fact::Won).causes(), [""; 0]);
        assert_eq!(restart('c').deposed_by_c(9000).causes(), [""; 0]);
    }
}
