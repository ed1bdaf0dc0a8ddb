//! The steps of transactions, which Jepsen calls micro-operations, in one flat array.
//!
//! Each read of a list returns all of it, so a file repeats the same elements again and again. The
//! elements are kept once for each key, and a read is kept as a length.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value as Json;

use super::value::{Payload, Symbol, Value};

/// How many of a key's sequences a read is compared with before it gets one of its own. A correct
/// store needs one, and a store with a split brain one for each side.
const SEQUENCES_TRIED_MAX: usize = 8;

/// One `[f, key, value]` of a transaction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Step {
    /// The function as the history spells it.
    pub f: Symbol,
    /// The number of the key, in the order in which keys first occur.
    pub key: u32,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    /// A read that returned anything but a list. Before its transaction completes, that is null.
    Read(Value),
    ReadList(List),
    Write(Value),
    Append(Value),
}

/// A list that was read: the first `length` elements of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct List {
    sequence: u32,
    length: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StepKind {
    Read,
    Write,
    Append,
}

impl StepKind {
    #[inline]
    pub fn named(name: &[u8]) -> Option<StepKind> {
        match name {
            b"r" | b"read" | b"get" => Some(StepKind::Read),
            b"w" | b"write" | b"put" => Some(StepKind::Write),
            b"append" => Some(StepKind::Append),
            _ => None,
        }
    }

    pub fn with(self, value: Value) -> Action {
        match self {
            StepKind::Read => Action::Read(value),
            StepKind::Write => Action::Write(value),
            StepKind::Append => Action::Append(value),
        }
    }
}

/// A step whose parts are still JSON.
pub(super) struct StepJson<'a> {
    pub kind: StepKind,
    pub f: &'a Json,
    pub key: &'a Json,
    pub value: &'a Json,
}

/// The steps that `json` lists, unless it is anything but a list of `[f, key, value]`.
pub(super) fn parse(json: &Json) -> Option<Vec<StepJson<'_>>> {
    json.as_array()?.iter().map(parse_step).collect()
}

fn parse_step(json: &Json) -> Option<StepJson<'_>> {
    let [f, key, value] = &json.as_array()?[..] else { return None };
    let name = f.as_str()?.trim().trim_start_matches(':').to_ascii_lowercase();
    Some(StepJson { kind: StepKind::named(name.as_bytes())?, f, key, value })
}

/// The steps of all transactions of one history.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    steps: Vec<Step>,
    key_names: IndexSet<Value, FxBuildHasher>,
    /// For each key, the sequence that was made last.
    newest_sequences: Vec<Option<u32>>,
    sequences: Vec<Sequence>,
}

/// The longest of some lists that were read from one key, of which the others are prefixes.
#[derive(Clone, Debug)]
struct Sequence {
    elements: Vec<Value>,
    /// The sequence of the same key that was made before this one.
    older: Option<u32>,
}

impl Steps {
    pub fn count(&self) -> u32 {
        self.steps.len() as u32
    }

    #[inline]
    pub fn get(&self, step: u32) -> &Step {
        &self.steps[step as usize]
    }

    pub fn key_count(&self) -> usize {
        self.key_names.len()
    }

    pub fn key_name(&self, key: u32) -> Value {
        self.key_names[key as usize]
    }

    #[inline]
    pub fn elements(&self, list: List) -> &[Value] {
        &self.sequences[list.sequence as usize].elements[..list.length as usize]
    }

    #[inline]
    pub(super) fn push(&mut self, f: Symbol, key: Value, action: Action) {
        let key = self.key_number(key);
        self.steps.push(Step { f, key, action });
    }

    #[inline]
    pub(super) fn push_list_read(&mut self, f: Symbol, key: Value, elements: &[Value]) {
        let key = self.key_number(key);
        let sequence = self.sequence_for(key, elements);
        let list = List { sequence, length: elements.len() as u32 };
        self.steps.push(Step { f, key, action: Action::ReadList(list) });
    }

    #[inline]
    fn key_number(&mut self, name: Value) -> u32 {
        let (key, is_new) = self.key_names.insert_full(name);
        if is_new {
            self.newest_sequences.push(None);
        }
        key as u32
    }

    /// A sequence of `key` that starts with `elements`, which is extended or made if need be.
    fn sequence_for(&mut self, key: u32, elements: &[Value]) -> u32 {
        let newest = self.newest_sequences[key as usize];
        let mut candidate = newest;
        for _ in 0..SEQUENCES_TRIED_MAX {
            let Some(number) = candidate else { break };
            let sequence = &mut self.sequences[number as usize];
            let shared = sequence.elements.len().min(elements.len());
            if sequence.elements[..shared] == elements[..shared] {
                sequence.elements.extend_from_slice(&elements[shared..]);
                return number;
            }
            candidate = sequence.older;
        }
        let number = self.sequences.len() as u32;
        self.sequences.push(Sequence { elements: elements.to_vec(), older: newest });
        self.newest_sequences[key as usize] = Some(number);
        number
    }

    /// Forgets the steps of `latest`, if it has any. No steps may have been pushed after them.
    #[inline]
    pub(super) fn discard(&mut self, latest: Payload) {
        if let Some(steps) = latest.steps() {
            self.truncate(steps.start);
        }
    }

    #[inline]
    pub(super) fn truncate(&mut self, count: u32) {
        self.steps.truncate(count as usize);
    }

    /// Moves the steps of a completion into the place of its call's, where they fit, and returns
    /// where they now are. No steps may have been pushed after those of `completion`.
    #[inline]
    pub(super) fn replace(&mut self, call: Payload, completion: Payload) -> Payload {
        match (call.steps(), completion.steps()) {
            (Some(old), Some(new)) if old.len() == new.len() => {
                self.steps.copy_within(new.start as usize..new.end as usize, old.start as usize);
                self.discard(completion);
                call
            }
            _ => completion,
        }
    }
}
