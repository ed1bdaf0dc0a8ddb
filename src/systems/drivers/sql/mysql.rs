//! MySQL's wire protocol, which MariaDB speaks too.

use std::net::SocketAddr;

use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, OptsBuilder, Row, Value};

use super::link::{Link, Rows};
use crate::systems::drivers::wire::{Login, WireError};

/// Giving these two saves the crate from asking the server, which a node that is cut off refuses.
const MAX_PACKET_BYTES: usize = 16 << 20;
const WAIT_TIMEOUT_SECONDS: usize = 28_800;

pub(crate) struct MysqlLink(Conn);

#[async_trait]
impl Link for MysqlLink {
    const DRIVER: &'static str = "mysql";

    async fn open(address: SocketAddr, login: &Login) -> Result<MysqlLink, WireError> {
        let options = OptsBuilder::default()
            .ip_or_hostname(address.ip().to_string())
            .tcp_port(address.port())
            .user(login.user.clone())
            .pass(login.password.clone())
            .db_name(login.database.clone())
            // The crate would otherwise move to the socket file that the server names.
            .prefer_socket(false)
            // A CAS counts the rows that matched, also if it wrote the value that they had.
            .client_found_rows(true)
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            .wait_timeout(Some(WAIT_TIMEOUT_SECONDS));
        Conn::new(options).await.map(MysqlLink).map_err(wire_error)
    }

    fn is_closed(&self) -> bool {
        self.0.is_disconnected()
    }

    async fn send(&mut self, sql: &str) -> Result<Rows, WireError> {
        let mut results = self.0.query_iter(sql).await.map_err(wire_error)?;
        let mut last = Rows::default();
        while results.columns().is_some() {
            // Collecting one statement's rows moves on to the next statement and its count.
            let affected = results.affected_rows();
            let rows: Vec<Row> = results.collect().await.map_err(wire_error)?;
            last = Rows { values: rows.iter().map(first_column).collect(), affected };
        }
        // The error of any statement but the first comes only here.
        results.drop_result().await.map_err(wire_error)?;
        Ok(last)
    }
}

/// In the text protocol, every value but NULL is bytes.
fn first_column(row: &Row) -> Option<String> {
    let Some(Value::Bytes(bytes)) = row.as_ref(0) else { return None };
    Some(String::from_utf8_lossy(bytes).into_owned())
}

/// A server's error begins with its number, such as 1213.
fn wire_error(error: Error) -> WireError {
    match error {
        Error::Server(error) => WireError::Server(format!("{} {}", error.code, error.message)),
        other => WireError::Connection(anyhow::Error::new(other).root_cause().to_string()),
    }
}
