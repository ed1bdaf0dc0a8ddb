//! `run.json`: what a run was, as far as analysis needs to know.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checker::IsolationLevel;
use crate::leadership::Limits;
use crate::time::Nanos;
use crate::workload::WorkloadKind;

/// The version of the bundle's format. Raising it takes a migration from every earlier one.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u32,
    pub scenario: String,
    pub description: String,
    /// What flags changed in the scenario, each as `PATH=VALUE`. Secrets are left out.
    #[serde(default)]
    pub settings: Vec<String>,
    pub seed: u64,
    /// The moment from which every recorded time is counted.
    pub origin: Timestamp,
    /// With fewer successful operations on a system, the run cannot pass.
    pub min_ok: u64,
    pub lab: bool,
    /// Each node's probe was recorded anew after every heal, even if its answer had not changed.
    #[serde(default)]
    pub probes_after_heals: bool,
    pub hosts: Vec<HostFacts>,
    /// keelhaul itself, then what it deployed.
    pub binaries: Vec<Binary>,
    /// The systems that got as far as being started.
    pub systems: Vec<Deployment>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HostFacts {
    pub name: String,
    pub address: String,
    pub kernel: String,
    pub architecture: String,
    /// How far the host's clock was ahead, give or take half of `ssh_round_trip`.
    pub clock_offset: Nanos,
    pub ssh_round_trip: Nanos,
    /// The host's time zone, in seconds east of UTC.
    #[serde(default)]
    pub utc_offset: i32,
    /// An API on the host was reached through SSH.
    #[serde(default)]
    pub tunnel: bool,
    /// The programs that the host did not have yet.
    #[serde(default)]
    pub uploaded: Vec<String>,
    /// The time of a round trip to each other host, over the overlay.
    pub round_trips: BTreeMap<String, Nanos>,
}

impl HostFacts {
    /// An offset within the measurement's error is noise, and would only blur short tenures.
    pub fn clock_correction(&self) -> Nanos {
        if self.clock_offset.abs() <= self.ssh_round_trip / 2 { 0 } else { self.clock_offset }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binary {
    pub name: String,
    pub version: Option<String>,
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Deployment {
    pub name: String,
    pub version: Option<String>,
    pub store: String,
    pub reads: String,
    /// The system was running before the run, and was not deployed.
    #[serde(default)]
    pub attached: bool,
    /// The bundle's file that defines the system. Older bundles have none for a built-in one.
    #[serde(default)]
    pub definition: Option<String>,
    #[serde(default)]
    pub workload: WorkloadKind,
    /// The scenario's `workload.isolation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<IsolationLevel>,
    /// Another system runs on this one, which has no clients of its own.
    #[serde(default)]
    pub is_base: bool,
    pub raft_port: u16,
    pub stability: Limits,
    /// In the order of the hosts.
    pub nodes: Vec<NodeFacts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NodeFacts {
    pub name: String,
    pub address: std::net::IpAddr,
    /// The path of the server's log within the bundle.
    pub log: String,
}
