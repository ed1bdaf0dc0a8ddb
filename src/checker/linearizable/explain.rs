//! Tells a counterexample in a sentence or two.

use super::models::{ObjectModel, Partition};
use super::op::{Kind, Op, Problem};
use super::refute;
use super::shrink::Counterexample;
use crate::checker::describe;
use crate::checker::report::{Violation, ViolationKind};
use crate::history::{Function, History, Operation, Outcome, Value, excerpt};

/// Ends the explanation of a violation that rests on a read of nil.
const NIL_HINT: &str =
    " Knossos lets a read of nil match any state; --nil-matches-any does the same.";

/// The most operations listed as context. The explanation counts the rest.
const CONTEXT_MAX: usize = 16;
/// The most conflicting operations listed, when shrinking ran out of budget.
const CONFLICT_MAX: usize = 100;
/// The most operations that a sentence names.
const NAMED_MAX: usize = 5;

const INIT_HINT: &str = " If that was there from the start, say so with --init.";

pub(super) fn violation(
    plan: &Partition,
    part: usize,
    problem: &Problem,
    counterexample: &Counterexample,
) -> Violation {
    let mut conflict: Vec<_> =
        counterexample.conflicting().map(|op| *original(problem, op)).collect();
    conflict.sort_by_key(|op| op.ret);
    let mut story =
        Story { plan, history: plan.input.history, part, problem, conflict, extra: Vec::new() };
    let (kind, mut explanation) = story.tell(counterexample);

    let mut context: Vec<_> =
        counterexample.ops.iter().filter(|op| !op.is_completed()).map(|op| op.id).collect();
    let omitted = context.len().saturating_sub(CONTEXT_MAX);
    if omitted > 0 {
        context.drain(..omitted);
        explanation +=
            &format!(" Of the writes that do not help, the {omitted} earliest are not listed.");
    }
    let unlisted = story.conflict.len().saturating_sub(CONFLICT_MAX);
    if unlisted > 0 {
        explanation +=
            &format!(" Shrinking them took too long, so the last {CONFLICT_MAX} are listed.");
    }
    let mut listed: Vec<_> = story.conflict[unlisted..].iter().map(|op| (op.id, false)).collect();
    listed.extend(context.into_iter().chain(story.extra).map(|id| (id, true)));
    listed.sort_unstable();
    listed.dedup_by_key(|entry| entry.0);
    let describe = |(id, context)| describe::detail(plan.input.history, id as usize, context);
    let details: Vec<_> = listed.into_iter().map(describe).collect();
    let operations = details.iter().map(|detail| detail.index).collect();
    let (key, system) = plan.key(part);
    Violation { key, kind, explanation, operations, details, system }
}

/// An operation as it was before any relaxation.
fn original<'a>(problem: &'a Problem, op: &'a Op) -> &'a Op {
    problem.ops.binary_search_by_key(&op.id, |op| op.id).map_or(op, |at| &problem.ops[at])
}

type Told = (ViolationKind, String);

struct Story<'a> {
    plan: &'a Partition<'a>,
    history: &'a History,
    part: usize,
    problem: &'a Problem<'a>,
    /// The operations that conflict, by return. The last is the one that could not be placed.
    conflict: Vec<Op>,
    /// Further operations that the explanation mentions.
    extra: Vec<u32>,
}

impl Story<'_> {
    fn tell(&mut self, counterexample: &Counterexample) -> Told {
        let Some(&last) = self.conflict.last() else { return self.no_order(counterexample) };
        let told = match self.plan.input.model {
            ObjectModel::Mutex => self.double_acquire(&last),
            ObjectModel::Register | ObjectModel::Kv => match self.fork() {
                Some(fork) => return fork,
                None => (self.unexplained(&last, counterexample))
                    .or_else(|| self.stale(&last))
                    .or_else(|| self.false_mismatch(&last)),
            },
            ObjectModel::MultiRegister => None,
        };
        let (mut kind, mut text) = told.unwrap_or_else(|| self.no_order(counterexample));
        if let Some(failed) = self.failed_source(&last, kind) {
            if matches!(kind, ViolationKind::UnwrittenValue | ViolationKind::FutureValue) {
                kind = ViolationKind::FailedWriteSeen;
                text = format!("{}, which no operation had written successfully.", self.saw(&last));
            }
            text += &self.misclassified(failed);
        }
        let reads_nil = |op: &Op| self.plan.reads_nil(op.id);
        if kind != ViolationKind::Fork && self.conflict.iter().any(reads_nil) {
            text += self.hint(NIL_HINT);
        }
        (kind, text)
    }

    fn hint(&self, hint: &'static str) -> &'static str {
        if self.plan.input.options.suggest_flags { hint } else { "" }
    }

    fn fork(&mut self) -> Option<Told> {
        let Problem { ops, init, .. } = self.problem;
        ops.iter().all(Op::is_plain).then_some(())?;
        let cases = refute::fork(ops, *init)?;
        self.conflict = cases.iter().take(NAMED_MAX).map(|op| **op).collect();
        let names: Vec<_> = cases.iter().map(|op| self.name(op)).collect();
        let text = format!(
            "{} CAS operations succeeded from the value {}, which can be replaced only once: {}.",
            cases.len(),
            self.seen(cases[0]),
            describe::list(&names, NAMED_MAX)
        );
        Some((ViolationKind::Fork, text))
    }

    /// An operation that is impossible all by itself.
    fn unexplained(&mut self, last: &Op, counterexample: &Counterexample) -> Option<Told> {
        let value = last.needs().filter(|&value| value != self.problem.init)?;
        (self.conflict.len() == 1 && counterexample.since.is_none()).then_some(())?;
        let saw = self.saw(last);
        // Once a write has finished, no initial value can explain what was seen.
        let may_be_initial =
            self.problem.ops.iter().all(|op| op.ret > last.call || op.is_observer());
        let hint = if may_be_initial { self.hint(INIT_HINT) } else { "" };
        match self.problem.ops.iter().find(|op| op.makes() == Some(value)) {
            None if self.problem.ops.iter().all(Op::is_plain) => Some((
                ViolationKind::UnwrittenValue,
                format!("{saw}, which no operation wrote.{hint}"),
            )),
            None => Some((
                ViolationKind::UnwrittenValue,
                format!("{saw}, which the puts and appends called until then cannot have made."),
            )),
            Some(writer) if writer.call > last.ret => {
                self.extra.push(writer.id);
                let (name, gap) = (self.name(writer), self.gap(last, writer));
                let text =
                    format!("{saw}, but the first write of it, {name}, began {gap}later.{hint}");
                Some((ViolationKind::FutureValue, text))
            }
            Some(_) => None,
        }
    }

    /// An operation that saw a value, after another had proved that value gone.
    fn stale(&mut self, last: &Op) -> Option<Told> {
        let value = last.needs()?;
        let proof = match self.conflict[..] {
            [proof, _] => proof,
            [first, proof, _] if first.leaves() == Some(value) && first.ret < proof.call => proof,
            _ => return None,
        };
        let is_other = proof.leaves().map_or(proof.kind == Kind::Append, |left| left != value);
        (is_other && proof.ret < last.call).then_some(())?;
        let mut writers = self.problem.ops.iter().filter(|op| op.makes() == Some(value));
        let writer = writers.rfind(|op| op.call < proof.ret);
        let was_there = writer.is_some() || value == self.problem.init;
        (was_there || self.plan.input.model == ObjectModel::Kv).then_some(())?;
        self.extra.extend(writer.map(|op| op.id));

        let (saw, gap, place) = (self.saw(last), self.gap(&proof, last), self.place(&proof));
        let newer = self.left(&proof);
        let fact = match proof.kind {
            Kind::Append => format!("the append of {newer} had been acknowledged"),
            Kind::Read if was_there => format!("{newer}, which replaced it, had been seen"),
            Kind::Read => format!("{newer} had been seen"),
            _ if self.operation(&proof).function == Function::Delete => {
                "its deletion had been acknowledged".to_owned()
            }
            _ if was_there => format!("{newer}, which replaced it, had been acknowledged"),
            _ => format!("the write of {newer} had been acknowledged"),
        };
        let (kind, noun) = match self.operation(last).function {
            Function::Cas => (ViolationKind::StaleCas, "CAS"),
            _ => (ViolationKind::StaleRead, "read"),
        };
        Some((kind, format!("{saw} although {fact} {place} {gap}before the {noun} began.")))
    }

    fn false_mismatch(&self, last: &Op) -> Option<Told> {
        let refused = self.conflict.iter().rfind(|op| op.kind == Kind::Mismatch)?;
        let mut others = self.conflict.iter().filter(|op| op.id != refused.id);
        let held = |op: &Op| op.leaves() == Some(refused.old) || op.needs() == Some(refused.old);
        (others.clone().all(held) && (last.id == refused.id || others.any(held))).then_some(())?;
        let text = format!(
            "A CAS {} was refused as a mismatch, although the key held the expected {} throughout. \
             If the refusal had another cause, it should not be recorded as a mismatch.",
            self.place(refused),
            self.seen(refused)
        );
        Some((ViolationKind::FalseMismatch, text))
    }

    fn double_acquire(&self, last: &Op) -> Option<Told> {
        let [first, _] = &self.conflict[..] else { return None };
        let acquires = |op| self.operation(op).function == Function::Acquire;
        (acquires(first) && acquires(last)).then_some(())?;
        let (first, last) = (self.place(first), self.place(last));
        let text = format!(
            "The lock was acquired {first} and again {last}, and no release can lie between them."
        );
        Some((ViolationKind::DoubleAcquire, text))
    }

    fn no_order(&self, counterexample: &Counterexample) -> Told {
        let mut conflict = self.conflict.clone();
        conflict.sort_by_key(|op| op.call);
        let names: Vec<_> = conflict.iter().map(|op| self.name(op)).collect();
        let start = match counterexample.since {
            Some(_) => "whatever the state before",
            None => "from the initial state",
        };
        let help = match counterexample.ops.len() > conflict.len() {
            true => ", even with the help of the operations shown as context",
            false => "",
        };
        let subject = match names.len() {
            ..=NAMED_MAX => describe::list(&names, NAMED_MAX),
            count => format!("these {count} operations"),
        };
        let text = match names.len() {
            1 if counterexample.since.is_none() => {
                format!("Nothing can explain {subject}, {start}{help}.{}", self.hint(INIT_HINT))
            }
            1 => format!("Nothing can explain {subject}, {start}{help}."),
            _ => format!(
                "No order of {subject} agrees with both their results and their timing, \
                 {start}{help}."
            ),
        };
        (ViolationKind::NoOrder, text)
    }

    /// A write recorded as failed that would explain `last`, had it happened.
    fn failed_source(&self, last: &Op, kind: ViolationKind) -> Option<u32> {
        // With repeating values some failed write matches by chance. So unless nothing else wrote
        // the value, it must be recent, and no mere mismatch.
        let is_only = self.plan.input.model == ObjectModel::MultiRegister
            || matches!(kind, ViolationKind::UnwrittenValue | ViolationKind::FutureValue);
        let is_stale = matches!(kind, ViolationKind::StaleRead | ViolationKind::StaleCas);
        let start = self.conflict.iter().map(|op| op.call).min()?;
        self.plan.failed_sources(self.part, last.id).rfind(|&id| {
            let failed = &self.history.operations[id as usize];
            failed.call < last.ret
                && (is_only || (is_stale && failed.outcome == Outcome::Fail && failed.ret >= start))
        })
    }

    fn misclassified(&mut self, id: u32) -> String {
        self.extra.push(id);
        let failed = describe::detail(self.history, id as usize, true);
        let error = failed.error.map(|error| format!(" ({error})")).unwrap_or_default();
        format!(
            " The {} (#{}) would explain it, but is recorded as failed{error}: that error may have \
             been misclassified, and should be `info`.",
            failed.action, failed.index
        )
    }

    fn operation(&self, op: &Op) -> &Operation {
        &self.history.operations[op.id as usize]
    }

    /// `on n3 (#17)`, or `by process 2 (#17)` in a history without nodes.
    fn place(&self, op: &Op) -> String {
        let Operation { node, process, index, .. } = self.operation(op);
        match self.history.values.name(*node) {
            Some(node) => format!("on {} (#{index})", excerpt(&node)),
            None => {
                format!("by process {} (#{index})", excerpt(&self.history.values.label(*process)))
            }
        }
    }

    fn name(&self, op: &Op) -> String {
        let operation = self.operation(op);
        let refused = if operation.outcome == Outcome::Mismatch { "refused " } else { "" };
        format!("{refused}{} {}", describe::action(self.history, operation), self.place(op))
    }

    /// `A read on n3 (#17) returned 41`.
    fn saw(&self, op: &Op) -> String {
        let (subject, verb) = match (op.kind, self.operation(op).outcome) {
            (Kind::Cas, _) => ("CAS", "succeeded on"),
            (_, Outcome::Mismatch) => ("refused CAS", "saw"),
            _ => ("read", "returned"),
        };
        format!("A {subject} {} {verb} {}", self.place(op), self.seen(op))
    }

    /// The value that an operation saw or, for a bare mismatch, expected.
    fn seen(&self, op: &Op) -> String {
        let Operation { value, observed, .. } = self.operation(op);
        let value = match value.pair() {
            Some(_) if op.kind == Kind::Read => *observed,
            Some((old, _)) => old,
            None => value.single().unwrap_or(Value::NULL),
        };
        describe::value(self.history, value)
    }

    /// The value that an operation wrote, or else saw.
    fn left(&self, op: &Op) -> String {
        match self.operation(op).value.pair() {
            Some((_, new)) if op.kind == Kind::Cas => describe::value(self.history, new),
            _ => self.seen(op),
        }
    }

    /// The time from one operation's return to another's call, and a space, if it was recorded.
    fn gap(&self, earlier: &Op, later: &Op) -> String {
        let times =
            self.operation(earlier).ret_time.get().zip(self.operation(later).call_time.get());
        let gap = times.and_then(|(ret, call)| call.checked_sub(ret)).filter(|&gap| gap > 0);
        gap.map(|gap| describe::duration(gap as f64) + " ").unwrap_or_default()
    }
}
