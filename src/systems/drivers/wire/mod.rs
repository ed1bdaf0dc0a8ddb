//! What the drivers of wire protocols share. Unlike HTTP, such a protocol has connections that log
//! in and keep a state, so a driver implements [`Connection`], and [`WireClient`] does the rest.

mod client;
mod connection;
mod keys;
mod pool;
mod route;
mod statements;
mod values;

pub(super) use client::{WireClient, WireQuerier};
pub(super) use connection::{Connection, Login};
pub(super) use keys::validate_keys;
pub(super) use statements::{Statements, WireError};
pub(super) use values::{balance, register_value};
