//! The levels of a search, and which operation holds which slot at each.
//!
//! A completed operation holds a slot from its call to its return, so the size of a configuration
//! depends on the concurrency and not on the length of the history.

use crate::checker::linearizable::op::{NEVER, Op, State, state_count};

#[derive(Clone, Copy)]
pub(super) struct Level {
    /// The operation that returns here.
    pub op: u32,
    /// How many operations have been called by then.
    pub called: u32,
}

pub(super) struct Schedule {
    pub ops: Vec<Op>,
    pub levels: Vec<Level>,
    /// Each operation's slot, and the operation that held it before.
    seats: Vec<(u32, u32)>,
    /// The holder of each slot once `cursor` operations have been called.
    holders: Vec<u32>,
    cursor: u32,
    /// For each value, how many calls it takes to pass the last that needs it and the last that
    /// makes it. Empty unless all operations are plain.
    horizons: Vec<(u32, u32)>,
}

impl Schedule {
    pub fn new(ops: Vec<Op>) -> Schedule {
        let completed = (0..).zip(&ops).filter(|(_, op)| op.is_completed());
        let mut returns: Vec<(u32, u32)> = completed.map(|(at, op)| (op.ret, at)).collect();
        returns.sort_unstable();
        let mut seats = vec![(NEVER, NEVER); ops.len()];
        let (mut holders, mut free, mut called) = (Vec::new(), Vec::new(), 0);
        let mut levels = Vec::with_capacity(returns.len());
        for (now, returning) in returns {
            while let Some(op) = ops.get(called as usize).filter(|op| op.call <= now) {
                if op.is_completed() {
                    let slot = free.pop().unwrap_or_else(|| {
                        holders.push(NEVER);
                        holders.len() as u32 - 1
                    });
                    let before = std::mem::replace(&mut holders[slot as usize], called);
                    seats[called as usize] = (slot, before);
                }
                called += 1;
            }
            free.push(seats[returning as usize].0);
            levels.push(Level { op: returning, called });
        }
        holders.fill(NEVER);
        Schedule { horizons: horizons(&ops), ops, levels, seats, holders, cursor: 0 }
    }

    pub fn width(&self) -> usize {
        self.holders.len()
    }

    /// Makes [`Schedule::holder`] answer for `level`.
    pub fn seek(&mut self, level: u32) {
        let called = self.levels[level as usize].called;
        for at in self.cursor..called {
            if let Some(holder) = self.holders.get_mut(self.seats[at as usize].0 as usize) {
                *holder = at;
            }
        }
        for at in (called..self.cursor).rev() {
            let (slot, before) = self.seats[at as usize];
            if let Some(holder) = self.holders.get_mut(slot as usize) {
                *holder = before;
            }
        }
        self.cursor = called;
    }

    pub fn holder(&self, slot: u32) -> u32 {
        self.holders[slot as usize]
    }

    pub fn op_in(&self, slot: u32) -> &Op {
        &self.ops[self.holder(slot) as usize]
    }

    pub fn slot(&self, at: u32) -> u32 {
        self.seats[at as usize].0
    }

    /// Whether an operation not yet called needs `state`, and whether one, or any timeout, may
    /// make it. `None` if that cannot be known.
    pub fn outlook(&self, state: State) -> Option<(bool, bool)> {
        let (needed, made) = self.horizons.get(state as usize)?;
        Some((*needed > self.cursor, *made > self.cursor))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.ops[..])
            + size_of_val(&self.levels[..])
            + size_of_val(&self.seats[..])
            + size_of_val(&self.horizons[..])
    }
}

fn horizons(ops: &[Op]) -> Vec<(u32, u32)> {
    if !ops.iter().all(Op::is_plain) {
        return Vec::new();
    }
    let mut horizons = vec![(0, 0); state_count(ops, None)];
    for (calls, op) in (1..).zip(ops) {
        if let Some(value) = op.needs().filter(|_| op.is_completed()) {
            horizons[value as usize].0 = calls;
        }
        if let Some(value) = op.makes() {
            let made = &mut horizons[value as usize].1;
            *made = if op.is_completed() { calls.max(*made) } else { NEVER };
        }
    }
    horizons
}
