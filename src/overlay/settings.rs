//! A scenario's `overlay` section, and the scripts that follow from it alone.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::delay::DelayQueue;
use super::device::{DEVICE, fallback_route};
use super::member::Member;
use crate::host::Workspace;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    pub description: String,
    pub kind: Kind,
    /// The addresses and the UDP port of an overlay that keelhaul makes.
    pub network: Ipv4Net,
    pub port: u16,
    /// Nebula's daemon, for the hosts, and its certificate tool, for the controller.
    pub binary: Option<PathBuf>,
    pub version: Option<String>,
    pub mirror: Option<String>,
    pub cert_binary: Option<PathBuf>,
    /// An existing overlay's device, and its systemd unit or else its commands.
    pub interface: Option<String>,
    pub unit: Option<String>,
    pub stop: Option<String>,
    pub start: Option<String>,
    /// Groups of nodes, between which every packet is delayed for the whole run.
    pub sites: Option<Vec<Vec<String>>>,
    #[serde(with = "humantime_serde")]
    pub delay: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub jitter: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Nebula,
    Wireguard,
    Existing,
    /// Nodes talk over the hosts' own network.
    None,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            description: String::new(),
            kind: Kind::Nebula,
            // This range is set aside for benchmarks, so real networks seldom use it.
            network: Ipv4Net::new_assert([198, 18, 77, 0].into(), 24),
            // A host's own Nebula or WireGuard may hold their usual ports.
            port: 4277,
            binary: None,
            version: None,
            mirror: None,
            cert_binary: None,
            interface: None,
            unit: None,
            stop: None,
            start: None,
            sites: None,
            delay: None,
            jitter: None,
        }
    }
}

impl Settings {
    /// Whether keelhaul makes the overlay, and so nothing else uses it.
    pub fn is_ours(&self) -> bool {
        matches!(self.kind, Kind::Nebula | Kind::Wireguard)
    }

    /// The script that delays a member's packets to other sites. With no `sites`, each node is one.
    pub fn site_delay_script(&self, member: &Member, members: &[Member]) -> Option<String> {
        let together = |other: &Member| {
            let holds =
                |site: &Vec<String>, member: &Member| site.iter().any(|node| node == member.name());
            other.address == member.address
                || self.sites.iter().flatten().any(|site| holds(site, member) && holds(site, other))
        };
        let far: Vec<IpAddr> =
            members.iter().filter(|other| !together(other)).map(|other| other.address).collect();
        let add = DelayQueue::SITES.add(&far, self.delay?, self.jitter.unwrap_or_default());
        Some(format!("\nawait 3000 ip link show {DEVICE} >/dev/null 2>&1\n{add}"))
    }

    /// Keeps the overlay's traffic from leaving by the default route while the overlay is down.
    pub async fn add_fallback_route(&self, workspace: &Workspace) -> Result<()> {
        let (add, remove) = fallback_route(&self.network.trunc().to_string());
        workspace.change(&workspace.next_change("route"), &add, &remove, None).await
    }
}
