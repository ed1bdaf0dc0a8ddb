//! The hosts to run on: from our TOML, a plain list, or an Ansible inventory, told from content.

mod ansible;
mod inventory;

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail};

use super::sources::{KeyPath, Sources, path};
use super::validate::is_plain_name;
use crate::host::{Host, HostEntry, HostsFile, Login, Remote, Workspace, expand_home};
use inventory::Listed;

const DEFAULT_DIR: &str = "/var/lib/keelhaul";

pub(crate) struct Hosts {
    pub hosts: Vec<Host>,
    pub lab: bool,
    /// Where they were listed, for messages.
    source: String,
    /// The command that cleans them up.
    pub cleanup: String,
    /// What the hosts file says that was not taken into account.
    pub warnings: Vec<String>,
}

/// What the command line says of the hosts.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub file: Option<&'a Path>,
    /// Taken instead of the file, if there are any.
    pub nodes: &'a [String],
    pub group: Option<&'a str>,
    /// For whatever the hosts leave out.
    pub defaults: HostEntry,
    pub accept_new_keys: bool,
    pub cleanup: String,
}

impl Hosts {
    pub fn load(selection: Selection) -> Result<Hosts> {
        let (mut sources, mut lab) = (None, false);
        let mut warnings = Vec::new();
        let (source, listed) = match selection.file.filter(|_| selection.nodes.is_empty()) {
            None => {
                let entry = |node: &String| {
                    Ok((
                        "--nodes".to_owned(),
                        inventory::destination(node).map_err(|why| anyhow!("--nodes: {why}"))?,
                    ))
                };
                (
                    "--nodes".to_owned(),
                    selection.nodes.iter().map(entry).collect::<Result<Listed>>()?,
                )
            }
            Some(file) => {
                let label = file.display().to_string();
                let text = if file.is_dir() { String::new() } else { read(file)? };
                let listed = if is_toml(file, &text) {
                    let (file, from) = (
                        sources.insert(Sources::default()),
                        file.parent().unwrap_or(Path::new("")),
                    );
                    let table = file.add_file(&label, &text, KeyPath::new())?;
                    let written: HostsFile = file.deserialize(table)?;
                    if written.defaults.name.is_some() || written.defaults.address.is_some() {
                        return Err(file.error(&path(&[&"defaults"]), "each host needs a name and an address of its own; move them to [[hosts]]"));
                    }
                    lab = written.lab;
                    written
                        .hosts
                        .into_iter()
                        .map(|entry| (label.clone(), anchored(entry.or(&written.defaults), from)))
                        .collect()
                } else {
                    let inventory = ansible::load(file, &text, &mut warnings)?;
                    inventory.select(&label, selection.group, &mut warnings)?
                };
                (label, listed)
            }
        };
        if selection.group.is_some() && (sources.is_some() || !selection.nodes.is_empty()) {
            bail!("--group needs an Ansible inventory, and {source} is not one");
        }
        if listed.is_empty() {
            bail!("{source} lists no host. `keelhaul init` writes an example");
        }

        let mut hosts: Vec<Host> = Vec::new();
        for (at, (place, entry)) in listed.into_iter().enumerate() {
            let flaw = |(key, message): (&str, String)| -> Error {
                sources.as_ref().map_or_else(
                    || anyhow!("{place}: {message}"),
                    |sources| sources.error(&path(&[&"hosts", &at, &key]), &message),
                )
            };
            let entry = anchored(entry.or(&selection.defaults), Path::new(""));
            hosts.push(complete(entry, &hosts, selection.accept_new_keys).map_err(flaw)?);
        }
        Ok(Hosts { hosts, lab, source, cleanup: selection.cleanup, warnings })
    }

    /// The names that a lab's hosts will have.
    pub fn of_lab(count: usize) -> Hosts {
        let host = |nth| Host {
            name: format!("n{nth}"),
            login: Login::default(),
            api: None,
            peer: None,
            tunnel: None,
            dir: DEFAULT_DIR.to_owned(),
            allow_clock_jumps: false,
        };
        Hosts {
            hosts: (1..=count).map(host).collect(),
            lab: true,
            source: "the lab".to_owned(),
            cleanup: String::new(),
            warnings: Vec::new(),
        }
    }

    /// Keeps the first `count` hosts.
    pub fn limit(&mut self, count: usize) -> Result<()> {
        if self.hosts.len() < count {
            let (source, listed) = (&self.source, self.hosts.len());
            bail!(
                "the scenario needs {count} hosts, and {source} lists {listed}. Add hosts, or use --set system.nodes={listed}"
            );
        }
        self.hosts.truncate(count);
        Ok(())
    }

    pub fn workspaces(&self) -> Vec<Workspace> {
        self.hosts.iter().map(|host| Workspace::new(Remote::over_ssh(host.clone()))).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.hosts.iter().map(|host| host.name.clone()).collect()
    }
}

/// Also reads what Windows editors and PowerShell's `>` write.
fn read(file: &Path) -> Result<String> {
    let decode = |bytes: Vec<u8>| {
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        std::io::read_to_string(decoder.strip_bom(true).build(&bytes[..]))
    };
    let text = super::text_file::read_bytes(file)
        .and_then(decode)
        .with_context(|| format!("cannot read the hosts file {}", file.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn is_toml(file: &Path, text: &str) -> bool {
    let is_ours =
        |line: &str| ["[[", "hosts="].iter().any(|start| line.replace(' ', "").starts_with(start));
    file.extension().is_some_and(|ending| ending == "toml") || text.lines().any(is_ours)
}

fn anchored(entry: HostEntry, folder: &Path) -> HostEntry {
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

/// An error comes with the key that it is about.
fn complete(
    mut entry: HostEntry,
    earlier: &[Host],
    accept_new_keys: bool,
) -> Result<Host, (&'static str, String)> {
    let flaw = |key, message: &str| Err((key, message.to_owned()));
    let bare = |address: String| address.trim_matches(['[', ']']).to_owned();
    (entry.address, entry.api, entry.peer) =
        (entry.address.map(bare), entry.api.map(bare), entry.peer.map(bare));
    // These reach `ssh` and its ProxyCommand, so nothing in them may mean anything to a shell.
    let is_word = |word: &str, also: &str| {
        word.starts_with(|c| c != '-')
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c) || also.contains(c))
    };
    match entry.address.as_deref() {
        None => return flaw("address", "a host needs an `address`"),
        Some(address) if address.bytes().all(|byte| byte.is_ascii_digit()) => {
            return flaw(
                "address",
                &format!(
                    "`{address}` is not a host. For a count of nodes, use --set system.nodes=N"
                ),
            );
        }
        Some(address) if !is_word(address, ":%") => {
            return flaw("address", &format!("`{address}` is not a host's name or address"));
        }
        Some(_) if entry.user.as_deref().is_some_and(|user| !is_word(user, "@")) => {
            return flaw("user", "that is not a user's name");
        }
        Some(_) => {}
    }
    let name = entry.name.clone().unwrap_or_else(|| format!("n{}", earlier.len() + 1));
    let dir = entry.dir.as_deref().unwrap_or(DEFAULT_DIR).trim_end_matches('/').to_owned();
    if !is_plain_name(&name) || crate::nemesis::TARGETS.contains(&name.as_str()) {
        return flaw(
            "name",
            "a name has only letters, digits, `-`, `_` and `.`, and is not a target such as `leader` or `random`",
        );
    }
    if earlier.iter().any(|other| other.name == name) {
        return flaw("name", &format!("another host is named {name}; give each its own name"));
    }
    if !dir.starts_with('/')
        || dir.contains('\n')
        || !dir.rsplit('/').next().is_some_and(|last| last.contains("keelhaul"))
    {
        return flaw(
            "dir",
            "keelhaul deletes what is in `dir`, so give an absolute path whose last part contains \"keelhaul\"",
        );
    }
    if let Some(key) = entry.key.as_ref().filter(|key| !key.is_file()) {
        return flaw("key", &format!("the key {} does not exist; correct the path", key.display()));
    }
    let login = Login::resolve(&entry, accept_new_keys)
        .map_err(|error| ("address", format!("{error:#}")))?;
    if earlier.iter().any(|Host { login: other, .. }| {
        (&other.hostname, other.port, &other.proxy) == (&login.hostname, login.port, &login.proxy)
    }) {
        return flaw("address", "this host is listed twice; each node needs a host of its own");
    }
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

#[cfg(test)]
mod tests;
