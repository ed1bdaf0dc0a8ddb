//! The times and counts that decide stability.

use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    pub flaps: Option<Severity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    #[default]
    Fail,
    Warn,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// A fault forces only the losses that come this soon after it.
    #[serde(with = "humantime_serde")]
    pub forced_within: Duration,
    /// A flap is this many needless losses,
    pub flap_losses: usize,
    /// each this soon after the one before.
    #[serde(with = "humantime_serde")]
    pub flap_gap: Duration,
    /// The cluster has recovered when all name one leader for this long,
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// beginning this soon after the last heal.
    #[serde(with = "humantime_serde")]
    pub recover_within: Duration,
    pub flaps: Severity,
}

impl Settings {
    /// Each default allows for a number of elections, and grows by as many longer timeouts.
    pub fn limits(&self, election_timeout: Duration) -> Limits {
        let longer = election_timeout.saturating_sub(Duration::from_secs(1));
        let grown = |seconds, elections| {
            Duration::from_secs(seconds).saturating_add(longer.saturating_mul(elections))
        };
        Limits {
            forced_within: self.forced_within.unwrap_or(grown(15, 4)),
            flap_losses: self.flap_losses.map_or(3, usize::from),
            flap_gap: self.flap_gap.unwrap_or(grown(30, 6)),
            settle: self.settle.unwrap_or(grown(10, 3)),
            recover_within: self.recover_within.unwrap_or(grown(60, 10)),
            flaps: self.flaps.unwrap_or_default(),
        }
    }
}
