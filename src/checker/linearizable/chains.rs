//! The fast path for keys on which no value is written twice (Gibbons and Korach, 1997).
//!
//! On such a key each read names its write, and a replaced value never returns. So a blind write,
//! its reads, the CAS that replaced it, that value's reads and so on form a **block** that nothing
//! can interrupt, and only the order of the blocks is left to find.

use std::mem;
use std::ops::Range;

use super::op::{NEVER, Op, OpKind, StateId, state_count};
use super::relax::Relaxation;

/// In place of a position, for an operation that does not exist.
const NONE: u32 = u32::MAX;

/// An order of everything but the mismatches, or a violation. `None` if values repeat.
pub(super) fn order(ops: &[Op], init: StateId) -> Option<Result<Vec<u32>, Relaxation>> {
    let mut links = vec![ValueLinks::EMPTY; state_count(ops, Some(init))];
    let mut next_read = vec![NONE; ops.len()];
    // Going backwards leaves each value's list of reads sorted by call.
    for (at, op) in ops.iter().enumerate().rev() {
        if op.kind == OpKind::Read {
            next_read[at] = mem::replace(&mut links[op.old as usize].first_read, at as u32);
        } else if let Some(value) = op.makes() {
            let other_writer = mem::replace(&mut links[value as usize].writer, at as u32);
            if other_writer != NONE || value == init {
                return None;
            }
        }
    }
    Some(Chains { ops, init, links, next_read }.order())
}

/// The positions of the operations around one value.
#[derive(Clone, Copy)]
struct ValueLinks {
    writer: u32,
    first_read: u32,
    /// The CAS that replaced the value.
    successor: u32,
}

impl ValueLinks {
    const EMPTY: ValueLinks = ValueLinks { writer: NONE, first_read: NONE, successor: NONE };
}

struct Block {
    /// See [`Chains::sort_key`].
    sort_key: u64,
    /// Where the block's operations lie in the list of all blocks' members.
    range: Range<u32>,
}

struct Chains<'a> {
    ops: &'a [Op],
    init: StateId,
    /// Indexed by value.
    links: Vec<ValueLinks>,
    /// For each read, the next read of the same value.
    next_read: Vec<u32>,
}

impl Chains<'_> {
    fn order(mut self) -> Result<Vec<u32>, Relaxation> {
        let is_required = self.link_required()?;
        let mut members = Vec::with_capacity(self.ops.len());
        self.append_chain(self.init, &mut members);
        let mut blocks = vec![Block { sort_key: 0, range: 0..members.len() as u32 }];
        for (at, op) in self.ops.iter().enumerate() {
            if op.kind == OpKind::Write && is_required[at] {
                let start = members.len();
                members.push(at as u32);
                self.append_chain(op.new, &mut members);
                let sort_key = self.sort_key(&members[start..]);
                blocks.push(Block { sort_key, range: start as u32..members.len() as u32 });
            }
        }
        if members.len() < is_required.iter().filter(|&&required| required).count() {
            // An operation in no block hangs on a cycle of CASes, each needing another's value.
            return Err(Relaxation::NONE);
        }
        // The block of the initial value has to stay first.
        blocks[1..].sort_by_key(|block| block.sort_key);
        let members_of =
            |block: &Block| &members[block.range.start as usize..block.range.end as usize];
        self.concatenate(blocks.iter().map(members_of))
    }

    /// Finds which operations must have happened: the completed ones, and the writers of what
    /// those saw. On the way, it links each value to the CAS that replaced it.
    fn link_required(&mut self) -> Result<Vec<bool>, Relaxation> {
        let happened = |op: &Op| op.is_completed() && op.kind != OpKind::Mismatch;
        let mut is_required: Vec<_> = self.ops.iter().map(happened).collect();
        for (mut at, completed) in self.ops.iter().enumerate().filter(|(_, op)| happened(op)) {
            while let Some(value) = self.ops[at].needs() {
                let links = &mut self.links[value as usize];
                if self.ops[at].kind == OpKind::Cas {
                    if links.successor != NONE {
                        // Two CASes replaced a value that was there only once.
                        return Err(Relaxation::NONE);
                    }
                    links.successor = at as u32;
                }
                if value == self.init {
                    break;
                }
                if links.writer == NONE {
                    return Err(Relaxation::keeping_only([completed]));
                }
                at = links.writer as usize;
                if is_required[at] {
                    break;
                }
                is_required[at] = true;
            }
        }
        Ok(is_required)
    }

    /// Appends the reads of `value`, the CAS that replaced it, that value's reads, and so on.
    fn append_chain(&self, mut value: StateId, members: &mut Vec<u32>) {
        loop {
            let links = self.links[value as usize];
            let mut read = links.first_read;
            while read != NONE {
                members.push(read);
                read = self.next_read[read as usize];
            }
            if links.successor == NONE {
                return;
            }
            members.push(links.successor);
            value = self.ops[links.successor as usize].new;
        }
    }

    /// The sum of a block's first return and last call.
    ///
    /// Block A must precede block B if A's first return is before B's last call. If sorting by this
    /// sum breaks that rule for a pair, the rule also holds the other way round, so no order would
    /// do. Sorting by either time alone has no such guarantee.
    fn sort_key(&self, block: &[u32]) -> u64 {
        let mut first_return = NEVER;
        let mut last_call = 0;
        for &at in block {
            let op = &self.ops[at as usize];
            first_return = first_return.min(op.ret);
            last_call = last_call.max(op.call);
        }
        u64::from(first_return) + u64::from(last_call)
    }

    /// Joins the blocks, unless an operation would then follow one that was called after it
    /// returned.
    fn concatenate<'b>(
        &self,
        blocks: impl Iterator<Item = &'b [u32]>,
    ) -> Result<Vec<u32>, Relaxation> {
        struct LatestCall<'b> {
            time: u32,
            at: u32,
            block: &'b [u32],
        }
        let mut order = Vec::with_capacity(self.ops.len());
        let mut latest = LatestCall { time: 0, at: 0, block: &[] };
        for block in blocks {
            for &at in block {
                let op = &self.ops[at as usize];
                if op.ret < latest.time {
                    let anchors = self.anchors(block).chain(self.anchors(latest.block));
                    let inverted = [op, &self.ops[latest.at as usize]];
                    return Err(Relaxation::keeping_only(anchors.chain(inverted)));
                }
                if op.call > latest.time {
                    latest = LatestCall { time: op.call, at, block };
                }
            }
            order.extend_from_slice(block);
        }
        Ok(order)
    }

    /// The operations that a counterexample needs of a block: the two that pin the block in time,
    /// and the last, whose value proves that every CAS before it happened.
    fn anchors(&self, block: &[u32]) -> impl Iterator<Item = &Op> {
        let mut ops = block.iter().map(|&at| &self.ops[at as usize]);
        let first_to_return = ops.clone().min_by_key(|op| op.ret);
        let last_called = ops.clone().max_by_key(|op| op.call);
        [first_to_return, last_called, ops.next_back()].into_iter().flatten()
    }
}
