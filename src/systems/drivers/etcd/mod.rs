//! The driver `etcd`: the JSON gateway of etcd 3.4 and later.

mod client;
mod cluster;
mod gateway;
mod lease;
mod transactions;
mod watch;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, ClusterApi, Driver, DriverStore, DriverStores};
use crate::systems::file::{FileError, SystemFile};
use crate::workload::{Ability, Client, Reply};
use gateway::{Gateway, Leader};

const SERIALIZABLE: &str = "serializable";
const STORES: &[DriverStore] =
    &[DriverStore { name: "kv", abilities: Ability::ALL, reads: &["linearizable", SERIALIZABLE] }];

pub(super) struct EtcdDriver;

#[async_trait]
impl Driver for EtcdDriver {
    fn name(&self) -> &'static str {
        "etcd"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        DriverStores::fixed(file, STORES)
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        let gateway = Gateway { api: setup.node.api.clone(), prefix: setup.prefix.to_owned() };
        Arc::new(client::EtcdClient { gateway, serializable: setup.mode == SERIALIZABLE })
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        let range = gateway::key_range(setup.prefix);
        gateway::call(&setup.node.api, "kv/deleterange", range, Leader::Required).await.map(drop)
    }

    fn cluster_api(&self) -> Option<&dyn ClusterApi> {
        Some(&cluster::EtcdCluster)
    }
}
