//! The idle connections to one node, and how a new one is made.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::connection::{Connection, Login};
use super::route::address_for_one_connection;
use crate::history::client_errors::{CANNOT_CONNECT, TIMEOUT};
use crate::ids::NodeId;
use crate::systems::cluster::{ServerCluster, ServerNode};
use crate::systems::file::Text;
use crate::systems::http::Api;
use crate::systems::parsed_file::ParsedFile;
use crate::systems::templates::{Destination, node_variables};
use crate::workload::{OpError, Reply};

pub(super) struct Pool<C> {
    file: &'static ParsedFile,
    cluster: Arc<ServerCluster>,
    node: NodeId,
    pub api: Api,
    idle: Mutex<Vec<C>>,
}

impl<C: Connection> Pool<C> {
    pub fn new(file: &'static ParsedFile, node: &ServerNode) -> Pool<C> {
        let cluster = node.cluster.clone();
        Pool { file, cluster, node: node.id, api: node.api.clone(), idle: Mutex::default() }
    }

    /// An idle connection, or else a new one. No operation has been sent if this fails.
    pub async fn take(&self) -> Reply<C> {
        if let Some(connection) = self.take_idle() {
            return Ok(connection);
        }
        let limit = self.api.timeout.max(self.api.connect_timeout());
        let why = match timeout(limit, self.open()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error.to_string(),
            Err(_) => TIMEOUT.to_owned(),
        };
        Err(OpError::Refused(format!("{CANNOT_CONNECT}{why}")))
    }

    pub fn put_back(&self, connection: C) {
        self.idle.lock().push(connection);
    }

    fn take_idle(&self) -> Option<C> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|connection| !connection.is_closed());
        idle.pop()
    }

    /// The templates are rendered each time, since a probe may come before there are any secrets.
    async fn open(&self) -> anyhow::Result<C> {
        let client = self.file.keys.client.get_ref();
        let variables =
            node_variables(&self.file.keys, &self.cluster, self.node, Destination::Request);
        let render = |text: &Text| self.file.render(text, Destination::Request, &variables);
        let login = Login {
            user: client.user.as_ref().map(render).transpose()?,
            password: client.password.as_ref().map(render).transpose()?,
            database: client.database.as_ref().map(render).transpose()?,
        };
        let address = address_for_one_connection(&self.api).await?;
        let mut connection = C::open(address, &login).await?;
        for text in &client.on_connect {
            connection.query(&render(text)?).await?;
        }
        Ok(connection)
    }
}
