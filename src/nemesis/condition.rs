//! The states of a cluster that a step can wait for.

use serde::{Deserialize, Serialize};

/// The value of a step's `until`. It is displayed as the words that follow "wait until".
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    /// Some node leads, and no fault keeps it from a majority.
    #[strum(to_string = "there is a leader")]
    Leader,
    /// The leader no longer counts some node as a voter.
    #[strum(to_string = "a node has been removed")]
    Removed,
    /// Every node names the leader and is a voter.
    #[strum(to_string = "the cluster is healthy")]
    Healthy,
}
