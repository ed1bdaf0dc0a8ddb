//! A summary of a history's operations, by which a check recognises its own histories.

use crate::history::{Action, Function, History, Outcome, Symbol, Value, ValueKind};

/// How many names outside [`Function`] are remembered. No check has nearly so many, and a damaged
/// file may have a different one on every line.
const OTHER_NAMES_MAX: usize = 16;

/// What the transactions of a history look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TransactionShape {
    /// Some transaction appends to a list, or lists are read and nothing is written.
    Appends,
    /// Reads and writes in a form that only Elle and Jepsen's long-fork workload use: under another
    /// `f` than `txn`, or without calls.
    ElleRegisters,
    /// Reads and writes under the `f` `txn`, or no transactions at all.
    Plain,
}

impl TransactionShape {
    fn of(history: &History) -> TransactionShape {
        let values = &history.values;
        if values.steps.count() == 0 {
            return TransactionShape::Plain;
        }
        let mut transactions = history.operations.iter().filter(|op| op.value.steps().is_some());
        let steps = transactions.clone().filter_map(|op| op.value.steps()).flatten();
        let mut actions = steps.map(|step| values.steps.get(step).action);
        let txn = values.find(&"txn".into());
        let appends = actions.clone().any(|action| matches!(action, Action::Append(_)));
        let writes = || actions.clone().any(|action| matches!(action, Action::Write(_)));
        if appends || (!writes() && actions.any(|action| matches!(action, Action::ReadList(_)))) {
            TransactionShape::Appends
        } else if history.lacks_calls || transactions.any(|op| Some(op.f.value()) != txn) {
            TransactionShape::ElleRegisters
        } else {
            TransactionShape::Plain
        }
    }
}

/// The kinds of value that some operations have.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueKinds {
    pub has_number: bool,
    pub has_list: bool,
    pub has_map: bool,
    /// A string or a boolean.
    pub has_word: bool,
}

impl ValueKinds {
    fn note(&mut self, history: &History, value: Value) {
        match history.values.kind(value) {
            ValueKind::Null => {}
            ValueKind::Number => self.has_number = true,
            ValueKind::List => self.has_list = true,
            ValueKind::Map => self.has_map = true,
            ValueKind::Word => self.has_word = true,
        }
    }

    fn has_collection(self) -> bool {
        self.has_list || self.has_map
    }
}

pub(crate) struct HistoryShape {
    /// What the reads returned.
    pub reads: ValueKinds,
    /// What a write, a put, an append or a CAS stored.
    writes: ValueKinds,
    pub transactions: TransactionShape,
    /// The function of the first operation, unless the history is empty.
    pub first_function: Option<Function>,
    /// A bit for each [`Function`] that occurs.
    functions: u32,
    /// The `f` of the operations whose function is [`Function::Other`].
    other_names: Vec<String>,
}

impl HistoryShape {
    /// Takes one pass over the operations, which all checks share.
    pub fn of(history: &History) -> HistoryShape {
        let mut functions = 0;
        let mut other_symbols: Vec<Symbol> = Vec::new();
        let mut reads = ValueKinds::default();
        let mut writes = ValueKinds::default();
        for operation in &history.operations {
            if let Some((_, new)) = operation.value.pair() {
                writes.note(history, new);
            } else if let Some(value) = operation.value.single() {
                if operation.function.writes_its_value() {
                    writes.note(history, value);
                } else if operation.function.is_read() && operation.outcome == Outcome::Ok {
                    reads.note(history, value);
                }
            }
            functions |= bit(operation.function);
            if operation.function == Function::Other
                && other_symbols.len() < OTHER_NAMES_MAX
                && !other_symbols.contains(&operation.f)
            {
                other_symbols.push(operation.f);
            }
        }
        let other_names = other_symbols.into_iter().filter_map(|f| history.values.name(f));
        HistoryShape {
            transactions: TransactionShape::of(history),
            first_function: history.operations.first().map(|operation| operation.function),
            functions,
            reads,
            writes,
            other_names: other_names.collect(),
        }
    }

    /// Whether some operation changes a register or a key-value store.
    pub fn has_writes(&self) -> bool {
        ["write", "put", "append", "cas", "delete"].iter().any(|f| self.has(f))
    }

    /// Whether the reads return only lists or maps, although nothing writes one. Such a read sums
    /// up many writes, so the history is no register's.
    pub fn reads_collections_of_writes(&self) -> bool {
        let reads_scalar = self.reads.has_number || self.reads.has_word;
        self.reads.has_collection() && !reads_scalar && !self.writes.has_collection()
    }

    /// Whether some operation has the function that the name `f` stands for.
    pub fn has(&self, f: &str) -> bool {
        match Function::named(f.as_bytes()) {
            Function::Other => self.other_names.iter().any(|name| name == f),
            known => self.functions & bit(known) != 0,
        }
    }
}

fn bit(function: Function) -> u32 {
    1 << function as u32
}
