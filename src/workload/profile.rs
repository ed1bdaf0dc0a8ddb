//! A scenario's `workload` section. workloads/register.toml has the defaults and their meanings.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::interface::Generator;
use super::mix::Mix;
use super::workloads::WorkloadKind;
use crate::checker::IsolationLevel;
use crate::config_error::{self, Checked, require};
use crate::words::listed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    #[serde(default)]
    pub description: String,
    pub kind: WorkloadKind,
    pub reads: String,
    pub clients: NonZeroUsize,
    pub keys: NonZeroUsize,
    pub operations_per_key: NonZeroU32,
    pub rate: NonZeroU32,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    pub min_ok: NonZeroU64,
    /// The level that transactions ask for and are held to. `None` is strict serializability.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<IsolationLevel>,
    pub mix: Mix,
    /// The keys that single workloads declare, such as a lease's `ttl`. They are accepted whatever
    /// the `kind`, so that a sweep can vary the kind alone.
    #[serde(flatten)]
    pub(super) own_keys: Table,
}

impl Profile {
    /// Checks the keys whose meaning depends on the workload.
    pub fn validate(&self) -> Checked<()> {
        self.validate_own_keys()?;
        let has_levels = |kind: &WorkloadKind| kind.spec().model_with_isolation.is_some();
        let with_levels: Vec<String> =
            WorkloadKind::ALL.into_iter().filter(has_levels).map(|kind| kind.to_string()).collect();
        let why = format!(
            "the workload {} has no transactions; only {} take an isolation level",
            self.kind,
            listed(&with_levels)
        );
        require(self.isolation.is_none() || has_levels(&self.kind), "isolation", &why)
    }

    /// Checks the keys that single workloads declare, and refuses a key that none does.
    fn validate_own_keys(&self) -> Checked<()> {
        let common = Table::try_from(Profile { own_keys: Table::new(), ..self.clone() });
        let mut known: IndexSet<String> = common.unwrap_or_default().keys().cloned().collect();
        known.insert("isolation".to_owned());
        for kind in WorkloadKind::ALL {
            known.extend((kind.spec().build)(&self.own_keys)?.key_names);
        }
        match self.own_keys.keys().find(|key| !known.contains(*key)) {
            Some(key) => Err(config_error::unknown(key, "key", key, known)),
            None => Ok(()),
        }
    }

    /// The workload `kind`, with the keys of this section.
    pub(super) fn generator(&self, kind: WorkloadKind) -> Box<dyn Generator> {
        match (kind.spec().build)(&self.own_keys) {
            Ok(built) => built.generator,
            Err((key, _)) => unreachable!("workload.{key} was validated with the scenario"),
        }
    }
}
