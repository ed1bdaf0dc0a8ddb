//! What a schedule has to work with: the hosts, the overlay and the systems.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;

use crate::config_error::{Checked, unknown};
use crate::ids::{PerNode, PerSystem, SystemId};
use crate::version::Version;

/// The name among a system's `data_files` of its write-ahead log.
pub(crate) const WRITE_AHEAD_LOG: &str = "write_ahead_log";

/// The signal that asks a system's server to shut down.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub(crate) enum StopSignal {
    #[default]
    #[serde(alias = "SIGTERM")]
    Term,
    #[serde(alias = "SIGINT")]
    Int,
    #[serde(alias = "SIGQUIT")]
    Quit,
}

/// All that is known before a run starts, and decides which faults it can take.
#[derive(Clone, Debug)]
pub(crate) struct Environment {
    pub node_names: PerNode<String>,
    pub systems: PerSystem<TestedSystem>,
    /// The name and number of each port between nodes, of all the systems.
    pub peer_ports: Vec<(String, u16)>,
    /// Without an overlay SSH shares the nodes' network, so a fault may cut only `peer_ports`.
    pub has_overlay: bool,
    /// keelhaul makes the overlay, so nothing else suffers if its device is slowed down.
    pub owns_overlay: bool,
    pub is_lab: bool,
    pub allows_clock_jumps: PerNode<bool>,
}

/// A system, as faults see it.
#[derive(Clone, Debug, Default)]
pub(crate) struct TestedSystem {
    /// Also the name of its folder on a host, which holds its `data` and its `program`.
    pub name: String,
    /// The names on a host of the processes that make one node, in the order that they start.
    /// The first is the server.
    pub processes: Vec<String>,
    pub raft_port: u16,
    pub has_leader: bool,
    pub election_timeout: Duration,
    /// Its file has a rule for the line that a node logs when it is elected.
    pub logs_elections: bool,
    /// The same, for the line that a node logs when it campaigns in a new term.
    pub logs_campaigns: bool,
    /// keelhaul started its servers, and owns their data.
    pub is_deployed: bool,
    /// The scripts that stop and start a server which keelhaul did not deploy.
    pub stop_and_start: Option<(String, String)>,
    pub stop_signal: StopSignal,
    /// Members can be removed and added.
    pub has_membership: bool,
    /// A removed member may come back with its data.
    pub rejoins_with_data: bool,
    /// Its name in sentences.
    pub title: String,
    /// The first version whose leader can be told to hand over, if any can.
    pub transfer_since: Option<Version>,
    /// The scenario names a version whose leader can be told to hand over.
    pub can_transfer: bool,
    /// Nothing in the scenario rules a handover out. The program's own version decides later.
    pub may_transfer: bool,
    /// Patterns for files within its data, such as those of its write-ahead log, by name.
    pub data_files: IndexMap<String, Vec<String>>,
    /// The scenario names a program to upgrade to.
    pub has_upgrade: bool,
}

impl Environment {
    /// The numbers of the ports between nodes, in order and each once.
    pub fn peer_port_numbers(&self) -> Vec<u16> {
        let numbers: BTreeSet<u16> = self.peer_ports.iter().map(|&(_, number)| number).collect();
        numbers.into_iter().collect()
    }

    /// The system that a step's `of` names. Without `of`, a step is about the first system.
    pub(super) fn find_system(&self, of: Option<&str>) -> Checked<SystemId> {
        let Some(name) = of else { return Ok(SystemId::default()) };
        let names = self.systems.iter().map(|system| &system.name);
        let found = self.systems.position(|system| system.name == name);
        found.ok_or_else(|| unknown("of", "system", name, names))
    }
}
