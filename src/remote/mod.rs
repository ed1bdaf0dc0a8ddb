//! Hosts, reached over SSH: commands, files, and the folder where a run keeps its processes.

mod clock;
mod connect;
mod files;
mod host;
mod host_key;
mod login;
mod release;
mod tunnel;
mod workspace;

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use ssh2::{Channel, ExtendedData, Session};

pub(crate) use connect::ASKPASS_VARIABLE;
use connect::{Connection, Unreachable};
pub(crate) use files::{Program, write_script};
pub(crate) use host::{Host, HostEntry, HostsFile};
pub(crate) use login::{Login, expand_home};
pub(crate) use release::{Architecture, Release};
pub(crate) use workspace::Workspace;

/// The passphrase of encrypted keys, where there is no terminal to ask at.
pub(crate) const PASSPHRASE_VARIABLE: &str = "KEELHAUL_SSH_PASSPHRASE";

/// How long a host that was reached before may refuse connections, as while sshd restarts.
const RECONNECT_PATIENCE: Duration = Duration::from_secs(6);
/// For commands that do little.
const DEADLINE: Duration = Duration::from_secs(20);
const OUTPUT_LIMIT_BYTES: usize = 16 << 20;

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
        // libssh2 reports status 0 when none arrived, so only this marker proves an ending. The
        // script goes by standard input, which keeps secrets out of process lists, and the shell
        // reads to the closing bracket before it runs anything, so half a script never runs.
        let marker = format!("\nkeelhaul-status-{:016x} ", fastrand::u64(..));
        let input = format!(
            "(\nset -e\nexport LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin\"\n{script}\n) </dev/null 2>&1\nprintf '%s%d' '{marker}' $?\n"
        );
        let command = format!("timeout -s KILL {} sh -s", deadline.as_secs() + 1);
        let bytes = self
            .with_channel(command, deadline, move |session, channel| {
                let end = Instant::now() + deadline;
                channel.write_all(input.as_bytes())?;
                drain(session, channel, end)
            })
            .await?;
        split_status(bytes, &marker).with_context(|| self.name().to_owned())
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
            let (connection, mut channel) = remote.open(Session::channel_session)?;
            let session = &connection.session;
            set_timeout(session, deadline);
            let sudo = if remote.host.login.user == "root" { "" } else { "sudo -n " };
            let outcome = channel
                .handle_extended_data(ExtendedData::Merge)
                .and_then(|()| channel.exec(&format!("{sudo}{command}")))
                .map_err(anyhow::Error::from)
                .and_then(|()| talk(session, &mut channel));
            match outcome {
                Ok(_) => {
                    drop(channel);
                    remote.put_back(connection);
                }
                // Closing would wait for a peer that may be gone.
                Err(_) => session.set_timeout(1),
            }
            outcome.context("a command did not finish, so its outcome is unknown")
        };
        tokio::task::spawn_blocking(work).await?.with_context(|| self.name().to_owned())
    }

    /// Opens a channel. Nothing has been asked of the host yet, so a dead connection can safely
    /// be replaced.
    fn open<T>(
        &self,
        open: impl Fn(&Session) -> Result<T, ssh2::Error>,
    ) -> Result<(Connection, T)> {
        let idle = || self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        if let Some(connection) = reused {
            set_timeout(&connection.session, Duration::from_secs(3));
            match open(&connection.session) {
                Ok(channel) => return Ok((connection, channel)),
                Err(error) => tracing::debug!(host = self.name(), %error, "reconnecting"),
            }
            let others = std::mem::take(&mut *idle());
            others.into_iter().chain([connection]).for_each(|dead| dead.session.set_timeout(1));
        }
        let end = Instant::now() + RECONNECT_PATIENCE;
        let connection = loop {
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
        let channel = open(&connection.session).context("sshd refused to open a channel")?;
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

/// Ends the command's input and reads all of its output.
fn drain(session: &Session, channel: &mut Channel, end: Instant) -> Result<Vec<u8>> {
    channel.send_eof()?;
    let (mut output, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        let left = end.checked_duration_since(Instant::now()).context("its deadline passed")?;
        set_timeout(session, left);
        match channel.read(&mut buffer) {
            Ok(0) => return Ok(output),
            Ok(count) => output.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {
                bail!("its deadline passed")
            }
            Err(error) => return Err(error.into()),
        }
        if output.len() > OUTPUT_LIMIT_BYTES {
            bail!("it printed more than {} MB", OUTPUT_LIMIT_BYTES >> 20);
        }
    }
}

fn split_status(mut bytes: Vec<u8>, marker: &str) -> Result<Output> {
    let found = memchr::memmem::rfind(&bytes, marker.as_bytes()).and_then(|at| {
        Some((at, std::str::from_utf8(&bytes[at + marker.len()..]).ok()?.parse().ok()?))
    });
    let (at, status) = found.ok_or_else(|| {
        let said = String::from_utf8_lossy(&bytes);
        match said.trim() {
            said if said.contains("sudo") => {
                anyhow!("{said}. Log in as root, or give this user sudo without a password")
            }
            said => anyhow!("a command ended without a status, so its outcome is unknown. {said}"),
        }
    })?;
    bytes.truncate(at);
    Ok(Output { status, bytes })
}

#[cfg(test)]
mod tests;
