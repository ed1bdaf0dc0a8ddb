//! The systems under test. Each is a TOML file, which names a driver for its protocol.
//!
//! [`System`] is such a file once it has been read and checked. The file holds all that is data:
//! ports, commands, stores and read modes. A driver holds only what needs code, so a copy of a
//! file under another name can do all that the original can.

pub(crate) mod built_in;
mod cluster;
mod commands;
mod config;
mod create;
mod credentials;
mod drivers;
mod exchange;
mod file;
mod http;
mod initialise;
mod launch;
mod membership;
mod parsed_file;
mod probe;
mod query;
pub(crate) mod secrets;
mod spec;
mod spec_from_file;
mod store;
mod system;
mod templates;
mod view;

pub(crate) use cluster::{ClientCommand, JOINS, PROGRAM, Placement, ServerCluster, ServerNode};
pub(crate) use config::Config;
pub(crate) use credentials::{Credentials, Tls};
pub(crate) use file::{FileError, TimeoutSetting, is_system_name, is_user_name};
pub(crate) use http::Api;
pub(crate) use launch::Launch;
pub(crate) use spec::{ANY_VERSION, Membership, ProcessSpec, SystemSpec, Unsupported};
pub(crate) use store::{ReadMode, StoreSpec};
pub(crate) use system::System;
pub(crate) use view::{NodeView, ProbedRole};

#[cfg(test)]
mod tests;
