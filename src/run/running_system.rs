//! One system whose servers have been started, or attached to.

use std::sync::Arc;

use super::context::Run;
use crate::ids::{PerNode, SystemId};
use crate::nemesis::ServerInfo;
use crate::systems::{ReadMode, ServerNode, StoreSpec};
use crate::workload::Client;

#[derive(Clone)]
pub(super) struct RunningSystem {
    pub id: SystemId,
    pub store: &'static StoreSpec,
    /// The read mode that the workload uses.
    pub mode: &'static ReadMode,
    pub nodes: PerNode<ServerNode>,
    pub servers: PerNode<ServerInfo>,
}

impl RunningSystem {
    /// Clients take the system's secrets, so they can be made only once it has been initialised.
    pub fn clients(&self, run: &Run, mode: &ReadMode) -> PerNode<Arc<dyn Client>> {
        let system = run.plan.scenario.system(self.id);
        let prefix = run.key_prefix();
        self.nodes.iter().map(|node| system.client(node, &prefix, self.store, mode)).collect()
    }
}
