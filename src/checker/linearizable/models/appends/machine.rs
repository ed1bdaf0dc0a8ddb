//! The machine of a key with appends, with the shortcuts that the prefix graph allows.

use rustc_hash::FxHashMap;

use super::graph::{PrefixGraph, Texts};
use crate::checker::linearizable::machine::Machine;
use crate::checker::linearizable::op::{DEAD, Op, OpKind, StateId};

pub(super) struct AppendMachine {
    pub graph: PrefixGraph,
    pub texts: Texts,
    /// The problem's operations with the ids of texts in place of states, for the replay.
    pub text_ops: Vec<Op>,
    pub init_text: usize,
}

impl Machine for AppendMachine {
    fn apply(&mut self, state: StateId, token: u32) -> Option<StateId> {
        if self.texts[token as usize].is_empty() {
            return Some(state);
        }
        Some(self.graph.after_append(state, token))
    }

    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<StateId>> {
        Some(self.graph.ancestry(ops).states.into_iter().chain([DEAD]).collect())
    }

    /// A timed-out put or append that leads to no read is dropped, because it could only spoil the
    /// string until the next put. Spoiling the string can explain a mismatch, though.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        if ops.iter().any(|op| op.kind == OpKind::Mismatch) {
            return;
        }
        let ancestry = self.graph.ancestry(ops);
        let leads_to_no_read = |op: &Op| {
            (op.kind == OpKind::Write && !ancestry.states.contains(&op.new))
                || (op.kind == OpKind::Append && !ancestry.tokens.contains(&op.new))
        };
        ops.retain(|op| op.is_completed() || !leads_to_no_read(op));
    }

    /// If each read can have come about in only one way, an append that was seen is a CAS from the
    /// state before it. An append that was not seen can be followed by no read until the next put,
    /// and so behaves like a write that nobody reads.
    fn simplify(&self, ops: &[Op], init: StateId) -> Option<Vec<Op>> {
        let state_count = self.graph.state_count();
        let mut appends_of_token = FxHashMap::<u32, Vec<usize>>::default();
        let mut puts_of_state = vec![0u32; state_count];
        puts_of_state[init as usize] = 1;
        for (at, op) in ops.iter().enumerate() {
            match op.kind {
                OpKind::Read => {}
                OpKind::Write => puts_of_state[op.new as usize] += 1,
                OpKind::Append if self.texts[op.new as usize].is_empty() => return None,
                OpKind::Append => appends_of_token.entry(op.new).or_default().push(at),
                OpKind::Mismatch | OpKind::Cas | OpKind::Query | OpKind::Update => return None,
            }
        }

        let mut plain = ops.to_vec();
        let mut is_seen = vec![false; state_count];
        for mut state in ops.iter().filter_map(Op::needs) {
            while !is_seen[state as usize] {
                is_seen[state as usize] = true;
                let mut appends_to_here =
                    self.graph.sources_of(state).iter().flat_map(|&(from, token)| {
                        appends_of_token
                            .get(&token)
                            .into_iter()
                            .flatten()
                            .map(move |&at| (from, at))
                    });
                match (
                    puts_of_state[state as usize],
                    appends_to_here.next(),
                    appends_to_here.next(),
                ) {
                    (0 | 1, None, _) => break,
                    // If two states need the same append, the later overwrites the earlier here.
                    // That leaves one state without a writer, which is a true violation.
                    (0, Some((from, at)), None) => {
                        plain[at] = Op { kind: OpKind::Cas, old: from, new: state, ..ops[at] };
                        state = from;
                    }
                    // The state can have come about in several ways.
                    _ => return None,
                }
            }
        }
        // Each operation that nobody saw writes a value of its own, so that all values are unique.
        for (unique_value, op) in (state_count as StateId..).zip(&mut plain) {
            if op.kind == OpKind::Append || (op.kind == OpKind::Write && !is_seen[op.new as usize])
            {
                op.kind = OpKind::Write;
                op.new = unique_value;
            }
        }
        Some(plain)
    }

    /// Replays the order on the real strings, without the graph.
    fn accepts(&self, _: &[Op], order: &[u32], _: StateId) -> bool {
        let mut value = self.texts[self.init_text].clone();
        for &at in order {
            let op = &self.text_ops[at as usize];
            let old = &self.texts[op.old as usize];
            let new = &self.texts[op.new as usize];
            match op.kind {
                OpKind::Read | OpKind::Cas if value != *old => return false,
                OpKind::Mismatch if value == *old => return false,
                OpKind::Read | OpKind::Mismatch => {}
                OpKind::Write | OpKind::Cas => value.clone_from(new),
                OpKind::Append => value.extend(new),
                // Only a model of the user's own has these kinds.
                OpKind::Query | OpKind::Update => return false,
            }
        }
        true
    }
}
