//! Logging in: offering a host our keys, certificates and the agent's keys until it takes one.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ssh2::{Agent, PublicKey, Session};

use super::connection::{Connection, handshake};
use super::host_certificate::key_type;
use super::login::{KeyFile, Login, PASSPHRASE_VARIABLE, read_public_key};

/// sshd hangs up after six refused keys.
const OFFERS_PER_CONNECTION: usize = 5;

enum Credential<'a> {
    /// A key file, and the certificate to offer in place of its public half, if any.
    File(&'a KeyFile, Option<PathBuf>),
    Agent(PublicKey),
}

/// `working` is the index of the credential to offer first, and is set to the one that succeeds.
/// Without that memory every connection would offer wrong keys, for which a host may ban us.
pub(super) fn log_in(login: &Login, working: &AtomicUsize) -> Result<Connection> {
    let mut connection = handshake(login)?;
    let credentials = credentials(&connection.session, login);
    let first = working.load(Ordering::Relaxed);
    let mut refusals = Vec::new();
    for attempt in 0..credentials.len() {
        if attempt > 0 && attempt % OFFERS_PER_CONNECTION == 0 {
            connection = handshake(login)?;
        }
        let index = (first + attempt) % credentials.len();
        match offer(&connection.session, login, &credentials[index]) {
            Ok(()) => {
                working.store(index, Ordering::Relaxed);
                return Ok(connection);
            }
            Err(refusal) => refusals.push(refusal),
        }
    }
    if refusals.is_empty() {
        refusals.push("found no key file and no agent".to_owned());
    }
    for file in &login.missing_files {
        let file = file.display();
        refusals.push(format!("the SSH configuration names {file}, which does not exist"));
    }
    bail!(
        "cannot log in to {} as {} ({}). \
         Set `user` and `key` for this host, or load the key with ssh-add",
        login.hostname,
        login.user,
        refusals.join("; ")
    )
}

fn connect_to_agent(session: &Session, login: &Login) -> Option<Agent> {
    let mut agent = session.agent().ok()?;
    agent.set_identity_path(login.agent.as_ref()?).ok()?;
    agent.connect().ok()?;
    agent.list_identities().ok()?;
    Some(agent)
}

fn agent_keys(session: &Session, login: &Login) -> Vec<PublicKey> {
    connect_to_agent(session, login).and_then(|agent| agent.identities().ok()).unwrap_or_default()
}

/// The agent's keys that the configuration names, then the files, then the agent's other keys.
fn credentials<'a>(session: &Session, login: &'a Login) -> Vec<Credential<'a>> {
    let mut configured: Vec<String> = login.keys.iter().filter_map(KeyFile::public_half).collect();
    let mut files = Vec::new();
    for key in &login.keys {
        for certificate in key.certificates(login) {
            configured.extend(read_public_key(&certificate));
            files.push(Credential::File(key, Some(certificate)));
        }
    }
    files.extend(login.keys.iter().map(|key| Credential::File(key, None)));

    let is_configured = |key: &PublicKey| configured.contains(&BASE64_STANDARD.encode(key.blob()));
    let (named, others): (Vec<_>, Vec<_>) =
        agent_keys(session, login).into_iter().partition(is_configured);
    let mut credentials: Vec<_> = named.into_iter().map(Credential::Agent).collect();
    credentials.extend(files);
    if !login.identities_only {
        credentials.extend(others.into_iter().map(Credential::Agent));
    }
    credentials
}

/// An error says why the credential did not work.
fn offer(session: &Session, login: &Login, credential: &Credential) -> Result<(), String> {
    match credential {
        Credential::File(key, _) if key.passphrase.is_none() && key.is_encrypted() => Err(format!(
            "{} needs its passphrase, from a terminal or {PASSPHRASE_VARIABLE}",
            key.file.display()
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
        Credential::Agent(key) => connect_to_agent(session, login)
            .and_then(|agent| agent.userauth(&login.user, key).ok())
            .ok_or_else(|| agent_refusal(key)),
    }
}

fn agent_refusal(key: &PublicKey) -> String {
    let name = key.comment();
    // libssh2 asks an agent for SHA-2 only with a plain RSA key, and sshd no longer takes SHA-1.
    if key_type(key.blob()) == Some("ssh-rsa-cert-v01@openssh.com") {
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
        Session::new().is_ok_and(|session| !agent_keys(&session, self).is_empty())
    }
}
