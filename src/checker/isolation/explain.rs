//! Puts anomalies into words. A transaction is called T and the index of its invoke, as in `T12`.

use serde_json::Value as Json;

use super::accesses::{Access, Datatype};
use super::anomaly::{Anomaly, Cycle, CycleClass, Flaw, Update};
use super::graph::{Basis, Dependency, EdgeKind};
use super::inference::Inference;
use super::list_append::list_read;
use crate::checker::describe;
use crate::checker::options::Options;
use crate::checker::report::{AnomalyStory, CycleEdge, Key, Violation};
use crate::history::{Action, History, Outcome, Value, excerpt};

/// The most edges that an explanation spells out. A violation's `cycle` has them all.
const SENTENCES_MAX: usize = 12;

pub(super) struct Explainer<'a> {
    pub history: &'a History,
    pub options: &'a Options,
    pub datatype: Datatype,
    pub inference: &'a Inference,
}

impl Explainer<'_> {
    pub fn violation(&self, anomaly: &Anomaly) -> Violation {
        match anomaly {
            Anomaly::Flaw(flaw) => {
                let (evidence, accesses) = self.flaw(*flaw);
                let story = AnomalyStory { meaning: flaw_meaning(*flaw), cycle: Vec::new() };
                self.assemble(anomaly, &evidence, story, &accesses, &[])
            }
            Anomaly::Cycle(cycle) => {
                // Each search for witnesses may walk the whole history, so only those that are spelled
                // out get any.
                let mut witnesses: Vec<Vec<Access>> =
                    cycle.0.iter().take(SENTENCES_MAX).map(|&d| self.witnesses(d)).collect();
                witnesses.resize(cycle.0.len(), Vec::new());
                let edges: Vec<CycleEdge> = cycle
                    .0
                    .iter()
                    .zip(&witnesses)
                    .map(|(&d, shown_by)| self.edge(d, shown_by))
                    .collect();
                let mut sentences: Vec<String> =
                    edges.iter().take(SENTENCES_MAX).map(|edge| edge.explanation.clone()).collect();
                if let more @ 1.. = edges.len() - sentences.len() {
                    sentences
                        .push(format!("{more} more such steps lead back to T{}.", edges[0].from));
                }
                // Each transaction of a cycle has an edge that is about a key, since two edges of
                // order in a row are made one.
                let about_keys = cycle.0.iter().filter(|d| d.kind != EdgeKind::Precedes);
                let accesses: Vec<Access> = about_keys.flat_map(|d| [d.from, d.to]).collect();
                let story = AnomalyStory { meaning: cycle_meaning(cycle), cycle: edges };
                self.assemble(anomaly, &sentences.join(" "), story, &accesses, &witnesses.concat())
            }
        }
    }

    /// `accesses` are those in conflict, and the transactions of `context` help to show why.
    fn assemble(
        &self,
        anomaly: &Anomaly,
        evidence: &str,
        story: AnomalyStory,
        accesses: &[Access],
        context: &[Access],
    ) -> Violation {
        let history = self.history;
        let roles = accesses.iter().map(|access| (access.transaction, false));
        let mut roles: Vec<(u32, bool)> =
            roles.chain(context.iter().map(|access| (access.transaction, true))).collect();
        roles.sort_unstable();
        roles.dedup_by_key(|&mut (transaction, _)| transaction);
        let details: Vec<_> = (roles.into_iter())
            .map(|(transaction, is_context)| {
                describe::detail(history, transaction as usize, is_context)
            })
            .collect();
        let names: indexmap::IndexSet<Value> =
            accesses.iter().map(|access| access.key_name(history)).collect();
        let mut keys: Vec<Json> = names.into_iter().map(|name| history.values.json(name)).collect();
        let (_, system) = describe::key_and_system(history, accesses[0].operation(history));
        Violation {
            key: Key(if keys.len() == 1 { keys.remove(0) } else { keys.into() }),
            kind: anomaly.kind(),
            explanation: format!("{evidence} {}", story.meaning),
            operations: details.iter().map(|detail| detail.index).collect(),
            details,
            system,
            anomaly: Some(story),
        }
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
            EdgeKind::WriteWrite => {
                ("ww", format!("{} before {}", self.did(from), self.did_to_same_key(to)))
            }
            EdgeKind::AssumedWriteWrite => {
                let text = format!(
                    "Suppose that {} before {}; no read shows the order, but every order gives a cycle",
                    self.did(from),
                    self.did_to_same_key(to)
                );
                ("ww", text)
            }
            EdgeKind::WriteRead => ("wr", format!("{} before {}", self.did(from), self.did(to))),
            EdgeKind::ReadWrite | EdgeKind::FromHub => {
                ("rw", format!("{} before {}", self.did(from), self.did_to_same_key(to)))
            }
            EdgeKind::Precedes if basis == Basis::Session => {
                ("process", self.order(from, to, basis))
            }
            EdgeKind::Precedes => ("realtime", self.order(from, to, basis)),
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

    /// The shortest read that shows the append `first` and then `second`. If no read shows `second`,
    /// the shortest that shows `first`.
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

fn flaw_meaning(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::UnwrittenValue { .. } => "An application can read data that nobody stored.",
        Flaw::AbortedRead { .. } => {
            "An application can act on a write that it was told had been rolled back."
        }
        Flaw::IntermediateRead { .. } => "An application can see another transaction half done.",
        Flaw::DuplicateElement { .. } => "A write can be applied twice.",
        Flaw::IncompatibleReads { .. } => {
            "Clients can see different pasts, so data that was read can vanish or change."
        }
        Flaw::AppendsOutOfOrder { .. } => "A transaction can be applied in part, or out of order.",
        Flaw::FutureRead { .. } => "A transaction can see a write that it has not made yet.",
        Flaw::OwnWriteUnseen { .. } => "A transaction cannot rely on reading back what it wrote.",
        Flaw::NonRepeatableRead { .. } => "Data can change under a transaction while it runs.",
        Flaw::LostUpdate { .. } => {
            "Two clients can update a value from the same start, so that one update is lost."
        }
    }
}

fn cycle_meaning(cycle: &Cycle) -> &'static str {
    match (cycle.basis(), cycle.class()) {
        (Basis::Data, CycleClass::G0) => {
            "Writes of two transactions can interleave, leaving a state that neither meant."
        }
        (Basis::Data, CycleClass::G1c) => {
            "Transactions can see each other's writes before either has committed."
        }
        (Basis::Data, CycleClass::GSingle) => {
            "A transaction can act on a mix of old and new data, a state that never existed."
        }
        (Basis::Data, CycleClass::GNonadjacent) => {
            "Clients can disagree on the order in which writes happened."
        }
        (Basis::Data, CycleClass::G2Item) => {
            "Transactions can each check a rule, miss each other's writes, and together break it."
        }
        (Basis::Session, CycleClass::G0 | CycleClass::G1c) => {
            "A client's transactions can take effect in another order than it ran them."
        }
        (Basis::Session, _) => "A client can miss data that it has already written or seen.",
        (Basis::RealTime, CycleClass::G0 | CycleClass::G1c) => {
            "A transaction can take effect before one that had ended before it began."
        }
        (Basis::RealTime, _) => {
            "A transaction can miss a write that was acknowledged or seen before it began."
        }
    }
}
