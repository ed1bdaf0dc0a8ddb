//! What the accesses of the keys tell, and the parts of finding that out that lists and registers
//! have in common.

use std::mem::discriminant;

use rustc_hash::FxHashMap;

use super::accesses::Access;
use super::anomaly::{Flaw, Update};
use super::graph::{Basis, Dependency, Graph};
use crate::history::{History, Operation, Outcome, Value};

pub(super) struct Inference {
    pub graph: Graph,
    /// The first flaw of each variant.
    pub flaws: Vec<Flaw>,
    /// For each list, the appends that no read shows, if there are several: one for a transaction.
    pub unordered_appends: Vec<Vec<Access>>,
    /// For each key that could not be judged, a write whose value the key has held another time.
    pub repeated_writes: Vec<Access>,
    pub version_orders: Vec<VersionOrder>,
}

/// Why one write of a register is older than another, where the values alone do not say.
pub(super) struct VersionOrder {
    pub older: Access,
    pub newer: Access,
    pub basis: Basis,
    /// An access to the older value, whose transaction ended before that of an access to the newer
    /// value began.
    pub witnesses: (Access, Access),
}

impl Inference {
    pub fn new(history: &History) -> Inference {
        Inference {
            graph: Graph::new(history.operations.len()),
            flaws: Vec::new(),
            unordered_appends: Vec::new(),
            repeated_writes: Vec::new(),
            version_orders: Vec::new(),
        }
    }

    pub fn note(&mut self, flaw: Flaw) {
        if !self.flaws.iter().any(|known| discriminant(known) == discriminant(&flaw)) {
            self.flaws.push(flaw);
        }
    }

    /// Notes that `update` began from a version. `first` is the first update known to have done so.
    pub fn note_update(&mut self, first: &mut Option<Update>, update: Update) {
        let first = *first.get_or_insert(update);
        if first.read.transaction != update.read.transaction {
            self.note(Flaw::LostUpdate { first, second: update });
        }
    }

    /// Links each transaction to its client's last acknowledged one. A transaction that timed out
    /// may commit at any later time, so nothing is known to follow it.
    pub fn link_sessions(&mut self, history: &History) {
        let mut last_acknowledged = FxHashMap::default();
        for (transaction, operation) in (0..).zip(&history.operations) {
            let previous = match operation.outcome {
                Outcome::Ok => last_acknowledged.insert(session(operation), transaction),
                Outcome::Info => last_acknowledged.get(&session(operation)).copied(),
                Outcome::Fail | Outcome::Mismatch => None,
            };
            if let Some(previous) = previous
                && precedes(history, previous, transaction, Basis::Session)
            {
                self.graph.add(Dependency::precedes(previous, transaction, Basis::Session));
            }
        }
    }
}

/// What tells one client from another. Each namespace of keys is a test of its own.
pub(super) fn session(operation: &Operation) -> (u32, Value) {
    (operation.key, operation.process)
}

/// Whether a level that promises `basis` must put the transaction `first` before `second`.
#[inline]
pub(super) fn precedes(history: &History, first: u32, second: u32, basis: Basis) -> bool {
    if basis == Basis::Data {
        return false;
    }
    let earlier = &history.operations[first as usize];
    let later = &history.operations[second as usize];
    let is_same_client = earlier.process != Value::NULL && session(earlier) == session(later);
    let ended_first =
        earlier.ret < later.call || (history.lacks_calls && is_same_client && first < second);
    earlier.outcome == Outcome::Ok && ended_first && (is_same_client || basis == Basis::RealTime)
}

/// A write or an append.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub access: Access,
    pub value: Value,
    pub is_aborted: bool,
}

/// The writes of one key. A write is known by its number, which is its place in `all`.
#[derive(Default)]
pub(super) struct Writes {
    /// By transaction, and then in the transaction's order.
    pub all: Vec<Write>,
    /// Each value with whether its write aborted and that write's number, sorted.
    by_value: Vec<(Value, bool, usize)>,
}

impl Writes {
    /// Takes the writes from the `accesses` of a key. The error is a write that may have committed
    /// and repeats the value of another such write, since a read of that value could depend on
    /// either. To try a value again after an abort is harmless.
    pub fn load(&mut self, history: &History, accesses: &[Access]) -> Result<(), Access> {
        self.all.clear();
        self.by_value.clear();
        for &access in accesses {
            let Some(value) = access.written(history) else { continue };
            let is_aborted = access.operation(history).outcome == Outcome::Fail;
            self.by_value.push((value, is_aborted, self.all.len()));
            self.all.push(Write { access, value, is_aborted });
        }
        self.by_value.sort_unstable();
        for &[(value, ..), (next_value, is_aborted, next)] in self.by_value.array_windows() {
            if value == next_value && !is_aborted {
                return Err(self.all[next].access);
            }
        }
        Ok(())
    }

    /// The number of the write of `value`. One that did not abort is preferred.
    #[inline]
    pub fn of(&self, value: Value) -> Option<usize> {
        let at = self.by_value.partition_point(|&(other, ..)| other < value);
        self.by_value.get(at).filter(|&&(found, ..)| found == value).map(|&(.., write)| write)
    }

    /// The number of the write to this key that the same transaction made just before `write`.
    pub fn previous_in_transaction(&self, write: usize) -> Option<usize> {
        write.checked_sub(1).filter(|&previous| self.are_of_one_transaction(previous, write))
    }

    /// The write to this key that the same transaction made just after `write`.
    pub fn next_in_transaction(&self, write: usize) -> Option<Access> {
        let next = self.all.get(write + 1)?;
        self.are_of_one_transaction(write, write + 1).then_some(next.access)
    }

    fn are_of_one_transaction(&self, first: usize, second: usize) -> bool {
        self.all[first].access.transaction == self.all[second].access.transaction
    }
}
