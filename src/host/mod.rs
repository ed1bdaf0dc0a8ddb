//! Hosts, reached over SSH: commands, files, and the folder where a run keeps its processes.

mod clock;
mod connect;
mod files;
mod host_certificate;
mod host_key;
mod known_hosts;
mod login;
mod login_target;
mod release;
mod shell;
mod tokens;
mod tunnel;
mod workspace;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ssh2::{Channel, Session};

pub(crate) use connect::ASKPASS_VARIABLE;
use connect::{Connection, Unreachable};
pub(crate) use files::{Program, write_script};
pub(crate) use login::{Login, expand_home};
pub(crate) use login_target::{Host, HostEntry, HostsFile};
pub(crate) use release::{Architecture, Release};
pub(crate) use workspace::Workspace;

/// The passphrase of encrypted keys, where there is no terminal to ask at.
pub(crate) const PASSPHRASE_VARIABLE: &str = "KEELHAUL_SSH_PASSPHRASE";

/// How long a host that was reached before may refuse connections, as while sshd restarts.
const RECONNECT_PATIENCE: Duration = Duration::from_secs(6);
/// A connection that is silent for this long is taken for dead.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);
/// For commands that do little, with room for a host that is overloaded.
const DEADLINE: Duration = Duration::from_secs(60);

/// One host. Each command has a connection to itself, so a stuck one cannot hold up a heal.
#[derive(Clone)]
pub(crate) struct Remote {
    pub host: Arc<Host>,
    pool: Arc<Pool>,
}

#[derive(Default)]
struct Pool {
    idle: Mutex<Vec<Connection>>,
    /// The credential that worked last.
    credential: AtomicUsize,
    was_reached: AtomicBool,
    /// Held while a tunnel is being opened.
    tunnelling: Mutex<()>,
    /// A lock for each path on the host, held while a program is uploaded to that path.
    uploads: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// A command that ran to its end.
pub(crate) struct Output {
    pub status: i32,
    /// Standard output and error, merged.
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim().to_owned()
    }
}

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    shlex::try_quote(&text.replace('\0', "")).map(String::from).unwrap_or_default()
}

impl Remote {
    pub fn new(host: Host) -> Remote {
        Remote { host: Arc::new(host), pool: Arc::default() }
    }

    pub fn name(&self) -> &str {
        &self.host.name
    }

    /// Runs a script as root and returns what it printed, or fails with that.
    pub async fn run(&self, script: &str) -> Result<String> {
        let output = self.execute(script, DEADLINE).await?;
        if output.status != 0 {
            bail!(
                "{}: a command exited with status {}: {}",
                self.name(),
                output.status,
                output.text()
            );
        }
        Ok(output.text())
    }

    /// Runs a script as root under `set -e`. An error means that its outcome is unknown.
    pub async fn execute(&self, script: &str, deadline: Duration) -> Result<Output> {
        let (remote, script) = (self.clone(), script.to_owned());
        let work = move || {
            let (mut connection, ()) =
                remote.open(|connection| shell::wake(connection, remote.sudo()))?;
            let outcome = shell::run(&mut connection, &script, deadline);
            match outcome {
                Ok(_) => remote.put_back(connection),
                Err(_) => drop(connection),
            }
            outcome.context("a command did not finish, so its outcome is unknown")
        };
        tokio::task::spawn_blocking(work).await?.with_context(|| self.name().to_owned())
    }

    fn sudo(&self) -> &'static str {
        if self.host.login.user == "root" { "" } else { "sudo -n " }
    }

    /// Starts `command` as root and hands its channel to `talk`, off the async threads.
    async fn with_channel<T: Send + 'static>(
        &self,
        command: String,
        deadline: Duration,
        talk: impl FnOnce(&Session, &mut Channel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let remote = self.clone();
        let work = move || {
            let (connection, mut channel) =
                remote.open(|connection| Ok(connection.session.channel_session()?))?;
            set_timeout(&connection.session, deadline);
            let outcome = shell::start(&mut channel, &format!("{}{command}", remote.sudo()))
                .and_then(|()| talk(&connection.session, &mut channel));
            match outcome {
                Ok(_) => {
                    drop(channel);
                    remote.put_back(connection);
                }
                Err(_) => drop(connection),
            }
            outcome.context("a command did not finish, so its outcome is unknown")
        };
        tokio::task::spawn_blocking(work).await?.with_context(|| self.name().to_owned())
    }

    /// Opens a channel. Nothing has been asked of the host yet, so a dead connection can safely
    /// be replaced.
    fn open<T>(&self, open: impl Fn(&mut Connection) -> Result<T>) -> Result<(Connection, T)> {
        let idle = || self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        if let Some(mut connection) = reused {
            set_timeout(&connection.session, ANSWER_TIMEOUT);
            match open(&mut connection) {
                Ok(channel) => return Ok((connection, channel)),
                Err(error) => tracing::debug!(host = self.name(), %error, "reconnecting"),
            }
            idle().clear();
        }
        let end = Instant::now() + RECONNECT_PATIENCE;
        let mut connection = loop {
            // A busy jump host turns some first connections away too.
            let patient =
                self.pool.was_reached.load(Ordering::Relaxed) || self.host.login.proxy.is_some();
            match connect::connect(&self.host.login, &self.pool.credential) {
                Err(error) if patient && error.is::<Unreachable>() && Instant::now() < end => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(200..600)));
                }
                outcome => break outcome?,
            }
        };
        self.pool.was_reached.store(true, Ordering::Relaxed);
        let channel = open(&mut connection)?;
        Ok((connection, channel))
    }

    fn put_back(&self, connection: Connection) {
        self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
    }
}

fn set_timeout(session: &Session, timeout: Duration) {
    // To libssh2, zero means no limit.
    session.set_timeout(u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX).max(1));
}

#[cfg(test)]
mod tests;
