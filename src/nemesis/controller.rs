//! What the nemesis needs from the run that it is part of.

use anyhow::Result;
use async_trait::async_trait;

use crate::history::fault::FaultEvent;
use crate::ids::{NodeId, PerSystem, SystemId};
use crate::leadership::Fact;

/// The run's side of the nemesis: its recordings, what its probes see, and the servers' APIs.
#[async_trait]
pub(crate) trait Controller: Send + Sync {
    fn record(&self, event: FaultEvent);
    /// Adds TOML text to the end of the bundle's `schedule.toml`.
    fn append_to_saved_schedule(&self, text: &str);

    /// Each system's leader right now.
    fn leaders(&self) -> PerSystem<Option<NodeId>>;
    fn voters(&self, system: SystemId) -> Vec<NodeId>;
    /// Whether every node of every system names its leader and is a voter.
    fn is_healthy(&self) -> bool;
    /// Whether a server has answered a probe since a fault last stopped or released it.
    fn answers(&self, system: SystemId, node: NodeId) -> bool;
    fn server(&self, system: SystemId, node: NodeId) -> &ServerInfo;
    /// What one line of a server's log says, by the rules in its system's file.
    fn facts_in(&self, system: SystemId, line: &str) -> Vec<Fact>;

    /// While a server is under a fault, the fault is to blame if it exits. Otherwise an exit fails
    /// the run.
    fn set_under_fault(&self, system: SystemId, node: NodeId, is_under_fault: bool);
    /// Notes that a fault has stopped a server.
    fn note_stopped(&self, system: SystemId, node: NodeId);

    /// Sends the node `via` a request about `node`. Only [`Request::IsMember`] can give false.
    async fn send(
        &self,
        system: SystemId,
        via: NodeId,
        request: Request,
        node: NodeId,
    ) -> Result<bool>;
}

/// What an operator can ask of a cluster about one of its nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Request {
    Remove,
    Add,
    IsMember,
    /// Asks the leader to hand the lead over to the node.
    TransferTo,
}

/// What faults need to know of one system's server on one host.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerInfo {
    /// The address where it takes clients.
    pub api: String,
    /// The script after which it starts as a newcomer to a running cluster.
    pub join: String,
    /// The path of the program to upgrade it to, and that program's name in messages.
    pub upgrade: Option<(String, String)>,
}
