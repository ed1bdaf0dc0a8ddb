//! Reading a hosts file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::programs::expand_home;
use super::sources::{KeyPath, Sources, path};
use super::validate::is_plain_name;
use crate::remote::{Host, HostDefaults, HostEntry, HostsFile};

const DEFAULT_DIR: &str = "/var/lib/keelhaul";

pub(crate) struct Hosts {
    pub hosts: Vec<Host>,
    pub lab: bool,
    pub file: PathBuf,
}

impl Hosts {
    pub fn load(file: &Path) -> Result<Hosts> {
        let text = std::fs::read_to_string(file)
            .with_context(|| format!("cannot read the hosts file {}", file.display()))?;
        let mut sources = Sources::default();
        let table = sources.add_file(&file.display().to_string(), &text, KeyPath::new())?;
        let HostsFile { lab, defaults, hosts: entries } = sources.deserialize(table)?;
        let mut hosts: Vec<Host> = Vec::new();
        for (at, entry) in entries.into_iter().enumerate() {
            let host = complete(entry, at, &defaults, file.parent().unwrap_or(Path::new("")));
            let flaw = match () {
                () if !is_plain_name(&host.name) => {
                    Some(("name", "use only letters, digits, `-`, `_` and `.` in a name"))
                }
                () if ["leader", "follower"].contains(&host.name.as_str()) => {
                    Some(("name", "schedules use this word for a role; choose another name"))
                }
                () if hosts.iter().any(|other| other.name == host.name) => {
                    Some(("name", "another host has this name; choose another"))
                }
                () if hosts
                    .iter()
                    .any(|other| (&other.address, other.port) == (&host.address, host.port)) =>
                {
                    Some((
                        "address",
                        "this host is listed twice; each node needs a host of its own",
                    ))
                }
                () if !host.dir.starts_with('/')
                    || !host
                        .dir
                        .rsplit('/')
                        .next()
                        .is_some_and(|last| last.contains("keelhaul")) =>
                {
                    Some((
                        "dir",
                        "keelhaul deletes what is in this folder, so give an absolute path whose last part contains \"keelhaul\"",
                    ))
                }
                () => None,
            };
            if let Some((key, message)) = flaw {
                let inherited = key == "dir"
                    && defaults
                        .dir
                        .as_deref()
                        .is_some_and(|dir| dir.trim_end_matches('/') == host.dir);
                return Err(sources.error(
                    &if inherited {
                        path(&[&"defaults", &key])
                    } else {
                        path(&[&"hosts", &at, &key])
                    },
                    message,
                ));
            }
            hosts.push(host);
        }
        if hosts.is_empty() {
            bail!(
                "{} lists no host. Add a [[hosts]] table with an `address` for each",
                file.display()
            );
        }
        Ok(Hosts { hosts, lab, file: std::path::absolute(file)? })
    }

    /// Keeps the first `count` hosts.
    pub fn limit(&mut self, count: usize) -> Result<()> {
        if self.hosts.len() < count {
            let (file, listed) = (self.file.display(), self.hosts.len());
            bail!(
                "the scenario needs {count} hosts, and {file} lists {listed}. Add hosts, or use --set system.nodes={listed}"
            );
        }
        self.hosts.truncate(count);
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.hosts.iter().map(|host| host.name.clone()).collect()
    }

    pub fn cleanup_command(&self) -> String {
        format!("keelhaul cleanup --hosts {}", crate::remote::quote(&self.file.to_string_lossy()))
    }
}

fn complete(entry: HostEntry, at: usize, defaults: &HostDefaults, folder: &Path) -> Host {
    let anchored = |file: &Path| folder.join(expand_home(file));
    let local_user = || std::env::var("USER").unwrap_or_else(|_| "root".to_owned());
    Host {
        name: entry.name.unwrap_or_else(|| format!("n{}", at + 1)),
        port: entry.port.or(defaults.port).unwrap_or(22),
        user: entry.user.or(defaults.user.clone()).unwrap_or_else(local_user),
        key: entry.key.as_deref().or(defaults.key.as_deref()).map(anchored),
        known_hosts: anchored(
            defaults.known_hosts.as_deref().unwrap_or(Path::new("~/.ssh/known_hosts")),
        ),
        named_api: entry.api.is_some(),
        api: entry.api.unwrap_or_else(|| entry.address.clone()),
        peer: entry.peer.unwrap_or_else(|| entry.address.clone()),
        dir: entry
            .dir
            .as_deref()
            .or(defaults.dir.as_deref())
            .unwrap_or(DEFAULT_DIR)
            .trim_end_matches('/')
            .to_owned(),
        address: entry.address,
    }
}
