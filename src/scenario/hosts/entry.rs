//! One host, from the way that it is written to a validated [`Host`].

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config_error::{Checked, Problem, require};
use crate::host::{Host, HostEntry, Login, expand_home};
use crate::nemesis::TARGETS;
use crate::scenario::file::is_plain_name;

pub(super) const DEFAULT_DIR: &str = "/var/lib/keelhaul";

/// A host as written.
pub(super) struct ListedHost {
    /// The flag, or the file and line, that lists the host.
    pub place: String,
    pub entry: HostEntry,
}

/// Reads `[USER@]HOST[:PORT]`. An IPv6 address with a port is in brackets.
pub(super) fn parse_destination(text: &str) -> Result<HostEntry> {
    let mut entry = HostEntry::default();
    let mut host = text.trim();
    if let Some((user, rest)) = host.rsplit_once('@') {
        entry.user = Some(user.to_owned());
        host = rest;
    }
    if let Some((rest, port)) = host.rsplit_once(':')
        && !host.ends_with(']')
        && (rest.ends_with(']') || !rest.contains(':'))
    {
        let why = || format!("`{port}` in `{text}` is not a port; write [USER@]HOST[:PORT]");
        entry.port = Some(port.parse().ok().with_context(why)?);
        host = rest;
    }
    // A host with a port gets a numbered name, since others may differ from it only in their port.
    if entry.port.is_none() && is_plain_name(host) && host.parse::<IpAddr>().is_err() {
        entry.name = Some(host.to_owned());
    }
    entry.address = Some(host.to_owned());
    Ok(entry)
}

/// Makes an entry's relative paths start from `folder`.
pub(super) fn anchor_paths(entry: HostEntry, folder: &Path) -> HostEntry {
    // To ssh, the word `none` means that there is no file.
    let anchor = |file: PathBuf| {
        if file == Path::new("none") { file } else { folder.join(expand_home(&file)) }
    };
    HostEntry {
        key: entry.key.map(anchor),
        known_hosts: entry.known_hosts.map(anchor),
        ssh_config: entry.ssh_config.map(anchor),
        ..entry
    }
}

/// Fills in what an entry leaves out, and checks it by itself and against the `earlier` hosts.
pub(super) fn into_host(
    mut entry: HostEntry,
    earlier: &[Host],
    accept_new_keys: bool,
) -> Checked<Host> {
    for address in [&mut entry.address, &mut entry.api, &mut entry.peer].into_iter().flatten() {
        *address = address.trim_matches(['[', ']']).to_owned();
    }
    validate_address_and_user(&entry)?;
    let name = entry.name.clone().unwrap_or_else(|| format!("n{}", earlier.len() + 1));
    validate_name(&name, earlier)?;
    let dir = entry.dir.as_deref().unwrap_or(DEFAULT_DIR).trim_end_matches('/').to_owned();
    validate_dir(&dir)?;
    if let Some(key) = &entry.key {
        let why = format!("the key {} does not exist; correct the path", key.display());
        require(key.is_file(), "key", &why)?;
    }
    let login = Login::resolve(&entry, accept_new_keys)
        .map_err(|error| ("address".to_owned(), Problem::Invalid(format!("{error:#}"))))?;
    require(
        !earlier.iter().any(|other| is_same_server(&other.login, &login)),
        "address",
        "this host is listed twice; each node needs a host of its own",
    )?;
    Ok(Host {
        name,
        login,
        api: entry.api,
        peer: entry.peer,
        tunnel: entry.tunnel,
        dir,
        allow_clock_jumps: entry.allow_clock_jumps == Some(true),
    })
}

fn validate_address_and_user(entry: &HostEntry) -> Checked<()> {
    require(entry.address.is_some(), "address", "a host needs an `address`")?;
    let address = entry.address.as_deref().unwrap_or_default();
    require(
        !address.bytes().all(|byte| byte.is_ascii_digit()),
        "address",
        &format!("`{address}` is not a host. For a count of nodes, use --set system.nodes=N"),
    )?;
    require(
        is_safe_for_ssh(address, ":%"),
        "address",
        &format!("`{address}` is not a host's name or address"),
    )?;
    let is_user = |user| is_safe_for_ssh(user, "@");
    require(entry.user.as_deref().is_none_or(is_user), "user", "that is not a user's name")
}

/// Addresses and users reach `ssh` and its ProxyCommand, so they may not look like an option, and
/// nothing in them may have a meaning to a shell.
fn is_safe_for_ssh(word: &str, other_characters: &str) -> bool {
    let is_allowed = |letter: char| {
        letter.is_ascii_alphanumeric()
            || "-_.".contains(letter)
            || other_characters.contains(letter)
    };
    !word.is_empty() && !word.starts_with('-') && word.chars().all(is_allowed)
}

fn validate_name(name: &str, earlier: &[Host]) -> Checked<()> {
    require(
        is_plain_name(name) && !TARGETS.contains(&name),
        "name",
        "a name has only letters, digits, `-`, `_` and `.`, and is not a target such as `leader` \
         or `random`",
    )?;
    require(
        earlier.iter().all(|other| other.name != name),
        "name",
        &format!("another host is named {name}; give each its own name"),
    )
}

fn validate_dir(dir: &str) -> Checked<()> {
    let last_part = dir.rsplit('/').next().unwrap_or_default();
    require(
        dir.starts_with('/') && !dir.contains('\n') && last_part.contains("keelhaul"),
        "dir",
        "keelhaul deletes what is in `dir`, so give an absolute path whose last part contains \
         \"keelhaul\"",
    )
}

fn is_same_server(a: &Login, b: &Login) -> bool {
    a.hostname == b.hostname && a.port == b.port && a.proxy == b.proxy
}
