//! The state of one server's run of lines, which decides what a further line adds.

use rustc_hash::FxHashMap;

use super::keys::Weight;
use crate::ids::NodeId;
use crate::leadership::{Fact, Observation, Term};
use crate::time::{Nanos, SECOND};

/// A complaint that repeats is kept once in this time.
const COMPLAINT_INTERVAL: Nanos = 10 * SECOND;
/// Threads write their lines out of order, but by less than this.
const LONGEST_DISORDER: Nanos = 2 * SECOND;

pub(super) struct ServerLog {
    /// Its entry in the roster.
    pub node: NodeId,
    /// Its node is known for certain, whatever its lines say.
    pub is_node_certain: bool,
    /// The index of the first observation after time ran backwards, which is where one file was
    /// joined to another. The lines from there on belong to the node that next names itself.
    pub joined_at: Option<usize>,
    /// The index of its latest observation, not counting complaints.
    pub latest: Option<usize>,
    pub last_win: Nanos,
    time: Nanos,
    has_primary_lines: bool,
    is_leading: bool,
    campaign_term: Option<Term>,
    /// When each complaint about each peer was last kept.
    complaints: FxHashMap<(Fact, Option<NodeId>), Nanos>,
}

impl ServerLog {
    pub fn new(node: NodeId, is_node_certain: bool) -> ServerLog {
        ServerLog {
            node,
            is_node_certain,
            joined_at: None,
            latest: None,
            last_win: 0,
            time: 0,
            has_primary_lines: false,
            is_leading: false,
            campaign_term: None,
            complaints: FxHashMap::default(),
        }
    }

    /// Moves on to a line's time, and returns the time to give its observation. `next_index` is the
    /// index that this observation would get.
    pub fn advance(&mut self, time: Nanos, has_whole_seconds: bool, next_index: usize) -> Nanos {
        let backwards = self.time - time;
        // An earlier line of the same second had a finer time, which this one must not precede.
        if has_whole_seconds && (0..SECOND).contains(&backwards) {
            return self.time;
        }
        if backwards > LONGEST_DISORDER {
            self.joined_at = Some(next_index);
            self.forget_role();
        }
        self.time = time;
        time
    }

    /// For when the lines that follow may be another server's.
    pub fn forget_role(&mut self) {
        self.latest = None;
        self.last_win = 0;
        self.is_leading = false;
        self.campaign_term = None;
        self.complaints.clear();
    }

    /// Drops an observation that says nothing new, and fills in what it left to an earlier line.
    pub fn refine(&mut self, mut seen: Observation, weight: Weight) -> Option<Observation> {
        let is_redundant = match weight {
            Weight::Primary => false,
            Weight::Repeat => self.is_leading,
            Weight::Fallback => self.has_primary_lines,
        };
        if is_redundant {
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
