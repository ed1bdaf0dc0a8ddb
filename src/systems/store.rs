//! The parts of a system's API that can serve as a register, and their read modes.

use crate::checker::{Violation, ViolationKind};
use crate::version::Version;
use crate::workload::Ability;

#[derive(Debug)]
pub(crate) struct StoreSpec {
    pub name: &'static str,
    /// The first version of the system that has this store.
    pub since: Version,
    pub abilities: &'static [Ability],
    /// The read modes, from the strongest to the weakest. There is at least one.
    pub reads: &'static [ReadMode],
    /// What to say when several CASes win from one value, if that is a known bug.
    pub fork_bug: Option<&'static str>,
    /// What the makers say, if the store may lose acknowledged writes.
    pub lost_writes: Option<&'static str>,
}

#[derive(Debug)]
pub(crate) struct ReadMode {
    pub name: &'static str,
    /// What the makers say about this mode, if they do not promise that it is linearizable.
    pub caveat: Option<&'static str>,
    /// Whether a read of a healthy cluster at rest is never stale, as the final reads need.
    pub is_fresh_when_healthy: bool,
}

impl ReadMode {
    /// A scenario may use these two words in place of a mode's name.
    pub const STRONGEST: &str = "strongest";
    pub const WEAKEST: &str = "weakest";
}

impl StoreSpec {
    pub fn read_mode(&self, name: &str) -> Option<&'static ReadMode> {
        match name {
            ReadMode::STRONGEST => self.reads.first(),
            ReadMode::WEAKEST => self.reads.last(),
            name => self.reads.iter().find(|mode| mode.name == name),
        }
    }

    /// A sentence for a violation that the makers allow or know of. `title` is the system's.
    pub fn remark(&self, title: &str, violation: &Violation) -> Option<String> {
        if violation.kind == ViolationKind::Fork {
            return self.fork_bug.map(String::from);
        }
        if violation.kind == ViolationKind::LostWrite {
            return Some(format!("{title}'s makers document such losses: {}", self.lost_writes?));
        }
        // A stale read never shows a value that was not written, or is yet to be written, so a
        // weak read mode excuses only these two kinds.
        if !matches!(violation.kind, ViolationKind::StaleRead | ViolationKind::NoOrder) {
            return None;
        }
        violation.details.iter().find_map(|operation| {
            let ReadMode { name, caveat, .. } = self.read_mode(operation.mode.as_deref()?)?;
            let caveat = (*caveat)?;
            Some(format!("{title}'s read mode `{name}` is documented to allow this: {caveat}"))
        })
    }
}
