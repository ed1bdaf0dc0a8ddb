//! The limits of `[workload]`, whatever system it runs on.

use crate::config_error::{Checked, require};
use crate::workload::Profile;

/// Nomad takes 100 connections from one address.
const MAX_CLIENTS: usize = 80;
const MAX_KEYS: usize = 100_000;

pub(super) fn validate(workload: &Profile) -> Checked<()> {
    workload.validate().map_err(|(key, problem)| (format!("workload.{key}"), problem))?;
    require(
        workload.mix.write > 0 || workload.mix.cas > 0,
        "workload.mix",
        "reads alone test nothing; give `write` or `cas` a weight",
    )?;
    require(
        workload.clients.get() <= MAX_CLIENTS,
        "workload.clients",
        &format!("servers refuse so many connections; use at most {MAX_CLIENTS} clients a node"),
    )?;
    require(
        workload.keys.get() <= MAX_KEYS,
        "workload.keys",
        &format!("use at most {MAX_KEYS} keys at once"),
    )?;
    require(
        !workload.timeout.is_zero(),
        "workload.timeout",
        "give a timeout above zero, such as \"10s\"",
    )
}
