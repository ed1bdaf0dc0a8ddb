//! The transactions of a history, parsed and grouped by the registers that they share.

use indexmap::IndexSet;
use petgraph::unionfind::UnionFind;
use serde_json::Value as Json;

use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::options::Options;
use crate::history::{Function, History, Operation, Outcome, Value, Values, word};

/// One read or write within a transaction.
#[derive(Clone, Copy)]
pub(in crate::checker::linearizable) struct Access {
    pub is_write: bool,
    pub register: u32,
    pub value: Value,
}

struct Register {
    name: Json,
    init: Value,
}

pub(in crate::checker::linearizable) struct Transactions {
    /// The accesses of each operation of the history, without the reads that show nothing.
    accesses: Vec<Vec<Access>>,
    registers: Vec<Register>,
}

impl Transactions {
    pub fn new(history: &History, options: &Options) -> Result<Transactions, Error> {
        let initial_values = match &options.init {
            None | Some(Json::Null) => &serde_json::Map::new(),
            Some(Json::Object(init)) => init,
            Some(_) => {
                return Err(Error::new("--init for multi-register is a map, such as {\"x\":0}"));
            }
        };
        let mut values = Values::default();
        // A register is known by its operation's key and by its name within the transaction.
        let mut register_keys = IndexSet::<(u32, Value)>::new();
        let mut accesses = Vec::with_capacity(history.operations.len());
        for operation in &history.operations {
            let mut own_accesses = Vec::new();
            for RecordedStep { is_write, name, value } in parse_steps(history, operation)? {
                let (register, _) =
                    register_keys.insert_full((operation.key, values.intern(&name)));
                let is_excused = options.nil_matches_any && value.is_null();
                if is_write || (operation.outcome == Outcome::Ok && !is_excused) {
                    let value = values.intern(&value);
                    own_accesses.push(Access { is_write, register: register as u32, value });
                }
            }
            accesses.push(own_accesses);
        }
        let registers = register_keys.into_iter().map(|(_, name)| {
            let init = initial_values.get(&values.label(name)).unwrap_or(&Json::Null);
            Register { name: values.json(name), init: values.intern(init) }
        });
        Ok(Transactions { accesses, registers: registers.collect() })
    }

    /// The positions of the operations, in groups that share no register with one another. The
    /// groups are in the order in which the history first names one of their registers.
    pub fn parts(&self) -> Vec<Vec<u32>> {
        let mut linked = UnionFind::<u32>::new(self.registers.len());
        for pair in self.accesses.iter().flat_map(|accesses| accesses.windows(2)) {
            linked.union(pair[0].register, pair[1].register);
        }
        let mut groups = IndexSet::new();
        let labels = linked.into_labeling().into_iter();
        let part_of_register: Vec<usize> =
            labels.map(|label| groups.insert_full(label).0).collect();

        let mut parts = vec![Vec::new(); groups.len()];
        for (position, accesses) in (0..).zip(&self.accesses) {
            if let Some(first) = accesses.first() {
                parts[part_of_register[first.register as usize]].push(position);
            }
        }
        parts.retain(|part| !part.is_empty());
        parts
    }

    pub fn register_count(&self) -> usize {
        self.registers.len()
    }

    pub fn initial_value(&self, register: u32) -> Value {
        self.registers[register as usize].init
    }

    /// The accesses of the operation at `position` in the history.
    pub fn accesses(&self, position: u32) -> &Vec<Access> {
        &self.accesses[position as usize]
    }

    /// The name of a part's register, or a list if it has several.
    pub fn names(&self, part: &[u32]) -> Json {
        let accesses = part.iter().flat_map(|&position| self.accesses(position));
        let mut registers: IndexSet<_> = accesses.map(|access| access.register).collect();
        registers.sort_unstable();
        let name = |&register: &u32| self.registers[register as usize].name.clone();
        if registers.len() == 1 {
            name(&registers[0])
        } else {
            registers.iter().map(name).collect()
        }
    }

    pub fn reads_nil(&self, position: u32) -> bool {
        self.accesses(position).iter().any(|access| !access.is_write && access.value == Value::NULL)
    }

    /// Whether `writer` is the only transaction to write a value that `observer` read.
    pub fn supplies(&self, writer: u32, observer: u32) -> bool {
        let mut reads = self.accesses(observer).iter().filter(|access| !access.is_write);
        reads.any(|read| {
            let writes_it = |accesses: &&Vec<Access>| {
                let mut writes = accesses.iter().filter(|access| access.is_write);
                writes.any(|write| write.register == read.register && write.value == read.value)
            };
            writes_it(&self.accesses(writer))
                && self.accesses.iter().filter(writes_it).nth(1).is_none()
        })
    }
}

/// One step of a transaction as the history spells it: `[f, name, value]`.
struct RecordedStep {
    is_write: bool,
    name: Json,
    value: Json,
}

impl RecordedStep {
    fn parse(step: &Json) -> Option<RecordedStep> {
        let [f, name, value] = &step.as_array()?[..] else { return None };
        let function = Function::named(word(f)?.as_bytes());
        let is_write = matches!(function, Function::Write | Function::Put);
        if !is_write && !function.is_read() {
            return None;
        }
        Some(RecordedStep { is_write, name: name.clone(), value: value.clone() })
    }
}

fn parse_steps(history: &History, operation: &Operation) -> Result<Vec<RecordedStep>, Error> {
    let json = history.values.payload_json(operation.value);
    let steps = json.as_array().and_then(|steps| steps.iter().map(RecordedStep::parse).collect());
    steps.ok_or_else(|| {
        let message = format!(
            "the value of a txn is a list of [\"read\" or \"write\", key, value], not {}",
            describe::json(&json)
        );
        Error::at(operation, message)
    })
}
