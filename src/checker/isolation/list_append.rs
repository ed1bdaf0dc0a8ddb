//! Infers dependencies from the appends and reads of one list.
//!
//! A list only grows, so every read is a prefix of the longest, and the longest gives the order of
//! the appends that it shows. Whatever else committed was appended after all of those.

use std::ops::Range;

use super::accesses::{Access, by_transaction};
use super::anomaly::{Flaw, Update};
use super::graph::EdgeKind;
use super::inference::{Inference, Writes};
use crate::history::{Action, History, Value};

/// Works on one key at a time, and keeps its buffers from one to the next.
pub(super) struct ListAppend<'a> {
    history: &'a History,
    appends: Writes,
    /// The numbers of the appends that the longest read shows, in its order.
    order: Vec<usize>,
    /// For each append, its place in `order`.
    positions: Vec<Option<usize>>,
    /// For each length of the list, the first transaction that read that much and then appended.
    updates: Vec<Option<Update>>,
    /// The reads that saw all of `order`.
    latest_reads: Vec<Access>,
}

impl<'a> ListAppend<'a> {
    pub fn new(history: &'a History) -> ListAppend<'a> {
        ListAppend {
            history,
            appends: Writes::default(),
            order: Vec::new(),
            positions: Vec::new(),
            updates: Vec::new(),
            latest_reads: Vec::new(),
        }
    }

    pub fn infer(&mut self, accesses: &[Access], inference: &mut Inference) {
        if let Err(repeated) = self.appends.load(self.history, accesses) {
            return inference.repeated_writes.push(repeated);
        }
        // A list without an order has a flaw that rules out every level. Edges from it would be
        // guesses, and would only add anomalies that are not there.
        let has_order = self.find_order(accesses, inference);
        self.updates.clear();
        self.updates.resize(self.order.len() + 1, None);
        self.latest_reads.clear();
        let mut appends_passed = 0;
        for own_accesses in by_transaction(accesses) {
            let mut own_appends = appends_passed..appends_passed;
            let mut previous_read = None;
            for &access in own_accesses {
                let Some(list) = list_read(self.history, access) else {
                    own_appends.end += 1;
                    continue;
                };
                let Some(length) = self.foreign_length(access, list, &own_appends, inference)
                else {
                    continue;
                };
                if let Some((first, first_length)) = previous_read.replace((access, length))
                    && first_length != length
                {
                    inference.note(Flaw::NonRepeatableRead { first, second: access });
                }
                if has_order {
                    self.link_read(access, length, &own_appends, inference);
                }
            }
            appends_passed = own_appends.end;
        }
        if has_order {
            self.link_appends(inference);
        }
    }

    /// Fills `order` and `positions`. False if the reads show no one order of committed appends.
    fn find_order(&mut self, accesses: &[Access], inference: &mut Inference) -> bool {
        let history = self.history;
        let reads = accesses.iter().filter_map(|&read| Some((read, list_read(history, read)?)));
        self.positions.clear();
        self.positions.resize(self.appends.all.len(), None);
        self.order.clear();
        // Of equally long reads `max_by_key` takes the last, and the first explains a flaw best.
        let Some((longest_read, longest)) = reads.clone().rev().max_by_key(|(_, list)| list.len())
        else {
            return true;
        };
        let flaw_of_longest = self.trace(longest_read, longest).err();
        if let Some(flaw) = flaw_of_longest {
            inference.note(flaw);
        }
        let mut has_order = flaw_of_longest.is_none();
        for (read, list) in reads {
            // The reader stores a prefix as a part of the longer list, which spares the comparison.
            if std::ptr::eq(list.as_ptr(), longest.as_ptr()) {
                continue;
            }
            let Some(position) = list.iter().zip(longest).position(|(a, b)| a != b) else {
                continue;
            };
            has_order = false;
            // A dirty read that was rolled back also differs from the other reads. It is named for
            // what it is, whichever of the two reads it was.
            if let Err(flaw) = self.trace(read, list) {
                inference.note(flaw);
            } else if flaw_of_longest.is_none() {
                inference.note(Flaw::IncompatibleReads { read, other: longest_read, position });
            }
        }
        has_order
    }

    /// Makes `order` and `positions` those of `list`, by finding the append of each element.
    fn trace(&mut self, read: Access, list: &[Value]) -> Result<(), Flaw> {
        for append in self.order.drain(..) {
            self.positions[append] = None;
        }
        for (position, &value) in list.iter().enumerate() {
            let append = self.appends.of(value).ok_or(Flaw::UnwrittenValue { read, value })?;
            let write = self.appends.all[append].access;
            if self.appends.all[append].is_aborted {
                return Err(Flaw::AbortedRead { read, write });
            }
            if self.positions[append].is_some() {
                return Err(Flaw::DuplicateElement { read, write });
            }
            if let Some(previous) = self.appends.previous_in_transaction(append)
                && self.positions[previous].is_none()
            {
                let previous_write = self.appends.all[previous].access;
                return Err(Flaw::AppendsOutOfOrder { read, write, previous_write });
            }
            self.positions[append] = Some(position);
            self.order.push(append);
        }
        Ok(())
    }

    /// How many elements `list` has before those that the reader itself had appended by then.
    /// `None` if it does not end with them, which is a flaw.
    fn foreign_length(
        &self,
        read: Access,
        list: &[Value],
        own_appends: &Range<usize>,
        inference: &mut Inference,
    ) -> Option<usize> {
        let mut rest = list;
        for append in self.appends.all[own_appends.clone()].iter().rev() {
            let Some(shorter) = rest.strip_suffix(&[append.value]) else {
                inference.note(Flaw::OwnWriteUnseen { read, write: append.access });
                return None;
            };
            rest = shorter;
        }
        Some(rest.len())
    }

    /// Links a read that saw the first `length` appends of `order`, and then `own_appends`.
    fn link_read(
        &mut self,
        read: Access,
        length: usize,
        own_appends: &Range<usize>,
        inference: &mut Inference,
    ) {
        // After an append of its own, a transaction's place is already fixed by that append.
        if !own_appends.is_empty() {
            return;
        }
        let next_append = self.appends.all.get(own_appends.end).map(|append| append.access);
        if let Some(write) = next_append.filter(|write| write.transaction == read.transaction) {
            if self.positions[own_appends.end].is_some_and(|position| position < length) {
                return inference.note(Flaw::FutureRead { read, write });
            }
            inference.note_update(&mut self.updates[length], Update { read, write });
        }
        if let Some(&last_seen) = self.order[..length].last() {
            let write = self.appends.all[last_seen].access;
            inference.graph.link(write, EdgeKind::WriteRead, read);
            if let Some(next_write) = self.appends.next_in_transaction(last_seen) {
                return inference.note(Flaw::IntermediateRead { read, write, next_write });
            }
        }
        match self.order.get(length) {
            Some(&missed) => {
                inference.graph.link(read, EdgeKind::ReadWrite, self.appends.all[missed].access);
            }
            None => self.latest_reads.push(read),
        }
    }

    fn link_appends(&self, inference: &mut Inference) {
        let access = |append: usize| self.appends.all[append].access;
        for &[earlier, later] in self.order.array_windows() {
            inference.graph.link(access(earlier), EdgeKind::WriteWrite, access(later));
        }
        let last_seen = self.order.last().map(|&append| access(append));
        let mut unseen: Vec<Access> = (self.appends.all.iter().zip(&self.positions))
            .filter(|(append, position)| position.is_none() && !append.is_aborted)
            .map(|(append, _)| append.access)
            .filter(|append| last_seen.is_none_or(|last| last.transaction != append.transaction))
            .collect();
        unseen.dedup_by_key(|append| append.transaction);
        if let Some(last_seen) = last_seen {
            for &append in &unseen {
                inference.graph.link(last_seen, EdgeKind::WriteWrite, append);
            }
        }
        inference.graph.link_missed_writes(&self.latest_reads, &unseen);
        if unseen.len() > 1 {
            inference.unordered_appends.push(unseen);
        }
    }
}

/// The list that `access` read, unless it is an append. A key that is absent is an empty list.
#[inline]
pub(super) fn list_read(history: &History, access: Access) -> Option<&[Value]> {
    match access.action(history) {
        Action::ReadList(list) => Some(history.values.steps.elements(list)),
        Action::Read(_) => Some(&[]),
        Action::Write(_) | Action::Append(_) => None,
    }
}
