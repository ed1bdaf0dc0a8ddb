//! Opening an SSH session: the transport, the host's key, then ours.

use std::io::{Read, Seek};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ssh2::{MethodType, Session};

use super::host_certificate::key_type;
use super::login::{Key, encoded};
use super::{Login, host_key, set_timeout};

/// Makes keelhaul answer with this variable's value when `ssh` runs it to ask for a passphrase.
pub(crate) const ASKPASS_VARIABLE: &str = "KEELHAUL_ASKPASS";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(20);
/// sshd hangs up after six refused keys.
const TRIES_A_CONNECTION: usize = 5;
/// libssh2 would pick its own ChaCha20, which uploads far more slowly than OpenSSL's AES.
const CIPHERS: &str = "aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes256-ctr,chacha20-poly1305@openssh.com";

pub(super) struct Connection {
    pub session: Session,
    /// The session's socket, for waiting on.
    pub socket: OwnedFd,
    /// A root shell that is waiting for a command.
    pub shell: Option<ssh2::Channel>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Closing in good order would wait for a peer that may be gone.
        self.session.set_timeout(1);
    }
}

/// Trying again might help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unreachable(String);

/// Owned by the session, so that a proxy command ends with it.
struct Transport {
    socket: OwnedFd,
    proxy: Option<Child>,
}

impl AsRawFd for Transport {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(proxy) = &mut self.proxy {
            let _ = proxy.kill().and_then(|()| proxy.wait());
        }
    }
}

enum Credential<'a> {
    /// A key file, and the certificate to offer in place of its public half, if any.
    File(&'a Key, Option<PathBuf>),
    Agent(ssh2::PublicKey),
}

/// `first` is the credential to begin with, and becomes the one that worked: a host may ban an
/// address that offers wrong keys at every connection.
pub(super) fn connect(login: &Login, first: &AtomicUsize) -> Result<Connection> {
    let mut connection = handshake(login)?;
    let (credentials, mut refusals) = (credentials(&connection.session, login), Vec::new());
    for nth in 0..credentials.len() {
        if nth > 0 && nth % TRIES_A_CONNECTION == 0 {
            connection = handshake(login)?;
        }
        let at = (first.load(Ordering::Relaxed) + nth) % credentials.len();
        match offer(&connection.session, login, &credentials[at]) {
            Ok(()) => {
                first.store(at, Ordering::Relaxed);
                return Ok(connection);
            }
            Err(refusal) => refusals.push(refusal),
        }
    }
    if refusals.is_empty() {
        refusals.push("found no key file and no agent".to_owned());
    }
    for file in &login.missing_files {
        refusals
            .push(format!("the SSH configuration names {}, which does not exist", file.display()));
    }
    let why = refusals.join("; ");
    bail!(
        "cannot log in to {} as {} ({why}). Set `user` and `key` for this host, or load the key with ssh-add",
        login.hostname,
        login.user
    )
}

fn handshake(login: &Login) -> Result<Connection> {
    let place = format!("{} port {}", login.hostname, login.port);
    let mut complaints = login.proxy.as_ref().map(|_| tempfile::tempfile()).transpose()?;
    let transport = match login.proxy.as_deref().zip(complaints.as_ref()) {
        Some((words, complaints)) => spawn_proxy(login, words, complaints)
            .with_context(|| format!("cannot run {}", words[0]))?,
        None => {
            let unreachable = |error| {
                Unreachable(format!(
                    "cannot reach {place}: {error}. Check the host's address, and that sshd runs there"
                ))
            };
            Transport { socket: dial(login).map_err(unreachable)?.into(), proxy: None }
        }
    };
    let (mut session, socket) = (Session::new()?, transport.socket.try_clone()?);
    set_timeout(&session, LOGIN_TIMEOUT);
    session.set_tcp_stream(transport);
    session.method_pref(MethodType::CryptCs, CIPHERS)?;
    session.method_pref(MethodType::HostKey, &host_key::algorithms(login)?)?;
    if let Err(error) = session.handshake() {
        let mut said = String::new();
        let _ = complaints
            .as_mut()
            .map(|file| file.rewind().and_then(|()| file.read_to_string(&mut said)));
        let why = if said.trim().is_empty() {
            error.message().to_owned()
        } else {
            format!("its jump host or proxy said: {}", said.trim().replace('\r', ""))
        };
        return Err(anyhow!(Unreachable(format!("no SSH handshake with {place}: {why}"))));
    }
    host_key::verify(&session, login)?;
    Ok(Connection { session, socket, shell: None })
}

fn dial(login: &Login) -> std::io::Result<TcpStream> {
    let mut last = Err(std::io::Error::other("the name has no address"));
    for address in (login.hostname.as_str(), login.port).to_socket_addrs()? {
        last = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
        if last.is_ok() {
            break;
        }
    }
    last.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}

/// libssh2 needs a real socket, so the command gets the other end of a pair.
fn spawn_proxy(
    login: &Login,
    words: &[String],
    complaints: &std::fs::File,
) -> std::io::Result<Transport> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .stdin(OwnedFd::from(theirs.try_clone()?))
        .stdout(OwnedFd::from(theirs))
        .stderr(complaints.try_clone()?);
    // Out of reach of Ctrl-C, for the heal needs it; and so unable to ask at the terminal.
    let passphrase = login
        .keys
        .iter()
        .find_map(|key| key.passphrase.clone())
        .or_else(|| std::env::var(super::PASSPHRASE_VARIABLE).ok());
    command
        .process_group(0)
        .env("SSH_ASKPASS", std::env::current_exe()?)
        .env("SSH_ASKPASS_REQUIRE", "force");
    Ok(Transport {
        socket: ours.into(),
        proxy: Some(command.env(ASKPASS_VARIABLE, passphrase.unwrap_or_default()).spawn()?),
    })
}

fn agent(session: &Session, login: &Login) -> Option<ssh2::Agent> {
    let mut agent = session.agent().ok()?;
    agent.set_identity_path(login.agent.as_ref()?).ok()?;
    agent.connect().and_then(|()| agent.list_identities()).ok()?;
    Some(agent)
}

/// The agent's keys that the configuration names, then the files, then the agent's other keys.
fn credentials<'a>(session: &Session, login: &'a Login) -> Vec<Credential<'a>> {
    let mut files = Vec::new();
    let mut named: Vec<String> = login.keys.iter().filter_map(Key::public).collect();
    for key in &login.keys {
        for certificate in key.certificates(login) {
            named.extend(encoded(&certificate));
            files.push(Credential::File(key, Some(certificate)));
        }
    }
    files.extend(login.keys.iter().map(|key| Credential::File(key, None)));
    let identities =
        agent(session, login).and_then(|agent| agent.identities().ok()).unwrap_or_default();
    let (named, others): (Vec<_>, Vec<_>) = identities
        .into_iter()
        .partition(|identity| named.contains(&BASE64_STANDARD.encode(identity.blob())));
    let others = others.into_iter().filter(|_| !login.identities_only).map(Credential::Agent);
    named.into_iter().map(Credential::Agent).chain(files).chain(others).collect()
}

fn offer(session: &Session, login: &Login, credential: &Credential) -> Result<(), String> {
    match credential {
        Credential::File(key, _) if key.passphrase.is_none() && key.is_encrypted() => Err(format!(
            "{} needs its passphrase, from a terminal or {}",
            key.file.display(),
            super::PASSPHRASE_VARIABLE
        )),
        Credential::File(key, certificate) => {
            let certificate = certificate.as_deref();
            let passphrase = key.passphrase.as_deref();
            let offered = certificate.unwrap_or(&key.file).display();
            session
                .userauth_pubkey_file(&login.user, certificate, &key.file, passphrase)
                .map_err(|error| format!("{offered}: {}", error.message()))
        }
        // `userauth_agent` would try only the agent's first key.
        Credential::Agent(identity) => agent(session, login)
            .and_then(|agent| agent.userauth(&login.user, identity).ok())
            .ok_or_else(|| agent_refusal(identity)),
    }
}

fn agent_refusal(identity: &ssh2::PublicKey) -> String {
    let name = identity.comment();
    // libssh2 asks an agent for SHA-2 only with a plain RSA key, and sshd no longer takes SHA-1.
    if key_type(identity.blob()) == Some("ssh-rsa-cert-v01@openssh.com") {
        return format!(
            "the agent's RSA certificate {name} was refused, as it can sign only with SHA-1 here: \
             name its key file, or use an Ed25519 or ECDSA key"
        );
    }
    format!("the agent's key {name} was refused")
}

impl Login {
    /// Whether an agent holds any key, in which case nobody need be asked for a passphrase.
    pub fn has_agent_keys(&self) -> bool {
        Session::new()
            .ok()
            .and_then(|session| agent(&session, self)?.identities().ok())
            .is_some_and(|keys| !keys.is_empty())
    }
}
