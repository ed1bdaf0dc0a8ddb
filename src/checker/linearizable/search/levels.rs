//! The levels of a search, and which operation holds which slot at each.
//!
//! A completed operation holds a **slot**, a bit of the masks, from its call to its return. So the
//! size of a configuration depends on the concurrency and not on the length of the history.

use crate::checker::linearizable::op::{NEVER, Op, StateId, state_count};

/// In place of a slot or of its holder, where there is none.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Level {
    /// The position of the operation that returns here.
    pub returning: u32,
    /// How many operations have been called by then.
    pub called: u32,
}

#[derive(Clone, Copy)]
struct SlotAssignment {
    slot: u32,
    /// The operation that held the slot before, so that [`LevelTable::seek`] can go back.
    previous_holder: u32,
}

/// For one value, how many operations have to be called before the value is done with.
#[derive(Clone, Copy, Default)]
struct LastUses {
    /// The calls up to and including the last completed operation that needs the value.
    needed_until: u32,
    /// The calls up to and including the value's last writer, or [`NEVER`] if a timeout writes it.
    written_until: u32,
}

/// What the operations that are yet to be called hold for a value.
pub(super) struct Outlook {
    pub is_needed_later: bool,
    /// Also true if any timeout writes the value, since a timeout stays open for ever.
    pub may_be_written_later: bool,
}

pub(super) struct LevelTable {
    pub ops: Vec<Op>,
    pub levels: Vec<Level>,
    /// Indexed like `ops`. A timeout has no slot.
    assignments: Vec<SlotAssignment>,
    /// The holder of each slot once `cursor` operations have been called.
    holders: Vec<u32>,
    cursor: u32,
    /// Indexed by value. Empty unless all operations are plain.
    last_uses: Vec<LastUses>,
}

impl LevelTable {
    pub fn new(ops: Vec<Op>) -> LevelTable {
        let completed = (0..).zip(&ops).filter(|(_, op)| op.is_completed());
        let mut returns: Vec<(u32, u32)> = completed.map(|(at, op)| (op.ret, at)).collect();
        returns.sort_unstable();
        let mut assignments = vec![SlotAssignment { slot: NONE, previous_holder: NONE }; ops.len()];
        let mut holders = Vec::new();
        let mut free_slots = Vec::new();
        let mut called = 0;
        let mut levels = Vec::with_capacity(returns.len());
        for (now, returning) in returns {
            while let Some(op) = ops.get(called as usize).filter(|op| op.call <= now) {
                if op.is_completed() {
                    let slot = free_slots.pop().unwrap_or_else(|| {
                        holders.push(NONE);
                        holders.len() as u32 - 1
                    });
                    let previous_holder = std::mem::replace(&mut holders[slot as usize], called);
                    assignments[called as usize] = SlotAssignment { slot, previous_holder };
                }
                called += 1;
            }
            free_slots.push(assignments[returning as usize].slot);
            levels.push(Level { returning, called });
        }
        holders.fill(NONE);
        LevelTable { last_uses: last_uses(&ops), ops, levels, assignments, holders, cursor: 0 }
    }

    /// The most completed operations that are open at once.
    pub fn width(&self) -> usize {
        self.holders.len()
    }

    /// Makes [`LevelTable::holder`] and [`LevelTable::outlook`] answer for `level`.
    pub fn seek(&mut self, level: u32) {
        let called = self.levels[level as usize].called;
        for at in self.cursor..called {
            let slot = self.assignments[at as usize].slot;
            if let Some(holder) = self.holders.get_mut(slot as usize) {
                *holder = at;
            }
        }
        for at in (called..self.cursor).rev() {
            let SlotAssignment { slot, previous_holder } = self.assignments[at as usize];
            if let Some(holder) = self.holders.get_mut(slot as usize) {
                *holder = previous_holder;
            }
        }
        self.cursor = called;
    }

    /// The position of the operation that holds `slot`.
    pub fn holder(&self, slot: u32) -> u32 {
        self.holders[slot as usize]
    }

    pub fn op_in(&self, slot: u32) -> &Op {
        &self.ops[self.holder(slot) as usize]
    }

    pub fn slot(&self, at: u32) -> u32 {
        self.assignments[at as usize].slot
    }

    /// `None` if only the machine knows which operations need or write `state`.
    pub fn outlook(&self, state: StateId) -> Option<Outlook> {
        let uses = self.last_uses.get(state as usize)?;
        Some(Outlook {
            is_needed_later: uses.needed_until > self.cursor,
            may_be_written_later: uses.written_until > self.cursor,
        })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.ops[..])
            + size_of_val(&self.levels[..])
            + size_of_val(&self.assignments[..])
            + size_of_val(&self.last_uses[..])
    }
}

fn last_uses(ops: &[Op]) -> Vec<LastUses> {
    if !ops.iter().all(Op::is_plain) {
        return Vec::new();
    }
    let mut last_uses = vec![LastUses::default(); state_count(ops, None)];
    for (calls, op) in (1..).zip(ops) {
        if let Some(value) = op.needs().filter(|_| op.is_completed()) {
            last_uses[value as usize].needed_until = calls;
        }
        if let Some(value) = op.makes() {
            let until = &mut last_uses[value as usize].written_until;
            *until = if op.is_completed() { calls.max(*until) } else { NEVER };
        }
    }
    last_uses
}
