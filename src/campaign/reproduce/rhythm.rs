//! How large a reproduction's fault is and how often it comes, from what the logs measured.

use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::words::format_duration;

/// These limits keep a run within minutes, whatever the logs show.
const LONGEST_FAULT: Nanos = 45 * SECOND;
const LONGEST_PAUSE: Nanos = 30 * SECOND;
const MOST_FAULTS: usize = 8;
/// A flap takes three losses. The fourth fault allows for one that costs no loss.
const FEWEST_FAULTS: usize = 4;
/// A cluster needs about this long to take a node back.
const SHORTEST_PAUSE: Nanos = SECOND;
const SIZE_IF_UNKNOWN: Nanos = 2 * SECOND;
const PAUSE_IF_UNKNOWN: Nanos = 5 * SECOND;

/// What the logs show of a cause. An episode is one slow sync, one stall, one restart and so on.
pub(super) struct Measured {
    pub size: Option<Nanos>,
    pub episodes: usize,
    /// From the start of one episode to the start of the next.
    pub interval: Option<Nanos>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Rhythm {
    pub size: Nanos,
    pub faults: usize,
    /// From the end of one fault to the start of the next.
    pub pause: Nanos,
    /// Where the rhythm differs from what the logs show, a sentence each.
    pub caveats: Vec<String>,
}

impl Rhythm {
    /// `least_size` is the size of the smallest fault that is sure to cost a loss.
    pub fn new(measured: &Measured, least_size: Nanos) -> Rhythm {
        let mut caveats = Vec::new();
        let size = measured.size.unwrap_or(SIZE_IF_UNKNOWN).max(least_size);
        let size = size.clamp(MILLISECOND, LONGEST_FAULT);
        let length = format_duration(size);
        match measured.size {
            None => caveats.push(format!(
                "The logs do not show how long an episode lasted. The fault lasts {length}."
            )),
            Some(logged) if logged < size => caveats.push(format!(
                "An episode in the logs lasted {}, which costs the lead only at times. The fault \
                 lasts {length}.",
                format_duration(logged)
            )),
            Some(logged) if logged > size => caveats.push(format!(
                "An episode in the logs lasted {}. The fault lasts {length}, to keep the run \
                 short.",
                format_duration(logged)
            )),
            Some(_) => {}
        }

        let logged_pause = measured.interval.map(|interval| interval - size);
        let pause = logged_pause.unwrap_or(PAUSE_IF_UNKNOWN).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let interval = format_duration(size + pause);
        match measured.interval {
            None => caveats
                .push(format!("The logs show no rhythm. The fault comes about every {interval}.")),
            Some(logged) if logged != size + pause => caveats.push(format!(
                "In the logs an episode came every {}. The fault comes about every {interval}.",
                format_duration(logged)
            )),
            Some(_) => {}
        }
        let faults = measured.episodes.clamp(FEWEST_FAULTS, MOST_FAULTS);
        Rhythm { size, faults, pause, caveats }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rhythm(size: Option<i64>, episodes: usize, interval: Option<i64>) -> Rhythm {
        let seconds = |count: Option<i64>| count.map(|count| count * SECOND);
        let measured = Measured { size: seconds(size), episodes, interval: seconds(interval) };
        Rhythm::new(&measured, 2 * SECOND)
    }

    #[test]
    fn what_was_measured_is_kept() {
        let expected = Rhythm { size: 3 * SECOND, faults: 5, pause: 7 * SECOND, caveats: vec![] };
        assert_eq!(rhythm(Some(3), 5, Some(10)), expected);
    }

    #[test]
    fn what_is_too_small_too_long_or_unknown_is_changed_with_a_caveat() {
        let figures = |rhythm: Rhythm| {
            (rhythm.size / SECOND, rhythm.faults, rhythm.pause / SECOND, rhythm.caveats.len())
        };
        assert_eq!(figures(rhythm(Some(1), 2, Some(1))), (2, 4, 1, 2));
        assert_eq!(figures(rhythm(Some(900), 500, Some(86_400))), (45, 8, 30, 2));
        assert_eq!(figures(rhythm(None, 1, None)), (2, 4, 5, 2));
    }
}
