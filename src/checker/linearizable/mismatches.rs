//! Fits refused CASes into an order that was found without them.
//!
//! With mismatches the problem is NP-complete even for unique values. But nearly all of them fit
//! as they are, and each of the rest, a *misfit*, usually fits after a search of the few operations
//! around it. Failing here proves nothing: the caller must then search the whole history.

use super::machine::PlainMachine;
use super::op::{DEAD, NEVER, Op, OpKind, StateId};
use super::search::{self, SearchProgress};
use crate::checker::budget::Budget;

/// How many operations on either side of a misfit are reordered, attempt by attempt.
const RADII: [usize; 4] = [6, 24, 96, 384];
/// How many unused timeouts of each kind an attempt may draw on.
const SPARE_TIMEOUTS_MAX: usize = 8;
const WORK_PER_OPERATION: u64 = 2_000;
/// A time after every recorded one, which still leaves room for a return that is not [`NEVER`].
const AFTER_ALL: u32 = NEVER - 2;

/// A linearization of all `ops`, or the time of a mismatch for which none was found.
pub(super) fn fit(
    ops: &[Op],
    init: StateId,
    order: Vec<u32>,
    budget: &mut Budget,
) -> Result<Vec<u32>, u32> {
    if ops.iter().all(|op| op.kind != OpKind::Mismatch) {
        return Ok(order);
    }
    let (draft, is_legal) = interleave(ops, init, &order);
    if is_legal { Ok(draft) } else { Repair::new(ops, init, &draft).run(budget) }
}

/// Places each mismatch at the first moment when the key does not hold its expected value, or
/// failing that, at its last moment. The resulting draft keeps real time, and the flag tells
/// whether it is legal too.
fn interleave(ops: &[Op], init: StateId, order: &[u32]) -> (Vec<u32>, bool) {
    let mut uncalled = (0..).zip(ops).filter(|(_, op)| op.kind == OpKind::Mismatch).peekable();
    let mut waiting = Vec::new();
    let mut draft = Vec::with_capacity(ops.len());
    let mut state = init;
    let mut now = 0;
    let mut is_legal = true;
    // The closing `None` is the end of time, at which every mismatch that still waits is placed.
    for next in order.iter().map(|&at| Some(at)).chain([None]) {
        now = next.map_or(NEVER, |at| now.max(ops[at as usize].call));
        while let Some(mismatch) = uncalled.next_if(|(_, op)| op.call <= now) {
            waiting.push(mismatch);
        }
        waiting.retain(|&(at, mismatch)| {
            let waits = mismatch.old == state && mismatch.ret >= now;
            if !waits {
                is_legal &= mismatch.old != state;
                draft.push(at);
            }
            waits
        });
        if let Some(at) = next {
            state = ops[at as usize].makes().unwrap_or(state);
            draft.push(at);
        }
    }
    (draft, is_legal)
}

/// Copies a draft, reordering the stretch around each misfit. Any order within a stretch keeps
/// real time with the operations outside it, since the draft did.
struct Repair<'a> {
    ops: &'a [Op],
    init: StateId,
    draft: &'a [u32],
    /// For each position in the draft, the earliest return among the operations from there on.
    earliest_return_from: Vec<u32>,
    /// The timeouts that the order does not use, by call.
    spare_timeouts: Vec<u32>,
    /// The legal order so far.
    repaired: Vec<u32>,
}

impl<'a> Repair<'a> {
    fn new(ops: &'a [Op], init: StateId, draft: &'a [u32]) -> Repair<'a> {
        let mut earliest_return_from = vec![AFTER_ALL; draft.len() + 1];
        let mut is_used = vec![false; ops.len()];
        for (position, &at) in draft.iter().enumerate().rev() {
            earliest_return_from[position] =
                earliest_return_from[position + 1].min(ops[at as usize].ret);
            is_used[at as usize] = true;
        }
        let spare_timeouts = (0..ops.len() as u32).filter(|&at| !is_used[at as usize]).collect();
        let repaired = Vec::with_capacity(draft.len());
        Repair { ops, init, draft, earliest_return_from, spare_timeouts, repaired }
    }

    fn run(mut self, budget: &mut Budget) -> Result<Vec<u32>, u32> {
        let mut position = 0;
        let mut state = self.init;
        while let Some(&at) = self.draft.get(position) {
            let op = &self.ops[at as usize];
            if let Some(after) = op.step(state, &mut PlainMachine) {
                self.repaired.push(at);
                position += 1;
                state = after;
            } else {
                let resume_at =
                    RADII.iter().find_map(|&radius| self.reorder(position, radius, budget));
                position = resume_at.ok_or(op.ret)?;
                state = self.state_after(&self.repaired).unwrap_or(self.init);
            }
        }
        Ok(self.repaired)
    }

    fn state_after(&self, order: &[u32]) -> Option<StateId> {
        order.iter().rev().find_map(|&at| self.ops[at as usize].leaves())
    }

    /// Searches afresh for an order of the stretch around `position` in the draft, and returns the
    /// position after that stretch.
    fn reorder(&mut self, position: usize, radius: usize, budget: &mut Budget) -> Option<usize> {
        let start = self.repaired.len().saturating_sub(radius);
        let end = self.draft.len().min(position + radius);
        let mut members = [&self.repaired[start..], &self.draft[position..end]].concat();
        let state_before = self.state_after(&self.repaired[..start]).unwrap_or(self.init);
        let state_after = self.state_after(&members).unwrap_or(state_before);
        let spares = self.spares_called_by(self.earliest_return_from[end]);
        members.extend(&spares);
        members.sort_unstable();

        let mut stretch: Vec<_> = members.iter().map(|&at| self.ops[at as usize]).collect();
        // Unless a blind write comes next, the rest of the draft counts on the state that the
        // stretch left. A closing read makes the new order leave that state too.
        if self.draft.get(end).is_some_and(|&at| self.ops[at as usize].kind != OpKind::Write) {
            stretch.push(Op {
                call: AFTER_ALL,
                ret: AFTER_ALL + 1,
                kind: OpKind::Read,
                old: state_after,
                new: DEAD,
                id: NEVER,
            });
        }
        let work = WORK_PER_OPERATION * stretch.len() as u64;
        let found = budget.lend(work, |budget| {
            search::run(&stretch, Some(state_before), &mut PlainMachine, budget)
        });
        let Ok(SearchProgress::Valid(order)) = found else { return None };

        self.repaired.truncate(start);
        // The closing read is no member, and so drops out here.
        self.repaired.extend(order.iter().filter_map(|&at| members.get(at as usize)));
        for spent in spares.iter().filter(|at| self.repaired[start..].contains(at)) {
            self.spare_timeouts.retain(|at| at != spent);
        }
        Some(end)
    }

    /// The latest unused timeouts that were called by `time`. Those may precede all that returns
    /// from then on.
    fn spares_called_by(&self, time: u32) -> Vec<u32> {
        let called = self.spare_timeouts.partition_point(|&at| self.ops[at as usize].call <= time);
        let latest = |kind| {
            let spares = self.spare_timeouts[..called].iter().rev().copied();
            spares.filter(move |&at| self.ops[at as usize].kind == kind).take(SPARE_TIMEOUTS_MAX)
        };
        latest(OpKind::Write).chain(latest(OpKind::Cas)).collect()
    }
}
