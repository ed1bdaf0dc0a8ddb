//! The driver `nats`, for a bucket of JetStream's key-value store.

mod bucket;
mod link;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, Driver, DriverStore, DriverStores};
use super::key_space::KeySpace;
use super::wire::{WireClient, WireQuerier};
use crate::systems::cluster::ServerNode;
use crate::systems::file::{FileError, SystemFile, require};
use crate::systems::parsed_file::ParsedFile;
use crate::systems::query::Querier;
use crate::workload::{Ability, Client, Reply, unsupported};
use bucket::{Bucket, DIRECT_READS, LEADER_READS};

/// There is no delete. It leaves a marker with a revision of its own, so a CAS on an absent key
/// could be refused although the key is still absent.
const STORES: &[DriverStore] = &[DriverStore {
    name: "kv",
    abilities: &[Ability::Cas, Ability::List],
    reads: &[LEADER_READS, DIRECT_READS],
}];

pub(super) struct NatsDriver;

#[async_trait]
impl Driver for NatsDriver {
    fn name(&self) -> &'static str {
        "nats"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        let place = file.driver.as_ref().unwrap_or(&file.name);
        let why = "this driver needs `database` under [client], which names the bucket";
        require(file.client.get_ref().database.is_some(), place, why)?;
        DriverStores::fixed(file, STORES)
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        Arc::new(WireClient::<Bucket>::new(setup, KeySpace::of_run(setup.prefix), false))
    }

    async fn purge(&self, _: &ClientSetup<'_>) -> Reply<()> {
        unsupported()
    }

    fn is_wire(&self) -> bool {
        true
    }

    fn querier(&self, file: &'static ParsedFile, node: &ServerNode) -> Option<Box<dyn Querier>> {
        Some(WireQuerier::<Bucket>::boxed(file, node))
    }
}
