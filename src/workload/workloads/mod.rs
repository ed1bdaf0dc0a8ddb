//! The workloads, one in each file.

mod append;
mod bank;
mod common;
mod lease;
mod lock;
mod register;
mod set;
mod txn;
mod watch;

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::client::Ability;
use super::interface::WorkloadSpec;
use crate::checker::{IsolationLevel, ModelKind};

/// Makes the enum, its list and an exhaustive `match` from one table.
macro_rules! register_workloads {
    ($($kind:ident => $workload:ty,)*) => {
        /// The value of `workload.kind`.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, EnumCount)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub(crate) enum WorkloadKind {
            $($kind,)*
        }

        impl WorkloadKind {
            pub const ALL: [WorkloadKind; WorkloadKind::COUNT] = [$(WorkloadKind::$kind),*];

            pub(super) fn spec(self) -> WorkloadSpec {
                match self {
                    $(WorkloadKind::$kind => WorkloadSpec::of::<$workload>(),)*
                }
            }
        }
    };
}

register_workloads! {
    Register => register::Register,
    Set => set::Set,
    Txn => txn::Txn,
    Lifecycle => register::Lifecycle,
    Watch => watch::Watch,
    Lease => lease::LeaseExpiry,
    Lock => lock::Lock,
    Append => append::Append,
    Bank => bank::Bank,
}

/// The earliest bundles name no workload, since there was only this one.
impl Default for WorkloadKind {
    fn default() -> WorkloadKind {
        WorkloadKind::Register
    }
}

impl WorkloadKind {
    /// What a store must be able to do for this workload, beside reading and writing.
    pub fn needs(self) -> &'static [Ability] {
        self.spec().needs
    }

    /// The model that the workload's history is checked against, given `workload.isolation`.
    pub fn model(self, isolation: Option<IsolationLevel>) -> ModelKind {
        let spec = self.spec();
        isolation.and(spec.model_with_isolation).unwrap_or(spec.model)
    }

    /// Whether the workload's check would take a stale read for a broken promise of another kind.
    pub fn needs_fresh_reads(self) -> bool {
        self.spec().needs_fresh_reads
    }
}
