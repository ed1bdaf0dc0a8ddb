//! The flags that name hosts, and asking for their keys' passphrases.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;

use super::output;
use crate::host::{HostEntry, PASSPHRASE_VARIABLE, quote};
use crate::lab::HOSTS_VARIABLE;
use crate::scenario::{Hosts, Selection};

#[derive(clap::Args)]
#[command(next_help_heading = "Hosts")]
pub(super) struct HostArgs {
    /// Our TOML, a list with a host a line, or an Ansible inventory. Without hosts, a local lab is made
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

    /// The same hosts, for another command in any folder.
    pub fn flags(&self) -> Vec<String> {
        let absolute = |file: &PathBuf| {
            std::path::absolute(file)
                .ok()
                .filter(|_| file != "none")
                .unwrap_or(file.clone())
                .display()
                .to_string()
        };
        let flags = [
            ("--hosts", self.hosts.as_ref().filter(|_| self.nodes.is_empty()).map(absolute)),
            ("--nodes", Some(self.nodes.join(",")).filter(|nodes| !nodes.is_empty())),
            ("--group", self.group.clone()),
            ("--user", self.user.clone()),
            ("--key", self.key.as_ref().map(absolute)),
            ("--ssh-config", self.ssh_config.as_ref().map(absolute)),
        ];
        let given =
            flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        given
            .chain(self.accept_new_host_keys.then(|| "--accept-new-host-keys".to_owned()))
            .collect()
    }

    /// The cleanup command gets `more` words before the hosts'.
    pub fn load(&self, more: &[String]) -> Result<Hosts> {
        let words: Vec<String> =
            more.iter().cloned().chain(self.flags()).map(|word| quote(&word)).collect();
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
            output::notice(format_args!("warning: {warning}"));
        }
        Ok(hosts)
    }
}

/// Asks once for each encrypted key, unless the environment has the answer or an agent has keys.
pub(super) fn unlock_keys(hosts: &mut Hosts) -> Result<()> {
    let (terminal, mut known) = (console::Term::stderr(), HashMap::new());
    for login in hosts.hosts.iter_mut().map(|host| &mut host.login) {
        let may_ask = terminal.is_term() && !login.has_agent_keys();
        for key in login.keys.iter_mut().filter(|key| key.is_encrypted()) {
            if may_ask
                && !known.contains_key(&key.file)
                && std::env::var_os(PASSPHRASE_VARIABLE).is_none()
            {
                terminal.write_str(&format!("Passphrase for {}: ", key.file.display()))?;
                known.insert(key.file.clone(), terminal.read_secure_line()?);
            }
            key.passphrase =
                known.get(&key.file).cloned().or_else(|| std::env::var(PASSPHRASE_VARIABLE).ok());
        }
    }
    Ok(())
}
