//! The file that lists hosts, as it is written.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostsFile {
    /// Set by the lab, whose hosts share one kernel and one clock.
    #[serde(default)]
    pub lab: bool,
    #[serde(default)]
    pub defaults: HostEntry,
    pub hosts: Vec<HostEntry>,
}

/// One host. A key that is not given comes from `[defaults]`, and then from the SSH configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostEntry {
    pub name: Option<String>,
    /// What `ssh` would be given: an address, a name or an alias.
    pub address: Option<String>,
    pub port: Option<std::num::NonZeroU16>,
    pub user: Option<String>,
    pub key: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    /// As `ssh -F` takes it: a file, or `none`.
    pub ssh_config: Option<PathBuf>,
    /// More arguments for `ssh`, such as `["-J", "bastion"]`.
    pub ssh_options: Option<Vec<String>>,
    pub api: Option<String>,
    pub peer: Option<String>,
    pub tunnel: Option<bool>,
    pub dir: Option<String>,
    pub allow_clock_jumps: Option<bool>,
}

impl HostEntry {
    /// Fills the keys that this entry lacks from `defaults`.
    pub fn or(self, defaults: &HostEntry) -> HostEntry {
        let defaults = defaults.clone();
        HostEntry {
            name: self.name,
            address: self.address,
            port: self.port.or(defaults.port),
            user: self.user.or(defaults.user),
            key: self.key.or(defaults.key),
            known_hosts: self.known_hosts.or(defaults.known_hosts),
            ssh_config: self.ssh_config.or(defaults.ssh_config),
            ssh_options: self.ssh_options.or(defaults.ssh_options),
            api: self.api.or(defaults.api),
            peer: self.peer.or(defaults.peer),
            tunnel: self.tunnel.or(defaults.tunnel),
            dir: self.dir.or(defaults.dir),
            allow_clock_jumps: self.allow_clock_jumps.or(defaults.allow_clock_jumps),
        }
    }
}
