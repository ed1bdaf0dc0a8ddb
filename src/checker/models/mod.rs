//! The built-in models, and how a history is split into parts for them.

mod appends;
mod multi_register;
mod register;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value as Json;

use super::op::Problem;
use super::{Key, Options, describe};
use crate::history::{Function, History, Operation, Outcome, Payload, Symbol, Value, excerpt};
use multi_register::Transactions;

/// A built-in model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ModelKind {
    /// `read`, `write`, `cas` and `delete`. An absent key reads as null.
    Register,
    /// `get`, `put` and `append`, on strings. An absent key reads as `""`.
    Kv,
    /// `acquire` and `release`.
    Mutex,
    /// `txn`: reads and writes of several registers at once.
    MultiRegister,
    /// `insert` and `list`: no acknowledged element is lost, and replicas agree.
    Set,
    /// `watch` and `list`, beside writes: every watcher reaches the final state.
    Watch,
    /// `grant`, `claim`, `renew` and `revoke`, beside reads: a key lives as long as its lease.
    Lease,
    /// `commit`, under such a claim: no two holders work from one value.
    Lock,
}

impl ModelKind {
    /// Whether it stands for linearizability, rather than for a promise of one workload.
    pub(crate) fn is_linearizability(self) -> bool {
        !matches!(self, ModelKind::Set | ModelKind::Watch | ModelKind::Lease | ModelKind::Lock)
    }

    /// The simplest model that has `function`.
    fn of(function: Function) -> Option<ModelKind> {
        use Function::*;
        match function {
            Read | Write | Cas | Delete => Some(ModelKind::Register),
            Get | Put | Append => Some(ModelKind::Kv),
            Acquire | Release => Some(ModelKind::Mutex),
            Txn => Some(ModelKind::MultiRegister),
            Other => None,
        }
    }

    fn has(self, function: Function) -> bool {
        match (self, ModelKind::of(function)) {
            (ModelKind::Register, Some(ModelKind::Kv)) => function != Function::Append,
            (ModelKind::Kv, Some(ModelKind::Register)) => true,
            (model, simplest) => Some(model) == simplest,
        }
    }
}

impl fmt::Display for ModelKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for ModelKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<ModelKind, Error> {
        match name {
            "register" | "cas-register" => Ok(ModelKind::Register),
            "kv" => Ok(ModelKind::Kv),
            "mutex" => Ok(ModelKind::Mutex),
            "multi-register" => Ok(ModelKind::MultiRegister),
            "set" => Ok(ModelKind::Set),
            "watch" => Ok(ModelKind::Watch),
            "lease" => Ok(ModelKind::Lease),
            "lock" => Ok(ModelKind::Lock),
            _ => Err(Error(
                "the models are register, kv, mutex, multi-register, set, watch, lease and lock"
                    .into(),
            )),
        }
    }
}

/// An operation or an initial state that does not fit the model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn at(operation: &Operation, message: impl fmt::Display) -> Error {
        Error(format!("line {}: {message}", operation.line))
    }
}

/// A history that fits a model, split into parts that can be checked apart.
pub(super) struct Plan<'a> {
    pub history: &'a History,
    pub model: ModelKind,
    options: &'a Options,
    /// The positions of each part's operations. A part is a key, or keys that share transactions.
    parts: Vec<Vec<u32>>,
    transactions: Option<Transactions>,
}

impl<'a> Plan<'a> {
    pub fn new(history: &'a History, options: &'a Options) -> Result<Plan<'a>, Error> {
        let operations = &history.operations;
        let first = operations.first().and_then(|first| ModelKind::of(first.function));
        let mut model = options.model.or(first).unwrap_or(ModelKind::Register);
        let mut parts = vec![Vec::new(); history.keys.len()];
        for (position, operation) in (0..).zip(operations) {
            let function = operation.function;
            if options.model.is_none()
                && (model, ModelKind::of(function)) == (ModelKind::Register, Some(ModelKind::Kv))
            {
                model = ModelKind::Kv;
            }
            if !model.has(function) {
                return Err(foreign(history, operation, model));
            }
            if operation.value.pair().is_none() && function == Function::Cas {
                return Err(Error::at(operation, "the value of a cas must be [expected, new]"));
            }
            parts[operation.key as usize].push(position);
        }
        let mut plan = Plan { history, model, options, parts, transactions: None };
        match model {
            ModelKind::Register
            | ModelKind::Set
            | ModelKind::Watch
            | ModelKind::Lease
            | ModelKind::Lock => {}
            ModelKind::Kv => {
                plan.parts.iter().try_for_each(|part| appends::validate(&plan, part))?
            }
            ModelKind::Mutex => register::validate_lock(options)?,
            ModelKind::MultiRegister => {
                let (transactions, parts) = Transactions::new(history, options)?;
                (plan.transactions, plan.parts) = (Some(transactions), parts);
            }
        }
        Ok(plan)
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.parts.iter().map(Vec::len).collect()
    }

    pub fn key_count(&self) -> usize {
        self.transactions.as_ref().map_or(self.parts.len(), Transactions::register_count)
    }

    pub fn problem(&self, part: usize) -> Problem<'_> {
        let part = &self.parts[part];
        match &self.transactions {
            Some(transactions) => transactions.problem(self.history, part),
            None if self.model == ModelKind::Kv && appends::any(self, part) => {
                appends::problem(self, part)
            }
            None => register::problem(self, part),
        }
    }

    fn operation(&self, position: u32) -> &'a Operation {
        &self.history.operations[position as usize]
    }

    /// A part's key and system.
    pub fn key(&self, part: usize) -> (Key, Option<String>) {
        let values = &self.history.values;
        let id = self.history.keys[self.operation(self.parts[part][0]).key as usize];
        let key = match &self.transactions {
            Some(transactions) if id.name == Value::NULL => transactions.names(&self.parts[part]),
            _ => values.json(id.name),
        };
        (Key(key), values.name(id.system))
    }

    /// A part's name within a sentence.
    pub fn name(&self, part: usize) -> String {
        let (key, system) = self.key(part);
        let name = match key.as_json() {
            Json::Null => "the history".to_owned(),
            _ => format!("key {}", excerpt(&key.to_string())),
        };
        let first = self.history.keys[0].system;
        let is_mixed = |system: Symbol| system != first;
        match system.filter(|_| self.history.keys.iter().any(|key| is_mixed(key.system))) {
            Some(system) => format!("{name} of {}", excerpt(&system)),
            None => name,
        }
    }

    /// Whether `nil_matches_any` would excuse this operation.
    pub fn reads_nil(&self, position: u32) -> bool {
        let operation = self.operation(position);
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
        let seen = self.operation(observer);
        self.parts[part].iter().copied().filter(move |&position| {
            let failed = self.operation(position);
            matches!(failed.outcome, Outcome::Fail | Outcome::Mismatch)
                && position != observer
                && match &self.transactions {
                    Some(transactions) => transactions.supplies(position, observer),
                    None if failed.function == Function::Append => {
                        appends::supplies(self.history, failed, seen)
                    }
                    None => register::supplies(failed, seen),
                }
        })
    }
}

fn foreign(history: &History, operation: &Operation, model: ModelKind) -> Error {
    let f = describe::value(history, operation.f.value());
    let message = match ModelKind::of(operation.function) {
        Some(other) => format!(
            "f {f} belongs to the {other} model, not to {model}; \
             pass --model {other}, or split the history if it mixes both"
        ),
        None => format!(
            "no model has the f {f}; they know read, write, cas and delete (register), \
             get, put and append (kv), acquire and release (mutex), and txn (multi-register)"
        ),
    };
    Error::at(operation, message)
}
