//! Brute force, and the other helpers that the tests share.

use crate::checker::budget::Budget;
use crate::checker::linearizable::machine::{Machine, Problem};
use crate::checker::linearizable::op::{DEAD, NEVER, Op, OpKind, StateId};
use crate::checker::linearizable::search::{self, SearchProgress};

pub(super) const UNLIMITED: Budget = Budget { deadline: None, bytes: usize::MAX, work: u64::MAX };
pub(super) const INIT: StateId = 1;

/// A string of digits in a number: appending `d` to `n` gives `10 n + d`.
pub(super) struct Digits;

impl Machine for Digits {
    fn apply(&mut self, state: StateId, token: u32) -> Option<StateId> {
        Some(state.saturating_mul(10).saturating_add(token))
    }

    fn accepts(&self, ops: &[Op], order: &[u32], init: StateId) -> bool {
        let step = |state, &at: &u32| ops[at as usize].step(state, &mut Digits);
        order.iter().try_fold(init, step).is_some()
    }
}

/// The definition of linearizability, executed: tries as the next every operation that was called
/// before any other has returned.
pub(super) fn brute_force(ops: &[Op], state: StateId) -> bool {
    let first_return = ops.iter().map(|op| op.ret).min().unwrap_or(NEVER);
    if first_return == NEVER {
        return true;
    }
    (0..ops.len()).filter(|&at| ops[at].call <= first_return).any(|at| {
        let after = ops[at].step(state, &mut Digits);
        after.is_some_and(|state| brute_force(&[&ops[..at], &ops[at + 1..]].concat(), state))
    })
}

pub(super) fn replays(ops: &[Op], order: &[u32]) -> bool {
    Problem { ops: ops.to_vec(), init: INIT, machine: Box::new(Digits) }.is_linearized_by(order)
}

/// The answer of the search alone, with its witness replayed.
pub(super) fn search_accepts(ops: &[Op]) -> bool {
    match search::run(ops, Some(INIT), &mut Digits, &mut { UNLIMITED }) {
        Ok(SearchProgress::Valid(order)) => {
            assert!(replays(ops, &order), "{order:?} is no witness of {ops:#?}");
            true
        }
        Ok(SearchProgress::Invalid(_)) => false,
        other => panic!("{other:?}"),
    }
}

/// Parses operations such as `w2 0-5, r2 1-3, c2>3 4-, m3 6-7, a5 8-9`: a write, a read, a CAS that
/// timed out, a mismatch and an append, each with its call and return.
pub(super) fn history(text: &str) -> Vec<Op> {
    let parse = |item: &str| {
        let (what, when) = item.trim().split_once(' ').unwrap();
        let (call, ret) = when.split_once('-').unwrap();
        let values: Vec<StateId> =
            what[1..].split('>').map(|value| value.parse().unwrap()).collect();
        let call = call.parse().unwrap();
        let ret = ret.parse().unwrap_or(NEVER);
        let op = |kind, old, new| Op { call, ret, kind, old, new, id: 0 };
        match &what[..1] {
            "r" => op(OpKind::Read, values[0], DEAD),
            "m" => op(OpKind::Mismatch, values[0], DEAD),
            "w" => op(OpKind::Write, DEAD, values[0]),
            "a" => op(OpKind::Append, DEAD, values[0]),
            "c" => op(OpKind::Cas, values[0], values[1]),
            other => panic!("{other} is no kind of operation"),
        }
    };
    numbered(text.split(',').map(parse).collect())
}

pub(super) fn numbered(mut ops: Vec<Op>) -> Vec<Op> {
    ops.sort_by_key(|op| op.call);
    (0..).zip(ops).map(|(id, op)| Op { id, ..op }).collect()
}
