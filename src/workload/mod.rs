//! Generators of operations, and the client loops that carry them out.

mod client;
pub(crate) mod register;
pub(crate) mod self_test;

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use client::{Client, Reply, Swap, Trouble, Versioned};

/// A scenario's `workload` section. workloads/register.toml has the defaults and their meanings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    #[serde(default)]
    pub description: String,
    pub kind: Kind,
    pub reads: String,
    pub clients: NonZeroUsize,
    pub keys: NonZeroUsize,
    pub operations_per_key: NonZeroU32,
    pub rate: NonZeroU32,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    pub min_ok: std::num::NonZeroU64,
    pub mix: Mix,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Register,
}

/// The relative weights of a writing client's operations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mix {
    pub read: u16,
    pub write: u16,
    pub cas: u16,
}
