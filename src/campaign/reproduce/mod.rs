//! Writes the scenario that recreates a cause found in logs, for `timeline --scenario`.
//!
//! Each cause says how it is recreated, and each remedy how it is tested, as the data in
//! `leadership::reproduction`. Nothing here knows a cause by name.

mod incident;
mod rhythm;
mod scenario;
mod version;

pub(crate) use incident::{LoggedCluster, NoScenario};
pub(crate) use scenario::{Draft, FIRST_LINE};
