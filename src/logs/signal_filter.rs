//! Which lines with a signal are worth keeping. A server in trouble repeats itself many times a
//! second, and a month of logs must still fit in memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::leadership::{Detail, Fact, Magnitude, Observation};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// Two delays that began this close together are one delay, reported twice.
const SAME_DELAY: Nanos = 300 * MILLISECOND;
/// Each time that so many more lines of one signal have been kept, they must be twice as far apart.
const LINES_BEFORE_THINNING: usize = 4000;
/// No more lines of one signal are kept than this.
const MAX_LINES: usize = 60_000;
/// How much text of each signal's lines is kept, for quoting.
const QUOTED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct SignalFilter {
    tallies: FxHashMap<Arc<str>, Tally>,
    /// For each writer, its last kept line of each signal about each peer.
    latest: FxHashMap<NodeId, FxHashMap<SignalAboutPeer, KeptLine>>,
}

/// A signal's name, and the peer that its line mentions, if any.
type SignalAboutPeer = (Arc<str>, Option<NodeId>);

#[derive(Default)]
struct Tally {
    lines: usize,
    quoted_bytes: usize,
}

#[derive(Clone, Copy)]
struct KeptLine {
    time: Nanos,
    duration: Option<Nanos>,
}

impl SignalFilter {
    /// Takes every observation in the order of its log, and keeps all that have no signal.
    pub fn keeps(&mut self, seen: &Observation, detail: &Detail, has_whole_seconds: bool) -> bool {
        let Some(name) = &detail.signal else {
            // Each tenure is explained by its own signals, however soon it follows the last.
            if matches!(seen.fact, Fact::Won | Fact::Started)
                && let Some(of_node) = self.latest.get_mut(&seen.node)
            {
                of_node.clear();
            }
            return true;
        };
        let duration = match detail.magnitude {
            Some(Magnitude::Duration(length)) => Some(length),
            Some(Magnitude::Count(_)) | None => None,
        };
        let line = KeptLine { time: seen.time, duration };
        let tally = self.tallies.entry(Arc::clone(name)).or_default();
        let of_node = self.latest.entry(seen.node).or_default();
        let key = (Arc::clone(name), seen.peer);
        let is_redundant = of_node.get(&key).is_some_and(|last| {
            line.repeats(*last, has_whole_seconds) || line.crowds(*last, tally.lines)
        });
        // A line that changes a role counts, whatever signal it has.
        let is_only_a_signal = matches!(seen.fact, Fact::Signal | Fact::LostContact);
        if is_only_a_signal && (is_redundant || tally.lines >= MAX_LINES) {
            return false;
        }
        tally.lines += 1;
        of_node.insert(key, line);
        true
    }

    /// Whether there is room to quote a line of this signal. If so, the room is taken.
    pub fn may_quote(&mut self, name: &str, bytes: usize) -> bool {
        let Some(tally) = self.tallies.get_mut(name) else { return false };
        tally.quoted_bytes += bytes;
        tally.quoted_bytes <= QUOTED_BYTES
    }

    /// Whether every distinct line of a signal was kept, so that its absence at some time counts.
    pub fn has_kept_all(&self, name: &str) -> bool {
        self.tallies.get(name).is_none_or(|tally| tally.lines < LINES_BEFORE_THINNING)
    }
}

impl KeptLine {
    fn repeats(self, last: KeptLine, has_whole_seconds: bool) -> bool {
        let Some((duration, last_duration)) = self.duration.zip(last.duration) else {
            return (self.time - last.time).abs() < SECOND;
        };
        let slack = SAME_DELAY + if has_whole_seconds { SECOND } else { 0 };
        let start = self.time.saturating_sub(duration);
        let last_start = last.time.saturating_sub(last_duration);
        start <= last.time && start.abs_diff(last_start) <= slack.unsigned_abs()
    }

    /// Whether it follows `last` too closely, now that `kept` lines of its signal are held.
    fn crowds(self, last: KeptLine, kept: usize) -> bool {
        let doublings = kept / LINES_BEFORE_THINNING;
        let is_much_longer = self.duration.unwrap_or(0) / 2 > last.duration.unwrap_or(0);
        doublings > 0 && !is_much_longer && (self.time - last.time).abs() < SECOND << doublings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each line is kept. A line is its time and its duration, in milliseconds.
    fn kept(filter: &mut SignalFilter, lines: impl IntoIterator<Item = (i64, i64)>) -> Vec<bool> {
        let keeps = |(time, duration): (i64, i64)| {
            let seen = Observation::new(time * MILLISECOND, NodeId::from(0), Fact::Signal);
            let magnitude = Some(Magnitude::Duration(duration * MILLISECOND));
            filter.keeps(&seen, &Detail { signal: Some("slow".into()), magnitude }, false)
        };
        lines.into_iter().map(keeps).collect()
    }

    #[test]
    fn one_delay_is_kept_once_however_often_it_is_reported() {
        let mut filter = SignalFilter::default();
        let lines = [(1500, 500), (2000, 1000), (2500, 1500), (4000, 500)];
        assert_eq!(kept(&mut filter, lines), [true, false, false, true]);
        assert!(filter.has_kept_all("slow"));
    }

    #[test]
    fn a_flood_is_thinned_and_is_then_no_proof_of_absence() {
        let mut filter = SignalFilter::default();
        let flood = kept(&mut filter, (0..200_000).map(|second| (second * 1000, 100)));
        assert!(flood.iter().filter(|&&is_kept| is_kept).count() < 30_000);
        assert!(!filter.has_kept_all("slow"));
        assert_eq!(kept(&mut filter, [(200_000_000, 900)]), [true]);
    }
}
