//! The drivers `postgres` and `mysql`, whose statements are in the system's file.

mod link;
mod mysql;
mod postgres;
mod session;
mod transactions;

use std::marker::PhantomData;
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
use link::Link;
use session::Session;

pub(super) static POSTGRES: SqlDriver<postgres::PostgresLink> = SqlDriver(PhantomData);
pub(super) static MYSQL: SqlDriver<mysql::MysqlLink> = SqlDriver(PhantomData);

pub(super) struct SqlDriver<L>(PhantomData<fn() -> L>);

#[async_trait]
impl<L: Link> Driver for SqlDriver<L> {
    fn name(&self) -> &'static str {
        L::DRIVER
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        let client = file.client.get_ref();
        let place = file.driver.as_ref().unwrap_or(&file.name);
        let Some(section) = &client.sql else {
            let why = "this driver needs [client.sql], with at least `read` and `write`";
            return Err(FileError::invalid(place, why));
        };
        require(client.user.is_some(), place, "this driver needs `user` under [client]")?;
        let sql = section.get_ref();
        let lists_are_whole = match (&sql.append, &sql.read_list) {
            (None, None) => true,
            (Some(_), Some(_)) => sql.begin.is_some(),
            (Some(_), None) | (None, Some(_)) => false,
        };
        require(lists_are_whole, section, "lists need all of `begin`, `append` and `read_list`")?;
        Ok(DriverStores::FromFile(sql.abilities()))
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        Arc::new(client::<L>(setup, KeySpace::of_run(setup.prefix)))
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        delete_all(&client::<L>(setup, KeySpace::beginning_with(setup.prefix))).await
    }

    fn is_wire(&self) -> bool {
        true
    }

    fn querier(&self, file: &'static ParsedFile, node: &ServerNode) -> Option<Box<dyn Querier>> {
        Some(WireQuerier::<Session<L>>::boxed(file, node))
    }
}

fn client<L: Link>(setup: &ClientSetup, keys: KeySpace) -> WireClient<Session<L>> {
    let sql = setup.file.keys.client.get_ref().sql.as_ref();
    let list = sql.and_then(|sql| sql.get_ref().list.as_ref());
    let lists_own_copy = list.is_some_and(|list| setup.file.templates.request_uses(list, "own"));
    WireClient::new(setup, keys, lists_own_copy)
}
