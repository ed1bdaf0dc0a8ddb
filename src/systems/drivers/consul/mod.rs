//! The driver `consul`: Consul's key-value store and its sessions.

mod client;
mod kv;
mod session;
mod transactions;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, ClusterApi, Driver, DriverStore, DriverStores};
use super::hashicorp::AgentApi;
use crate::systems::file::{FileError, SystemFile};
use crate::workload::{Ability, Client, Reply};

/// The read mode that no parameter selects. Each other mode is the name of a parameter.
const DEFAULT_MODE: &str = "default";
const STORES: &[DriverStore] = &[DriverStore {
    name: "kv",
    abilities: Ability::ALL,
    reads: &["consistent", DEFAULT_MODE, "stale"],
}];

static AGENT: AgentApi = AgentApi {
    stats_field: "Stats",
    server_field: "consul",
    member_field: "Member",
    force_leave_path: "/v1/agent/force-leave/",
    transfer_path: "/v1/operator/raft/transfer-leader?id=",
};

pub(super) struct ConsulDriver;

#[async_trait]
impl Driver for ConsulDriver {
    fn name(&self) -> &'static str {
        "consul"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        DriverStores::fixed(file, STORES)
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        let kv = kv::KvApi {
            api: setup.node.api.clone(),
            prefix: setup.prefix.to_owned(),
            read_parameter: if setup.mode == DEFAULT_MODE { "" } else { setup.mode },
        };
        Arc::new(client::ConsulClient { kv })
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        let api = &setup.node.api;
        api.delete(&format!("/v1/kv/{}?recurse", setup.prefix)).await?.require_success()?;
        session::purge(api, setup.prefix).await
    }

    fn cluster_api(&self) -> Option<&dyn ClusterApi> {
        Some(&AGENT)
    }
}
