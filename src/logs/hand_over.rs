//! Finding a hand-over of the lead that no line announces.
//!
//! hashicorp/raft logs a transfer only at level DEBUG. But the successor then wins with no timeout
//! and no pre-vote, where every other winner in a cluster with pre-vote logs both.

use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

use super::keys::Weight;
use super::matched_line::MatchedLine;
use crate::ids::NodeId;
use crate::leadership::{Fact, Observation};
use crate::time::{Nanos, SECOND};

const PRE_VOTE_SIGNAL: &str = "pre-vote";

#[derive(Default)]
pub(super) struct HandOvers {
    has_pre_vote: bool,
    leader: Option<NodeId>,
    /// The followers that have logged no timeout and no pre-vote, with when each campaigned.
    quiet_followers: FxHashMap<NodeId, Option<Nanos>>,
}

impl HandOvers {
    /// Takes the lines of all servers in order. For the win of a successor, this gives the
    /// observation that the old leader handed it the lead.
    pub fn find(&mut self, line: &MatchedLine) -> Option<Observation> {
        let node = line.author?;
        let reading = &line.reading;
        let is_pre_vote = reading.detail.signal.as_deref() == Some(PRE_VOTE_SIGNAL);
        self.has_pre_vote |= is_pre_vote;
        if is_pre_vote || reading.is_timeout {
            self.quiet_followers.remove(&node);
        }
        if line.is_event
            && reading.fact == Some(Fact::Followed)
            && reading.weight == Weight::Primary
        {
            self.quiet_followers.insert(node, None);
        }
        let fact = reading.fact.filter(|_| self.has_pre_vote && line.is_event)?;
        if fact == Fact::Campaigned {
            self.quiet_followers.entry(node).and_modify(|campaign| *campaign = Some(line.time));
        }
        if fact != Fact::Won || reading.term.is_none() {
            return None;
        }
        let old_leader = self.leader.replace(node).filter(|&leader| leader != node);
        let campaign = self.quiet_followers.remove(&node)??;
        (line.time - campaign < SECOND).then_some(Observation {
            peer: Some(old_leader?),
            file: line.file,
            line: NonZeroU32::new(line.number),
            ..Observation::new(campaign, node, Fact::Transferring)
        })
    }
}
