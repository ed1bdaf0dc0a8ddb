//! Gives each operation or probe a connection and a time limit.

use async_trait::async_trait;
use tokio::time::timeout;

use super::connection::Connection;
use super::pool::Pool;
use super::statements::Statements;
use crate::history::client_errors::TIMEOUT;
use crate::systems::cluster::ServerNode;
use crate::systems::drivers::driver::ClientSetup;
use crate::systems::drivers::key_space::KeySpace;
use crate::systems::parsed_file::ParsedFile;
use crate::systems::query::Querier;
use crate::workload::{Client, Op, OpError, OpResult, Reply};

pub(crate) struct WireClient<C> {
    pool: Pool<C>,
    statements: Statements,
    lists_own_copy: bool,
}

impl<C: Connection> WireClient<C> {
    pub fn new(setup: &ClientSetup, keys: KeySpace, lists_own_copy: bool) -> WireClient<C> {
        let pool = Pool::new(setup.file, setup.node);
        WireClient { pool, statements: Statements::new(setup, keys), lists_own_copy }
    }
}

#[async_trait]
impl<C: Connection> Client for WireClient<C> {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        let mut connection = self.pool.take().await?;
        let performing = connection.perform(op, &self.statements);
        let Ok(reply) = timeout(self.pool.api.timeout, performing).await else {
            return Err(match connection.is_uncommitted() {
                true => OpError::Refused(TIMEOUT.to_owned()),
                false => OpError::Unknown(TIMEOUT.to_owned()),
            });
        };
        // After a doubtful reply, the connection's state is in doubt too.
        if !matches!(reply, Err(OpError::Unknown(_))) {
            self.pool.put_back(connection);
        }
        reply
    }

    fn lists_own_copy(&self) -> bool {
        self.lists_own_copy
    }
}

pub(crate) struct WireQuerier<C>(Pool<C>);

impl<C: Connection> WireQuerier<C> {
    pub fn boxed(file: &'static ParsedFile, node: &ServerNode) -> Box<dyn Querier> {
        Box::new(WireQuerier(Pool::<C>::new(file, node)))
    }
}

#[async_trait]
impl<C: Connection> Querier for WireQuerier<C> {
    async fn query(&self, text: &str) -> Reply<String> {
        let mut connection = self.0.take().await?;
        let reply = timeout(self.0.api.timeout, connection.query(text)).await;
        let reply = reply.map_err(|_| OpError::Unknown(TIMEOUT.to_owned()))?;
        let body = reply.map_err(|error| OpError::Unknown(error.summary()))?;
        self.0.put_back(connection);
        Ok(body)
    }
}
