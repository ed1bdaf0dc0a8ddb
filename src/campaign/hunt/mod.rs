//! `keelhaul hunt` and `keelhaul shrink`: searching for a schedule that fails, and making it small.
//!
//! [`explore`] runs the schedules that [`drawing`] takes from the [`agenda`] and from [`search`]. A
//! failing trial goes to [`findings`], which has [`shrink`] confirm and shrink it. [`state`] keeps
//! all that a later command needs.

mod agenda;
mod campaign;
mod drawing;
mod explore;
mod failure;
mod findings;
mod scenario_file;
mod search;
mod shrink;
mod state;
mod trials;

pub(crate) use campaign::{Hunt, HuntSettings};
pub(crate) use trials::{Candidate, Trials};
