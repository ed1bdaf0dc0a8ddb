//! The transport to real hosts: SSH, through libssh2.
//!
//! libssh2 blocks, so each call does its work on one of tokio's blocking threads.

mod authenticate;
mod clock;
mod connection;
mod host_certificate;
mod host_key;
mod known_hosts;
mod login;
mod pool;
mod root_shell;
mod ssh_config;
mod tokens;
mod tunnel;

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use ssh2::{Channel, Session};
use tokio::task::spawn_blocking;

use super::program::for_each_chunk;
use super::script::quote;
use super::transport::{ClockReading, Output, SCRIPT_DEADLINE, Transport};
use connection::set_timeout;
use pool::ConnectionPool;

pub(crate) use connection::ASKPASS_VARIABLE;
pub(crate) use login::{Login, PASSPHRASE_VARIABLE};
pub(crate) use ssh_config::expand_home;

const UPLOAD_DEADLINE: Duration = Duration::from_secs(30 * 60);
const OUTCOME_UNKNOWN: &str = "a command did not finish, so its outcome is unknown";

/// Each call has a connection to itself, so one that is stuck cannot hold up a heal.
pub(super) struct SshTransport {
    pool: Arc<ConnectionPool>,
    /// What precedes a command so that it runs as root.
    sudo: &'static str,
}

impl SshTransport {
    pub fn new(login: Login) -> SshTransport {
        let sudo = if login.user == "root" { "" } else { "sudo -n " };
        SshTransport { pool: Arc::new(ConnectionPool::new(login)), sudo }
    }

    /// Starts `command` as root, and lets `converse` write to it and read from it.
    async fn with_command<T: Send + 'static>(
        &self,
        command: &str,
        converse: impl FnOnce(&Session, &mut Channel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.pool.clone();
        let command = format!("{}{command}", self.sudo);
        let work = move || {
            let (connection, mut channel) =
                pool.take(|connection| Ok(connection.session.channel_session()?))?;
            set_timeout(&connection.session, SCRIPT_DEADLINE);
            let outcome = root_shell::start_command(&mut channel, &command)
                .and_then(|()| converse(&connection.session, &mut channel));
            if outcome.is_ok() {
                drop(channel);
                pool.put_back(connection);
            } else {
                // The connection goes first, so that closing the channel does not wait for a
                // host that may be gone.
                drop(connection);
            }
            outcome.context(OUTCOME_UNKNOWN)
        };
        spawn_blocking(work).await?
    }
}

#[async_trait]
impl Transport for SshTransport {
    async fn execute(&self, script: &str, deadline: Duration) -> Result<Output> {
        let pool = self.pool.clone();
        let sudo = self.sudo;
        let script = script.to_owned();
        let work = move || {
            let (mut connection, ()) =
                pool.take(|connection| root_shell::make_ready(connection, sudo))?;
            let output =
                root_shell::run(&mut connection, &script, deadline).context(OUTCOME_UNKNOWN)?;
            pool.put_back(connection);
            Ok(output)
        };
        spawn_blocking(work).await?
    }

    async fn upload(&self, source: &Path, target: &str) -> Result<String> {
        let source = source.to_owned();
        let command = format!("sh -c {}", quote(&format!("cat >{}", quote(target))));
        let send = move |session: &Session, channel: &mut Channel| {
            let end = Instant::now() + UPLOAD_DEADLINE;
            for_each_chunk(&source, |chunk| {
                ensure!(Instant::now() < end, "its deadline passed");
                Ok(channel.write_all(chunk)?)
            })?;
            root_shell::finish_command(session, channel, end)
        };
        let printed = self.with_command(&command, send).await?;
        Ok(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    fn route_to(&self, target: SocketAddr) -> Result<String> {
        tunnel::start_proxy(self.pool.clone(), target)
    }

    async fn permits_route_to(&self, target: SocketAddr) -> Result<bool> {
        let pool = self.pool.clone();
        spawn_blocking(move || tunnel::is_permitted(&pool, target)).await?
    }

    async fn read_clock(&self) -> Result<ClockReading> {
        self.with_command(clock::COMMAND, clock::measure).await
    }
}
