//! Deciding whether to trust the key or certificate that a host presents.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use ssh2::Session;

use super::host_certificate::{self, Certificate, key_type};
use super::known_hosts::{KeyUse, KnownHosts, KnownKey};
use super::login::Login;

/// Each type of host key as known_hosts names it, and the algorithms that ask for it.
const KEY_TYPES: [(&str, &[&str]); 5] = [
    ("ssh-ed25519", &["ssh-ed25519"]),
    ("ecdsa-sha2-nistp256", &["ecdsa-sha2-nistp256"]),
    ("ecdsa-sha2-nistp384", &["ecdsa-sha2-nistp384"]),
    ("ecdsa-sha2-nistp521", &["ecdsa-sha2-nistp521"]),
    ("ssh-rsa", &["rsa-sha2-512", "rsa-sha2-256"]),
];

/// Two first connections to one host must not each accept a key.
static ACCEPTING: Mutex<()> = Mutex::new(());

/// The name that the host's certificate must hold.
fn principal(login: &Login) -> &str {
    login.key_alias.as_deref().unwrap_or(&login.hostname)
}

/// The host as known_hosts spells it.
fn known_hosts_name(login: &Login) -> String {
    match (&login.key_alias, login.port) {
        (None, port) if port != 22 => format!("[{}]:{port}", login.hostname),
        _ => principal(login).to_owned(),
    }
}

/// The entries that can vouch for the host. Like `ssh`, this falls back on those without its port.
fn trusted<'a>(known: &'a KnownHosts, key_use: KeyUse, login: &Login) -> Vec<&'a KnownKey> {
    let exact = known.find(key_use, &known_hosts_name(login));
    if exact.is_empty() { known.find(key_use, principal(login)) } else { exact }
}

/// The host key algorithms to offer, in order of preference.
pub(super) fn algorithms(login: &Login) -> Result<String> {
    let known = KnownHosts::read(&login.known_hosts)?;
    let keys = trusted(&known, KeyUse::HostKey, login);
    // The types of the keys that we know come first, since another type would look like a change.
    let mut types = KEY_TYPES;
    types.sort_by_key(|(name, _)| !keys.iter().any(|entry| entry.key_type == *name));
    let plain = types.iter().flat_map(|(_, algorithms)| algorithms.iter());

    let mut offered = Vec::new();
    if !trusted(&known, KeyUse::Authority, login).is_empty() {
        offered.extend(plain.clone().map(|name| format!("{name}{}", host_certificate::SUFFIX)));
    }
    offered.extend(plain.map(|name| name.to_string()));
    Ok(offered.join(","))
}

pub(super) fn verify(session: &Session, login: &Login) -> Result<()> {
    let _one_at_a_time = ACCEPTING.lock();
    let (presented, _) = session.host_key().context("the host sent no key")?;
    let known = KnownHosts::read(&login.known_hosts)?;
    let name = known_hosts_name(login);
    let certificate = Certificate::parse(presented);
    let key = certificate.as_ref().map_or(presented, |certificate| &certificate.key);

    let authority = certificate.as_ref().map(|certificate| certificate.authority);
    let involved = [Some(presented), Some(key), authority];
    if let Some(entry) = involved.into_iter().flatten().find_map(|key| known.revocation(key)) {
        bail!(
            "the host key of {name}, or the authority that signed it, \
             is marked as revoked in {}. Give the host a new key",
            entry.file.display()
        );
    }
    // Like `ssh`, this goes on to the plain key if the certificate is no good.
    let checked = certificate.as_ref().map(|found| check_certificate(found, &known, login));
    let certificate_problem = match checked {
        Some(Ok(())) => return Ok(()),
        Some(Err(why)) => format!(" Its certificate is not accepted, because {why:#}."),
        None => String::new(),
    };
    if trusted(&known, KeyUse::HostKey, login).iter().any(|entry| entry.key == key) {
        return Ok(());
    }
    if let Some(old) = known.find(KeyUse::HostKey, &name).first() {
        let file = old.file.display();
        bail!(
            "the host key of {name} has changed from the one in {file}.{certificate_problem} \
             If the host was reinstalled, remove the old key: ssh-keygen -f {file} -R '{name}'"
        );
    }
    let file = login.known_hosts.first().context("no known_hosts file is configured")?;
    ensure!(
        login.accept_new,
        "the host key of {name} is not in {}.{certificate_problem} \
         Log in once with ssh or, for fresh machines, give --accept-new-host-keys",
        file.display()
    );
    append(file, &name, key)
        .with_context(|| format!("cannot add the host key to {}", file.display()))
}

fn check_certificate(certificate: &Certificate, known: &KnownHosts, login: &Login) -> Result<()> {
    let authorities = trusted(known, KeyUse::Authority, login);
    ensure!(
        authorities.iter().any(|entry| entry.key == certificate.authority),
        "no @cert-authority line for this host has the key that signed it"
    );
    certificate.validate(principal(login))
}

fn append(file: &Path, name: &str, key: &[u8]) -> Result<()> {
    let key_type = key_type(key)
        .filter(|found| KEY_TYPES.iter().any(|(known, _)| known == found))
        .context("the key is of an unknown type")?;
    let is_unterminated =
        std::fs::read(file).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
    let separator = if is_unterminated { "\n" } else { "" };
    let line = format!("{separator}{name} {key_type} {}\n", BASE64_STANDARD.encode(key));
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut file = std::fs::File::options().create(true).append(true).open(file)?;
    Ok(file.write_all(line.as_bytes())?)
}
