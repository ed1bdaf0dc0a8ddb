//! `lock`: each holder of a lock reads the value that the lock guards, and commits the next one.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::common::leases;
use crate::checker::ModelKind;
use crate::config_error::Checked;
use crate::history::event::Event;
use crate::workload::call::Call;
use crate::workload::client::Ability;
use crate::workload::context::Context;
use crate::workload::interface::{Generator, Workload};
use crate::workload::op::{Lease, LeaseOp, Op};
use crate::workload::op_error::Reply;
use crate::workload::process::Process;
use crate::workload::trial::Trial;

/// One holder in so many stalls between its read and its commit.
const HOLDERS_PER_STALL: u32 = 8;

#[derive(Deserialize, Serialize)]
pub(super) struct Lock {
    #[serde(with = "humantime_serde")]
    ttl: Duration,
    #[serde(with = "humantime_serde")]
    stall: Duration,
    /// Whether the store is to refuse the commit of a holder that has lost the lock.
    fencing: bool,
}

impl Workload for Lock {
    const NEEDS: &'static [Ability] = &[Ability::Lease];
    const MODEL: ModelKind = ModelKind::Lock;
    const NEEDS_FRESH_READS: bool = true;

    fn validate(&self) -> Checked<()> {
        leases::validate_ttl(self.ttl)?;
        leases::validate_length("stall", self.stall)
    }
}

#[async_trait]
impl Generator for Lock {
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()> {
        leases::self_test(trial, key, self.ttl).await
    }

    async fn turn(&self, process: &mut Process<'_>) {
        let key = format!("m{}", process.pick_lasting_key());
        let stalls = process.rng.u32(..HOLDERS_PER_STALL) == 0;
        self.update_under_new_lease(process, &key, stalls).await;
    }

    /// Takes a lock of its own, since a holder that timed out may still have any other.
    async fn finish(&self, context: &Context) {
        self.update_under_new_lease(&mut Process::on_first_node(context), "last", false).await;
    }
}

impl Lock {
    async fn update_under_new_lease(&self, process: &mut Process<'_>, key: &str, stalls: bool) {
        if let Some(lease) = leases::grant(process, key, self.ttl).await {
            self.update(process, key, &lease, stalls).await;
            leases::revoke(process, key, &lease).await;
        }
    }

    /// Takes the lock on `key`, reads the key and commits a new value.
    async fn update(&self, process: &mut Process<'_>, key: &str, lease: &Lease, stalls: bool) {
        let lock = &format!("{key}-lock");
        let Some(token) = leases::claim(process, key, lock, lease).await else { return };
        let Some(seen) = process.read(key).await else { return };
        if stalls {
            process.context.pause(self.stall).await;
        }
        let value = process.context.unique_value();
        let call = Call::change("commit", key, json!([seen.value, value]));
        if !self.fencing {
            process.change(call, Op::Write { key, value }).await;
            return;
        }
        let op = Op::Lease(LeaseOp::WriteFenced { lock, lease, token, key, value });
        let describe = |is_written: &bool, event: &mut Event| {
            if !is_written {
                event.refuse("fenced off");
            }
        };
        process.perform(call, process.client().call::<bool>(op), describe).await;
    }
}
