//! Opening an SSH connection, directly or through a proxy, up to the check of the host's key.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result};
use ssh2::{Channel, MethodType, Session};

use super::host_key;
use super::login::{Login, PASSPHRASE_VARIABLE};

/// Makes keelhaul answer with this variable's value when `ssh` runs it to ask for a passphrase.
pub(crate) const ASKPASS_VARIABLE: &str = "KEELHAUL_ASKPASS";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(20);
/// libssh2 would pick its own ChaCha20, which uploads far more slowly than OpenSSL's AES.
const CIPHERS: &str = "aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes256-ctr,\
                       chacha20-poly1305@openssh.com";

pub(super) struct Connection {
    pub session: Session,
    /// The session's socket, for `poll`.
    pub socket: OwnedFd,
    /// A root shell that is waiting for a script.
    pub shell: Option<Channel>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Closing in good order would wait for a host that may be gone.
        self.session.set_timeout(1);
    }
}

/// No SSH server answered. Unlike a refused key, this may pass if the connection is tried again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unreachable(String);

/// The bytes below a session. The session owns it, so that a proxy command ends with the session.
struct Stream {
    socket: OwnedFd,
    proxy: Option<Child>,
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(proxy) = &mut self.proxy {
            let _ = proxy.kill().and_then(|()| proxy.wait());
        }
    }
}

pub(super) fn set_timeout(session: &Session, timeout: Duration) {
    // To libssh2, zero means no limit.
    session.set_timeout(u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX).max(1));
}

/// Returns a connection to a host whose key is trusted. Nobody is logged in on it yet.
pub(super) fn handshake(login: &Login) -> Result<Connection> {
    let address = format!("{} port {}", login.hostname, login.port);
    let mut proxy_stderr = None;
    let stream = match &login.proxy {
        Some(command) => spawn_proxy(login, command, proxy_stderr.insert(tempfile::tempfile()?))
            .with_context(|| format!("cannot run {}", command[0]))?,
        None => dial(login).map_err(|error| {
            Unreachable(format!(
                "cannot reach {address}: {error}. \
                 Check the host's address, and that sshd runs there"
            ))
        })?,
    };
    let socket = stream.socket.try_clone()?;
    let mut session = Session::new()?;
    set_timeout(&session, LOGIN_TIMEOUT);
    session.set_tcp_stream(stream);
    session.method_pref(MethodType::CryptCs, CIPHERS)?;
    session.method_pref(MethodType::HostKey, &host_key::algorithms(login)?)?;
    if let Err(error) = session.handshake() {
        let reason = match proxy_stderr.and_then(read_complaint) {
            Some(complaint) => format!("its jump host or proxy said: {complaint}"),
            None => error.message().to_owned(),
        };
        return Err(Unreachable(format!("no SSH handshake with {address}: {reason}")).into());
    }
    host_key::verify(&session, login)?;
    Ok(Connection { session, socket, shell: None })
}

/// What a proxy command wrote to its standard error, if anything.
fn read_complaint(mut stderr: File) -> Option<String> {
    let mut text = String::new();
    stderr.rewind().ok()?;
    stderr.read_to_string(&mut text).ok()?;
    Some(text.trim().replace('\r', "")).filter(|text| !text.is_empty())
}

fn dial(login: &Login) -> std::io::Result<Stream> {
    let mut last_error = std::io::Error::other("the name has no address");
    for address in (login.hostname.as_str(), login.port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(socket) => {
                socket.set_nodelay(true)?;
                return Ok(Stream { socket: socket.into(), proxy: None });
            }
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// libssh2 needs a real socket, so the command gets the other end of a pair.
fn spawn_proxy(login: &Login, command: &[String], stderr: &File) -> std::io::Result<Stream> {
    let (our_end, proxy_end) = UnixStream::pair()?;
    let entered = login.keys.iter().find_map(|key| key.passphrase.clone());
    let passphrase = entered.or_else(|| std::env::var(PASSPHRASE_VARIABLE).ok());
    // The proxy gets its own process group, because the heal after a Ctrl-C needs it alive. It
    // then cannot ask at the terminal, so it asks this program for the passphrase instead.
    let proxy = Command::new(&command[0])
        .args(&command[1..])
        .stdin(OwnedFd::from(proxy_end.try_clone()?))
        .stdout(OwnedFd::from(proxy_end))
        .stderr(stderr.try_clone()?)
        .process_group(0)
        .env("SSH_ASKPASS", std::env::current_exe()?)
        .env("SSH_ASKPASS_REQUIRE", "force")
        .env(ASKPASS_VARIABLE, passphrase.unwrap_or_default())
        .spawn()?;
    Ok(Stream { socket: our_end.into(), proxy: Some(proxy) })
}
