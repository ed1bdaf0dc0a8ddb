//! One system's servers on their hosts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::config::Config;
use super::http::Api;
use super::query::Querier;
use crate::host::Workspace;
use crate::ids::{NodeId, PerNode};

/// The file in a server's folder that holds the path of its program. An upgrade rewrites it.
pub(crate) const PROGRAM: &str = "program";
/// A file that exists once the server has to join a running cluster instead of founding one.
pub(crate) const JOINS: &str = "joins";

#[derive(Clone, Default)]
pub(crate) struct ServerCluster {
    /// A name that is unique to the run, so that the nodes refuse those of any other cluster.
    pub id: String,
    pub nodes: PerNode<Placement>,
    /// The scenario's `system.config`.
    pub config: Config,
    /// The secrets that the command `initialise` printed, by name.
    pub secrets: OnceLock<BTreeMap<String, String>>,
    pub client: ClientCommand,
}

/// How to start a client that is a program. It has no words for any other client.
#[derive(Clone, Default)]
pub(crate) struct ClientCommand {
    pub words: Vec<OsString>,
    /// The folder that the program runs in.
    pub folder: PathBuf,
}

/// Where one server runs.
#[derive(Clone)]
pub(crate) struct Placement {
    pub name: String,
    /// The address for clients, on the management network.
    pub api: IpAddr,
    /// The address for other nodes, on the overlay.
    pub peer: IpAddr,
    /// The server's own folder on its host.
    pub folder: String,
    /// The path of each file that was uploaded for the server, with its program first.
    pub uploads: Vec<String>,
    /// The API of the system that this one runs on.
    pub base: Option<SocketAddr>,
}

impl Placement {
    /// A server of which only the name and one address are known.
    pub(super) fn at(name: &str, address: IpAddr) -> Placement {
        Placement {
            name: name.to_owned(),
            api: address,
            peer: address,
            folder: String::new(),
            uploads: Vec::new(),
            base: None,
        }
    }
}

/// One server of a cluster, and the ways to reach it.
#[derive(Clone)]
pub(crate) struct ServerNode {
    pub cluster: Arc<ServerCluster>,
    pub id: NodeId,
    pub api: Api,
    pub workspace: Workspace,
    /// Takes each line that a client program writes to its standard error.
    pub log: Arc<dyn Fn(&str) + Send + Sync>,
    /// The first probe that has a `query` makes this.
    pub querier: Arc<OnceLock<Option<Box<dyn Querier>>>>,
}

impl ServerNode {
    /// A server that is reached outside a run, so that the rest of its cluster is not known.
    pub fn standalone(api: Api, workspace: Workspace, client: ClientCommand) -> ServerNode {
        let placement = Placement::at(workspace.name(), api.address.ip());
        let nodes = vec![placement].into();
        ServerNode {
            cluster: Arc::new(ServerCluster { nodes, client, ..ServerCluster::default() }),
            id: NodeId::from(0),
            api,
            workspace,
            log: Arc::new(|line| tracing::warn!("{line}")),
            querier: Arc::default(),
        }
    }

    pub fn placement(&self) -> &Placement {
        &self.cluster.nodes[self.id]
    }
}
