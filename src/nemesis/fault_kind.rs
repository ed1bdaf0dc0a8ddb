//! Faults without their types, so that a schedule can hold any and a list can name them all.

use std::fmt::Debug;
use std::sync::Arc;

use toml::Table;

use super::environment::TestedSystem;
use super::fault::{Fault, InMix, MixDraw, StepContext};
use super::keys;
use super::need::Need;
use super::plan::{FaultContext, FaultPlan};
use crate::config_error::Checked;

/// The constants and the constructors of one implementation of [`Fault`], which explains them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultKind {
    pub name: &'static str,
    pub summary: &'static str,
    pub may_be_instant: bool,
    pub in_mix: InMix,
    pub may_overlap_in_mix: bool,
    pub destroys_data: bool,
    pub key_names: fn() -> &'static [&'static str],
    /// Reads the fault's own keys from a step's table.
    pub read: fn(&Table) -> Checked<Arc<dyn AnyFault>>,
    pub draw: fn(&mut MixDraw) -> Arc<dyn AnyFault>,
    pub explore: fn(&mut MixDraw) -> Arc<dyn AnyFault>,
    pub is_sure_to_work: fn(&TestedSystem) -> bool,
}

impl FaultKind {
    pub const fn of<F: Fault>() -> FaultKind {
        FaultKind {
            name: F::NAME,
            summary: F::SUMMARY,
            may_be_instant: F::MAY_BE_INSTANT,
            in_mix: F::IN_MIX,
            may_overlap_in_mix: F::MAY_OVERLAP_IN_MIX,
            destroys_data: F::DESTROYS_DATA,
            key_names: keys::names::<F>,
            read: |table| Ok(Arc::new(keys::read::<F>(table)?)),
            draw: |draw| Arc::new(F::draw(draw)),
            explore: |draw| Arc::new(F::explore(draw)),
            is_sure_to_work: F::is_sure_to_work,
        }
    }
}

/// A fault of any kind, with its keys. Every [`Fault`] is one.
pub(crate) trait AnyFault: Debug + Send + Sync {
    fn kind(&self) -> FaultKind;
    /// The fault's own keys, as a step would give them.
    fn to_table(&self) -> Table;
    fn validate(&self, step: &StepContext) -> Checked<()>;
    fn needs(&self) -> &'static [Need];
    fn plan(&self, context: &FaultContext) -> FaultPlan;
    fn simpler(&self) -> Vec<Arc<dyn AnyFault>>;
}

impl<F: Fault> AnyFault for F {
    fn kind(&self) -> FaultKind {
        FaultKind::of::<F>()
    }

    fn to_table(&self) -> Table {
        keys::write(self)
    }

    fn validate(&self, step: &StepContext) -> Checked<()> {
        Fault::validate(self, step)
    }

    fn needs(&self) -> &'static [Need] {
        Fault::needs(self)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        Fault::plan(self, context)
    }

    fn simpler(&self) -> Vec<Arc<dyn AnyFault>> {
        let versions = Fault::simpler(self).into_iter();
        versions.map(|version| Arc::new(version) as Arc<dyn AnyFault>).collect()
    }
}
