//! Puts a counterexample into a sentence or two, and names its kind.

use super::machine::Problem;
use super::models::{ObjectModel, Partition};
use super::op::{Op, OpKind};
use super::refute;
use super::shrink::Counterexample;
use crate::checker::describe;
use crate::checker::report::{Detail, Violation, ViolationKind};
use crate::history::{Function, History, Operation, Outcome, Value, excerpt};

/// Ends the explanation of a violation that rests on a read of nil.
const NIL_HINT: &str =
    " Knossos lets a read of nil match any state; --nil-matches-any does the same.";
/// Ends the explanation of a violation that another initial value would excuse.
const INIT_HINT: &str = " If that was there from the start, say so with --init.";

/// The most operations listed as context. The explanation counts the rest.
const CONTEXT_MAX: usize = 16;
/// The most conflicting operations listed, when shrinking ran out of budget.
const CONFLICT_MAX: usize = 100;
/// The most operations that a sentence names.
const NAMED_MAX: usize = 5;

pub(super) fn violation(
    partition: &Partition,
    part: usize,
    problem: &Problem,
    counterexample: &Counterexample,
) -> Violation {
    let as_recorded = |op: &Op| *problem.original(op.id).unwrap_or(op);
    let mut conflict: Vec<_> = counterexample.conflicting().map(as_recorded).collect();
    conflict.sort_by_key(|op| op.ret);
    let mut explainer = Explainer {
        partition,
        history: partition.input.history,
        part,
        problem,
        counterexample,
        conflict,
        mentioned: Vec::new(),
    };
    let Explanation { kind, mut text } = explainer.explain();
    let details = explainer.list_operations(&mut text);
    let operations = details.iter().map(|detail| detail.index).collect();
    let (key, system) = partition.key(part);
    Violation { key, kind, explanation: text, operations, details, system, anomaly: None }
}

struct Explanation {
    kind: ViolationKind,
    text: String,
}

struct Explainer<'a> {
    partition: &'a Partition<'a>,
    history: &'a History,
    part: usize,
    problem: &'a Problem<'a>,
    counterexample: &'a Counterexample,
    /// The operations that conflict, by return. The last is the one that could not be placed.
    conflict: Vec<Op>,
    /// The ids of further operations that the explanation mentions.
    mentioned: Vec<u32>,
}

impl Explainer<'_> {
    /// Tries the patterns that the model has, from the most specific to the most general.
    fn explain(&mut self) -> Explanation {
        let Some(&last) = self.conflict.last() else { return self.no_order() };
        let specific = match self.partition.input.model {
            ObjectModel::Register | ObjectModel::Kv => {
                if let Some(fork) = self.fork() {
                    return fork;
                }
                self.value_not_yet_written(&last)
                    .or_else(|| self.stale_value(&last))
                    .or_else(|| self.false_mismatch(&last))
            }
            ObjectModel::Mutex => self.double_acquire(&last),
            ObjectModel::MultiRegister => None,
        };
        let Explanation { mut kind, mut text } = specific.unwrap_or_else(|| self.no_order());
        if let Some(failed_write) = self.failed_source(&last, kind) {
            if matches!(kind, ViolationKind::UnwrittenValue | ViolationKind::FutureValue) {
                kind = ViolationKind::FailedWriteSeen;
                let observation = self.observation(&last);
                text = format!("{observation}, which no operation had written successfully.");
            }
            text += &self.misclassification(failed_write);
        }
        if self.conflict.iter().any(|op| self.partition.reads_nil(op.id)) {
            text += self.hint(NIL_HINT);
        }
        Explanation { kind, text }
    }

    /// The conflict and its context, in the order of their calls. If either is too long to list,
    /// `explanation` gets a sentence that says so.
    fn list_operations(&self, explanation: &mut String) -> Vec<Detail> {
        let timeouts = self.counterexample.ops.iter().filter(|op| !op.is_completed());
        let context: Vec<u32> = timeouts.map(|op| op.id).collect();
        let omitted_context = context.len().saturating_sub(CONTEXT_MAX);
        if omitted_context > 0 {
            *explanation += &format!(
                " Of the writes that do not help, the {omitted_context} earliest are not listed."
            );
        }
        let omitted_conflict = self.conflict.len().saturating_sub(CONFLICT_MAX);
        if omitted_conflict > 0 {
            *explanation +=
                &format!(" Shrinking them took too long, so the last {CONFLICT_MAX} are listed.");
        }
        let conflict = self.conflict[omitted_conflict..].iter().map(|op| (op.id, false));
        let context =
            context[omitted_context..].iter().chain(&self.mentioned).map(|&id| (id, true));
        let mut listed: Vec<_> = conflict.chain(context).collect();
        // An operation that is in both lists sorts first as part of the conflict, and stays so.
        listed.sort_unstable();
        listed.dedup_by_key(|&mut (id, _)| id);
        let detail = |(id, is_context)| describe::detail(self.history, id as usize, is_context);
        listed.into_iter().map(detail).collect()
    }

    fn fork(&mut self) -> Option<Explanation> {
        let Problem { ops, init, .. } = self.problem;
        if !ops.iter().all(Op::is_plain) {
            return None;
        }
        let fork = refute::fork(ops, *init)?;
        self.conflict = fork.iter().take(NAMED_MAX).map(|op| **op).collect();
        let names: Vec<_> = fork.iter().map(|op| self.name(op)).collect();
        let text = format!(
            "{} CAS operations succeeded from the value {}, which can be replaced only once: {}.",
            fork.len(),
            self.value_seen(fork[0]),
            describe::list(&names, NAMED_MAX)
        );
        Some(Explanation { kind: ViolationKind::Fork, text })
    }

    /// An operation that is impossible all by itself, as no write of its value had been called.
    fn value_not_yet_written(&mut self, last: &Op) -> Option<Explanation> {
        let ops = &self.problem.ops;
        let value = last.needs().filter(|&value| value != self.problem.init)?;
        if self.conflict.len() != 1 || self.counterexample.since.is_some() {
            return None;
        }
        let observation = self.observation(last);
        // Once a write has finished, no initial value can explain what was seen.
        let may_be_initial = ops.iter().all(|op| op.ret > last.call || op.is_observer());
        let hint = if may_be_initial { self.hint(INIT_HINT) } else { "" };

        let Some(writer) = ops.iter().find(|op| op.makes() == Some(value)) else {
            let text = if ops.iter().all(Op::is_plain) {
                format!("{observation}, which no operation wrote.{hint}")
            } else {
                format!(
                    "{observation}, which the puts and appends called until then cannot have made."
                )
            };
            return Some(Explanation { kind: ViolationKind::UnwrittenValue, text });
        };
        if writer.call <= last.ret {
            return None;
        }
        self.mentioned.push(writer.id);
        let text = format!(
            "{observation}, but the first write of it, {}, began {}later.{hint}",
            self.name(writer),
            self.gap(last, writer)
        );
        Some(Explanation { kind: ViolationKind::FutureValue, text })
    }

    /// An operation that saw a value, after another operation had proved that value gone.
    fn stale_value(&mut self, last: &Op) -> Option<Explanation> {
        let value = last.needs()?;
        let proof = match self.conflict[..] {
            [proof, _] => proof,
            [first, proof, _] if first.leaves() == Some(value) && first.ret < proof.call => proof,
            _ => return None,
        };
        let left_other_value = match proof.leaves() {
            Some(left) => left != value,
            None => proof.kind == OpKind::Append,
        };
        if !left_other_value || proof.ret >= last.call {
            return None;
        }
        let mut writers = self.problem.ops.iter().filter(|op| op.makes() == Some(value));
        let writer = writers.rfind(|op| op.call < proof.ret);
        let was_there = writer.is_some() || value == self.problem.init;
        // A kv store's value may have been built by appends, and so have no single writer.
        if !was_there && self.partition.input.model != ObjectModel::Kv {
            return None;
        }
        self.mentioned.extend(writer.map(|op| op.id));

        let is_cas = self.operation(last).function == Function::Cas;
        let kind = if is_cas { ViolationKind::StaleCas } else { ViolationKind::StaleRead };
        let text = format!(
            "{} although {} {} {}before the {} began.",
            self.observation(last),
            self.proof_of_replacement(&proof, was_there),
            self.place(&proof),
            self.gap(&proof, last),
            if is_cas { "CAS" } else { "read" }
        );
        Some(Explanation { kind, text })
    }

    /// How `proof` shows that a value was gone. The words claim that the value was *replaced* only
    /// if it is known that it `was_there` before.
    fn proof_of_replacement(&self, proof: &Op, was_there: bool) -> String {
        let newer = self.value_left(proof);
        if proof.kind == OpKind::Append {
            format!("the append of {newer} had been acknowledged")
        } else if proof.kind == OpKind::Read && was_there {
            format!("{newer}, which replaced it, had been seen")
        } else if proof.kind == OpKind::Read {
            format!("{newer} had been seen")
        } else if self.operation(proof).function == Function::Delete {
            "its deletion had been acknowledged".to_owned()
        } else if was_there {
            format!("{newer}, which replaced it, had been acknowledged")
        } else {
            format!("the write of {newer} had been acknowledged")
        }
    }

    /// A refused CAS, when the rest of the conflict only shows that its expected value was there.
    fn false_mismatch(&self, last: &Op) -> Option<Explanation> {
        let refused = self.conflict.iter().rfind(|op| op.kind == OpKind::Mismatch)?;
        let expected = Some(refused.old);
        let mut others = self.conflict.iter().filter(|op| op.id != refused.id);
        let shows_expected = |op: &Op| op.leaves() == expected || op.needs() == expected;
        let held_throughout = others.clone().all(shows_expected)
            && (last.id == refused.id || others.any(shows_expected));
        if !held_throughout {
            return None;
        }
        let text = format!(
            "A CAS {} was refused as a mismatch, although the key held the expected {} throughout. \
             If the refusal had another cause, it should not be recorded as a mismatch.",
            self.place(refused),
            self.value_seen(refused)
        );
        Some(Explanation { kind: ViolationKind::FalseMismatch, text })
    }

    fn double_acquire(&self, last: &Op) -> Option<Explanation> {
        let [first, _] = &self.conflict[..] else { return None };
        let acquires = |op| self.operation(op).function == Function::Acquire;
        if !acquires(first) || !acquires(last) {
            return None;
        }
        let text = format!(
            "The lock was acquired {} and again {}, and no release can lie between them.",
            self.place(first),
            self.place(last)
        );
        Some(Explanation { kind: ViolationKind::DoubleAcquire, text })
    }

    /// The explanation that fits any counterexample.
    fn no_order(&self) -> Explanation {
        let mut conflict = self.conflict.clone();
        conflict.sort_by_key(|op| op.call);
        let names: Vec<_> = conflict.iter().map(|op| self.name(op)).collect();
        let subject = match names.len() {
            ..=NAMED_MAX => describe::list(&names, NAMED_MAX),
            count => format!("these {count} operations"),
        };
        let is_from_init = self.counterexample.since.is_none();
        let start =
            if is_from_init { "from the initial state" } else { "whatever the state before" };
        let has_context = self.counterexample.ops.len() > conflict.len();
        let help = if has_context {
            ", even with the help of the operations shown as context"
        } else {
            ""
        };
        let text = if names.len() == 1 {
            let hint = if is_from_init { self.hint(INIT_HINT) } else { "" };
            format!("Nothing can explain {subject}, {start}{help}.{hint}")
        } else {
            format!(
                "No order of {subject} agrees with both their results and their timing, \
                 {start}{help}."
            )
        };
        Explanation { kind: ViolationKind::NoOrder, text }
    }

    /// The id of a write recorded as failed that would explain `last`, had it happened.
    ///
    /// Where values repeat, some failed write matches by chance. So unless nothing else wrote the
    /// value, the write must be recent, and must have failed with an error rather than a mismatch.
    fn failed_source(&self, last: &Op, kind: ViolationKind) -> Option<u32> {
        let has_no_other_writer = self.partition.input.model == ObjectModel::MultiRegister
            || matches!(kind, ViolationKind::UnwrittenValue | ViolationKind::FutureValue);
        let is_stale = matches!(kind, ViolationKind::StaleRead | ViolationKind::StaleCas);
        let conflict_start = self.conflict.iter().map(|op| op.call).min()?;
        self.partition.failed_sources(self.part, last.id).rfind(|&id| {
            let failed = &self.history.operations[id as usize];
            let is_recent_error = failed.outcome == Outcome::Fail && failed.ret >= conflict_start;
            failed.call < last.ret && (has_no_other_writer || (is_stale && is_recent_error))
        })
    }

    /// The sentence which suggests that a failed write took effect after all.
    fn misclassification(&mut self, failed_write: u32) -> String {
        self.mentioned.push(failed_write);
        let failed = describe::detail(self.history, failed_write as usize, true);
        let error = failed.error.map(|error| format!(" ({error})")).unwrap_or_default();
        format!(
            " The {} (#{}) would explain it, but is recorded as failed{error}: that error may have \
             been misclassified, and should be `info`.",
            failed.action, failed.index
        )
    }

    /// The `hint`, unless the caller has no use for suggestions of flags.
    fn hint(&self, hint: &'static str) -> &'static str {
        if self.partition.input.options.suggest_flags { hint } else { "" }
    }

    fn operation(&self, op: &Op) -> &Operation {
        &self.history.operations[op.id as usize]
    }

    /// `on n3 (#17)`, or `by process 2 (#17)` in a history without nodes.
    fn place(&self, op: &Op) -> String {
        let Operation { node, process, index, .. } = self.operation(op);
        let values = &self.history.values;
        match values.name(*node) {
            Some(node) => format!("on {} (#{index})", excerpt(&node)),
            None => format!("by process {} (#{index})", excerpt(&values.label(*process))),
        }
    }

    /// `cas 4 → 9 on n3 (#17)`
    fn name(&self, op: &Op) -> String {
        let operation = self.operation(op);
        let refused = if operation.outcome == Outcome::Mismatch { "refused " } else { "" };
        format!("{refused}{} {}", describe::action(self.history, operation), self.place(op))
    }

    /// `A read on n3 (#17) returned 41`
    fn observation(&self, op: &Op) -> String {
        let place = self.place(op);
        let value = self.value_seen(op);
        if op.kind == OpKind::Cas {
            format!("A CAS {place} succeeded on {value}")
        } else if self.operation(op).outcome == Outcome::Mismatch {
            format!("A refused CAS {place} saw {value}")
        } else {
            format!("A read {place} returned {value}")
        }
    }

    /// The value that an operation saw. For a mismatch that did not say, the value it expected.
    fn value_seen(&self, op: &Op) -> String {
        let Operation { value, observed, .. } = self.operation(op);
        let value = match value.pair() {
            Some(_) if op.kind == OpKind::Read => *observed,
            Some((expected, _)) => expected,
            None => value.single().unwrap_or(Value::NULL),
        };
        describe::value(self.history, value)
    }

    /// The value that an operation wrote, or else saw.
    fn value_left(&self, op: &Op) -> String {
        match self.operation(op).value.pair() {
            Some((_, new)) if op.kind == OpKind::Cas => describe::value(self.history, new),
            Some(_) | None => self.value_seen(op),
        }
    }

    /// The time from one operation's return to another's call, followed by a space. It is empty
    /// if the history has no times.
    fn gap(&self, earlier: &Op, later: &Op) -> String {
        if let Some(ret) = self.operation(earlier).ret_time.get()
            && let Some(call) = self.operation(later).call_time.get()
            && let Some(gap @ 1..) = call.checked_sub(ret)
        {
            return describe::duration(gap as f64) + " ";
        }
        String::new()
    }
}
