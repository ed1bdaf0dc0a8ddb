//! Infers dependencies from the writes and reads of one register.
//!
//! A read names its writer, but not the order of the writes. That order is known only in part: the
//! initial value comes first, a transaction's write follows the value that it read, and at the
//! levels that keep a client's order or real time, a value follows one that was seen before. So
//! every anomaly that is found is real, and others may stay hidden.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::accesses::{Access, by_transaction};
use super::anomaly::{Flaw, Update};
use super::graph::{Basis, Dependency, EdgeKind};
use super::inference::{Inference, VersionOrder, Writes, precedes, session};
use crate::history::{Action, History, Outcome, Value};

/// The most successors that the orders of clients may give one version. Each costs an edge for
/// every reader of the version, and the first few tell nearly all.
const SESSION_SUCCESSORS_MAX: usize = 4;

/// A value that the register held between transactions.
#[derive(Default)]
struct Version {
    /// The reads of other transactions than the writer.
    reads: Vec<Access>,
    /// The first transaction that read the version and then wrote the register.
    update: Option<Update>,
    /// The versions that some client met right after this one.
    session_successors: Vec<usize>,
}

/// Works on one key at a time, and keeps its buffers from one to the next.
pub(super) struct RwRegister<'a> {
    history: &'a History,
    /// The initial value of every key, or a map from keys to theirs.
    init: &'a Json,
    writes: Writes,
    initial: Version,
    /// The version of each write, by the write's number.
    versions: Vec<Version>,
    /// Each read or final write with the number of its version, in the order of the accesses.
    sightings: Vec<(Access, usize)>,
}

impl<'a> RwRegister<'a> {
    pub fn new(history: &'a History, init: Option<&'a Json>) -> RwRegister<'a> {
        RwRegister {
            history,
            init: init.unwrap_or(&Json::Null),
            writes: Writes::default(),
            initial: Version::default(),
            versions: Vec::new(),
            sightings: Vec::new(),
        }
    }

    pub fn infer(&mut self, accesses: &[Access], inference: &mut Inference) {
        let initial_value = self.initial_value(accesses[0]);
        if let Err(repeated) = self.writes.load(self.history, accesses) {
            return inference.repeated_writes.push(repeated);
        }
        let rewrite = self.writes.of(initial_value).map(|write| self.writes.all[write]);
        if let Some(rewrite) = rewrite.filter(|write| !write.is_aborted) {
            return inference.repeated_writes.push(rewrite.access);
        }
        self.initial = Version::default();
        self.versions.clear();
        self.versions.resize_with(self.writes.all.len(), Version::default);
        self.sightings.clear();
        let mut final_writes = Vec::new();
        let mut writes_passed = 0;
        for own_accesses in by_transaction(accesses) {
            writes_passed += self.take_reads(own_accesses, initial_value, inference);
            if let Some(last) = writes_passed.checked_sub(1)
                && let write = self.writes.all[last]
                && write.access.transaction == own_accesses[0].transaction
                && !write.is_aborted
            {
                final_writes.push(write.access);
                self.sightings.push((write.access, last));
            }
        }
        inference.graph.link_missed_writes(&self.initial.reads, &final_writes);
        for version in &self.versions {
            let Some(update) = version.update else { continue };
            for &read in &version.reads {
                inference.graph.link(read, EdgeKind::ReadWrite, update.write);
            }
        }
        self.order_by_sessions(inference);
        self.order_by_real_time(inference);
    }

    /// [`Value::MISSING`] stands for a value that occurs nowhere in the history.
    fn initial_value(&self, access: Access) -> Value {
        let values = &self.history.values;
        let json = match self.init {
            Json::Null => return Value::NULL,
            Json::Object(by_key) => {
                by_key.get(&values.label(access.key_name(self.history))).unwrap_or(&Json::Null)
            }
            for_all => for_all,
        };
        values.find(json).unwrap_or(Value::MISSING)
    }

    /// Takes in the reads among the accesses of one transaction, and counts its writes.
    fn take_reads(
        &mut self,
        own_accesses: &[Access],
        initial_value: Value,
        inference: &mut Inference,
    ) -> usize {
        let history = self.history;
        let own_writes = own_accesses.iter().filter(|access| access.written(history).is_some());
        let final_write = own_writes.clone().next_back().copied();
        let mut previous: Option<(Access, Value)> = None;
        for &access in own_accesses {
            if let Some(value) = access.written(history) {
                previous = Some((access, value));
                continue;
            }
            let value = self.value_read(access, initial_value);
            match previous {
                Some((_, known)) if known == value => continue,
                Some((write, _)) if write.written(history).is_some() => {
                    inference.note(Flaw::OwnWriteUnseen { read: access, write });
                    continue;
                }
                Some((first, _)) => {
                    inference.note(Flaw::NonRepeatableRead { first, second: access })
                }
                None => {}
            }
            previous = Some((access, value));
            let version = if value == initial_value {
                Ok(&mut self.initial)
            } else {
                self.link_to_writer(access, value, inference)
            };
            match version {
                Ok(version) => {
                    version.reads.push(access);
                    if let Some(write) = final_write {
                        inference.note_update(&mut version.update, Update { read: access, write });
                    }
                }
                Err(flaw) => inference.note(flaw),
            }
        }
        own_writes.count()
    }

    /// A register may hold a list, which the reader has stored element by element. One that nothing
    /// wrote has no word of its own: it is the initial value, or else an unknown one.
    fn value_read(&self, read: Access, initial_value: Value) -> Value {
        let values = &self.history.values;
        match read.action(self.history) {
            Action::Read(value) => value,
            list => {
                let json = values.action_json(list);
                let name = values.label(read.key_name(self.history));
                let is_initial = *self.init.get(name).unwrap_or(self.init) == json;
                if is_initial {
                    initial_value
                } else {
                    values.find(&json).unwrap_or(Value::UNKNOWN)
                }
            }
        }
    }

    /// The version that `read` saw. The error is for a value that no other transaction committed.
    fn link_to_writer(
        &mut self,
        read: Access,
        value: Value,
        inference: &mut Inference,
    ) -> Result<&mut Version, Flaw> {
        let number = self.writes.of(value).ok_or(Flaw::UnwrittenValue { read, value })?;
        let write = self.writes.all[number].access;
        if self.writes.all[number].is_aborted {
            return Err(Flaw::AbortedRead { read, write });
        }
        if write.transaction == read.transaction {
            return Err(Flaw::FutureRead { read, write });
        }
        if let Some(next_write) = self.writes.next_in_transaction(number) {
            return Err(Flaw::IntermediateRead { read, write, next_write });
        }
        inference.graph.link(write, EdgeKind::WriteRead, read);
        self.sightings.push((read, number));
        Ok(&mut self.versions[number])
    }

    /// A version that a client meets is no older than the one that it met before.
    fn order_by_sessions(&mut self, inference: &mut Inference) {
        let mut last_met = FxHashMap::<_, (Access, usize)>::default();
        for &(access, version) in &self.sightings {
            let operation = access.operation(self.history);
            if let Some(&(earlier, older)) = last_met.get(&session(operation))
                && older != version
                && precedes(self.history, earlier.transaction, access.transaction, Basis::Session)
                && let successors = &mut self.versions[older].session_successors
                && successors.len() < SESSION_SUCCESSORS_MAX
                && !successors.contains(&version)
            {
                successors.push(version);
                self.link_versions(older, version, Basis::Session, (earlier, access), inference);
            }
            if operation.outcome == Outcome::Ok {
                last_met.insert(session(operation), (access, version));
            }
        }
    }

    /// A version is older than each one that a transaction meets after some transaction that met it
    /// has ended. Of those, it is linked to the one that was itself confirmed first, which is
    /// enough to find two versions of which each must be the older.
    fn order_by_real_time(&self, inference: &mut Inference) {
        let operation = |access: Access| access.operation(self.history);
        // For each version, the acknowledged sighting that ended first.
        let mut confirmations: Vec<Option<Access>> = vec![None; self.versions.len()];
        for &(access, version) in &self.sightings {
            let ends_sooner = |known| operation(access).ret < operation(known).ret;
            if operation(access).outcome == Outcome::Ok
                && confirmations[version].is_none_or(ends_sooner)
            {
                confirmations[version] = Some(access);
            }
        }
        let mut confirmed: Vec<(u32, usize, Access)> = (confirmations.iter().enumerate())
            .filter_map(|(version, access)| access.map(|a| (operation(a).ret, version, a)))
            .collect();
        confirmed.sort_unstable_by_key(|&(ret, ..)| std::cmp::Reverse(ret));

        // Going back in time, these are the two versions confirmed first among those met since. The
        // second stands in when the first is the very version whose successor is sought.
        let mut candidates: Vec<(u32, usize, Access)> = Vec::new();
        let mut later_sightings = self.sightings.iter().rev().peekable();
        for (ret, older, confirmation) in confirmed {
            while let Some(&(access, version)) =
                later_sightings.next_if(|&&(access, _)| operation(access).call > ret)
            {
                let Some(confirmation) = confirmations[version] else { continue };
                candidates.retain(|&(_, known, _)| known != version);
                candidates.push((operation(confirmation).ret, version, access));
                candidates.sort_unstable_by_key(|&(ret, ..)| ret);
                candidates.truncate(2);
            }
            if let Some(&(_, newer, access)) = candidates.iter().find(|&&(_, v, _)| v != older) {
                self.link_versions(
                    older,
                    newer,
                    Basis::RealTime,
                    (confirmation, access),
                    inference,
                );
            }
        }
    }

    /// Puts the writer and the readers of the version `older` before the writer of `newer`.
    fn link_versions(
        &self,
        older: usize,
        newer: usize,
        basis: Basis,
        witnesses: (Access, Access),
        inference: &mut Inference,
    ) {
        let from = self.writes.all[older].access;
        let to = self.writes.all[newer].access;
        if self.versions[older].update.is_some_and(|update| update.write == to) {
            return;
        }
        inference.graph.add(Dependency { from, to, kind: EdgeKind::WriteWrite, basis });
        for &read in &self.versions[older].reads {
            inference.graph.add(Dependency { from: read, to, kind: EdgeKind::ReadWrite, basis });
        }
        inference.version_orders.push(VersionOrder { older: from, newer: to, basis, witnesses });
    }
}
