//! The network between nodes, which faults act on.

pub(crate) mod delay;
pub(crate) mod existing;
pub(crate) mod nebula;
mod nebula_validity;
pub(crate) mod wireguard;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::host::Workspace;
use crate::time::Nanos;

/// The device of an overlay that keelhaul makes.
pub(crate) const DEVICE: &str = "keelhaul0";
/// Worse than any real route, so that a route with it takes effect only while the overlay is down.
const FALLBACK_METRIC: u32 = 42_770;
/// How long a probe waits for its reply. Far above any round trip that Raft survives.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// A scenario's `overlay` section.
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
            // From the range set aside for benchmarks, which real networks seldom use.
            network: Ipv4Net::new_assert([198, 18, 77, 0].into(), 24),
            // Not Nebula's or WireGuard's usual port, which the host's own may hold.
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
    /// Whether keelhaul makes it, and so nothing else uses it.
    pub fn is_ours(&self) -> bool {
        matches!(self.kind, Kind::Nebula | Kind::Wireguard)
    }

    /// The script that delays a member's packets to other sites. With no `sites`, each node is one.
    pub fn distance(&self, member: &Member, members: &[Member]) -> Option<String> {
        let together = |other: &Member| {
            let holds =
                |site: &Vec<String>, member: &Member| site.iter().any(|node| node == member.name());
            other.address == member.address
                || self.sites.iter().flatten().any(|site| holds(site, member) && holds(site, other))
        };
        let far: Vec<IpAddr> =
            members.iter().filter(|other| !together(other)).map(|other| other.address).collect();
        let add = delay::Lane::SITES.add(&far, self.delay?, self.jitter.unwrap_or_default());
        Some(format!("\nawait 3000 ip link show {DEVICE} >/dev/null 2>&1\n{add}"))
    }

    /// While an overlay of ours is down, its traffic would otherwise leave by the default route.
    pub async fn guard(&self, workspace: &Workspace) -> Result<()> {
        let (add, remove) = fallback_route(&self.network.trunc().to_string());
        workspace.change(&workspace.next_change("route"), &add, &remove, None).await
    }
}

/// The scripts that add and remove a route which refuses a range once its own route is gone.
fn fallback_route(range: &str) -> (String, String) {
    let (ip, route) = (
        if range.contains(':') { "ip -6" } else { "ip" },
        format!("unreachable {range} metric {FALLBACK_METRIC}"),
    );
    let remove = format!(
        "! {ip} route show {range} | grep -q 'metric {FALLBACK_METRIC}' || {ip} route del {route}\n"
    );
    (format!("{ip} route replace {route}\n"), remove)
}

/// A host on the overlay.
#[derive(Clone)]
pub(crate) struct Member {
    pub workspace: Workspace,
    pub address: IpAddr,
    pub switch: Switch,
    /// The controller's SSH goes over the overlay, so only the host's timer can bring it back.
    pub carries_ssh: bool,
    /// A port to dial instead of pinging, on networks that are not ours and may drop pings.
    pub probe_port: Option<u16>,
}

/// The scripts that take the overlay down on a host and bring it up. Either may run twice.
#[derive(Clone, Default)]
pub(crate) struct Switch {
    pub down: String,
    pub up: String,
}

impl Member {
    pub fn name(&self) -> &str {
        self.workspace.name()
    }

    /// The time of a round trip to each of `others`, where one was made.
    pub async fn round_trips(&self, others: &[&Member]) -> Result<Vec<Option<Nanos>>> {
        // The first ping waits for a handshake, so the second is the one to time.
        let ping = |other: &&Member| {
            format!("{{ {0} >/dev/null && {0} | grep time=; }} 2>/dev/null &\n", other.ping())
        };
        let said = self
            .workspace
            .remote
            .run(&(others.iter().map(ping).collect::<String>() + "wait"))
            .await?;
        let time = |other: &&Member| {
            let reply =
                said.lines().find(|line| line.contains(&format!("from {}:", other.address)))?;
            reply
                .split("time=")
                .nth(1)?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
                .map(|milliseconds| (milliseconds * 1e6) as Nanos)
        };
        Ok(others.iter().map(time).collect())
    }

    fn ping(&self) -> String {
        // Ten tries in the second, so that the moment of a heal is seen closely.
        format!("ping -n -c 1 -i 0.1 -w {} {}", PROBE_TIMEOUT.as_secs(), self.address)
    }

    /// Whether a packet to `other` is answered: a ping or, given a port, a TCP connection. A
    /// refusal is an answer.
    pub async fn reaches(&self, other: &Member, port: Option<u16>) -> Result<bool> {
        let Some(port) = port else {
            return Ok(self
                .workspace
                .remote
                .run(&format!("{} || true", other.ping()))
                .await?
                .contains("time="));
        };
        let dial = format!(
            "timeout {} bash -c 'exec 3<>/dev/tcp/{}/{port}' && echo connected || true",
            PROBE_TIMEOUT.as_secs(),
            other.address
        );
        let said = self.workspace.remote.run(&dial).await?;
        Ok(said.ends_with("connected") || said.contains("refused"))
    }
}
