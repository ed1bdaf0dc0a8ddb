//! The driver `nomad`: Nomad's variables, namespaces and jobs, each as a register.

mod jobs;
mod namespaces;
mod objects;
mod variables;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, ClusterApi, Driver, DriverStore, DriverStores};
use super::hashicorp::AgentApi;
use crate::systems::file::{FileError, SystemFile};
use crate::workload::{Ability, Client, Reply};
use objects::{ObjectApi, ObjectKind};

const THROUGH_LOG: &str = "log";
const STALE: &str = "stale";

const VARIABLES: DriverStore = DriverStore {
    name: "variables",
    abilities: &[Ability::Cas, Ability::Delete, Ability::List, Ability::Watch],
    reads: &[THROUGH_LOG, "default", STALE],
};
const NAMESPACES: DriverStore =
    DriverStore { name: "namespaces", abilities: &[], reads: &["default", STALE] };
const JOBS: DriverStore =
    DriverStore { name: "jobs", abilities: &[Ability::Cas], reads: &["default", STALE] };

static AGENT: AgentApi = AgentApi {
    stats_field: "stats",
    server_field: "nomad",
    member_field: "member",
    force_leave_path: "/v1/agent/force-leave?node=",
    transfer_path: "/v1/operator/raft/transfer-leadership?id=",
};

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum NomadStore {
    Variables,
    Namespaces,
    Jobs,
}

impl NomadStore {
    fn of(setup: &ClientSetup) -> NomadStore {
        setup.store.parse().expect("a file's stores are checked against the driver's")
    }

    fn objects(self, setup: &ClientSetup) -> ObjectApi {
        let kind: &ObjectKind = match self {
            NomadStore::Variables => &variables::VARIABLE,
            NomadStore::Namespaces => &namespaces::NAMESPACE,
            NomadStore::Jobs => &jobs::JOB,
        };
        ObjectApi::new(setup.node.api.clone(), kind, setup.prefix, setup.mode == STALE)
    }
}

pub(super) struct NomadDriver;

#[async_trait]
impl Driver for NomadDriver {
    fn name(&self) -> &'static str {
        "nomad"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        DriverStores::fixed(file, &[VARIABLES, NAMESPACES, JOBS])
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        let store = NomadStore::of(setup);
        let objects = store.objects(setup);
        match store {
            NomadStore::Variables => {
                let reads_through_log = setup.mode == THROUGH_LOG;
                Arc::new(variables::VariablesClient { objects, reads_through_log })
            }
            NomadStore::Namespaces => Arc::new(namespaces::NamespacesClient { objects }),
            NomadStore::Jobs => Arc::new(jobs::JobsClient { objects }),
        }
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        NomadStore::of(setup).objects(setup).purge().await
    }

    fn cluster_api(&self) -> Option<&dyn ClusterApi> {
        Some(&AGENT)
    }
}
