//! The fast path for keys on which no value is written twice (Gibbons and Korach, 1997).
//!
//! Then each read names its write, and a replaced value never returns. So a blind write, its
//! reads, the CAS that replaced it, that value's reads and so on form a **block** that nothing
//! can interrupt, and only the order of the blocks is left to find.

use std::ops::Range;

use super::op::{Kind, NEVER, Op, State, state_count};
use super::relax::Clue;

const NONE: u32 = u32::MAX;

/// An order of everything but the mismatches, or a violation. `None` if values repeat.
pub(super) fn order(ops: &[Op], init: State) -> Option<Result<Vec<u32>, Clue>> {
    let mut links = vec![Links::NONE; state_count(ops, Some(init))];
    // Backwards, so that each value's list of reads is sorted by call.
    let mut next_read = vec![NONE; ops.len()];
    for (at, op) in ops.iter().enumerate().rev() {
        if op.kind == Kind::Read {
            next_read[at] = std::mem::replace(&mut links[op.old as usize].first_read, at as u32);
        } else if let Some(value) = op.makes() {
            let earlier = std::mem::replace(&mut links[value as usize].writer, at as u32);
            if earlier != NONE || value == init {
                return None;
            }
        }
    }
    Some(Chains { ops, init, links, next_read }.order())
}

/// The operations around one value.
#[derive(Clone, Copy)]
struct Links {
    writer: u32,
    first_read: u32,
    /// The CAS that replaced it.
    successor: u32,
}

impl Links {
    const NONE: Links = Links { writer: NONE, first_read: NONE, successor: NONE };
}

struct Chains<'a> {
    ops: &'a [Op],
    init: State,
    links: Vec<Links>,
    next_read: Vec<u32>,
}

impl Chains<'_> {
    fn order(mut self) -> Result<Vec<u32>, Clue> {
        let required = self.link()?;
        let mut members = Vec::with_capacity(self.ops.len());
        let mut blocks = vec![(0, self.follow(self.init, &mut members))];
        for (at, op) in self.ops.iter().enumerate() {
            if op.kind == Kind::Write && required[at] {
                let start = members.len() as u32;
                members.push(at as u32);
                let block = start..self.follow(op.new, &mut members).end;
                blocks.push((self.midpoint(slice(&members, &block)), block));
            }
        }
        if members.len() < required.iter().filter(|&&required| required).count() {
            // The rest are CASes that each need the other's value.
            return Err(Clue::ANYWHERE);
        }
        blocks[1..].sort_by_key(|block| block.0);
        self.concatenate(blocks.iter().map(|block| slice(&members, &block.1)))
    }

    /// Finds which operations happened: the completed ones, and the writers of what those saw.
    fn link(&mut self) -> Result<Vec<bool>, Clue> {
        let happened = |op: &Op| op.is_completed() && op.kind != Kind::Mismatch;
        let mut required: Vec<_> = self.ops.iter().map(happened).collect();
        for (mut at, root) in self.ops.iter().enumerate().filter(|(_, op)| happened(op)) {
            while let Some(value) = self.ops[at].needs() {
                let links = &mut self.links[value as usize];
                if self.ops[at].kind == Kind::Cas
                    && std::mem::replace(&mut links.successor, at as u32) != NONE
                {
                    return Err(Clue::ANYWHERE);
                }
                if value == self.init {
                    break;
                }
                if links.writer == NONE {
                    return Err(Clue::among([root]));
                }
                at = links.writer as usize;
                if std::mem::replace(&mut required[at], true) {
                    break;
                }
            }
        }
        Ok(required)
    }

    /// Appends the reads of `value`, the CAS that replaced it, and so on.
    fn follow(&self, mut value: State, members: &mut Vec<u32>) -> Range<u32> {
        let start = members.len() as u32;
        loop {
            let links = self.links[value as usize];
            let mut read = links.first_read;
            while read != NONE {
                members.push(read);
                read = self.next_read[read as usize];
            }
            if links.successor == NONE {
                return start..members.len() as u32;
            }
            members.push(links.successor);
            value = self.ops[links.successor as usize].new;
        }
    }

    /// The sum of a block's first return and last call.
    ///
    /// A must precede B if A's first return is before B's last call. If sorting by this sum breaks
    /// that rule for a pair, the rule also holds the other way round, so no order would do.
    fn midpoint(&self, block: &[u32]) -> u64 {
        let (first_return, last_call) = block.iter().fold((NEVER, 0), |(ret, call), &at| {
            let op = &self.ops[at as usize];
            (ret.min(op.ret), call.max(op.call))
        });
        u64::from(first_return) + u64::from(last_call)
    }

    fn concatenate<'b>(&self, blocks: impl Iterator<Item = &'b [u32]>) -> Result<Vec<u32>, Clue> {
        let mut order = Vec::with_capacity(self.ops.len());
        let mut latest: (u32, u32, &[u32]) = (0, 0, &[]);
        for block in blocks {
            for &at in block {
                let op = &self.ops[at as usize];
                if op.ret < latest.0 {
                    let ends = self.ends(block).chain(self.ends(latest.2));
                    return Err(Clue::among(ends.chain([op, &self.ops[latest.1 as usize]])));
                }
                if op.call > latest.0 {
                    latest = (op.call, at, block);
                }
            }
            order.extend_from_slice(block);
        }
        Ok(order)
    }

    /// The operations that pin a block in time, and its last, which proves all of its links.
    fn ends(&self, block: &[u32]) -> impl Iterator<Item = &Op> {
        let mut ops = block.iter().map(|&at| &self.ops[at as usize]);
        [ops.clone().min_by_key(|op| op.ret), ops.clone().max_by_key(|op| op.call), ops.next_back()]
            .into_iter()
            .flatten()
    }
}

fn slice<'a>(members: &'a [u32], block: &Range<u32>) -> &'a [u32] {
    &members[block.start as usize..block.end as usize]
}
