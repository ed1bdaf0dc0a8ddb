//! What a run is to do.

use crate::bundle::process_log;
use crate::host::DataDisk;
use crate::ids::{NodeId, PerSystem, SystemId};
use crate::nemesis::need::Need;
use crate::nemesis::schedule::{self, Step};
use crate::scenario::programs::Programs;
use crate::scenario::{Hosts, Scenario};
use crate::systems::{Credentials, ProcessSpec};

/// Every key that any run writes begins with this.
pub(crate) const KEY_ROOT: &str = "keelhaul/run-";

/// The inputs of a run, once they have been validated.
pub(crate) struct Plan {
    pub scenario: Scenario,
    pub programs: Programs,
    pub hosts: Hosts,
    pub steps: Vec<Step>,
    pub credentials: PerSystem<Credentials>,
    pub seed: u64,
    /// The user has agreed to the risk to what else runs on the hosts.
    pub confirmed: bool,
    /// The run only starts the servers and tests the clients.
    pub is_trial: bool,
}

impl Plan {
    /// What the schedule's faults need, each with the system that its fault is on.
    pub(super) fn needs(&self) -> impl Iterator<Item = (SystemId, Need)> {
        schedule::needs(&self.steps)
    }

    /// The one kind of data disk that takes all of the faults on a system, if any needs a disk.
    pub(super) fn data_disk(&self, system: SystemId) -> Option<DataDisk> {
        let disks = self.needs().filter_map(|(of, need)| match need {
            Need::DataDisk(disk) if of == system => Some(disk),
            _ => None,
        });
        disks.max()
    }

    pub(super) fn needs_relays(&self) -> bool {
        self.needs().any(|(_, need)| need == Need::Relay)
    }

    pub(super) fn node_name(&self, node: NodeId) -> &str {
        &self.hosts.hosts[node.index()].name
    }

    /// The path of a process's log within the bundle.
    pub(super) fn log_path(&self, system: SystemId, node: NodeId, process: &ProcessSpec) -> String {
        self.bundled_path(system, node, &process_log(process.name_unless_server()))
    }

    /// The path of a node's file within the bundle. The first system's files are at the top of
    /// each node's folder, and every other system has a folder there.
    pub(super) fn bundled_path(&self, system: SystemId, node: NodeId, file: &str) -> String {
        let node = self.node_name(node);
        if system == SystemId::FIRST {
            format!("nodes/{node}/{file}")
        } else {
            format!("nodes/{node}/{}/{file}", self.scenario.section(system).name)
        }
    }
}
