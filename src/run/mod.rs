//! One run: preflight, deployment, the test itself and tear-down. A run only records.
//!
//! Start reading at `phases`, which calls the other modules in order. `context` holds what all
//! the tasks of a run share, and `resources` what has to be taken down again.

pub(crate) mod attach;
mod context;
mod controller;
mod endpoints;
mod errors;
mod exercise;
mod health;
mod heartbeat;
mod hosts;
mod launch;
mod links;
mod live;
mod log_copy;
mod log_excerpt;
mod network;
mod phases;
mod plan;
pub(crate) mod preflight;
mod probe;
mod programs;
mod progress;
mod recovery;
mod relays;
mod resources;
mod running_system;
mod self_tests;
mod servers;
mod store_choice;
mod tear_down;
mod transfers;
mod watched_process;

pub(crate) use errors::BadInput;
pub(crate) use phases::run;
pub(crate) use plan::{KEY_ROOT, Plan};
pub(crate) use progress::Progress;
