//! The driver `redis`, for Valkey and other stores of its protocol. The commands are in the
//! system's file.

mod link;
mod session;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, Driver, DriverStores};
use super::key_space::{KeySpace, delete_all};
use super::wire::{WireClient, WireQuerier};
use crate::systems::cluster::ServerNode;
use crate::systems::file::{FileError, SystemFile, require};
use crate::systems::parsed_file::ParsedFile;
use crate::systems::query::Querier;
use crate::workload::{Client, Reply};
use session::Session;

pub(super) struct RedisDriver;

#[async_trait]
impl Driver for RedisDriver {
    fn name(&self) -> &'static str {
        "redis"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        let Some(section) = &file.client.get_ref().redis else {
            let why = "this driver needs [client.redis], with at least `read` and `write`";
            return Err(FileError::invalid(file.driver.as_ref().unwrap_or(&file.name), why));
        };
        let commands = section.get_ref();
        let why = "lists need both `append` and `read_list`";
        require(commands.append.is_some() == commands.read_list.is_some(), section, why)?;
        let needs_transactions = commands.append.is_some() || commands.transfer.is_some();
        let why = "`append` and `transfer` need transactions = true";
        require(commands.transactions || !needs_transactions, section, why)?;
        Ok(DriverStores::FromFile(commands.abilities()))
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        Arc::new(WireClient::<Session>::new(setup, KeySpace::of_run(setup.prefix), false))
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        let keys = KeySpace::beginning_with(setup.prefix);
        delete_all(&WireClient::<Session>::new(setup, keys, false)).await
    }

    fn is_wire(&self) -> bool {
        true
    }

    fn querier(&self, file: &'static ParsedFile, node: &ServerNode) -> Option<Box<dyn Querier>> {
        Some(WireQuerier::<Session>::boxed(file, node))
    }
}
