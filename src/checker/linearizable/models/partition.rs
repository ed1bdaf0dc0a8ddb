//! Splits a history into parts that can be checked apart. A part is a key, or a group of keys that
//! share transactions.

use serde_json::Value as Json;

use super::input::Input;
use super::multi_register::{self, Transactions};
use super::object_model::ObjectModel;
use super::{appends, register};
use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::linearizable::machine::Problem;
use crate::checker::linearizable::self_contradiction::contradicts_itself;
use crate::checker::report::Key;
use crate::history::{Function, Operation, Outcome, Payload, excerpt};

/// A history that fits its model, split into parts.
pub(in crate::checker::linearizable) struct Partition<'a> {
    pub input: Input<'a>,
    /// The positions of each part's operations in the history.
    parts: Vec<Vec<u32>>,
    /// Present for the model `multi-register` alone.
    transactions: Option<Transactions>,
    /// The positions of the operations that are wrong by themselves. They are noted while the
    /// history is split, since one more pass over a long one costs a tenth of its whole check.
    pub self_contradictions: Vec<usize>,
}

impl<'a> Partition<'a> {
    pub fn new(input: Input<'a>) -> Result<Partition<'a>, Error> {
        let mut self_contradictions = Vec::new();
        let mut parts = split_by_key(&input, &mut self_contradictions)?;
        let mut transactions = None;
        match input.model {
            ObjectModel::Register => {}
            ObjectModel::Kv => parts.iter().try_for_each(|part| appends::validate(&input, part))?,
            ObjectModel::Mutex => register::validate_mutex_init(input.options)?,
            ObjectModel::MultiRegister => {
                let parsed = Transactions::new(input.history, input.options)?;
                parts = parsed.parts();
                transactions = Some(parsed);
            }
        }
        Ok(Partition { input, parts, transactions, self_contradictions })
    }

    /// The number of operations in each part.
    pub fn sizes(&self) -> Vec<usize> {
        self.parts.iter().map(Vec::len).collect()
    }

    pub fn key_count(&self) -> usize {
        self.transactions.as_ref().map_or(self.parts.len(), Transactions::register_count)
    }

    pub fn problem(&self, part: usize) -> Problem<'_> {
        let positions = &self.parts[part];
        if let Some(transactions) = &self.transactions {
            multi_register::problem(transactions, self.input.history, positions)
        } else if self.input.model == ObjectModel::Kv && appends::any(&self.input, positions) {
            appends::problem(&self.input, positions)
        } else {
            register::problem(&self.input, positions)
        }
    }

    /// A part's key and system. Transactions that have no `key` go by their registers' names.
    pub fn key(&self, part: usize) -> (Key, Option<String>) {
        let positions = &self.parts[part];
        let first = self.input.operation(positions[0]);
        let (key, system) = describe::key_and_system(self.input.history, first);
        match &self.transactions {
            Some(transactions) if key.as_json().is_null() => {
                (Key(transactions.names(positions)), system)
            }
            Some(_) | None => (key, system),
        }
    }

    /// A part's name within a sentence. It names the system only if the history has several.
    pub fn name(&self, part: usize) -> String {
        let (key, system) = self.key(part);
        let name = match key.as_json() {
            Json::Null => "the history".to_owned(),
            _ => format!("key {}", excerpt(&key.to_string())),
        };
        let keys = &self.input.history.keys;
        if let Some(system) = system
            && keys.iter().any(|key| key.system != keys[0].system)
        {
            return format!("{name} of {}", excerpt(&system));
        }
        name
    }

    /// Whether some completed operation saw something of the state. Without one, no history of
    /// these operations could have failed.
    pub fn has_observation(&self) -> bool {
        let nil_matches_any = self.input.options.nil_matches_any;
        (0..).zip(&self.input.history.operations).any(|(position, operation)| {
            match &self.transactions {
                Some(transactions) => {
                    transactions.accesses(position).iter().any(|access| !access.is_write)
                }
                None => register::observes(operation, nil_matches_any),
            }
        })
    }

    /// Whether the option `nil_matches_any` would excuse the operation at `position`.
    pub fn reads_nil(&self, position: u32) -> bool {
        let operation = self.input.operation(position);
        match &self.transactions {
            Some(transactions) => transactions.reads_nil(position),
            None => operation.function.is_read() && operation.value == Payload::NULL,
        }
    }

    /// The operations recorded as failed that would have written what `observer` saw.
    pub fn failed_sources(
        &self,
        part: usize,
        observer: u32,
    ) -> impl DoubleEndedIterator<Item = u32> {
        self.parts[part].iter().copied().filter(move |&position| {
            let outcome = self.input.operation(position).outcome;
            matches!(outcome, Outcome::Fail | Outcome::Mismatch)
                && position != observer
                && self.supplies(position, observer)
        })
    }

    /// Whether `writer` was meant to write what `observer` saw.
    fn supplies(&self, writer: u32, observer: u32) -> bool {
        if let Some(transactions) = &self.transactions {
            return transactions.supplies(writer, observer);
        }
        let writer = self.input.operation(writer);
        let observer = self.input.operation(observer);
        if writer.function == Function::Append {
            appends::supplies(self.input.history, writer, observer)
        } else {
            register::supplies(writer, observer)
        }
    }
}

/// The positions of each key's operations, all of which must fit the model.
fn split_by_key(
    input: &Input,
    self_contradictions: &mut Vec<usize>,
) -> Result<Vec<Vec<u32>>, Error> {
    let mut parts = vec![Vec::new(); input.history.keys.len()];
    for (position, operation) in (0..).zip(&input.history.operations) {
        if !input.model.has(operation.function) {
            return Err(foreign_operation(input, operation));
        }
        if operation.function == Function::Cas && operation.value.pair().is_none() {
            return Err(Error::at(operation, "the value of a cas must be [expected, new]"));
        }
        if contradicts_itself(operation) {
            self_contradictions.push(position as usize);
        }
        parts[operation.key as usize].push(position);
    }
    Ok(parts)
}

fn foreign_operation(input: &Input, operation: &Operation) -> Error {
    let Some(owner) = ObjectModel::of(operation.function) else {
        return Error::unknown_function(input.history, operation);
    };
    let f = describe::value(input.history, operation.f.value());
    let message = format!(
        "f {f} belongs to the {owner} model, not to {}; \
         pass --model {owner}, or split the history if it mixes both",
        input.model
    );
    Error::at(operation, message)
}
