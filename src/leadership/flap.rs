//! Which needless losses make a flap.

use std::collections::HashSet;
use std::ops::Range;

use super::limits::{FlapRule, Limits};
use crate::time::{Nanos, nanos};

/// A disturbance with this many losses is a storm. On a healthy cluster each further loss needs
/// an election to end before the returning follower's next vote request, so the count falls off
/// quickly. docs/leader-flaps.md has the measured counts.
const STORM_LOSSES: usize = 5;
/// A series with this many losses has more than two bursts of a healthy cluster's size.
const LONG_SERIES_LOSSES: usize = 7;
/// Bursts that are too far apart to form one series are still flaps if this many recur.
const RECURRING_BURSTS: usize = 3;
/// Bursts recur if they begin within this many times `flap_gap`.
const RECURRENCE_GAPS: Nanos = 20;

/// Finds the flaps among `losses`, which are times in order, and gives the indexes of each.
/// `last_win` is the time of the latest election.
pub(super) fn find(
    losses: &[Nanos],
    last_win: Option<Nanos>,
    limits: &Limits,
) -> Vec<Range<usize>> {
    let recurring = recurring_bursts(losses, limits);
    let mut flaps = Vec::new();
    let mut start = 0;
    for series in split_at_gaps(losses, nanos(limits.flap_gap)) {
        if is_flap(series, last_win, limits) || recurring.contains(&series[0]) {
            flaps.push(start..start + series.len());
        }
        start += series.len();
    }
    flaps
}

/// One follower's return costs a healthy cluster a burst of one to three losses, and a second
/// burst if gossip adds the follower back later. So by default a burst counts as one disturbance,
/// unless it is long enough to be a storm, or the evidence stops before it has ended.
fn is_flap(series: &[Nanos], last_win: Option<Nanos>, limits: &Limits) -> bool {
    if series.len() < limits.flap_losses {
        return false;
    }
    match limits.flap_rule {
        FlapRule::Losses => true,
        FlapRule::Disturbances => {
            let disturbances = || split_at_gaps(series, nanos(limits.disturbance_gap()));
            let keeps_coming_back = disturbances().count() >= limits.flap_losses;
            let is_storm = disturbances().any(|losses| losses.len() >= STORM_LOSSES);
            let never_ended = last_win < series.last().copied();
            keeps_coming_back || is_storm || never_ended || series.len() >= LONG_SERIES_LOSSES
        }
    }
}

/// When each of those series began that have `flap_losses` losses and recur. A healthy cluster
/// seldom has one such series, and so hardly ever several.
fn recurring_bursts(losses: &[Nanos], limits: &Limits) -> HashSet<Nanos> {
    let gap = nanos(limits.flap_gap);
    let bursts = split_at_gaps(losses, gap).filter(|series| series.len() >= limits.flap_losses);
    let starts: Vec<Nanos> = bursts.map(|series| series[0]).collect();
    let are_close = |starts: &&[Nanos]| {
        starts[RECURRING_BURSTS - 1] - starts[0] <= gap.saturating_mul(RECURRENCE_GAPS)
    };
    starts.windows(RECURRING_BURSTS).filter(are_close).flatten().copied().collect()
}

fn split_at_gaps(times: &[Nanos], gap: Nanos) -> impl Iterator<Item = &[Nanos]> {
    times.chunk_by(move |earlier, later| later.saturating_sub(*earlier) <= gap)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::leadership::limits::Settings;
    use crate::time::SECOND;

    fn flaps(settings: Settings, seconds: &[i64], ends_with_a_leader: bool) -> bool {
        let losses: Vec<Nanos> = seconds.iter().map(|second| second * SECOND).collect();
        let last_loss = losses[losses.len() - 1];
        let last_win = if ends_with_a_leader { last_loss + SECOND } else { last_loss - 1 };
        !find(&losses, Some(last_win), &settings.limits(Duration::from_secs(1))).is_empty()
    }

    #[test]
    fn a_followers_return_is_no_flap_by_default() {
        for losses in [&[0, 24][..], &[0, 1, 3], &[0, 24, 25, 27], &[0, 1, 24, 26, 27, 29]] {
            assert!(!flaps(Settings::default(), losses, true), "{losses:?}");
        }
    }

    #[test]
    fn storms_and_repeated_disturbances_are_flaps_by_default() {
        for losses in [&[0, 1, 2, 3, 4][..], &[0, 8, 16], &[0, 25, 50], &[0, 1, 20, 40]] {
            assert!(flaps(Settings::default(), losses, true), "{losses:?}");
        }
        assert!(!flaps(Settings::default(), &[0, 31, 62], true));
    }

    #[test]
    fn long_or_recurring_bursts_are_flaps_by_default() {
        assert!(flaps(Settings::default(), &[0, 1, 2, 3, 20, 21, 22], true));
        assert!(flaps(Settings::default(), &[0, 1, 2, 60, 61, 62, 120, 121, 122], true));
        assert!(!flaps(Settings::default(), &[0, 1, 2, 60, 61, 62, 900, 901, 902], true));
    }

    #[test]
    fn three_losses_are_a_flap_if_no_leader_follows() {
        assert!(flaps(Settings::default(), &[0, 2, 4], false));
        assert!(!flaps(Settings::default(), &[0, 2], false));
    }

    #[test]
    fn flap_losses_counts_every_loss_once_it_is_set() {
        let with_limit =
            |count: usize| Settings { flap_losses: count.try_into().ok(), ..Settings::default() };
        assert!(flaps(with_limit(3), &[0, 1, 3], true));
        assert!(!flaps(with_limit(8), &[0, 1, 2, 3, 4, 5, 6], false));
    }
}
