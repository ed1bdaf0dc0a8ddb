//! What transactions do to registers when they run one at a time.

use std::hash::{BuildHasher, Hash, Hasher};

use imbl::OrdMap;
use rustc_hash::FxBuildHasher;

use super::transactions::{Access, Transactions};
use crate::checker::linearizable::model::Model;
use crate::history::Value;

/// The values of the registers. The versions that the search keeps share all they have in common.
#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::checker::linearizable) struct RegisterValues {
    /// The sum of the hashes of `written`'s entries, so that hashing a state does not walk it.
    digest: u64,
    /// Whether a register that has not been written may hold anything, not just its initial value.
    unwritten_match_any: bool,
    written: OrdMap<u32, Value>,
}

impl Hash for RegisterValues {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl RegisterValues {
    fn write(&mut self, register: u32, value: Value) {
        // Squaring keeps different entries from cancelling out under a linear hash.
        let hash = |value| FxBuildHasher.hash_one((register, value)).wrapping_pow(2);
        if self.written.get(&register) != Some(&value) {
            let old_hash = self.written.insert(register, value).map_or(0, hash);
            self.digest = self.digest.wrapping_sub(old_hash).wrapping_add(hash(value));
        }
    }
}

impl Model for Transactions {
    type State = RegisterValues;
    type Op = Vec<Access>;

    fn init(&self) -> RegisterValues {
        RegisterValues::default()
    }

    fn step(&self, state: &RegisterValues, accesses: &Vec<Access>) -> Option<RegisterValues> {
        let mut state = state.clone();
        for &Access { is_write, register, value } in accesses {
            if is_write {
                state.write(register, value);
                continue;
            }
            let is_legal = match state.written.get(&register) {
                Some(&written) => written == value,
                None => state.unwritten_match_any || self.initial_value(register) == value,
            };
            if !is_legal {
                return None;
            }
        }
        Some(state)
    }

    fn is_read_only(&self, accesses: &Vec<Access>) -> bool {
        accesses.iter().all(|access| !access.is_write)
    }

    fn any_state(&self) -> Option<RegisterValues> {
        Some(RegisterValues { unwritten_match_any: true, ..RegisterValues::default() })
    }

    /// A write copies one node, of about 512 bytes, on each level of the tree.
    fn heap_bytes(&self, state: &RegisterValues) -> usize {
        let levels = 1 + state.written.len().max(1).ilog(8) as usize;
        512 * levels
    }
}
