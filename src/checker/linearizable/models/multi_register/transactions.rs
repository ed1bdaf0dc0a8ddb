//! Registers that are read and written together, in transactions.

use std::hash::{BuildHasher, Hash, Hasher};

use imbl::OrdMap;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value as Json;

use super::shortcuts::Informed;
use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::linearizable::custom::{self, Model};
use crate::checker::linearizable::op::{NEVER, Problem};
use crate::checker::options::Options;
use crate::history::{Function, History, Operation, Outcome, Value, Values, word};

/// One read or write within a transaction.
#[derive(Clone, Copy)]
pub(in crate::checker::linearizable) struct Access {
    pub is_write: bool,
    pub register: u32,
    pub value: Value,
}

/// The transactions of a history, which are also the model that gives them meaning.
pub(in crate::checker::linearizable) struct Transactions {
    /// The accesses of each operation of the history.
    pub accesses: Vec<Vec<Access>>,
    /// The name and the initial value of each register.
    pub registers: Vec<(Json, Value)>,
}

impl Transactions {
    pub fn new(history: &History, options: &Options) -> Result<Transactions, Error> {
        let init = match &options.init {
            None | Some(Json::Null) => &serde_json::Map::new(),
            Some(Json::Object(init)) => init,
            _ => return Err(Error::new("--init for multi-register is a map, such as {\"x\":0}")),
        };
        let mut values = Values::default();
        let mut registers = IndexSet::<(u32, Value)>::new();
        let mut accesses = Vec::with_capacity(history.operations.len());
        for operation in &history.operations {
            let mut own = Vec::new();
            for (is_write, name, value) in parse(history, operation)? {
                let register =
                    registers.insert_full((operation.key, values.intern(&name))).0 as u32;
                let is_excused = options.nil_matches_any && value.is_null();
                if is_write || (operation.outcome == Outcome::Ok && !is_excused) {
                    own.push(Access { is_write, register, value: values.intern(&value) });
                }
            }
            accesses.push(own);
        }
        let registers = registers.into_iter().map(|(_, name)| {
            let value = init.get(&values.label(name)).unwrap_or(&Json::Null);
            (values.json(name), values.intern(value))
        });
        Ok(Transactions { accesses, registers: registers.collect() })
    }

    pub fn parts(&self) -> Vec<Vec<u32>> {
        let mut leaders: Vec<_> = (0..self.registers.len() as u32).collect();
        for pair in self.accesses.iter().flat_map(|accesses| accesses.windows(2)) {
            let [a, b] = [pair[0], pair[1]].map(|access| leader(&mut leaders, access.register));
            leaders[a.max(b) as usize] = a.min(b);
        }
        let mut parts = vec![Vec::new(); leaders.len()];
        for (position, accesses) in (0..).zip(&self.accesses) {
            if let Some(first) = accesses.first() {
                parts[leader(&mut leaders, first.register) as usize].push(position);
            }
        }
        parts.retain(|part| !part.is_empty());
        parts
    }

    pub fn register_count(&self) -> usize {
        self.registers.len()
    }

    pub fn problem(&self, history: &History, part: &[u32]) -> Problem<'_> {
        let timed = part.iter().filter_map(|&id| {
            let operation = &history.operations[id as usize];
            let ret = match operation.outcome {
                Outcome::Ok => operation.ret,
                Outcome::Info => NEVER,
                Outcome::Fail | Outcome::Mismatch => return None,
            };
            Some((id, operation.call, ret, &self.accesses[id as usize]))
        });
        let Problem { ops, init, machine } = custom::problem(self, timed);
        Problem { ops, init, machine: Box::new(Informed { transactions: self, machine }) }
    }

    /// The name of a part's register, or a list if it has several.
    pub fn names(&self, part: &[u32]) -> Json {
        let accesses = part.iter().flat_map(|&position| &self.accesses[position as usize]);
        let mut registers: IndexSet<_> = accesses.map(|access| access.register).collect();
        registers.sort_unstable();
        let name = |&register: &u32| self.registers[register as usize].0.clone();
        if registers.len() == 1 {
            name(&registers[0])
        } else {
            registers.iter().map(name).collect()
        }
    }

    pub fn reads_nil(&self, position: u32) -> bool {
        let mut accesses = self.accesses[position as usize].iter();
        accesses.any(|access| !access.is_write && access.value == Value::NULL)
    }

    /// Whether `writer` alone writes a value that `observer` read.
    pub fn supplies(&self, writer: u32, observer: u32) -> bool {
        let reads = self.accesses[observer as usize].iter().filter(|access| !access.is_write);
        let writes = |accesses: &Vec<Access>, read: &Access| {
            accesses
                .iter()
                .any(|a| a.is_write && (a.register, a.value) == (read.register, read.value))
        };
        let mut supplied = reads.filter(|read| writes(&self.accesses[writer as usize], read));
        supplied
            .any(|read| self.accesses.iter().filter(|other| writes(other, read)).nth(1).is_none())
    }
}

fn leader(leaders: &mut [u32], mut register: u32) -> u32 {
    while leaders[register as usize] != register {
        leaders[register as usize] = leaders[leaders[register as usize] as usize];
        register = leaders[register as usize];
    }
    register
}

/// Each step of a transaction: whether it writes, its key and its value.
fn parse(history: &History, operation: &Operation) -> Result<Vec<(bool, Json, Json)>, Error> {
    let json = history.values.payload_json(operation.value);
    let step = |step: &Json| {
        let [f, key, value] = &step.as_array()?[..] else { return None };
        let function = Function::named(word(f)?.as_bytes());
        let is_write = matches!(function, Function::Write | Function::Put);
        (is_write || function.is_read()).then(|| (is_write, key.clone(), value.clone()))
    };
    json.as_array().and_then(|steps| steps.iter().map(step).collect()).ok_or_else(|| {
        let message = format!(
            "the value of a txn is a list of [\"read\" or \"write\", key, value], not {}",
            describe::json(&json)
        );
        Error::at(operation, message)
    })
}

/// The registers that have been written. Versions share all that they have in common.
#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::checker::linearizable) struct Store {
    /// The sum of the entries' hashes, so that hashing a store does not walk it.
    digest: u64,
    /// Whether a register that has not been written may hold anything.
    is_open: bool,
    written: OrdMap<u32, Value>,
}

impl Hash for Store {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl Store {
    fn write(&mut self, register: u32, value: Value) {
        // Squaring keeps different entries from cancelling out under a linear hash.
        let hash = |value| FxBuildHasher.hash_one((register, value)).wrapping_pow(2);
        if self.written.get(&register) != Some(&value) {
            let old = self.written.insert(register, value).map_or(0, hash);
            self.digest = self.digest.wrapping_sub(old).wrapping_add(hash(value));
        }
    }
}

impl Model for Transactions {
    type State = Store;
    type Op = Vec<Access>;

    fn init(&self) -> Store {
        Store::default()
    }

    fn step(&self, store: &Store, accesses: &Vec<Access>) -> Option<Store> {
        let mut store = store.clone();
        for &Access { is_write, register, value } in accesses {
            if is_write {
                store.write(register, value);
                continue;
            }
            let unwritten = if store.is_open { value } else { self.registers[register as usize].1 };
            if *store.written.get(&register).unwrap_or(&unwritten) != value {
                return None;
            }
        }
        Some(store)
    }

    fn is_read_only(&self, accesses: &Vec<Access>) -> bool {
        accesses.iter().all(|access| !access.is_write)
    }

    fn any_state(&self) -> Option<Store> {
        Some(Store { is_open: true, ..Store::default() })
    }

    /// A write copies one node on each level of the tree.
    fn heap_bytes(&self, store: &Store) -> usize {
        512 * (1 + store.written.len().max(1).ilog(8) as usize)
    }
}
