//! What a driver of a wire protocol implements.

use std::net::SocketAddr;

use async_trait::async_trait;

use super::statements::{Statements, WireError};
use crate::workload::{Op, OpResult, Reply};

/// The keys of `[client]` with which a connection logs in.
pub(crate) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
}

/// One connection to one node. It has one operation at a time, and never connects again.
#[async_trait]
pub(crate) trait Connection: Send + Sized + 'static {
    /// Connects and logs in. `address` may be a tunnel's end, which takes only one connection.
    async fn open(address: SocketAddr, login: &Login) -> Result<Self, WireError>;

    /// Whether the connection is known to be of no more use.
    fn is_closed(&mut self) -> bool;

    /// Sends one entry of `on_connect` or a probe's `query`, and gives the reply as JSON.
    async fn query(&mut self, text: &str) -> Result<String, WireError>;

    /// Carries out `op`. The caller drops the future, and the connection, when time runs out.
    async fn perform(&mut self, op: Op<'_>, statements: &Statements) -> Reply<OpResult>;

    /// Whether closing the connection now undoes all that the operation has sent.
    fn is_uncommitted(&self) -> bool {
        false
    }
}
