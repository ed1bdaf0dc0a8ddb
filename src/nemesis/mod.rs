//! The nemesis: follows a schedule of faults, choosing each fault's target as its time comes.
//!
//! [`schedule`] reads the steps and validates them, and [`execute`] carries them out. Neither knows
//! any fault by name: each is a file in [`faults`] that implements [`fault::Fault`].

mod condition;
mod controller;
mod environment;
mod execute;
mod fault;
mod fault_kind;
mod faults;
#[cfg(test)]
pub(crate) mod fixtures;
mod keys;
pub(crate) mod need;
mod plan;
pub(crate) mod schedule;
mod target;
mod trigger;

pub(crate) use controller::{Controller, Request, ServerInfo};
pub(crate) use environment::{Environment, StopSignal, TestedSystem, WRITE_AHEAD_LOG};
pub(crate) use execute::Nemesis;
pub(crate) use faults::FAULTS;
pub(crate) use target::TARGETS;
