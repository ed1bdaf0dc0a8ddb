//! Jepsen's set histories: `add` puts in one element, and `read` returns them all.
//!
//! The terms are those of Jepsen's `set-full` checker. An element is *known* once its add has been
//! acknowledged or a read has returned it. It is *lost* if the last read began after that and lacks
//! it, and *stale* if only an earlier read did. It is *recovered* if the last read has it although
//! its add was never acknowledged. With a single final read, this is Jepsen's `set` checker.

use std::mem::discriminant;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use super::budget::Budget;
use super::check::Findings;
use super::common::collector::Collector;
use super::common::jepsen;
use super::common::recorded_op::RecordedOp;
use super::describe;
use super::error::Error;
use super::options::Options;
use super::report::Totals;
use super::report::ViolationKind::{
    DuplicateElements, FutureValue, LostWrite, StaleRead, UnwrittenValue,
};
use super::shape::HistoryShape;
use crate::history::{History, Outcome, Payload, Value};

/// The most elements that an explanation names. The rest are counted.
const NAMED_ELEMENTS_MAX: usize = 5;

pub(super) fn recognises(shape: &HistoryShape) -> bool {
    shape.has("add") && !shape.reads.has_number
}

pub(super) fn judge(
    history: &History,
    options: &Options,
    budget: Budget,
) -> Result<Findings, Error> {
    let sets = jepsen::by_key(history, "set", &["add"])?;
    let mut collector = Collector::new(options, budget);
    let mut counts = Counts::default();
    for ops in &sets {
        let mut set = SetHistory::new(ops);
        if !set.follow_reads(&mut collector)? {
            break;
        }
        set.refuse_reads_of_another_form()?;
        set.count(&mut counts);
        set.report(options.demands_fresh_reads(), &mut collector);
    }
    let findings = collector.finish("set", sets.len());
    Ok(Findings { totals: Some(Totals::new(&counts, counts.summary())), ..findings })
}

/// How many elements had each fate, over all sets.
#[derive(Default, Serialize)]
struct Counts {
    attempted_writes: usize,
    acknowledged_writes: usize,
    /// `None` if no set was ever read.
    lost_writes: Option<usize>,
    stale_writes: usize,
    recovered_writes: usize,
    /// The recovered elements whose add is recorded as failed, not as timed out.
    recovered_failed_writes: usize,
    /// The acknowledged elements that no read was late enough to have to show, and none did.
    unread_writes: usize,
    unexpected_elements: usize,
    duplicated_elements: usize,
}

impl Counts {
    fn summary(&self) -> String {
        let acknowledged = self.acknowledged_writes;
        let Some(lost) = self.lost_writes else {
            return format!("{acknowledged} acknowledged, never read");
        };
        let mut summary = format!(
            "{acknowledged} acknowledged, {lost} lost, {} stale, {} recovered",
            self.stale_writes, self.recovered_writes
        );
        let rarer = [
            (self.recovered_failed_writes, "of those recorded as failed"),
            (self.unread_writes, "never read"),
            (self.unexpected_elements, "unexpected"),
            (self.duplicated_elements, "duplicated"),
        ];
        for (count, fate) in rarer.into_iter().filter(|(count, _)| *count > 0) {
            summary += &format!(", {count} {fate}");
        }
        summary
    }
}

/// One element that was added. Reads are numbered in the order of their calls.
struct Element<'a> {
    first_add: RecordedOp<'a>,
    add_count: usize,
    is_acknowledged: bool,
    has_only_failed_adds: bool,
    /// The acknowledged add or the read that was the first to show that the element exists.
    known_by: Option<RecordedOp<'a>>,
    /// The latest unbroken run of reads that returned the element.
    present_in: Option<RangeInclusive<usize>>,
    /// How often the last of those reads returned it.
    copies: usize,
    /// The first read that returned it more often than it was added.
    duplicated_in: Option<RecordedOp<'a>>,
}

/// An element, the operation that made it known, and a later read that lacks it.
struct Absence<'a> {
    element: Value,
    known_by: RecordedOp<'a>,
    read: RecordedOp<'a>,
}

impl<'a> Element<'a> {
    fn new(first_add: RecordedOp<'a>) -> Element<'a> {
        Element {
            first_add,
            add_count: 0,
            is_acknowledged: false,
            has_only_failed_adds: true,
            known_by: None,
            present_in: None,
            copies: 0,
            duplicated_in: None,
        }
    }

    fn note_add(&mut self, add: RecordedOp<'a>) {
        self.add_count += 1;
        self.has_only_failed_adds &= add.outcome == Outcome::Fail;
        if add.outcome == Outcome::Ok {
            self.is_acknowledged = true;
            self.note_known(add);
        }
    }

    fn note_known(&mut self, op: RecordedOp<'a>) {
        if self.known_by.is_none_or(|earlier| op.ret < earlier.ret) {
            self.known_by = Some(op);
        }
    }

    fn note_present(&mut self, number: usize, read: RecordedOp<'a>) {
        self.note_known(read);
        let run = self.present_in.take().filter(|run| run.end() + 1 >= number);
        let is_repeat = run.as_ref().is_some_and(|run| *run.end() == number);
        self.copies = if is_repeat { self.copies + 1 } else { 1 };
        if self.copies > self.add_count {
            self.duplicated_in.get_or_insert(read);
        }
        self.present_in = Some(run.map_or(number, |run| *run.start())..=number);
    }
}

/// The operations on one set.
struct SetHistory<'a> {
    first_op: RecordedOp<'a>,
    elements: IndexMap<Value, Element<'a>>,
    reads: Vec<RecordedOp<'a>>,
    /// Each member that nothing added, with the first read that returned it.
    unexpected: IndexMap<Json, RecordedOp<'a>>,
}

impl<'a> SetHistory<'a> {
    fn new(ops: &[RecordedOp<'a>]) -> SetHistory<'a> {
        let mut elements = IndexMap::new();
        for &add in ops.iter().filter(|op| op.is("add")) {
            let element = add.value.single().unwrap_or(Value::MISSING);
            elements.entry(element).or_insert_with(|| Element::new(add)).note_add(add);
        }
        let mut reads = jepsen::successful_reads(ops);
        // Among other reads, nil is an empty set. Alone, it is how a client says that it saw none.
        if reads.iter().all(|read| read.value == Payload::NULL) {
            reads.clear();
        }
        SetHistory { first_op: ops[0], elements, reads, unexpected: IndexMap::new() }
    }

    /// Notes which elements each read returned. Returns false if the time ran out.
    fn follow_reads(&mut self, collector: &mut Collector) -> Result<bool, Error> {
        for (number, &read) in self.reads.iter().enumerate() {
            if collector.is_out_of_time() {
                return Ok(false);
            }
            for member in members(read)? {
                let value = read.history.values.find(&member);
                match value.and_then(|value| self.elements.get_mut(&value)) {
                    Some(element) => element.note_present(number, read),
                    None => _ = self.unexpected.entry(member).or_insert(read),
                }
            }
        }
        Ok(true)
    }

    /// Other workloads also add and read, and their reads return rows or names rather than what was
    /// added. Judged as a set, every element of such a history would seem lost.
    fn refuse_reads_of_another_form(&self) -> Result<(), Error> {
        let Some((member, read)) = self.unexpected.first() else { return Ok(()) };
        let Some((&added, _)) = self.elements.first() else { return Ok(()) };
        let added = read.history.values.json(added);
        let is_same_form = discriminant(member) == discriminant(&added) && !member.is_object();
        if is_same_form || self.elements.values().any(|element| element.present_in.is_some()) {
            return Ok(());
        }
        let message = format!(
            "this is no set's history: its adds have values like {}, and its reads only \
             members like {}",
            describe::json(&added),
            describe::json(member)
        );
        Err(Error::at(read, message))
    }

    /// The run of reads that returned `element`, if the last read is among them.
    fn final_run<'e>(&self, element: &'e Element) -> Option<&'e RangeInclusive<usize>> {
        element.present_in.as_ref().filter(|run| run.end() + 1 == self.reads.len())
    }

    /// The elements that were known before the read which `lacking_read` gives for them began.
    fn absences(&self, lacking_read: impl Fn(&Element) -> Option<usize>) -> Vec<Absence<'a>> {
        let absence = |(&value, element): (&Value, &Element<'a>)| {
            let read = self.reads[lacking_read(element)?];
            let known_by = element.known_by.filter(|known_by| known_by.precedes(&read))?;
            Some(Absence { element: value, known_by, read })
        };
        self.elements.iter().filter_map(absence).collect()
    }

    fn lost(&self) -> Vec<Absence<'a>> {
        let last_read = self.reads.len().checked_sub(1);
        self.absences(|element| last_read.filter(|_| self.final_run(element).is_none()))
    }

    fn stale(&self) -> Vec<Absence<'a>> {
        self.absences(|element| self.final_run(element)?.start().checked_sub(1))
    }

    fn count(&self, counts: &mut Counts) {
        counts.attempted_writes += self.elements.len();
        if !self.reads.is_empty() {
            *counts.lost_writes.get_or_insert(0) += self.lost().len();
        }
        counts.stale_writes += self.stale().len();
        counts.unexpected_elements += self.unexpected.len();
        for element in self.elements.values() {
            let is_present = self.final_run(element).is_some();
            let is_due = element.known_by.zip(self.reads.last());
            let is_due = is_due.is_some_and(|(known_by, read)| known_by.precedes(read));
            counts.acknowledged_writes += usize::from(element.is_acknowledged);
            counts.recovered_writes += usize::from(is_present && !element.is_acknowledged);
            counts.recovered_failed_writes +=
                usize::from(is_present && element.has_only_failed_adds);
            counts.unread_writes += usize::from(element.is_acknowledged && !is_present && !is_due);
            counts.duplicated_elements += usize::from(element.duplicated_in.is_some());
        }
    }

    /// The collector keeps the first violation of each set, so the gravest kinds come first.
    fn report(&self, demands_fresh_reads: bool, collector: &mut Collector) {
        self.report_lost(collector);
        self.report_unexpected(collector);
        // Jepsen's `set` ignores duplicates in its one read, and its `set-full` does not.
        if self.reads.len() > 1 {
            self.report_duplicate(collector);
        }
        if demands_fresh_reads {
            self.report_stale(collector);
        }
        if self.elements.values().any(|element| self.final_run(element).is_some()) {
            collector.mark_exercised();
        } else if self.elements.values().any(|element| element.is_acknowledged)
            && self.lost().is_empty()
        {
            let set = self.first_op.subject("set");
            collector.doubt(format!("{set} was never read after an acknowledged add"));
        }
    }

    fn report_lost(&self, collector: &mut Collector) {
        let lost = self.lost();
        let Some(first) = lost.first() else { return };
        let mut text =
            format!("{}, but the last read {} lacks it.", self.cite(first), first.read.place());
        if lost.len() > 1 {
            let names: Vec<String> = lost.iter().map(|lost| self.name(lost.element)).collect();
            text +=
                &format!(" The lost elements are {}.", describe::list(&names, NAMED_ELEMENTS_MAX));
        }
        collector.violation(LostWrite, &[first.read, first.known_by], text);
    }

    fn report_stale(&self, collector: &mut Collector) {
        let Some(first) = self.stale().into_iter().next() else { return };
        let text = format!(
            "{}, but a read that began later {} lacks it. The last read has it.",
            self.cite(&first),
            first.read.place()
        );
        collector.violation(StaleRead, &[first.read, first.known_by], text);
    }

    fn report_unexpected(&self, collector: &mut Collector) {
        // An add without a value left the choice of its element to the store.
        let has_unnamed_add = self.elements.contains_key(&Value::NULL);
        if let Some((member, &read)) = self.unexpected.first().filter(|_| !has_unnamed_add) {
            let text = format!(
                "A read {} returned {}, which nothing added.",
                read.place(),
                describe::json(member)
            );
            collector.violation(UnwrittenValue, &[read], text);
        }
        for (&value, element) in &self.elements {
            let add = element.first_add;
            if let Some(read) = element.known_by.filter(|known_by| known_by.precedes(&add)) {
                let text = format!(
                    "A read {} returned {}, whose add {} began only later.",
                    read.place(),
                    self.name(value),
                    add.place()
                );
                return collector.violation(FutureValue, &[read, add], text);
            }
        }
    }

    fn report_duplicate(&self, collector: &mut Collector) {
        for (&value, element) in &self.elements {
            if let Some(read) = element.duplicated_in {
                let text = format!(
                    "A read {} returned {} more often than it was added.",
                    read.place(),
                    self.name(value)
                );
                return collector.violation(DuplicateElements, &[read, element.first_add], text);
            }
        }
    }

    /// `The add of 7 was acknowledged (#4)`
    fn cite(&self, absence: &Absence) -> String {
        let element = self.name(absence.element);
        let place = absence.known_by.place();
        if absence.known_by.function.is_read() {
            format!("A read {place} returned {element}")
        } else {
            format!("The add of {element} was acknowledged {place}")
        }
    }

    fn name(&self, element: Value) -> String {
        describe::value(self.first_op.history, element)
    }
}

fn members(read: RecordedOp) -> Result<Vec<Json>, Error> {
    match read.json_value() {
        Json::Null => Ok(Vec::new()),
        // Clojure prints this in place of the end of a long collection, if it is told to.
        Json::Array(members) if members.iter().any(|member| member == "...") => {
            Err(Error::at(&read, "this read was printed only in part; check the history.edn"))
        }
        Json::Array(members) => Ok(members),
        other => {
            let value = describe::json(&other);
            Err(Error::at(
                &read,
                format!("a read of a set returns a list of elements, not {value}"),
            ))
        }
    }
}
