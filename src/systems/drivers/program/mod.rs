//! The driver `program`, whose client is a user's program that speaks JSON Lines on its standard
//! input and output.

mod client;
mod lease;
mod pool;
mod process;
mod reply;
mod transactions;
mod watch;

use std::sync::Arc;

use async_trait::async_trait;

use super::driver::{ClientSetup, Driver, DriverStores};
use super::key_space::{KeySpace, delete_all};
use crate::systems::file::{FileError, SystemFile, require};
use crate::workload::{Ability, Client, Reply};
use client::ProgramClient;

pub(super) struct ProgramDriver;

#[async_trait]
impl Driver for ProgramDriver {
    fn name(&self) -> &'static str {
        "program"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        let client = file.client.get_ref();
        let why = "name the program, as in program = [\"python3\", \"client.py\"]";
        let Some(words) = &client.program else {
            return Err(FileError::invalid(&file.client, why));
        };
        require(!words.get_ref().is_empty(), words, why)?;
        if let Some(declared) = client.first_declared() {
            let why = "a client is either a `program` or declared, not both";
            return Err(FileError::invalid(declared, why));
        }
        let Some(listed) = &client.abilities else { return Ok(DriverStores::FromFile(Vec::new())) };
        let has = |ability| listed.get_ref().contains(&ability);
        let why = "a watch starts from a list, and ends with a deletion; add `list` and `delete`";
        require(!has(Ability::Watch) || (has(Ability::List) && has(Ability::Delete)), listed, why)?;
        Ok(DriverStores::FromFile(listed.get_ref().clone()))
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        Arc::new(ProgramClient::new(setup, KeySpace::of_run(setup.prefix)))
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        delete_all(&ProgramClient::new(setup, KeySpace::beginning_with(setup.prefix))).await
    }
}
