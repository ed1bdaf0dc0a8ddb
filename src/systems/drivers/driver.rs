//! What a driver provides: the parts of a protocol that a system's file cannot state as data.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;

use crate::nemesis::Request;
use crate::systems::cluster::ServerNode;
use crate::systems::file::{FileError, SystemFile};
use crate::systems::http::Api;
use crate::systems::parsed_file::ParsedFile;
use crate::systems::query::Querier;
use crate::systems::view::{ClusterInfo, NodeView};
use crate::workload::{Ability, Client, Reply};

#[async_trait]
pub(crate) trait Driver: Sync {
    /// The value of the key `driver` that chooses this driver.
    fn name(&self) -> &'static str;

    /// Checks the keys of `[client]` that concern this driver, and says what its clients can do.
    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError>;

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client>;

    /// Deletes everything that clients wrote whose prefix begins with that of `setup`.
    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()>;

    /// Whether the driver is built on [`super::wire`], and so takes its keys and a `query`.
    fn is_wire(&self) -> bool {
        false
    }

    /// What sends the `query` of a probe, if this is a wire driver.
    fn querier(&self, _file: &'static ParsedFile, _node: &ServerNode) -> Option<Box<dyn Querier>> {
        None
    }

    /// The protocol's calls for roles and members. Without them, the file has to supply those.
    fn cluster_api(&self) -> Option<&dyn ClusterApi> {
        None
    }
}

#[async_trait]
pub(crate) trait ClusterApi: Sync {
    async fn probe(&self, api: &Api) -> Reply<NodeView>;

    async fn cluster_info(&self, api: &Api) -> Reply<ClusterInfo>;

    /// `member` is the address at which the member in question takes replication. The answer to
    /// `IsMember` says whether it is one, and the answer to any other request is true.
    async fn membership_request(
        &self,
        api: &Api,
        request: Request,
        member: SocketAddr,
    ) -> Reply<bool>;
}

/// What a client is made from.
pub(crate) struct ClientSetup<'a> {
    pub file: &'static ParsedFile,
    pub node: &'a ServerNode,
    /// Every key of the client begins with this, such as `keelhaul/run-1a2b`.
    pub prefix: &'a str,
    /// The names of the store and of the read mode, which are among the [`DriverStores`].
    pub store: &'static str,
    pub mode: &'static str,
}

/// The stores and read modes that a file with some driver may list.
pub(crate) enum DriverStores {
    /// The protocol has these stores, the usual one first.
    Fixed(&'static [DriverStore]),
    /// The file supplies a client with these abilities, so it may name any store and read mode.
    FromFile(Vec<Ability>),
}

#[derive(Clone, Copy)]
pub(crate) struct DriverStore {
    pub name: &'static str,
    pub abilities: &'static [Ability],
    /// The names of the read modes, the strongest first.
    pub reads: &'static [&'static str],
}

impl DriverStores {
    /// For a driver that has its own client, and so refuses a file that supplies another.
    pub(super) fn fixed(
        file: &SystemFile,
        stores: &'static [DriverStore],
    ) -> Result<DriverStores, FileError> {
        let client = file.client.get_ref();
        let why = "this driver has its own client; remove either this or `driver`";
        if let Some(program) = &client.program {
            return Err(FileError::invalid(program, why));
        }
        if let Some(operation) = client.first_declared() {
            return Err(FileError::invalid(operation, why));
        }
        Ok(DriverStores::Fixed(stores))
    }
}
