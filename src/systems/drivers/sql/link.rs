//! The little that differs between the protocols of SQL servers.

use std::net::SocketAddr;

use async_trait::async_trait;

use crate::systems::drivers::wire::{Login, WireError};

/// A connection that sends statements as text. Every server and proxy of a protocol takes those,
/// and their results are text whatever the columns' types are.
#[async_trait]
pub(crate) trait Link: Send + Sized + 'static {
    /// The value of the key `driver` that chooses this protocol.
    const DRIVER: &'static str;

    async fn open(address: SocketAddr, login: &Login) -> Result<Self, WireError>;

    fn is_closed(&self) -> bool;

    /// Sends one statement or several in one message, and gives the result of the last.
    async fn send(&mut self, sql: &str) -> Result<Rows, WireError>;
}

#[derive(Default)]
pub(crate) struct Rows {
    /// The first column of each row. None stands for NULL.
    pub values: Vec<Option<String>>,
    /// How many rows a statement that writes has matched.
    pub affected: u64,
}

impl Rows {
    /// The value in the first row, unless there is no row or it is NULL.
    pub fn first(self) -> Option<String> {
        self.values.into_iter().next().flatten()
    }
}
