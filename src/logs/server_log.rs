//! The state of one server's lines, which decides what a further line adds.

use rustc_hash::FxHashMap;

use super::keys::Weight;
use super::order::LONGEST_DISORDER;
use crate::ids::NodeId;
use crate::leadership::{Fact, Observation, Term};
use crate::time::{Nanos, SECOND};

/// A complaint that repeats is kept once in this time.
const COMPLAINT_INTERVAL: Nanos = 10 * SECOND;
/// Two copies of a line that have only their collectors' times are no further apart than this.
const COPY_DELAY: Nanos = 10 * SECOND;

#[derive(Default)]
pub(super) struct ServerLog {
    /// The index of its latest observation, not counting complaints.
    pub latest: Option<usize>,
    pub last_win: Nanos,
    won_term: Option<Term>,
    time: Nanos,
    has_primary_lines: bool,
    is_leading: bool,
    campaign_term: Option<Term>,
    /// When each complaint about each peer was last kept.
    complaints: FxHashMap<(Fact, Option<NodeId>), Nanos>,
}

impl ServerLog {
    /// Moves on to a line's time. Time runs backwards where a batch is older than the one before.
    pub fn advance(&mut self, time: Nanos) {
        if self.time - time > LONGEST_DISORDER {
            *self = ServerLog { has_primary_lines: self.has_primary_lines, ..ServerLog::default() };
        }
        self.time = time;
    }

    /// Drops an observation that says nothing new, and fills in what it left to an earlier line.
    pub fn refine(&mut self, mut seen: Observation, weight: Weight) -> Option<Observation> {
        let is_redundant = match weight {
            Weight::Primary => false,
            Weight::Repeat => self.is_leading,
            Weight::Fallback => self.has_primary_lines,
        };
        // A server enters and wins each term only once.
        let is_copy = matches!(seen.fact, Fact::Campaigned | Fact::Won)
            && seen.term.is_some()
            && seen.term == self.won_term
            && seen.time - self.last_win < COPY_DELAY;
        // Of the two lines that tell of a win, an export may have the one that repeats it first.
        let is_same_win = seen.fact == Fact::Won
            && seen.term.is_none()
            && self.is_leading
            && seen.time - self.last_win <= SECOND;
        if is_redundant || is_copy || is_same_win {
            return None;
        }
        match seen.fact {
            // With pre-vote, hashicorp/raft announces one term repeatedly without entering it.
            Fact::Campaigned if seen.term.is_some() && seen.term == self.campaign_term => {
                seen.fact = Fact::Canvassed;
            }
            Fact::Campaigned => self.campaign_term = seen.term,
            Fact::Won => {
                seen.term = seen.term.or(self.campaign_term.take());
                self.last_win = seen.time;
                self.won_term = seen.term;
                self.complaints.retain(|(fact, _), _| *fact != Fact::LostContact);
            }
            Fact::Followed | Fact::Started => self.campaign_term = None,
            Fact::LostContact | Fact::RefusedNonvoter => return self.first_complaint(seen),
            // No other fact gives the server a new role.
            _ => return Some(seen),
        }
        self.is_leading = seen.fact == Fact::Won;
        self.has_primary_lines |= weight != Weight::Fallback;
        Some(seen)
    }

    fn first_complaint(&mut self, seen: Observation) -> Option<Observation> {
        let last_kept = self.complaints.entry((seen.fact, seen.peer)).or_default();
        if seen.time - *last_kept <= COMPLAINT_INTERVAL {
            return None;
        }
        *last_kept = seen.time;
        Some(seen)
    }
}
