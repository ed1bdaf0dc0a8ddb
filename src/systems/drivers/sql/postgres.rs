//! PostgreSQL's wire protocol.

use std::net::SocketAddr;

use async_trait::async_trait;
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

use super::link::{Link, Rows};
use crate::systems::drivers::wire::{Login, WireError};

pub(crate) struct PostgresLink {
    client: Client,
    /// The task that owns the socket.
    socket_task: AbortHandle,
}

/// By itself the task would keep the socket open until the server had answered.
impl Drop for PostgresLink {
    fn drop(&mut self) {
        self.socket_task.abort();
    }
}

#[async_trait]
impl Link for PostgresLink {
    const DRIVER: &'static str = "postgres";

    async fn open(address: SocketAddr, login: &Login) -> Result<PostgresLink, WireError> {
        let mut config = Config::new();
        config.application_name("keelhaul");
        if let Some(user) = &login.user {
            config.user(user);
        }
        if let Some(password) = &login.password {
            config.password(password);
        }
        if let Some(database) = &login.database {
            config.dbname(database);
        }
        let broken = |error: std::io::Error| WireError::Connection(error.to_string());
        let socket = TcpStream::connect(address).await.map_err(broken)?;
        socket.set_nodelay(true).map_err(broken)?;
        let (client, connection) = config.connect_raw(socket, NoTls).await.map_err(wire_error)?;
        Ok(PostgresLink { client, socket_task: tokio::spawn(connection).abort_handle() })
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    async fn send(&mut self, sql: &str) -> Result<Rows, WireError> {
        let mut last = Rows::default();
        let mut values = Vec::new();
        for message in self.client.simple_query(sql).await.map_err(wire_error)? {
            if let SimpleQueryMessage::Row(row) = &message {
                values.push(row.try_get(0).map_err(wire_error)?.map(String::from));
            } else if let SimpleQueryMessage::CommandComplete(affected) = message {
                last = Rows { values: std::mem::take(&mut values), affected };
            }
        }
        Ok(last)
    }
}

/// A server's error begins with its SQLSTATE, such as 40001.
fn wire_error(error: tokio_postgres::Error) -> WireError {
    match error.as_db_error() {
        Some(error) => WireError::Server(format!("{} {}", error.code().code(), error.message())),
        None => WireError::Connection(format!("{:#}", anyhow::Error::new(error))),
    }
}
