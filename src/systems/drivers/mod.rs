//! The drivers: one for each protocol. A system's file chooses one with its key `driver`.
//!
//! To add a driver, implement [`Driver`] in a new file or folder here, and list it in [`DRIVERS`].

mod consul;
mod declared_http;
mod driver;
mod etcd;
mod hashicorp;
mod key_space;
mod nats;
mod nomad;
mod program;
mod redis;
mod sql;
mod wire;

use super::file::{FileError, SystemFile};
pub(super) use driver::{ClientSetup, Driver, DriverStore, DriverStores};

static DRIVERS: &[&dyn Driver] = &[
    &consul::ConsulDriver,
    &declared_http::HttpDriver,
    &etcd::EtcdDriver,
    &sql::MYSQL,
    &nats::NatsDriver,
    &nomad::NomadDriver,
    &sql::POSTGRES,
    &program::ProgramDriver,
    &redis::RedisDriver,
];

/// The driver of a file, which has none of the keys that only other drivers take.
pub(super) fn named_by(file: &SystemFile) -> Result<&'static dyn Driver, FileError> {
    let driver = find(file)?;
    wire::validate_keys(file, driver)?;
    Ok(driver)
}

/// The driver that a file names. In a file that names none, the form of `[client]` decides.
fn find(file: &SystemFile) -> Result<&'static dyn Driver, FileError> {
    let Some(name) = &file.driver else {
        return Ok(match file.client.get_ref().program {
            Some(_) => &program::ProgramDriver,
            None => &declared_http::HttpDriver,
        });
    };
    let found = DRIVERS.iter().copied().find(|driver| driver.name() == name.get_ref());
    found.ok_or_else(|| FileError::unknown(name, "driver", DRIVERS.iter().map(|d| d.name())))
}
