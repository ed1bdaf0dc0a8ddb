//! Fits failed CASes into an order that was found without them.
//!
//! With them the problem is NP-complete even for unique values. But nearly all fit as they are,
//! and the rest fit after a search of the few operations around them. Failing here proves nothing.

use super::op::{DEAD, Kind, NEVER, Op, Plain, State};
use super::search::{self, Progress};
use crate::checker::budget::Budget;

/// How many operations on either side of a misfit are reordered, attempt by attempt.
const RADII: [usize; 4] = [6, 24, 96, 384];
/// How many unused timeouts of each kind an attempt may draw on.
const TIMEOUTS_MAX: usize = 8;
const WORK_PER_OPERATION: u64 = 2_000;

/// A linearization of all `ops`, or the time of a mismatch for which none was found.
pub(super) fn fit(
    ops: &[Op],
    init: State,
    order: Vec<u32>,
    budget: &mut Budget,
) -> Result<Vec<u32>, u32> {
    if ops.iter().all(|op| op.kind != Kind::Mismatch) {
        return Ok(order);
    }
    let (draft, fits) = interleave(ops, init, &order);
    if fits { Ok(draft) } else { Repair::new(ops, init, &draft).run(budget) }
}

/// Places each mismatch at the first moment that suits it, or failing that at its last.
/// The result respects real time, and the flag tells whether it is legal too.
fn interleave(ops: &[Op], init: State, order: &[u32]) -> (Vec<u32>, bool) {
    let mut upcoming = (0..).zip(ops).filter(|(_, op)| op.kind == Kind::Mismatch).peekable();
    let mut waiting = Vec::new();
    let mut draft = Vec::with_capacity(ops.len());
    let (mut state, mut now, mut fits) = (init, 0, true);
    for next in order.iter().map(|&at| Some(at)).chain([None]) {
        now = next.map_or(NEVER, |at| now.max(ops[at as usize].call));
        while let Some(mismatch) = upcoming.next_if(|(_, op)| op.call <= now) {
            waiting.push(mismatch);
        }
        waiting.retain(|&(at, op)| {
            let waits = op.old == state && op.ret >= now;
            if !waits {
                fits &= op.old != state;
                draft.push(at);
            }
            waits
        });
        if let Some(at) = next {
            state = ops[at as usize].makes().unwrap_or(state);
            draft.push(at);
        }
    }
    (draft, fits)
}

/// Copies a draft, reordering the stretch around each misfit. Any order within a stretch keeps
/// real time with what lies outside, since the draft did.
struct Repair<'a> {
    ops: &'a [Op],
    init: State,
    draft: &'a [u32],
    /// For each position in the draft, the first return from there on.
    due: Vec<u32>,
    /// Timed-out operations that the order does not use, by call.
    spare: Vec<u32>,
    done: Vec<u32>,
}

impl<'a> Repair<'a> {
    fn new(ops: &'a [Op], init: State, draft: &'a [u32]) -> Repair<'a> {
        let mut due = vec![NEVER - 2; draft.len() + 1];
        let mut used = vec![false; ops.len()];
        for (position, &at) in draft.iter().enumerate().rev() {
            due[position] = due[position + 1].min(ops[at as usize].ret);
            used[at as usize] = true;
        }
        let spare = (0..ops.len() as u32).filter(|&at| !used[at as usize]).collect();
        Repair { ops, init, draft, due, spare, done: Vec::with_capacity(draft.len()) }
    }

    fn run(mut self, budget: &mut Budget) -> Result<Vec<u32>, u32> {
        let (mut position, mut state) = (0, self.init);
        while let Some(&at) = self.draft.get(position) {
            let op = &self.ops[at as usize];
            if let Some(after) = op.step(state, &mut Plain) {
                self.done.push(at);
                (position, state) = (position + 1, after);
            } else {
                let mut attempts = RADII.iter();
                position =
                    attempts.find_map(|&r| self.reorder(position, r, budget)).ok_or(op.ret)?;
                state = self.state_after(&self.done).unwrap_or(self.init);
            }
        }
        Ok(self.done)
    }

    fn state_after(&self, order: &[u32]) -> Option<State> {
        order.iter().rev().find_map(|&at| self.ops[at as usize].leaves())
    }

    /// Solves the stretch around `position` afresh, and returns the position after it.
    fn reorder(&mut self, position: usize, radius: usize, budget: &mut Budget) -> Option<usize> {
        let start = self.done.len().saturating_sub(radius);
        let end = self.draft.len().min(position + radius);
        let mut members = [&self.done[start..], &self.draft[position..end]].concat();
        let before = self.state_after(&self.done[..start]).unwrap_or(self.init);
        let after = self.state_after(&members).unwrap_or(before);
        let spares = self.spares(self.due[end]);
        members.extend(&spares);
        members.sort_unstable();

        let mut stretch: Vec<_> = members.iter().map(|&at| self.ops[at as usize]).collect();
        // A closing read makes the stretch hand over the state that the rest counts on.
        if self.draft.get(end).is_some_and(|&at| self.ops[at as usize].kind != Kind::Write) {
            let (call, ret) = (NEVER - 2, NEVER - 1);
            stretch.push(Op { call, ret, kind: Kind::Read, old: after, new: DEAD, id: NEVER });
        }
        let work = WORK_PER_OPERATION * stretch.len() as u64;
        let found =
            budget.lend(work, |budget| search::run(&stretch, Some(before), &mut Plain, budget));
        let Ok(Progress::Valid(order)) = found else { return None };

        self.done.truncate(start);
        self.done.extend(order.iter().filter_map(|&at| members.get(at as usize)));
        for spent in spares.iter().filter(|at| self.done[start..].contains(at)) {
            self.spare.retain(|at| at != spent);
        }
        Some(end)
    }

    /// The latest unused timeouts that were called by `due`, and so may precede all that follows.
    fn spares(&self, due: u32) -> Vec<u32> {
        let called = self.spare.partition_point(|&at| self.ops[at as usize].call <= due);
        let latest = |kind| {
            let spare = self.spare[..called].iter().rev().copied();
            spare.filter(move |&at| self.ops[at as usize].kind == kind).take(TIMEOUTS_MAX)
        };
        latest(Kind::Write).chain(latest(Kind::Cas)).collect()
    }
}
