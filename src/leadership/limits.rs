//! The times and counts that decide stability and availability.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The defaults are sized for this election timeout.
const USUAL_ELECTION_TIMEOUT: Duration = Duration::from_secs(1);

const FORCED_WITHIN: DefaultTime = DefaultTime { seconds: 15, elections: 4 };
const AVAILABLE_WITHIN: DefaultTime = FORCED_WITHIN;
const FLAP_GAP: DefaultTime = DefaultTime { seconds: 30, elections: 6 };
const SETTLE: DefaultTime = DefaultTime { seconds: 10, elections: 3 };
const RECOVER_WITHIN: DefaultTime = DefaultTime { seconds: 60, elections: 10 };
/// An election takes up to two timeouts, and as long again after a split vote.
const DISTURBANCE_GAP: DefaultTime = DefaultTime { seconds: 5, elections: 4 };
const FLAP_LOSSES: usize = 3;

/// A scenario's `stability` section.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    #[serde(with = "humantime_serde")]
    pub forced_within: Option<Duration>,
    pub flap_losses: Option<std::num::NonZeroUsize>,
    #[serde(with = "humantime_serde")]
    pub flap_gap: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub settle: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub recover_within: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub available_within: Option<Duration>,
    pub flaps: Option<Severity>,
    pub count_forced: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    #[default]
    Fail,
    Warn,
}

/// What `flap_losses` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FlapRule {
    /// Every loss. This is the rule of a scenario that sets `flap_losses`, and of a bundle that
    /// records no rule.
    #[default]
    Losses,
    /// Losses that follow each other within an election count once. See `flap::is_flap`.
    Disturbances,
}

/// The limits that a run was held to, as its bundle records them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// A fault forces only the losses that come this soon after it.
    #[serde(with = "humantime_serde")]
    pub forced_within: Duration,
    /// How many needless losses, or disturbances, make a flap.
    pub flap_losses: usize,
    #[serde(default)]
    pub flap_rule: FlapRule,
    /// Each loss of a flap comes this soon after the one before.
    #[serde(with = "humantime_serde")]
    pub flap_gap: Duration,
    /// The cluster has recovered when all nodes have named one leader for this long.
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// That agreement must begin this soon after the last heal.
    #[serde(with = "humantime_serde")]
    pub recover_within: Duration,
    pub flaps: Severity,
    /// A loss is needless even if a fault forced it, as the cluster is meant to bear the faults.
    #[serde(default)]
    pub count_forced: bool,
    /// Older bundles lack this field and the next. The methods of the same names fill them in.
    #[serde(default, with = "humantime_serde")]
    available_within: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    election_timeout: Option<Duration>,
}

/// A default that allows for a number of elections, and so grows with the election timeout.
#[derive(Clone, Copy)]
struct DefaultTime {
    seconds: u64,
    elections: u32,
}

impl DefaultTime {
    fn at(self, election_timeout: Duration) -> Duration {
        let extra = election_timeout.saturating_sub(USUAL_ELECTION_TIMEOUT);
        Duration::from_secs(self.seconds).saturating_add(extra.saturating_mul(self.elections))
    }

    /// The election timeout at which this default would be `time`.
    fn timeout_that_gives(self, time: Duration) -> Option<Duration> {
        let growth = time.checked_sub(Duration::from_secs(self.seconds))?;
        USUAL_ELECTION_TIMEOUT.checked_add(growth / self.elections)
    }
}

impl Settings {
    pub fn limits(&self, election_timeout: Duration) -> Limits {
        Limits {
            forced_within: self.forced_within.unwrap_or(FORCED_WITHIN.at(election_timeout)),
            flap_losses: self.flap_losses.map_or(FLAP_LOSSES, usize::from),
            flap_rule: match self.flap_losses {
                Some(_) => FlapRule::Losses,
                None => FlapRule::Disturbances,
            },
            flap_gap: self.flap_gap.unwrap_or(FLAP_GAP.at(election_timeout)),
            settle: self.settle.unwrap_or(SETTLE.at(election_timeout)),
            recover_within: self.recover_within.unwrap_or(RECOVER_WITHIN.at(election_timeout)),
            flaps: self.flaps.unwrap_or_default(),
            count_forced: self.count_forced.unwrap_or(false),
            available_within: self.available_within.or(Some(AVAILABLE_WITHIN.at(election_timeout))),
            election_timeout: Some(election_timeout),
        }
    }
}

impl Limits {
    /// The longest that a connected majority may go without a successful write.
    pub fn available_within(&self) -> Duration {
        self.available_within.unwrap_or_else(|| AVAILABLE_WITHIN.at(self.election_timeout()))
    }

    /// Losses that are at most this far apart belong to one disturbance.
    pub fn disturbance_gap(&self) -> Duration {
        DISTURBANCE_GAP.at(self.election_timeout())
    }

    /// A bundle that does not record the timeout still shows it, in the limits that grew with it.
    /// The scenario may have set any of those, so two of them have to agree.
    pub fn election_timeout(&self) -> Duration {
        let implied = [
            FORCED_WITHIN.timeout_that_gives(self.forced_within),
            FLAP_GAP.timeout_that_gives(self.flap_gap),
            SETTLE.timeout_that_gives(self.settle),
            RECOVER_WITHIN.timeout_that_gives(self.recover_within),
        ];
        let is_implied_twice = |timeout: &Duration| {
            implied.iter().filter(|other| **other == Some(*timeout)).count() > 1
        };
        let agreed = implied.into_iter().flatten().find(is_implied_twice);
        self.election_timeout.or(agreed).unwrap_or(USUAL_ELECTION_TIMEOUT)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn limits_grow_with_the_election_timeout_unless_set() {
        let settings = Settings { settle: Some(Duration::from_secs(2)), ..Settings::default() };
        let limits = settings.limits(Duration::from_secs(5));
        assert_eq!(limits.flap_gap.as_secs(), 54);
        assert_eq!(limits.available_within().as_secs(), 31);
        assert_eq!(limits.settle.as_secs(), 2);
    }

    #[test]
    fn an_older_bundle_keeps_its_flap_rule_and_gets_the_default_availability() {
        let stored = |forced_within: &str, flap_gap: &str, recover_within: &str| {
            let limits = json!({
                "forced_within": forced_within,
                "flap_losses": 3,
                "flap_gap": flap_gap,
                "settle": "1s",
                "recover_within": recover_within,
                "flaps": "fail",
            });
            serde_json::from_value::<Limits>(limits).unwrap()
        };
        assert_eq!(stored("15s", "30s", "60s").flap_rule, FlapRule::Losses);
        assert_eq!(stored("15s", "30s", "60s").available_within().as_secs(), 15);
        assert_eq!(stored("31s", "54s", "100s").available_within().as_secs(), 31);
        assert_eq!(stored("95s", "30s", "60s").available_within().as_secs(), 15);
    }
}
