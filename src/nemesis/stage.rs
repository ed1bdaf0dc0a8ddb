//! What the nemesis needs from the run. Systems and nodes are given by their places.

use anyhow::Result;
use async_trait::async_trait;

use crate::history::fault::FaultEvent;

#[async_trait]
pub(crate) trait Stage: Send + Sync {
    fn record(&self, event: FaultEvent);

    /// Each system's leader right now.
    fn leaders(&self) -> Vec<Option<usize>>;
    fn voters(&self, system: usize) -> Vec<usize>;
    /// Whether every node of every system names its leader and is a voter.
    fn is_healthy(&self) -> bool;
    /// Whether a node has answered a probe since it was last excused.
    fn answers(&self, system: usize, node: usize) -> bool;
    fn servers(&self, system: usize) -> &[Server];

    /// While a server is excused, a fault is to blame if it exits.
    fn excuse(&self, system: usize, node: usize, excused: bool);
    fn note_stopped(&self, system: usize, node: usize);

    /// Asks the node `via` about `node`. Only [`Request::IsMember`] can give false.
    async fn ask(&self, system: usize, via: usize, request: Request, node: usize) -> Result<bool>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Request {
    Remove,
    Add,
    IsMember,
    /// `via` is the leader.
    TransferTo,
}

/// One server on its host.
#[derive(Clone, Debug, Default)]
pub(crate) struct Server {
    /// Its name in the host's workspace.
    pub process: &'static str,
    /// Where it takes clients.
    pub api: String,
    /// The script after which it starts as a newcomer to a running cluster.
    pub join: String,
    /// The path and the name of the program to upgrade it to.
    pub upgrade: Option<(String, String)>,
}
