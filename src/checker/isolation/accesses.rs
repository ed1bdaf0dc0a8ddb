//! The steps of a history's transactions, grouped by the key that they touch.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::checker::describe;
use crate::checker::error::Error;
use crate::history::{Action, Function, History, Operation, Outcome, Payload, Value};

/// What the keys of a history hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::checker) enum Datatype {
    List,
    Register,
}

/// A write, or a read whose result is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Access {
    /// The position of the transaction among the history's operations.
    pub transaction: u32,
    /// The number of the step among all of the history's steps.
    pub step: u32,
}

impl Access {
    pub fn action(self, history: &History) -> Action {
        history.values.steps.get(self.step).action
    }

    pub fn key_name(self, history: &History) -> Value {
        let steps = &history.values.steps;
        steps.key_name(steps.get(self.step).key)
    }

    pub fn operation(self, history: &History) -> &Operation {
        &history.operations[self.transaction as usize]
    }

    /// The value that the access wrote or appended, unless it is a read.
    pub fn written(self, history: &History) -> Option<Value> {
        match self.action(history) {
            Action::Write(value) | Action::Append(value) => Some(value),
            Action::Read(_) | Action::ReadList(_) => None,
        }
    }
}

pub(super) struct AccessesByKey {
    accesses: Vec<Access>,
    /// Where the accesses of each key end.
    ends: Vec<u32>,
}

impl AccessesByKey {
    /// The error is for an operation that is no transaction on keys of `datatype`.
    pub fn new(
        history: &History,
        datatype: Datatype,
        nil_matches_any: bool,
    ) -> Result<AccessesByKey, Error> {
        let steps = &history.values.steps;
        // The same name is another key under another system or `key` field. Most histories have
        // one such namespace, and need no table.
        let mut namespaced_keys = IndexSet::<(u32, u32), FxBuildHasher>::default();
        let mut keyed_accesses = Vec::with_capacity(steps.count() as usize);
        for (transaction, operation) in (0..).zip(&history.operations) {
            let Some(own_steps) = operation.value.steps() else {
                refuse_unless_harmless(history, operation)?;
                continue;
            };
            for step in own_steps {
                let action = steps.get(step).action;
                let is_read = matches!(action, Action::Read(_) | Action::ReadList(_));
                let is_excused = nil_matches_any && action == Action::Read(Value::NULL);
                if is_read && (operation.outcome != Outcome::Ok || is_excused) {
                    continue;
                }
                refuse_misfit(history, operation, action, datatype)?;
                let mut key = steps.get(step).key;
                if history.keys.len() > 1 {
                    key = namespaced_keys.insert_full((operation.key, key)).0 as u32;
                }
                keyed_accesses.push((key, Access { transaction, step }));
            }
        }
        Ok(AccessesByKey::sort(&keyed_accesses, steps.key_count().max(namespaced_keys.len())))
    }

    /// A counting sort, which keeps the order within each key.
    fn sort(keyed_accesses: &[(u32, Access)], keys: usize) -> AccessesByKey {
        let mut cursors = vec![0; keys];
        for &(key, _) in keyed_accesses {
            cursors[key as usize] += 1;
        }
        let mut start = 0;
        for cursor in &mut cursors {
            start += std::mem::replace(cursor, start);
        }
        let mut accesses = vec![Access { transaction: 0, step: 0 }; keyed_accesses.len()];
        for &(key, access) in keyed_accesses {
            let cursor = &mut cursors[key as usize];
            accesses[*cursor as usize] = access;
            *cursor += 1;
        }
        AccessesByKey { accesses, ends: cursors }
    }

    /// The accesses of each key that has any, by transaction and then in the transaction's order.
    pub fn keys(&self) -> impl Iterator<Item = &[Access]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        let ranges = starts.zip(&self.ends).map(|(&start, &end)| start as usize..end as usize);
        ranges.map(|range| &self.accesses[range]).filter(|accesses| !accesses.is_empty())
    }

    pub fn has_reads(&self, history: &History) -> bool {
        self.accesses.iter().any(|access| access.written(history).is_none())
    }
}

/// Splits the accesses of one key into those of each transaction.
pub(super) fn by_transaction(accesses: &[Access]) -> impl Iterator<Item = &[Access]> {
    accesses.chunk_by(|a, b| a.transaction == b.transaction)
}

/// An operation without steps can be passed over if it failed, or if it is a test's own errand
/// that names no data, such as `{:f :init, :value nil}`.
fn refuse_unless_harmless(history: &History, operation: &Operation) -> Result<(), Error> {
    let is_errand = operation.value == Payload::NULL
        && (operation.function == Function::Other || operation.function.is_read());
    if is_errand || operation.outcome == Outcome::Fail {
        return Ok(());
    }
    let value = describe::json(&history.values.payload_json(operation.value));
    let message = format!(
        "the value of a transaction is a list of [\"r\", \"w\" or \"append\", key, value], \
         not {value}"
    );
    Err(Error::at(operation, message))
}

#[inline]
fn refuse_misfit(
    history: &History,
    operation: &Operation,
    action: Action,
    datatype: Datatype,
) -> Result<(), Error> {
    let message = match (datatype, action) {
        (Datatype::List, Action::Read(value)) if value != Value::NULL => format!(
            "a read of a list returned {}, but must return a list or null",
            describe::value(history, value)
        ),
        (Datatype::List, Action::Write(_)) => {
            "list-append has appends and reads, but this transaction writes; \
             a history of reads and writes alone is for rw-register"
                .to_owned()
        }
        (Datatype::Register, Action::Append(_)) => {
            "rw-register has reads and writes, but this transaction appends; \
             use --model list-append"
                .to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::at(operation, message))
}
