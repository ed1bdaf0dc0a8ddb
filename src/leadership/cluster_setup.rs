//! How a cluster is set up, as far as its logs show it.

use super::input::TimelineInput;
use super::observation::Fact;
use super::signal::{ELECTION_TIMEOUT, NO_REPLY, PRE_VOTE, SignalIndex};
use crate::time::{MILLISECOND, Nanos, nanos};
use crate::version::Version;
use crate::words::format_duration;

/// hashicorp/raft's users scale its timers by a whole number, so a leader's lease is a multiple of
/// this. The lease is half of the election timeout.
const LEASE_STEP: Nanos = 500 * MILLISECOND;
/// The leases of Nomad's defaults, and of Consul's and Vault's.
const DEFAULT_LEASES: [Nanos; 2] = [LEASE_STEP, 5 * LEASE_STEP];
/// A leader that runs warns of a silent peer this soon after the lease has run out.
const PUNCTUAL: Nanos = 12 * MILLISECOND;
/// On a busy host the warning may come this late, with no stall worth the name.
pub(super) const NEARLY_PUNCTUAL: Nanos = 120 * MILLISECOND;

#[derive(Clone, Debug)]
pub(crate) struct ClusterSetup {
    /// The oldest version that a log shows.
    pub version: Option<Version>,
    /// The nodes that wrote a log or that a log names.
    pub node_count: usize,
    pub election_timeout: Nanos,
    /// False if neither a log nor a run gave the timeout, so that it is the one in the limits.
    pub knows_election_timeout: bool,
    /// A log shows that the servers ask for pre-votes.
    pub has_pre_vote: bool,
}

impl ClusterSetup {
    pub(super) fn read(input: &TimelineInput, signals: &SignalIndex) -> ClusterSetup {
        let evidence = &input.evidence;
        let of_limits = nanos(input.limits.election_timeout());
        let stated = signals.all(ELECTION_TIMEOUT).iter().rev().find_map(|signal| signal.duration);
        let known = stated
            .filter(|&timeout| timeout > 0)
            .or(input.run.as_ref().map(|_| of_limits))
            .or_else(|| Some(2 * lease(signals)?));
        let has_canvassed = evidence.observations.iter().any(|seen| seen.fact == Fact::Canvassed);
        ClusterSetup {
            version: evidence.version,
            node_count: evidence.nodes.len(),
            // Causes reckon in multiples of the timeout, which must not overflow.
            election_timeout: known.unwrap_or(of_limits).clamp(1, Nanos::MAX >> 16),
            knows_election_timeout: known.is_some(),
            has_pre_vote: has_canvassed || !signals.all(PRE_VOTE).is_empty(),
        }
    }

    /// `the election timeout of 1 s`
    pub(super) fn timeout_phrase(&self) -> String {
        let assumed = if self.knows_election_timeout { "" } else { "assumed " };
        format!("the {assumed}election timeout of {}", format_duration(self.election_timeout))
    }
}

/// The leader's lease. No warning of a silent peer comes before the lease has run out, and a leader
/// that runs gives one at once, so the shortest silence that was warned of shows the lease.
fn lease(signals: &SignalIndex) -> Option<Nanos> {
    let shortest = signals.all(NO_REPLY).iter().filter_map(|signal| signal.duration).min()?;
    let lateness = shortest % LEASE_STEP;
    let lease = shortest - lateness;
    let allowed = if DEFAULT_LEASES.contains(&lease) { NEARLY_PUNCTUAL } else { PUNCTUAL };
    (lease > 0 && lateness <= allowed).then_some(lease)
}
