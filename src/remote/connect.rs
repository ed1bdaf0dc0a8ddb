//! Opening an SSH session: TCP, the host's key, then ours.

use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ssh2::{CheckResult, KnownHostFileKind, MethodType, Session};

use super::{Host, set_timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// libssh2 would pick its own ChaCha20, which uploads far more slowly than OpenSSL's AES.
const CIPHERS: &str = "aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes256-ctr,chacha20-poly1305@openssh.com";

/// Each kind of host key as known_hosts names it, and the algorithms that ask for it.
const HOST_KEYS: [(&str, &str); 5] = [
    ("ssh-ed25519", "ssh-ed25519"),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"),
    ("ssh-rsa", "rsa-sha2-512,rsa-sha2-256"),
];

pub(super) fn connect(host: &Host) -> Result<Session> {
    let place = format!("{} port {}", host.address, host.port);
    let stream = dial(host).map_err(|error| {
        anyhow!("cannot reach {place}: {error}. Check the address in the hosts file, and that sshd runs there")
    })?;
    stream.set_nodelay(true)?;
    let mut session = Session::new()?;
    set_timeout(&session, LOGIN_TIMEOUT);
    session.set_tcp_stream(stream);
    session.method_pref(MethodType::CryptCs, CIPHERS)?;

    let known = known_keys(&session, host)?;
    // libssh2 takes a key of another kind for a changed key, so ask first for the kinds we know.
    let mut kinds = HOST_KEYS;
    kinds.sort_by_key(|(kind, _)| !known.iter().any(|line| line.contains(&format!(" {kind} "))));
    session.method_pref(MethodType::HostKey, &kinds.map(|(_, algorithms)| algorithms).join(","))?;
    session.handshake().with_context(|| format!("no SSH handshake with {place}"))?;
    verify(&session, host, &known)?;
    log_in(&session, host)?;
    Ok(session)
}

fn dial(host: &Host) -> std::io::Result<TcpStream> {
    let mut last = Err(std::io::Error::other("the name has no address"));
    for address in (host.address.as_str(), host.port).to_socket_addrs()? {
        last = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
        if last.is_ok() {
            break;
        }
    }
    last
}

/// The lines of known_hosts that are about this host, hashed ones included.
fn known_keys(session: &Session, host: &Host) -> Result<Vec<String>> {
    let text = match std::fs::read_to_string(&host.known_hosts) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        other => other.with_context(|| format!("cannot read {}", host.known_hosts.display()))?,
    };
    // No line holds this key, so a mismatch means that the line names the host.
    let about_host =
        |line: &&str| matches!(check(session, host, line, b"?"), CheckResult::Mismatch);
    Ok(text.lines().filter(about_host).map(String::from).collect())
}

/// Takes one line at a time, since libssh2 gives up on a file at the first line it cannot parse.
fn check(session: &Session, host: &Host, line: &str, key: &[u8]) -> CheckResult {
    let Ok(mut known) = session.known_hosts() else { return CheckResult::Failure };
    match known.read_str(line, KnownHostFileKind::OpenSSH) {
        Ok(()) => known.check_port(&host.address, host.port, key),
        Err(_) => CheckResult::Failure,
    }
}

fn verify(session: &Session, host: &Host, known: &[String]) -> Result<()> {
    let (key, _) = session.host_key().context("the host sent no key")?;
    if known.iter().any(|line| matches!(check(session, host, line, key), CheckResult::Match)) {
        return Ok(());
    }
    let (address, port, file) = (&host.address, host.port, host.known_hosts.display());
    if known.is_empty() {
        bail!(
            "the host key of {address} is not in {file}. Check it and add it: ssh-keyscan -p {port} {address} >> {file}"
        );
    }
    bail!(
        "the host key of {address} has changed from the one in {file}. If the host was reinstalled, remove the old key: ssh-keygen -f {file} -R {address}"
    )
}

fn log_in(session: &Session, host: &Host) -> Result<()> {
    let files: Vec<PathBuf> = match &host.key {
        Some(key) => vec![key.clone()],
        None => {
            let folder = std::env::home_dir().unwrap_or_default().join(".ssh");
            let usual = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| folder.join(name));
            usual.into_iter().filter(|file| file.exists()).collect()
        }
    };
    let mut refusals = Vec::new();
    for file in &files {
        match session.userauth_pubkey_file(&host.user, None, file, None) {
            Ok(()) => return Ok(()),
            Err(error) => refusals.push(format!("{}: {}", file.display(), error.message())),
        }
    }
    // `userauth_agent` would try only the first identity.
    let mut agent = session.agent()?;
    if agent.connect().and_then(|()| agent.list_identities()).is_ok() {
        for identity in agent.identities()? {
            match agent.userauth(&host.user, &identity) {
                Ok(()) => return Ok(()),
                Err(error) => {
                    refusals.push(format!("agent key {}: {}", identity.comment(), error.message()))
                }
            }
        }
    }
    if refusals.is_empty() {
        refusals.push("found no key file and no agent".to_owned());
    }
    bail!(
        "cannot log in to {} as {} ({}). Set `user` and `key` in the hosts file, or load the key with ssh-add",
        host.address,
        host.user,
        refusals.join("; ")
    )
}
