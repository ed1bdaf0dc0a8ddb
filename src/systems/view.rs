//! What a node says about itself and its cluster.

use std::net::IpAddr;

use crate::leadership::Term;
use crate::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ProbedRole {
    Leader,
    Follower,
    Candidate,
    /// The node did not answer.
    Unobserved,
}

/// One node's answer to a probe, which it gives without asking another node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeView {
    pub role: ProbedRole,
    /// The system's own name for this node.
    pub id: String,
    /// The id of the leader that the node knows.
    pub leader: Option<String>,
    /// The node's current term. None if the system reports no term, or one that may be old.
    pub term: Option<Term>,
    /// The ids of the voters that the node knows, if it lists them.
    pub voters: Option<Vec<String>>,
    /// Why no leader was found in the reply, when a mistake in the system's file may be the cause.
    pub doubt: Option<String>,
}

impl NodeView {
    /// The `leader` of a node that follows some leader, and does not say which.
    pub const UNNAMED_LEADER: &str = "*";

    /// The view of a node that says only who it is and who leads.
    pub(super) fn from_ids(id: String, leader: Option<String>) -> NodeView {
        let role = match &leader {
            Some(leader) if *leader == id => ProbedRole::Leader,
            Some(_) => ProbedRole::Follower,
            None => ProbedRole::Candidate,
        };
        NodeView { role, id, leader, term: None, voters: None, doubt: None }
    }
}

/// What a node says about a cluster that keelhaul attaches to. A field is none if it cannot say.
#[derive(Default)]
pub(crate) struct ClusterInfo {
    pub version: Option<Version>,
    pub voters: Option<usize>,
    /// The address at which the node tells the other nodes to reach it.
    pub advertised: Option<IpAddr>,
}
