//! How one system served its clients, beside everything that may excuse a failure to do so.

use super::majority::{FaultedCluster, Period};
use super::requests::{Request, Requests};
use crate::history::History;
use crate::history::fault::Fault;
use crate::leadership::Timeline;
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};

/// How long after its start or its heal a fault may take to upset the cluster.
pub(super) const AFTERMATH: Nanos = 3 * SECOND;
/// This many requests may fail at any time with no fault to blame, as a follower's refusals do.
pub(super) const STRAY_FAILURES: usize = 2;
/// Two events this close together are taken as simultaneous.
const SAME_MOMENT: Nanos = SECOND / 2;
/// A request that takes this long was waiting for a server.
pub(super) const LONG_WAIT: Nanos = SECOND;

pub(super) struct ServiceRecord<'a> {
    pub history: &'a History,
    pub requests: &'a Requests,
    pub cluster: FaultedCluster<'a>,
    pub timeline: &'a Timeline,
    /// When a host or the controller did not run.
    pub stalls: &'a Spans,
}

impl ServiceRecord<'_> {
    /// Whether a time without successes, which began at `since`, was set off by a fault, by its
    /// heal, or by the loss of the leader. `requests` are those that were under way in that time.
    pub fn began_under_a_fault<'r>(
        &self,
        requests: impl Iterator<Item = &'r Request>,
        since: Nanos,
    ) -> bool {
        if self.timeline.has_leader && !self.timeline.kept_one_leader(since..since + SAME_MOMENT) {
            return true;
        }
        let is_relevant = |fault: &&Fault| fault.until().saturating_add(AFTERMATH) >= since;
        let Some(fault) = self.cluster.faults.iter().find(is_relevant) else { return false };
        let before_the_fault = since..fault.start - SAME_MOMENT;
        let failed_earlier =
            requests.filter(|request| before_the_fault.contains(&request.time.start));
        failed_earlier.count() <= STRAY_FAILURES
    }

    /// Whether the cluster lost its majority or its leader within [`AFTERMATH`] of `since`.
    /// A system with no leader shows its trouble only by keeping one of `requests` waiting.
    pub fn was_disrupted_soon_after(&self, since: Nanos, requests: &[&Request]) -> bool {
        let onset = since..since + AFTERMATH;
        let periods = self.cluster.periods(onset.clone());
        if !periods.iter().all(Period::has_majority) {
            return true;
        }
        if !self.timeline.has_leader {
            return requests.iter().any(|request| length(&request.time) >= LONG_WAIT);
        }
        // A leader that is cut off or paused may hold its office for a whole election timeout.
        let tenure = self.timeline.tenures.iter().rfind(|tenure| tenure.start <= Some(since));
        let leader_was_cut_off = tenure.is_some_and(|tenure| {
            periods.iter().any(|period| period.in_majority.get(tenure.node) == Some(&false))
        });
        leader_was_cut_off || !self.timeline.kept_one_leader(onset)
    }
}
