//! Finds the programs that a scenario runs: at the scenario's path, then in the cache, then on
//! PATH, and for a named version, at its makers.

mod installed;
mod of_scenario;
mod wanted;

pub(crate) use super::program_search::find;
pub(crate) use installed::installed_versions;
pub(crate) use of_scenario::Programs;
pub(crate) use wanted::{ProgramLocation, Purpose, Wanted};
