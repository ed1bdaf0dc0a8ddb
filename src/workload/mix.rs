//! The key `workload.mix`: how often a client does what.

use serde::{Deserialize, Serialize};

use super::client::Ability;

/// The relative weights of a writing client's operations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mix {
    pub read: u16,
    pub write: u16,
    pub cas: u16,
    pub delete: u16,
}

/// What a [`Mix`] chooses among.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Read,
    Write,
    Cas,
    Delete,
}

impl Mix {
    /// Draws an action by the weights. A store writes instead of doing what it cannot.
    pub(super) fn draw(self, rng: &mut fastrand::Rng, abilities: &[Ability]) -> Action {
        let reads_end = u32::from(self.read);
        let cas_end = reads_end + u32::from(self.cas);
        let writes_end = cas_end + u32::from(self.write);
        let roll = rng.u32(..writes_end + u32::from(self.delete));
        if roll < reads_end {
            Action::Read
        } else if roll < cas_end && abilities.contains(&Ability::Cas) {
            Action::Cas
        } else if roll >= writes_end && abilities.contains(&Ability::Delete) {
            Action::Delete
        } else {
            Action::Write
        }
    }
}
