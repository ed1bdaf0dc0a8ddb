//! What a workload must supply.
//!
//! To add one, write a file in `workloads/` with a struct that implements both traits, and register
//! it in `workloads/mod.rs`. The struct's fields are the workload's own keys in a scenario's
//! `workload` section. Each needs a default, from serde or from workloads/register.toml.

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::Table;

use super::client::Ability;
use super::context::Context;
use super::op_error::Reply;
use super::process::Process;
use super::trial::Trial;
use crate::checker::ModelKind;
use crate::config_error::{Checked, Problem};

/// What is known of a workload before it runs.
pub(super) trait Workload: Generator + DeserializeOwned + Serialize + 'static {
    /// What the store must be able to do, beside reading and writing.
    const NEEDS: &'static [Ability];
    /// The model that the history is checked against.
    const MODEL: ModelKind;
    /// The model if the scenario sets `workload.isolation`. `None` refuses that key.
    const MODEL_WITH_ISOLATION: Option<ModelKind> = None;
    /// Whether the check would take a stale read for a broken promise of another kind.
    const NEEDS_FRESH_READS: bool = false;

    /// Refuses values of the workload's own keys that have the right type and are still unusable.
    fn validate(&self) -> Checked<()> {
        Ok(())
    }
}

/// What a workload's clients do.
#[async_trait]
pub(super) trait Generator: Send + Sync {
    /// Tries on a healthy cluster the operations that [`Workload::NEEDS`] stands for. The names of
    /// the keys that it uses must begin with `key`.
    async fn self_test(&self, trial: &mut Trial<'_>, key: &str) -> Reply<()>;

    /// Runs from the start until after the final reads. The clients wait for it to cancel
    /// `context.ready`, so it can first set up what they need.
    async fn run_beside_clients(&self, context: &Context) {
        context.ready.cancel();
    }

    /// Carries out a client's next operation, or its next few if they belong together.
    async fn turn(&self, process: &mut Process<'_>);

    /// Makes the final reads, once the cluster has recovered.
    async fn finish(&self, context: &Context);
}

/// A [`Workload`] as data, so that all of them fit into one list.
pub(super) struct WorkloadSpec {
    pub needs: &'static [Ability],
    pub model: ModelKind,
    pub model_with_isolation: Option<ModelKind>,
    pub needs_fresh_reads: bool,
    /// Makes the workload from those keys of the table that are its own.
    pub build: fn(&Table) -> Checked<BuiltWorkload>,
}

pub(super) struct BuiltWorkload {
    pub generator: Box<dyn Generator>,
    /// The names of the workload's own keys.
    pub key_names: Vec<String>,
}

impl WorkloadSpec {
    pub fn of<W: Workload>() -> WorkloadSpec {
        WorkloadSpec {
            needs: W::NEEDS,
            model: W::MODEL,
            model_with_isolation: W::MODEL_WITH_ISOLATION,
            needs_fresh_reads: W::NEEDS_FRESH_READS,
            build: build::<W>,
        }
    }
}

fn build<W: Workload>(keys: &Table) -> Checked<BuiltWorkload> {
    let keys = toml::Value::Table(keys.clone());
    let workload: W = serde_path_to_error::deserialize(keys).map_err(|error| {
        let key = error.path().iter().next().map(Segment::to_string).unwrap_or_default();
        (key, Problem::Invalid(error.inner().message().to_owned()))
    })?;
    workload.validate()?;
    let own_keys = Table::try_from(&workload).expect("a workload's keys hold only what TOML can");
    let key_names = own_keys.keys().cloned().collect();
    Ok(BuiltWorkload { generator: Box::new(workload), key_names })
}
