//! A host on the overlay, and testing its links to the others.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;

use super::relay;
use crate::host::Workspace;
use crate::time::Nanos;

/// How long a probe waits for its reply. Far above any round trip that Raft survives.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Member {
    pub workspace: Workspace,
    pub address: IpAddr,
    pub switch: Switch,
    /// The controller's SSH goes over the overlay, so only the host's timer can bring it back.
    pub carries_ssh: bool,
    /// A port to dial instead of pinging, on networks that are not ours and may drop pings.
    pub probe_port: Option<u16>,
    /// Its connections to the ports between nodes pass through a [`relay`].
    pub is_relayed: bool,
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
        let mut script = String::new();
        for other in others {
            // The first ping waits for a handshake, so the second is the one to time.
            let ping = other.ping();
            script += &format!("{{ {ping} >/dev/null && {ping} | grep time=; }} 2>/dev/null &\n");
        }
        let replies = self.workspace.remote.run(&(script + "wait")).await?;
        Ok(others.iter().map(|other| round_trip_in(&replies, other.address)).collect())
    }

    /// The command that pings this member.
    fn ping(&self) -> String {
        // Ten tries in the second, so that the moment of a heal is seen closely.
        format!("ping -n -c 1 -i 0.1 -w {} {}", PROBE_TIMEOUT.as_secs(), self.address)
    }

    /// Whether a packet to `other` is answered: a ping or, given a port, a TCP connection. A
    /// refusal is an answer.
    pub async fn reaches(&self, other: &Member, port: Option<u16>) -> Result<bool> {
        let remote = &self.workspace.remote;
        let Some(port) = port else {
            let printed = remote.run(&format!("{} || true", other.ping())).await?;
            return Ok(printed.contains("time="));
        };
        let connect = if self.is_relayed {
            relay::dial_directly(other.address, port, PROBE_TIMEOUT)
        } else {
            let seconds = PROBE_TIMEOUT.as_secs();
            format!("timeout {seconds} bash -c 'exec 3<>/dev/tcp/{}/{port}'", other.address)
        };
        let dial = format!("{connect} && echo connected || true");
        // bash exits with 1 for a refusal and for a missing route alike, so only its text tells.
        let printed = remote.run(&dial).await?;
        Ok(printed.ends_with("connected") || printed.contains("refused"))
    }
}

/// Reads a line such as `64 bytes from 198.18.77.2: icmp_seq=1 ttl=64 time=0.31 ms`.
fn round_trip_in(replies: &str, address: IpAddr) -> Option<Nanos> {
    let reply = replies.lines().find(|line| line.contains(&format!("from {address}:")))?;
    let (_, time) = reply.split_once("time=")?;
    let milliseconds: f64 = time.split(' ').next()?.parse().ok()?;
    Some((milliseconds * 1e6) as Nanos)
}
