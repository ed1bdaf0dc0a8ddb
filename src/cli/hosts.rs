//! The flags that name hosts, and asking for their keys' passphrases.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output;
use crate::host::{HostEntry, PASSPHRASE_VARIABLE, quote};
use crate::lab::HOSTS_VARIABLE;
use crate::scenario::{Hosts, Selection};

#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(super) struct HostArgs {
    /// Our TOML, a list with a host a line, or an Ansible inventory. Without hosts, a local lab is
    /// made
    #[arg(long, value_name = "FILE", env = HOSTS_VARIABLE)]
    hosts: Option<PathBuf>,
    /// Hosts as ssh takes them, instead of a file
    #[arg(long, value_name = "[USER@]HOST[:PORT],…", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Only this group of an Ansible inventory
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// The user, for hosts that name none
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The private key, for hosts that name none
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Instead of ~/.ssh/config
    #[arg(long, value_name = "FILE")]
    ssh_config: Option<PathBuf>,
    /// Add the keys of hosts that known_hosts lacks. A changed key is always refused
    #[arg(long)]
    accept_new_host_keys: bool,
}

impl HostArgs {
    pub fn are_given(&self) -> bool {
        self.hosts.is_some() || !self.nodes.is_empty()
    }

    /// The flags that name the same hosts to another command, whatever folder that runs in.
    pub fn flags(&self) -> Vec<String> {
        let has_nodes = !self.nodes.is_empty();
        let values = [
            ("--hosts", self.hosts.as_deref().filter(|_| !has_nodes).map(absolute)),
            ("--nodes", has_nodes.then(|| self.nodes.join(","))),
            ("--group", self.group.clone()),
            ("--user", self.user.clone()),
            ("--key", self.key.as_deref().map(absolute)),
            ("--ssh-config", self.ssh_config.as_deref().map(absolute)),
        ];
        let mut flags = Vec::new();
        for (flag, value) in values {
            if let Some(value) = value {
                flags.extend([flag.to_owned(), value]);
            }
        }
        if self.accept_new_host_keys {
            flags.push("--accept-new-host-keys".to_owned());
        }
        flags
    }

    /// The hosts come with the command that cleans them up, which begins with `cleanup_arguments`.
    pub fn load(&self, cleanup_arguments: &[String]) -> Result<Hosts> {
        let flags = self.flags();
        let words: Vec<String> =
            cleanup_arguments.iter().chain(&flags).map(|word| quote(word)).collect();
        let hosts = Hosts::load(Selection {
            file: self.hosts.as_deref(),
            nodes: &self.nodes,
            group: self.group.as_deref(),
            defaults: HostEntry {
                user: self.user.clone(),
                key: self.key.clone(),
                ssh_config: self.ssh_config.clone(),
                ..HostEntry::default()
            },
            accept_new_keys: self.accept_new_host_keys,
            cleanup: format!("keelhaul cleanup {}", words.join(" ")),
        })?;
        for warning in &hosts.warnings {
            output::warning(warning);
        }
        Ok(hosts)
    }
}

/// The word `none` is kept as it is, since to ssh it means that there is no file.
fn absolute(file: &Path) -> String {
    let absolute = std::path::absolute(file).ok().filter(|_| file != "none");
    absolute.as_deref().unwrap_or(file).display().to_string()
}

/// Asks once for each encrypted key, unless the environment has the answer or an agent has keys.
pub(super) fn unlock_keys(hosts: &mut Hosts) -> Result<()> {
    let terminal = console::Term::stderr();
    let from_environment = std::env::var(PASSPHRASE_VARIABLE).ok();
    let mut answers: HashMap<PathBuf, String> = HashMap::new();
    for host in &mut hosts.hosts {
        let login = &mut host.login;
        let may_ask = from_environment.is_none() && terminal.is_term() && !login.has_agent_keys();
        for key in login.keys.iter_mut().filter(|key| key.is_encrypted()) {
            if may_ask && !answers.contains_key(&key.file) {
                terminal.write_str(&format!("Passphrase for {}: ", key.file.display()))?;
                answers.insert(key.file.clone(), terminal.read_secure_line()?);
            }
            key.passphrase = answers.get(&key.file).or(from_environment.as_ref()).cloned();
        }
    }
    Ok(())
}
