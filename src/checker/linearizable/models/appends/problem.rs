//! Turns the operations on a key with appends into a problem for the search.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::graph::{PrefixGraph, TextUses, Texts};
use super::machine::AppendMachine;
use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::linearizable::machine::Problem;
use crate::checker::linearizable::models::input::Input;
use crate::checker::linearizable::models::register::{self, ValueUse};
use crate::checker::linearizable::op::{DEAD, Op, OpKind};
use crate::history::{Function, History, Operation, Outcome, Value};

/// Whether any operation of the part is an append.
pub(in crate::checker::linearizable) fn any(input: &Input, part: &[u32]) -> bool {
    part.iter().any(|&position| input.operation(position).function == Function::Append)
}

/// On a key with appends, every value must be a string.
pub(in crate::checker::linearizable) fn validate(input: &Input, part: &[u32]) -> Result<(), Error> {
    if !any(input, part) {
        return Ok(());
    }
    if input.options.init.as_ref().is_some_and(|init| !init.is_string() && !init.is_null()) {
        return Err(Error::new("--init for the kv model is a JSON string, such as '\"\"'"));
    }
    let is_allowed = |value| value == Value::NULL || input.history.values.is_string(value);
    let operations = part.iter().map(|&position| input.operation(position));
    for operation in operations.filter(|operation| operation.outcome != Outcome::Fail) {
        if let Some(value) = values_of(operation).find(|&value| !is_allowed(value)) {
            let value = describe::value(input.history, value);
            let message =
                format!("{value} is not a string, as values on a key with appends must be");
            return Err(Error::at(operation, message));
        }
    }
    Ok(())
}

/// Every value that an operation expected, wrote or saw.
fn values_of(operation: &Operation) -> impl Iterator<Item = Value> {
    let pair = operation.value.pair().into_iter().flat_map(<[Value; 2]>::from);
    pair.chain(operation.value.single()).chain([operation.observed.or(Value::NULL)])
}

/// The bytes of a string. Null stands for the empty one.
fn text_of(json: Json) -> Vec<u8> {
    match json {
        Json::String(text) => text.into_bytes(),
        _ => Vec::new(),
    }
}

/// Whether what `observer` read contains what `append` would have added.
pub(in crate::checker::linearizable) fn supplies(
    history: &History,
    append: &Operation,
    observer: &Operation,
) -> bool {
    let text = |operation: &Operation| text_of(history.values.payload_json(operation.value));
    let token = text(append);
    !token.is_empty() && memchr::memmem::find(&text(observer), &token).is_some()
}

pub(in crate::checker::linearizable) fn problem<'a>(input: &Input, part: &[u32]) -> Problem<'a> {
    // The states are known only once all reads are. So at first the operations refer to texts.
    let mut texts = Texts::default();
    let (init_text, _) = texts.insert_full(text_of(input.options.init.clone().unwrap_or_default()));
    let mut uses = TextUses { written: vec![init_text as u32], ..TextUses::default() };
    let mut text_ids = FxHashMap::default();
    let text_ops = register::to_ops(input, part, |value_use, value| {
        let intern = || texts.insert_full(text_of(input.history.values.json(value))).0 as u32;
        let text = *text_ids.entry(value).or_insert_with(intern);
        match value_use {
            ValueUse::LookedFor => uses.read.push(text),
            ValueUse::Written => uses.written.push(text),
            ValueUse::Appended => uses.appended.push(text),
        }
        text
    });

    let (graph, state_of_text) = PrefixGraph::new(&texts, uses);
    let with_states = |op: &Op| {
        let is_blind = matches!(op.kind, OpKind::Write | OpKind::Append);
        let old = if is_blind { DEAD } else { state_of_text[op.old as usize] };
        // An append keeps its text, as the token by which the machine knows it.
        let new = if op.kind == OpKind::Append {
            op.new
        } else {
            op.makes().map_or(DEAD, |text| state_of_text[text as usize])
        };
        Op { old, new, ..*op }
    };
    let ops = text_ops.iter().map(with_states).collect();
    let machine = AppendMachine { graph, texts, text_ops, init_text };
    Problem { ops, init: state_of_text[init_text], machine: Box::new(machine) }
}
