//! The network between nodes, which faults act on.

pub(crate) mod nebula;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::history::event::Nanos;
use crate::remote::Workspace;

/// A scenario's `overlay` section.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    pub kind: Kind,
    pub network: Ipv4Net,
    /// The UDP port that carries the overlay.
    pub port: u16,
    /// The daemon for the hosts.
    pub binary: Option<std::path::PathBuf>,
    /// The certificate tool, which runs on the controller.
    pub cert_binary: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Nebula,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            kind: Kind::Nebula,
            // From the range set aside for benchmarks, which real networks seldom use.
            network: Ipv4Net::new_assert([198, 18, 77, 0].into(), 24),
            // Not Nebula's usual 4242, which the host's own Nebula may hold.
            port: 4277,
            binary: None,
            cert_binary: None,
        }
    }
}

/// A host on the overlay.
#[derive(Clone)]
pub(crate) struct Member {
    pub workspace: Workspace,
    pub address: IpAddr,
}

/// How long a probe waits for its reply. Far above any round trip that Raft survives.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

impl Member {
    pub fn name(&self) -> &str {
        self.workspace.name()
    }

    /// The time of a round trip to `other`, or `None` if none was made.
    pub async fn ping(&self, other: &Member) -> Result<Option<Nanos>> {
        // Ten tries in the second, so that the moment of a heal is seen closely.
        let seconds = PROBE_TIMEOUT.as_secs();
        let said = self
            .workspace
            .run(&format!("ping -n -c 1 -i 0.1 -w {seconds} {} || true", other.address))
            .await?;
        let milliseconds =
            said.split("time=").nth(1).and_then(|rest| rest.split(' ').next()?.parse::<f64>().ok());
        Ok(milliseconds.map(|milliseconds| (milliseconds * 1e6) as Nanos))
    }

    /// Whether a packet to `other` is answered: a ping or, given a port, a TCP connection. A
    /// refusal is an answer.
    pub async fn reaches(&self, other: &Member, port: Option<u16>) -> Result<bool> {
        let Some(port) = port else { return Ok(self.ping(other).await?.is_some()) };
        let dial = format!(
            "timeout {} bash -c 'exec 3<>/dev/tcp/{}/{port}' && echo connected || true",
            PROBE_TIMEOUT.as_secs(),
            other.address
        );
        let said = self.workspace.run(&dial).await?;
        Ok(said == "connected" || said.contains("refused"))
    }
}
