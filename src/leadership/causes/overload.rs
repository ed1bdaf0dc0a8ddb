//! The server ran, and was too busy with requests.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::Circumstances;
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::Reproduction;
use crate::leadership::signal::{LARGE_REQUEST, QUEUE_FULL, SLOW_LOOP, SLOW_REQUEST, Signal};

pub(super) struct Overload;

impl Cause for Overload {
    fn name(&self) -> &'static str {
        "overload"
    }

    /// Every request is slow while a server is stalled or has no leader. So slow requests count
    /// only if they were large enough to be the trouble, and began before it.
    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let is_long = |delay: &&Signal| delay.duration >= Some(loss.timeout / 2);
        if let Some(slow_loop) = loss.leaders_delay(SLOW_LOOP).filter(is_long) {
            let steps = vec![loss.quote(slow_loop)];
            let suspicion = Suspicion::new(Support::Circumstantial, loss.leader, steps);
            return Some(suspicion.lasting(slow_loop.duration));
        }

        let late = loss.late_heartbeat();
        let late_warning = loss.last_lease_warning().filter(|last| !loss.is_punctual(last));
        let lateness = late.or(late_warning)?;
        let large_request = loss.leaders_delay(LARGE_REQUEST).filter(is_long);
        let just_before = lateness.start() - 5 * loss.timeout..=lateness.start();
        let Some(load) =
            large_request.or_else(|| loss.signal_by(loss.leader, QUEUE_FULL, just_before))
        else {
            return earlier_slow_requests(loss, lateness);
        };
        let steps = vec![loss.quote(load), loss.quote(lateness)];
        Some(Suspicion::new(Support::Circumstantial, loss.leader, steps).lasting(lateness.duration))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("{} was too busy with requests to lead{}", extent.nodes, extent.for_how_long())
    }

    fn how_to_confirm(&self) -> &'static str {
        "watch the server's own `%CPU` in `pidstat 1` and its rate of requests, which are high at \
         those times only if it is busy"
    }

    fn remedies(&self, extent: &Extent) -> Vec<Remedy> {
        let mend = "Find the clients behind the quoted requests, and have them ask for less at a \
                    time or less often. Or give the servers more CPU and memory.";
        let mend = Remedy::inferred(mend);
        [mend].into_iter().chain(extent.longer_timeout()).collect()
    }

    fn reproduction(&self) -> Reproduction {
        Reproduction::Impossible(
            "it takes very large requests, and the workloads send only small ones",
        )
    }
}

/// Requests that were slow well before the leader was late fit a heavy load, and a lasting want of
/// CPU just as well.
fn earlier_slow_requests(loss: &Circumstances, lateness: &Signal) -> Option<Suspicion> {
    const SEVERAL: usize = 3;
    let since = loss.loss.tenure_start().max(*loss.lead_up().start());
    let requests = loss.signals(SLOW_REQUEST, since..=lateness.start()).iter();
    let mut own = requests.filter(|slow| slow.seen.node == loss.leader && slow.start() > since);
    let steps = vec![loss.quote(own.nth(SEVERAL - 1)?), loss.quote(lateness)];
    Some(Suspicion::new(Support::Possible, loss.leader, steps).lasting(lateness.duration))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::signal::{LATE_HEARTBEAT, SignalKind};

    fn late_during(request: SignalKind) -> Vec<String> {
        let logs = MadeUpLogs::like_etcd().signal(9000, 'a', request).lasting(4000);
        logs.signal(9001, 'a', LATE_HEARTBEAT).lasting(1500).replaced(8900, 9002).causes()
    }

    #[test]
    fn a_large_request_under_a_late_heartbeat_is_likely_overload() {
        assert_eq!(late_during(LARGE_REQUEST), ["overload likely at a", "stalled likely at a"]);
    }

    #[test]
    fn a_small_request_is_slow_only_because_the_server_is() {
        assert_eq!(late_during(SLOW_REQUEST), ["stalled likely at a"]);
    }
}
