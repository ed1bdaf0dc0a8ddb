//! The ways in which a run that did not fail came close to trouble. A hunt follows each one up.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::summary::Figures;
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum NearMiss {
    /// Writes stopped while the leader stayed, so the leader may be acting on old replies.
    Stall,
    /// Writes stopped for over half of the time that a connected majority is allowed.
    LongOutage,
    /// The voters changed, or the cluster was slow to recover, so it was weak after the heal.
    WeakAfterHeal,
}

/// The parts of a run's summary that show its near misses.
#[derive(Deserialize)]
pub(crate) struct Margins {
    figures: Figures,
    checks: Checks,
}

#[derive(Deserialize)]
struct Checks {
    availability: Option<Availability>,
    stability: Option<Stability>,
}

#[derive(Deserialize)]
struct Availability {
    longest: Nanos,
    available_within: Nanos,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stability {
    elections: usize,
    losses: usize,
    voter_changes: Vec<IgnoredAny>,
}

impl Margins {
    pub fn near_misses(self, election_timeout: Nanos) -> Vec<NearMiss> {
        let Some(availability) = self.checks.availability else { return Vec::new() };
        let stability = self.checks.stability.unwrap_or_default();
        let leader_stayed = stability.elections > 0 && stability.losses == 0;
        let has_stalled = leader_stayed && availability.longest > 2 * election_timeout;
        let was_slow_to_recover = self.figures.recovery > Some(5 * election_timeout);
        let near_misses = [
            (NearMiss::Stall, has_stalled),
            (
                NearMiss::LongOutage,
                !has_stalled && 2 * availability.longest > availability.available_within,
            ),
            (NearMiss::WeakAfterHeal, was_slow_to_recover || !stability.voter_changes.is_empty()),
        ];
        near_misses.into_iter().filter_map(|(kind, was_seen)| was_seen.then_some(kind)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::time::SECOND;

    fn near_misses(seconds_without_writes: i64, stability: Value) -> Vec<NearMiss> {
        let availability =
            json!({"longest": seconds_without_writes * SECOND, "available_within": 15 * SECOND});
        let checks = json!({"availability": availability, "stability": stability});
        let summary = json!({"figures": {"duration": 0}, "checks": checks});
        serde_json::from_value::<Margins>(summary).unwrap().near_misses(SECOND)
    }

    #[test]
    fn each_near_miss_is_seen_and_a_quick_failover_is_none() {
        assert_eq!(near_misses(3, json!({"elections": 2, "losses": 1})), []);
        assert_eq!(near_misses(3, json!({"elections": 1})), [NearMiss::Stall]);
        assert_eq!(near_misses(8, json!({"elections": 2, "losses": 1})), [NearMiss::LongOutage]);
        assert_eq!(near_misses(0, json!({"voter_changes": [{}]})), [NearMiss::WeakAfterHeal]);
        assert_eq!(near_misses(3, Value::Null), []);
    }
}
