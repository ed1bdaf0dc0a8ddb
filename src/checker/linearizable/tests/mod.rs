//! Holds each algorithm, on its own, against the definition.

mod paths;
mod rules;

use super::op::{DEAD, Kind, Machine, NEVER, Op, Problem, State};
use super::search::{self, Progress};
use crate::checker::budget::Budget;

const UNLIMITED: Budget = Budget { deadline: None, bytes: usize::MAX, work: u64::MAX };
const INIT: State = 1;

/// A string of digits in a number: appending `d` to `n` gives `10 n + d`.
struct Digits;

impl Machine for Digits {
    fn apply(&mut self, state: State, token: u32) -> Option<State> {
        Some(state.saturating_mul(10).saturating_add(token))
    }

    fn accepts(&self, ops: &[Op], order: &[u32], init: State) -> bool {
        order
            .iter()
            .try_fold(init, |state, &at| ops[at as usize].step(state, &mut Digits))
            .is_some()
    }
}

/// The definition of linearizability, executed.
fn brute_force(ops: &[Op], state: State) -> bool {
    let due = ops.iter().map(|op| op.ret).min().unwrap_or(NEVER);
    due == NEVER
        || (0..ops.len()).filter(|&at| ops[at].call <= due).any(|at| {
            let after = ops[at].step(state, &mut Digits);
            after.is_some_and(|state| brute_force(&[&ops[..at], &ops[at + 1..]].concat(), state))
        })
}

fn replays(ops: &[Op], order: &[u32]) -> bool {
    Problem { ops: ops.to_vec(), init: INIT, machine: Box::new(Digits) }.is_linearized_by(order)
}

/// The answer of the search alone, with its witness replayed.
fn searched(ops: &[Op]) -> bool {
    match search::run(ops, Some(INIT), &mut Digits, &mut { UNLIMITED }) {
        Ok(Progress::Valid(order)) => {
            assert!(replays(ops, &order), "{order:?} is no witness of {ops:#?}");
            true
        }
        Ok(Progress::Invalid(_)) => false,
        other => panic!("{other:?}"),
    }
}

/// Parses operations such as `w2 0-5, r2 1-3, c2>3 4-, m3 6-7, a5 8-9`: a write, a read, a CAS that
/// timed out, a mismatch and an append, each with its call and return.
fn history(text: &str) -> Vec<Op> {
    let parse = |item: &str| {
        let (what, when) = item.trim().split_once(' ').unwrap();
        let (call, ret) = when.split_once('-').unwrap();
        let values: Vec<State> = what[1..].split('>').map(|value| value.parse().unwrap()).collect();
        let (kind, old, new) = match &what[..1] {
            "r" => (Kind::Read, values[0], DEAD),
            "m" => (Kind::Mismatch, values[0], DEAD),
            "w" => (Kind::Write, DEAD, values[0]),
            "a" => (Kind::Append, DEAD, values[0]),
            _ => (Kind::Cas, values[0], values[1]),
        };
        Op { call: call.parse().unwrap(), ret: ret.parse().unwrap_or(NEVER), kind, old, new, id: 0 }
    };
    numbered(text.split(',').map(parse).collect())
}

fn numbered(mut ops: Vec<Op>) -> Vec<Op> {
    ops.sort_by_key(|op| op.call);
    (0..).zip(ops).map(|(id, op)| Op { id, ..op }).collect()
}
