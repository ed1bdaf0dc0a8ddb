//! What keelhaul needs from a way of reaching a host.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::time::Nanos;

/// The deadline of a script that does little, with room for a host that is overloaded.
pub(super) const SCRIPT_DEADLINE: Duration = Duration::from_secs(60);

/// A way to one host. Calls may overlap, and a call that is stuck must not hold up another, since
/// the other may be the heal.
#[async_trait]
pub(crate) trait Transport: Send + Sync {
    /// Runs a shell script as root under `set -e`. An error means that its outcome is unknown.
    async fn execute(&self, script: &str, deadline: Duration) -> Result<Output>;

    /// Copies a file of the controller to the path `target`, whose folder exists. Returns what the
    /// host printed meanwhile, which explains a copy that the caller finds to be incomplete.
    async fn upload(&self, source: &Path, target: &str) -> Result<String>;

    /// Returns the URL of a SOCKS5 proxy whose every connection goes to `target`, as the host
    /// sees that address. The proxy serves until the process ends.
    fn route_to(&self, target: SocketAddr) -> Result<String>;

    /// Whether the host permits [`Transport::route_to`]. Nothing need listen at `target`.
    async fn permits_route_to(&self, target: SocketAddr) -> Result<bool>;

    /// Compares the host's clock with the controller's. A script could do that too, but the time
    /// that it takes to start would blur the answer.
    async fn read_clock(&self) -> Result<ClockReading>;
}

/// The result of a script that ran to its end.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub status: i32,
    /// Standard output and standard error, merged.
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim().to_owned()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockReading {
    /// How far the host's clock is ahead, give or take half the round trip.
    pub offset: Nanos,
    pub round_trip: Nanos,
}

/// The login worked, but its user could not become root. Holds what `sudo` printed.
#[derive(Debug, thiserror::Error)]
#[error("{0}. Log in as root, or give this user sudo without a password")]
pub(crate) struct SudoRefused(pub(super) String);
