//! Puts anomalies into words. A transaction is called T and the index of its invoke, as in `T12`.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde_json::Value as Json;

use super::accesses::{Access, Datatype};
use super::anomaly::{Anomaly, Cycle, Flaw, Update};
use super::graph::{Basis, Dependency, EdgeKind};
use super::inference::Inference;
use super::list_append::list_read;
use super::meaning;
use crate::checker::describe;
use crate::checker::options::Options;
use crate::checker::report::{AnomalyStory, CycleEdge, CycleEdgeKind, Detail, Key, Violation};
use crate::history::{Action, History, Outcome, Value, excerpt};

/// The most edges that an explanation spells out. A violation's `cycle` has them all.
const SENTENCES_MAX: usize = 12;
/// The most keys that the title of a violation names.
const NAMED_KEYS_MAX: usize = 4;

pub(super) struct Explainer<'a> {
    pub history: &'a History,
    pub options: &'a Options,
    pub datatype: Datatype,
    pub inference: &'a Inference,
}

/// How the history shows an anomaly.
#[derive(Default)]
struct Evidence {
    sentences: Vec<String>,
    cycle: Vec<CycleEdge>,
    /// The accesses that are in conflict.
    conflict: Vec<Access>,
    /// Those that show in which order the writes among the others happened.
    witnesses: Vec<Access>,
}

impl Explainer<'_> {
    pub fn violation(&self, anomaly: &Anomaly) -> Violation {
        let history = self.history;
        let (evidence, meaning) = match anomaly {
            Anomaly::Flaw(flaw) => {
                let (sentence, conflict) = self.flaw(*flaw);
                let evidence =
                    Evidence { sentences: vec![sentence], conflict, ..Evidence::default() };
                (evidence, meaning::of_flaw(*flaw))
            }
            Anomaly::Cycle(cycle) => (self.cycle(cycle), meaning::of_cycle(cycle)),
        };
        let details = self.details(&evidence);
        let keys: IndexSet<Value> =
            evidence.conflict.iter().map(|access| access.key_name(history)).collect();
        let labels: Vec<String> =
            keys.iter().map(|&key| excerpt(&history.values.label(key))).collect();
        let (key, noun) = match keys.len() {
            1 => (history.values.json(keys[0]), "key"),
            _ => (keys.iter().map(|&key| history.values.json(key)).collect(), "keys"),
        };
        let (_, system) =
            describe::key_and_system(history, evidence.conflict[0].operation(history));
        Violation {
            key: Key(key),
            kind: anomaly.kind(),
            explanation: format!("{} {meaning}", evidence.sentences.join(" ")),
            operations: details.iter().map(|detail| detail.index).collect(),
            details,
            system,
            anomaly: Some(AnomalyStory {
                meaning,
                cycle: evidence.cycle,
                evidence: evidence.sentences,
                keys: format!("{noun} {}", describe::list(&labels, NAMED_KEYS_MAX)),
            }),
        }
    }

    /// Each transaction of the evidence once, in the order of their calls.
    fn details(&self, evidence: &Evidence) -> Vec<Detail> {
        let context = evidence.witnesses.iter().map(|access| (access.transaction, true));
        let conflict = evidence.conflict.iter().map(|access| (access.transaction, false));
        let roles: BTreeMap<u32, bool> = context.chain(conflict).collect();
        let describe = |(transaction, is_context): (u32, bool)| {
            describe::transaction(self.history, transaction as usize, is_context)
        };
        roles.into_iter().map(describe).collect()
    }

    fn cycle(&self, Cycle(dependencies): &Cycle) -> Evidence {
        let mut evidence = Evidence::default();
        for (number, &dependency) in dependencies.iter().enumerate() {
            // A search for witnesses may walk the whole history, so a long cycle gets few of them.
            let is_spelled_out = number < SENTENCES_MAX;
            let witnesses = if is_spelled_out { self.witnesses(dependency) } else { Vec::new() };
            let edge = self.edge(dependency, &witnesses);
            if is_spelled_out {
                evidence.sentences.push(edge.explanation.clone());
            }
            evidence.cycle.push(edge);
            evidence.witnesses.extend(witnesses);
            // This leaves out no transaction, since no two edges of order follow one another.
            if dependency.kind != EdgeKind::Precedes {
                evidence.conflict.extend([dependency.from, dependency.to]);
            }
        }
        if let more @ 1.. = dependencies.len().saturating_sub(SENTENCES_MAX) {
            let first = self.name(dependencies[0].from);
            evidence.sentences.push(format!("The way back to {first} takes {more} more of these."));
        }
        evidence
    }

    /// Why some keys could not be judged, if there are any.
    pub fn repeated_writes(&self) -> Option<String> {
        let (&first, others) = self.inference.repeated_writes.split_first()?;
        let remedy = match self.datatype {
            Datatype::List => "append each element to a key only once",
            Datatype::Register => {
                "write each value to a key only once, or use --model multi-register"
            }
        };
        let more = match others.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(format!(
            "{}{more} could not be judged: line {} gives it the value {} a second time, so a read \
             of that value does not name its writer; {remedy}",
            self.key(first),
            first.operation(self.history).line,
            self.value(first)
        ))
    }

    /// The sentence that shows the flaw, and the accesses that it speaks of.
    fn flaw(&self, flaw: Flaw) -> (String, Vec<Access>) {
        match flaw {
            Flaw::UnwrittenValue { read, value } => {
                let rest = match self.datatype {
                    Datatype::List => {
                        format!("but nothing appended {}.", describe::value(self.history, value))
                    }
                    Datatype::Register if self.options.suggest_flags => {
                        "which nothing wrote. If the key began with that value, pass --init.".into()
                    }
                    Datatype::Register => "which nothing wrote.".into(),
                };
                (format!("{}, {rest}", self.did(read)), vec![read])
            }
            Flaw::AbortedRead { read, write } => {
                let text = format!(
                    "{}, but {} comes from {}, which is recorded as failed.",
                    self.did(read),
                    self.value(write),
                    self.name(write)
                );
                (text, vec![read, write])
            }
            Flaw::IntermediateRead { read, write, next_write } => {
                let text = format!(
                    "{}, but {} and then {} in one transaction.",
                    self.did(read),
                    self.did(write),
                    self.value(next_write)
                );
                (text, vec![read, write])
            }
            Flaw::DuplicateElement { read, write } => {
                let text = format!("{}, but {} only once.", self.did(read), self.did(write));
                (text, vec![read, write])
            }
            Flaw::IncompatibleReads { read, other, position } => {
                let element = |read| {
                    let list = list_read(self.history, read).unwrap_or_default();
                    describe::value(self.history, list[position])
                };
                let text = format!(
                    "{} and {}. Element {} is {} in one and {} in the other.",
                    self.did(read),
                    self.did(other),
                    position + 1,
                    element(read),
                    element(other)
                );
                (text, vec![read, other])
            }
            Flaw::AppendsOutOfOrder { read, write, previous_write } => {
                let text = format!(
                    "{}, but {} before it appended {}.",
                    self.did(read),
                    self.did(previous_write),
                    self.value(write)
                );
                (text, vec![read, write])
            }
            Flaw::FutureRead { read, write } => {
                (format!("{}, and only then {}.", self.did(read), self.deed(write)), vec![read])
            }
            Flaw::OwnWriteUnseen { read, write } => {
                (format!("{}, and then {}.", self.did(write), self.deed(read)), vec![read])
            }
            Flaw::NonRepeatableRead { first, second } => {
                (format!("{}, and later {}.", self.did(first), self.deed(second)), vec![first])
            }
            Flaw::LostUpdate { first, second } => {
                let told = |Update { read, write }| {
                    format!("{} and {}.", self.did(read), self.deed(write))
                };
                (format!("{} {}", told(first), told(second)), vec![first.read, second.read])
            }
        }
    }

    fn edge(&self, dependency: Dependency, witnesses: &[Access]) -> CycleEdge {
        let Dependency { from, to, kind, basis } = dependency;
        let (label, mut sentence) = match kind {
            EdgeKind::WriteWrite => (
                CycleEdgeKind::WriteWrite,
                format!("{} before {}", self.did(from), self.did_to_same_key(to)),
            ),
            EdgeKind::AssumedWriteWrite => {
                let text = format!(
                    "Suppose that {} before {}; no read shows the order, \
                     but every order gives a cycle",
                    self.did(from),
                    self.did_to_same_key(to)
                );
                (CycleEdgeKind::WriteWrite, text)
            }
            EdgeKind::WriteRead => {
                (CycleEdgeKind::WriteRead, format!("{} before {}", self.did(from), self.did(to)))
            }
            EdgeKind::ReadWrite | EdgeKind::FromHub => (
                CycleEdgeKind::ReadWrite,
                format!("{} before {}", self.did(from), self.did_to_same_key(to)),
            ),
            EdgeKind::Precedes if basis == Basis::Session => {
                (CycleEdgeKind::Process, self.order(from, to, basis))
            }
            EdgeKind::Precedes => (CycleEdgeKind::RealTime, self.order(from, to, basis)),
        };
        match *witnesses {
            [read] => {
                sentence += &format!(", since {}", self.did(read));
            }
            [older, newer] => {
                sentence += &format!(
                    ", since {}, {}, and {}",
                    self.did(older),
                    self.did(newer),
                    self.order(older, newer, basis)
                );
            }
            _ => {}
        }
        let key = (kind != EdgeKind::Precedes)
            .then(|| Key(self.history.values.json(from.key_name(self.history))));
        CycleEdge {
            from: from.operation(self.history).index,
            to: to.operation(self.history).index,
            kind: label,
            position: from.transaction as usize,
            steps: (kind != EdgeKind::Precedes).then(|| (self.place(from), self.place(to))),
            key,
            explanation: format!("{}{}.", sentence[..1].to_uppercase(), &sentence[1..]),
        }
    }

    /// What shows the order of two writes: a read of a list, or two accesses of a register.
    fn witnesses(&self, Dependency { from, to, kind, basis }: Dependency) -> Vec<Access> {
        match (self.datatype, kind) {
            (Datatype::List, EdgeKind::WriteWrite) => {
                self.read_that_orders(from, to).into_iter().collect()
            }
            (Datatype::Register, EdgeKind::WriteWrite | EdgeKind::ReadWrite)
                if basis != Basis::Data =>
            {
                let mut orders = self.inference.version_orders.iter();
                let order = orders.find(|order| {
                    order.newer == to
                        && order.basis == basis
                        && self.json(order.older) == self.json(from)
                });
                order.map_or(Vec::new(), |order| vec![order.witnesses.0, order.witnesses.1])
            }
            _ => Vec::new(),
        }
    }

    /// The shortest read that shows the append `first` and then `second`. If no read shows
    /// `second`, the shortest that shows `first`.
    fn read_that_orders(&self, first: Access, second: Access) -> Option<Access> {
        let history = self.history;
        let steps = &history.values.steps;
        let is_same_key = |access: &Access| {
            steps.get(access.step).key == steps.get(first.step).key
                && access.operation(history).key == first.operation(history).key
        };
        let accesses = (0..).zip(&history.operations).filter(|(_, op)| op.outcome == Outcome::Ok);
        let accesses = accesses.flat_map(|(transaction, operation)| {
            operation
                .value
                .steps()
                .into_iter()
                .flatten()
                .map(move |step| Access { transaction, step })
        });
        let mut reads: Vec<(Access, &[Value])> = (accesses.filter(is_same_key))
            .filter_map(|read| Some((read, list_read(history, read)?)))
            .collect();
        reads.sort_by_key(|(_, list)| list.len());
        let showing = |append: Access| {
            let element = append.written(history)?;
            reads.iter().find(|(_, list)| list.contains(&element)).map(|&(read, _)| read)
        };
        showing(second).or_else(|| showing(first))
    }

    fn order(&self, first: Access, second: Access, basis: Basis) -> String {
        let earlier = self.name(first);
        let later = self.name(second);
        if basis == Basis::Session {
            let process = self.history.values.label(first.operation(self.history).process);
            return format!("process {} ran {earlier} before {later}", excerpt(&process));
        }
        let ended = first.operation(self.history).ret_time.get();
        let began = second.operation(self.history).call_time.get();
        let gap = ended.zip(began).and_then(|(ended, began)| began.checked_sub(ended));
        match gap.filter(|&gap| gap > 0) {
            Some(gap) => {
                format!("{earlier} ended {} before {later} began", describe::duration(gap as f64))
            }
            None => format!("{earlier} ended before {later} began"),
        }
    }

    /// The place of an access among the steps of its transaction.
    fn place(&self, access: Access) -> usize {
        let steps = access.operation(self.history).value.steps();
        steps.map_or(0, |steps| (access.step - steps.start) as usize)
    }

    fn name(&self, access: Access) -> String {
        format!("T{}", access.operation(self.history).index)
    }

    fn key(&self, access: Access) -> String {
        format!("key {}", excerpt(&self.history.values.label(access.key_name(self.history))))
    }

    fn json(&self, access: Access) -> Json {
        match access.action(self.history) {
            Action::Read(Value::NULL) if self.datatype == Datatype::List => Json::Array(Vec::new()),
            action => self.history.values.action_json(action),
        }
    }

    fn value(&self, access: Access) -> String {
        describe::json(&self.json(access))
    }

    /// As in `appended 4 to key x`.
    fn deed(&self, access: Access) -> String {
        let key = self.key(access);
        let value = self.value(access);
        match access.action(self.history) {
            Action::Read(_) | Action::ReadList(_) => format!("read {key} as {value}"),
            Action::Write(_) => format!("wrote {value} to {key}"),
            Action::Append(_) => format!("appended {value} to {key}"),
        }
    }

    /// As in `T1 appended 4 to key x`.
    fn did(&self, access: Access) -> String {
        format!("{} {}", self.name(access), self.deed(access))
    }

    /// As in `T1 appended 4`, where the sentence has already named the key.
    fn did_to_same_key(&self, write: Access) -> String {
        let verb = if self.datatype == Datatype::List { "appended" } else { "wrote" };
        format!("{} {verb} {}", self.name(write), self.value(write))
    }
}
