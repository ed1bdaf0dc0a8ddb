//! A summary of a history's operations, by which a check recognises its own histories.

use crate::history::{Action, Function, History, Symbol};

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

pub(crate) struct HistoryShape {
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
        for operation in &history.operations {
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
            other_names: other_names.collect(),
        }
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
