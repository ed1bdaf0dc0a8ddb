//! Checking a host's key against known_hosts.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ssh2::{CheckResult, KnownHostFileKind, Session};

use super::Login;

/// Each kind of host key as known_hosts names it, and the algorithms that ask for it.
const KINDS: [(&str, &str); 5] = [
    ("ssh-ed25519", "ssh-ed25519"),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"),
    ("ssh-rsa", "rsa-sha2-512,rsa-sha2-256"),
];

/// Two first connections to one host must not each accept a key.
static ACCEPTING: Mutex<()> = Mutex::new(());

/// The host as known_hosts spells it.
fn spelling(login: &Login) -> String {
    match (&login.key_alias, login.port) {
        (Some(alias), _) => alias.clone(),
        (None, 22) => login.hostname.clone(),
        (None, port) => format!("[{}]:{port}", login.hostname),
    }
}

fn all_lines(login: &Login) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for file in &login.known_hosts {
        match std::fs::read(file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            text => lines.extend(
                String::from_utf8_lossy(
                    &text.with_context(|| format!("cannot read {}", file.display()))?,
                )
                .lines()
                .map(String::from),
            ),
        }
    }
    Ok(lines)
}

/// Takes one line at a time, since libssh2 gives up on a file at the first line it cannot parse.
fn check(session: &Session, name: &str, line: &str, key: &[u8]) -> CheckResult {
    let Ok(mut known) = session.known_hosts() else { return CheckResult::Failure };
    known
        .read_str(line, KnownHostFileKind::OpenSSH)
        .map_or(CheckResult::Failure, |()| known.check(name, key))
}

/// Whether a list such as `*.lab,!old.lab` covers the name. libssh2 takes each part literally.
fn covers(patterns: &str, name: &str) -> bool {
    let fits = |pattern: &str| {
        let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        regex::Regex::new(&format!("(?i)^{pattern}$")).is_ok_and(|pattern| pattern.is_match(name))
    };
    let fits = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            fits(pattern)
        } else {
            pattern.eq_ignore_ascii_case(name)
        }
    };
    patterns.split(',').any(fits)
        && !patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(fits)
}

/// The lines that are about this host, hashed ones included, as libssh2 can read them.
fn known_keys(session: &Session, login: &Login) -> Result<Vec<String>> {
    let name = spelling(login);
    let about_host = |line: String| {
        let mut words = line.split_whitespace();
        let (hosts, kind, key) = (words.next()?, words.next()?, words.next()?);
        let hosts = match hosts.chars().next()? {
            '|' => hosts,
            '#' | '@' => return None,
            _ => covers(hosts, &name).then_some(&name)?,
        };
        let line = format!("{hosts} {kind} {key}");
        // No line holds this key, so a mismatch means that the line names the host.
        matches!(check(session, &name, &line, b"?"), CheckResult::Mismatch).then_some(line)
    };
    Ok(all_lines(login)?.into_iter().filter_map(about_host).collect())
}

/// The algorithms to offer: first those of the keys we know, or another would look like a change.
pub(super) fn algorithms(session: &Session, login: &Login) -> Result<String> {
    let (known, mut kinds) = (known_keys(session, login)?, KINDS);
    kinds.sort_by_key(|(kind, _)| !known.iter().any(|line| line.contains(&format!(" {kind} "))));
    Ok(kinds.map(|(_, algorithms)| algorithms).join(","))
}

pub(super) fn verify(session: &Session, login: &Login) -> Result<()> {
    let _one_at_a_time = ACCEPTING.lock().unwrap_or_else(PoisonError::into_inner);
    let (key, _) = session.host_key().context("the host sent no key")?;
    let (name, encoded, known) =
        (spelling(login), BASE64_STANDARD.encode(key), known_keys(session, login)?);
    let file = login.known_hosts.first().context("no known_hosts file is configured")?;
    if all_lines(login)?.iter().any(|line| line.starts_with("@revoked") && line.contains(&encoded))
    {
        bail!("the host key of {name} is marked as revoked in known_hosts");
    }
    if known.iter().any(|line| matches!(check(session, &name, line, key), CheckResult::Match)) {
        return Ok(());
    }
    if !known.is_empty() {
        let file = file.display();
        bail!(
            "the host key of {name} has changed from the one in {file}. If the host was reinstalled, remove the old key: ssh-keygen -f {file} -R '{name}'"
        );
    }
    if !login.accept_new {
        // `ssh` adds no key for a host whose certificate it trusts.
        let remedy = match all_lines(login)?.iter().any(|line| line.starts_with("@cert-authority"))
        {
            true => "Hosts' certificates are not checked, so add its plain key there",
            false => "Log in once with ssh",
        };
        bail!(
            "the host key of {name} is not in {}. {remedy} or, for fresh machines, give --accept-new-host-keys",
            file.display()
        );
    }
    let (kind, _) = KINDS
        .iter()
        .find(|(kind, _)| key.get(4..).is_some_and(|key| key.starts_with(kind.as_bytes())))
        .context("the host key is of an unknown kind")?;
    let unterminated =
        std::fs::read(file).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
    let line = format!("{}{name} {kind} {encoded}\n", if unterminated { "\n" } else { "" });
    let opened = file
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::File::options().create(true).append(true).open(file));
    opened
        .and_then(|mut file| file.write_all(line.as_bytes()))
        .with_context(|| format!("cannot add the host key to {}", file.display()))
}
