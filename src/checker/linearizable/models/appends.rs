//! Keys that are appended to.
//!
//! Only the prefixes of what was read can matter, so those are the states, and every other string
//! is the one dead state. The appends are the edges of a graph between them.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::Value as Json;

use super::input::Input;
use super::register;
use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::linearizable::op::{DEAD, Kind, Machine, Op, Problem, State};
use crate::history::{Function, History, Operation, Outcome, Value};

pub(super) fn any(input: &Input, part: &[u32]) -> bool {
    part.iter().any(|&position| input.operation(position).function == Function::Append)
}

/// On a key with appends, every value must be a string.
pub(super) fn validate(input: &Input, part: &[u32]) -> Result<(), Error> {
    if !any(input, part) {
        return Ok(());
    }
    if input.options.init.as_ref().is_some_and(|init| !init.is_string() && !init.is_null()) {
        return Err(Error::new("--init for the kv model is a JSON string, such as '\"\"'"));
    }
    for operation in part.iter().map(|&position| input.operation(position)) {
        let pair = operation.value.pair().into_iter().flat_map(<[Value; 2]>::from);
        let mut values =
            pair.chain(operation.value.single()).chain([operation.observed.or(Value::NULL)]);
        if operation.outcome != Outcome::Fail
            && let Some(value) =
                values.find(|&v| v != Value::NULL && !input.history.values.is_string(v))
        {
            let value = describe::value(input.history, value);
            let message =
                format!("{value} is not a string, as values on a key with appends must be");
            return Err(Error::at(operation, message));
        }
    }
    Ok(())
}

fn bytes(json: Json) -> Vec<u8> {
    match json {
        Json::String(text) => text.into_bytes(),
        _ => Vec::new(),
    }
}

/// Whether what `observer` read contains what `append` would have added.
pub(super) fn supplies(history: &History, append: &Operation, observer: &Operation) -> bool {
    let text = |operation: &Operation| bytes(history.values.payload_json(operation.value));
    let token = text(append);
    !token.is_empty() && memchr::memmem::find(&text(observer), &token).is_some()
}

type Texts = IndexSet<Vec<u8>, FxBuildHasher>;

pub(super) fn problem<'a>(input: &Input, part: &[u32]) -> Problem<'a> {
    // At first the operations refer to texts. They are kept in that form for the replay.
    let mut texts = Texts::default();
    let init_text = texts.insert_full(bytes(input.options.init.clone().unwrap_or_default())).0;
    let mut uses = Uses { written: vec![init_text as u32], ..Uses::default() };
    let mut numbers = FxHashMap::default();
    let spelled = register::lower(input, part, |usage, value| {
        let intern = || texts.insert_full(bytes(input.history.values.json(value))).0 as u32;
        let text = *numbers.entry(value).or_insert_with(intern);
        match usage {
            Kind::Read => uses.read.push(text),
            Kind::Write => uses.written.push(text),
            _ => uses.appended.push(text),
        }
        text
    });
    let (graph, states) = Graph::new(&texts, uses);
    let restate = |op: &Op| {
        let old = if matches!(op.kind, Kind::Write | Kind::Append) {
            DEAD
        } else {
            states[op.old as usize]
        };
        let new = match op.kind {
            Kind::Append => op.new,
            _ => op.makes().map_or(DEAD, |text| states[text as usize]),
        };
        Op { old, new, ..*op }
    };
    let ops = spelled.iter().map(restate).collect();
    let machine = Appends { graph, texts, spelled, init_text };
    Problem { ops, init: states[init_text], machine: Box::new(machine) }
}

/// The numbers of the texts that are used in each way.
#[derive(Default)]
struct Uses {
    read: Vec<u32>,
    written: Vec<u32>,
    appended: Vec<u32>,
}

#[derive(Default)]
struct Graph {
    edges: FxHashMap<(State, u32), State>,
    /// For each state, the states and tokens that lead to it.
    sources: Vec<Vec<(State, u32)>>,
}

impl Graph {
    /// The graph, and the state of each text.
    fn new(texts: &Texts, mut uses: Uses) -> (Graph, Vec<State>) {
        let (written, appended) =
            (Pieces::new(texts, &uses.written), Pieces::new(texts, &uses.appended));
        let longest = appended.lengths.last().copied().unwrap_or(0);
        let mut graph = Graph { sources: vec![Vec::new()], ..Graph::default() };
        let mut states = vec![DEAD; texts.len()];
        // In sorted order, each read shares the states of its common prefix with the one before.
        uses.read.sort_unstable();
        uses.read.dedup();
        uses.read.sort_unstable_by_key(|&text| &texts[text as usize]);
        let (mut path, mut previous) = (Vec::new(), &[][..]);
        for &read in &uses.read {
            let text = &texts[read as usize][..];
            let known =
                path.len().min(1 + text.iter().zip(previous).take_while(|(a, b)| a == b).count());
            path.truncate(known);
            path.resize(text.len() + 1, DEAD);
            for (length, put) in written.at_start_of(text).filter(|piece| piece.0 >= known) {
                states[put as usize] = graph.state(&mut path[length]);
            }
            for start in known.saturating_sub(longest)..text.len() {
                if path[start] == DEAD {
                    continue;
                }
                for (length, token) in appended.at_start_of(&text[start..]) {
                    if length > 0 && start + length >= known {
                        let to = graph.state(&mut path[start + length]);
                        graph.edges.insert((path[start], token), to);
                        graph.sources[to as usize].push((path[start], token));
                    }
                }
            }
            states[read as usize] = graph.state(&mut path[text.len()]);
            previous = text;
        }
        (graph, states)
    }

    /// The states and tokens by which the appends among `ops` lead to a state that `ops` look for.
    fn leading_to(&self, ops: &[Op]) -> (IndexSet<State, FxBuildHasher>, FxHashSet<u32>) {
        let appends = ops.iter().filter(|op| op.kind == Kind::Append);
        let available: FxHashSet<_> = appends.map(|op| op.new).collect();
        let mut states: IndexSet<_, _> =
            ops.iter().map(|op| op.old).filter(|&old| old != DEAD).collect();
        let (mut tokens, mut next) = (FxHashSet::default(), 0);
        while let Some(&state) = states.get_index(next) {
            for &(from, token) in &self.sources[state as usize] {
                if available.contains(&token) {
                    states.insert(from);
                    tokens.insert(token);
                }
            }
            next += 1;
        }
        (states, tokens)
    }

    /// The state of a prefix, which gets one if it has none.
    fn state(&mut self, prefix: &mut State) -> State {
        if *prefix == DEAD {
            *prefix = self.sources.len() as State;
            self.sources.push(Vec::new());
        }
        *prefix
    }
}

/// Texts to be recognised inside others.
struct Pieces<'a> {
    numbers: FxHashMap<&'a [u8], u32>,
    lengths: Vec<usize>,
}

impl<'a> Pieces<'a> {
    fn new(texts: &'a Texts, chosen: &[u32]) -> Pieces<'a> {
        let numbers: FxHashMap<_, _> =
            chosen.iter().map(|&n| (&texts[n as usize][..], n)).collect();
        let mut lengths: Vec<_> = numbers.keys().map(|text| text.len()).collect();
        lengths.sort_unstable();
        lengths.dedup();
        Pieces { numbers, lengths }
    }

    /// The length and number of each piece that `text` starts with.
    fn at_start_of(&self, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        let prefixes = self.lengths.iter().map_while(|&length| text.get(..length));
        prefixes.filter_map(|prefix| Some((prefix.len(), *self.numbers.get(prefix)?)))
    }
}

struct Appends {
    graph: Graph,
    texts: Texts,
    /// The problem's operations with the numbers of texts in place of states.
    spelled: Vec<Op>,
    init_text: usize,
}

impl Machine for Appends {
    fn apply(&mut self, state: State, token: u32) -> Option<State> {
        if self.texts[token as usize].is_empty() {
            return Some(state);
        }
        Some(self.graph.edges.get(&(state, token)).copied().unwrap_or(DEAD))
    }

    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<State>> {
        Some(self.graph.leading_to(ops).0.into_iter().chain([DEAD]).collect())
    }

    /// A put or an append that leads to no read only spoils the string until the next put. That
    /// helps nothing but a mismatch.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        if ops.iter().all(|op| op.kind != Kind::Mismatch) {
            let (states, tokens) = self.graph.leading_to(ops);
            ops.retain(|op| match op.kind {
                Kind::Write => op.is_completed() || states.contains(&op.new),
                Kind::Append => op.is_completed() || tokens.contains(&op.new),
                _ => true,
            });
        }
    }

    /// If each read can have come about in only one way, an append that was seen is a CAS from the
    /// state before it. One that was not can be followed by no read until the next put, and so
    /// behaves like a write that nobody reads.
    fn simplify(&self, ops: &[Op], init: State) -> Option<Vec<Op>> {
        let mut appenders = FxHashMap::<u32, Vec<usize>>::default();
        let mut puts = vec![0u32; self.graph.sources.len()];
        puts[init as usize] = 1;
        for (at, op) in ops.iter().enumerate() {
            match op.kind {
                Kind::Read => {}
                Kind::Write => puts[op.new as usize] += 1,
                Kind::Append if !self.texts[op.new as usize].is_empty() => {
                    appenders.entry(op.new).or_default().push(at);
                }
                _ => return None,
            }
        }
        let mut plain = ops.to_vec();
        let mut is_seen = vec![false; puts.len()];
        for mut state in ops.iter().filter_map(Op::needs) {
            while !std::mem::replace(&mut is_seen[state as usize], true) {
                let mut ways =
                    self.graph.sources[state as usize].iter().flat_map(|&(from, token)| {
                        appenders.get(&token).into_iter().flatten().map(move |&at| (from, at))
                    });
                match (puts[state as usize], ways.next(), ways.next()) {
                    (0 | 1, None, _) => break,
                    // An append that two states need can make only one. The other is left without
                    // a writer, which is the violation that it is.
                    (0, Some((from, at)), None) => {
                        plain[at] = Op { kind: Kind::Cas, old: from, new: state, ..ops[at] };
                        state = from;
                    }
                    _ => return None,
                }
            }
        }
        for (fresh, op) in (puts.len() as State..).zip(&mut plain) {
            if op.kind == Kind::Append || (op.kind == Kind::Write && !is_seen[op.new as usize]) {
                (op.kind, op.new) = (Kind::Write, fresh);
            }
        }
        Some(plain)
    }

    fn accepts(&self, _: &[Op], order: &[u32], _: State) -> bool {
        let mut value = self.texts[self.init_text].clone();
        order.iter().map(|&at| &self.spelled[at as usize]).all(|op| {
            let (old, new) = (&self.texts[op.old as usize], &self.texts[op.new as usize]);
            let is_legal = match op.kind {
                Kind::Read | Kind::Cas => value == *old,
                Kind::Mismatch => value != *old,
                _ => true,
            };
            match op.kind {
                Kind::Write | Kind::Cas => value.clone_from(new),
                Kind::Append => value.extend(new),
                _ => {}
            }
            is_legal
        })
    }
}
