//! How to reach a host, and the file that lists hosts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// Also the name of its node.
    pub name: String,
    /// Where SSH connects.
    pub address: String,
    pub port: u16,
    pub user: String,
    /// Without one, the agent and the usual key files are tried.
    pub key: Option<PathBuf>,
    pub known_hosts: PathBuf,
    /// Where servers listen for clients and probes.
    pub api: String,
    /// The user chose `api`, so it may be a public address.
    pub named_api: bool,
    /// Where the other hosts reach this one, under the overlay.
    pub peer: String,
    /// The only folder that keelhaul writes to.
    pub dir: String,
}

/// A hosts file, as written.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostsFile {
    /// Set by the lab, whose hosts share one kernel and one clock.
    #[serde(default)]
    pub lab: bool,
    #[serde(default)]
    pub defaults: HostDefaults,
    pub hosts: Vec<HostEntry>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostDefaults {
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    pub dir: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HostEntry {
    pub name: Option<String>,
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub key: Option<PathBuf>,
    pub api: Option<String>,
    pub peer: Option<String>,
    pub dir: Option<String>,
}
