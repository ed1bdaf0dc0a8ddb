//! Shrinks a violation to the few operations that make it one.
//!
//! Every step is a relaxation, and is kept only if the result is checked and still invalid.

use std::time::{Duration, Instant};

use super::decide::{Decision, decide};
use super::machine::Problem;
use super::op::{DEAD, NEVER, Op, OpKind};
use super::refute;
use super::relax::{self, Relaxation};
use crate::checker::budget::Budget;

/// How long shrinking all counterexamples may take, on top of the time limit.
const SHRINK_TIME: Duration = Duration::from_secs(5);
/// How much work shrinking one counterexample may take.
const SHRINK_WORK: u64 = 100_000_000;
/// The work that checking one candidate may take. If that is too little, the step is not taken.
const CANDIDATE_WORK: u64 = 300_000;
const CANDIDATE_WORK_PER_OPERATION: u64 = 2_000;

/// Up to this many operations, context helps the reader more than it burdens.
const READABLE_MAX: usize = 4;
/// Up to this many replies are forgotten one by one, rather than in batches.
const UNBATCHED_MAX: usize = 6;
/// How many of the values that were seen [`Shrinker::weaken_to_writes`] tries.
const WEAKENED_VALUES_MAX: usize = 16;

/// A relaxation of one key's history that is not linearizable.
#[derive(Clone, Debug)]
pub(super) struct Counterexample {
    /// The operations that conflict are completed. The rest are the context that could have helped.
    pub ops: Vec<Op>,
    /// The time at which the counterexample starts, from any state. `None` if it starts at the
    /// beginning, from the initial state.
    pub since: Option<u32>,
}

impl Counterexample {
    pub fn conflicting(&self) -> impl Iterator<Item = &Op> {
        self.ops.iter().filter(|op| op.is_completed())
    }
}

/// The budget for shrinking, from now on. It has the memory of the `search`, but time of its own.
pub(super) fn budget_after(search: Budget) -> Budget {
    Budget { deadline: Some(Instant::now() + SHRINK_TIME), work: SHRINK_WORK, ..search }
}

/// Shrinks an invalid `problem`, starting from the `relaxation` with which it was found invalid.
/// `None` if a second check finds the result valid after all.
pub(super) fn shrink(
    problem: &mut Problem,
    relaxation: &Relaxation,
    budget: Budget,
) -> Option<Counterexample> {
    let current = Counterexample { ops: Vec::new(), since: None };
    let mut shrinker = Shrinker { problem, budget, current };
    shrinker.choose_start(relaxation);
    shrinker.cut_end();
    shrinker.cut_start();
    shrinker.forget_replies(Op::is_observer);
    shrinker.forget_replies(|op| !op.is_observer());
    shrinker.cut_to_conflict();
    shrinker.weaken_to_writes();
    let mut result = shrinker.current.clone();
    shrinker.problem.machine.drop_unobserved(&mut result.ops);
    (shrinker.is_invalid(&result) != Some(false)).then_some(result)
}

struct Shrinker<'a, 'p> {
    problem: &'a mut Problem<'p>,
    budget: Budget,
    /// The smallest counterexample so far.
    current: Counterexample,
}

impl Shrinker<'_, '_> {
    /// Sets the first counterexample. A fork or an impossible value makes the clearest example, so
    /// either is preferred to the violation that was `found` first.
    fn choose_start(&mut self, found: &Relaxation) {
        if self.quick_refutation().is_some_and(|refutation| self.try_relaxation(&refutation)) {
            return;
        }
        if *found != Relaxation::NONE && self.try_relaxation(found) {
            return;
        }
        self.current.ops = self.problem.ops.clone();
    }

    fn quick_refutation(&self) -> Option<Relaxation> {
        let Problem { ops, init, .. } = &*self.problem;
        if !ops.iter().all(Op::is_plain) {
            return None;
        }
        match refute::fork(ops, *init) {
            Some(fork) => Some(Relaxation::keeping_only(fork.into_iter().take(2))),
            None => refute::impossible_value(ops, Some(*init)),
        }
    }

    fn is_exhausted(&self) -> bool {
        self.budget.work == 0 || self.budget.is_late()
    }

    /// `None` if the budget did not suffice to tell.
    fn is_invalid(&mut self, candidate: &Counterexample) -> Option<bool> {
        // A tiny candidate is checked however late it is, so that a simple violation is always
        // shown as simple.
        if candidate.ops.len() > READABLE_MAX && self.is_exhausted() {
            return None;
        }
        let machine = &mut *self.problem.machine;
        let init = candidate.since.is_none().then_some(self.problem.init);
        let work = CANDIDATE_WORK + CANDIDATE_WORK_PER_OPERATION * candidate.ops.len() as u64;
        let decision =
            self.budget.lend(work, |budget| decide(&candidate.ops, init, machine, budget));
        decision.ok().map(|decision| matches!(decision, Decision::Invalid(_)))
    }

    /// Adopts the candidate if it is still invalid, and returns whether it did.
    fn try_candidate(&mut self, mut ops: Vec<Op>, since: Option<u32>) -> bool {
        self.problem.machine.drop_unobserved(&mut ops);
        let candidate = Counterexample { ops, since };
        let is_invalid = self.is_invalid(&candidate) == Some(true);
        if is_invalid {
            self.current = candidate;
        }
        is_invalid
    }

    fn try_relaxation(&mut self, relaxation: &Relaxation) -> bool {
        self.try_candidate(relaxation.apply(&self.problem.ops), relaxation.since)
    }

    /// Bisects for the first return at which the history is invalid.
    fn cut_end(&mut self) {
        let mut ends: Vec<_> = self.current.conflicting().map(|op| op.ret).collect();
        ends.sort_unstable();
        let mut low = 0;
        let mut high = ends.len();
        while low < high {
            let middle = (low + high) / 2;
            let prefix = Relaxation { until: ends[middle], ..Relaxation::NONE };
            if self.try_candidate(prefix.apply(&self.current.ops), self.current.since) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
    }

    /// Looks ever further back from the end for a time at which to start. Bisection would not do,
    /// since a later start is not always more lenient; but any invalid stretch is a true violation.
    fn cut_start(&mut self) {
        let starts: Vec<_> = self.current.conflicting().map(|op| op.call).collect();
        let mut back = 2;
        while back < starts.len() && !self.try_start(starts[starts.len() - back]) {
            back *= 2;
        }
    }

    /// Tries to start at the first conflicting operation, without the context before it.
    fn cut_to_conflict(&mut self) {
        let first_call = self.current.conflicting().next().map(|op| op.call);
        if let Some(start) = first_call.filter(|&start| self.current.ops[0].call < start) {
            self.try_start(start);
        }
    }

    fn try_start(&mut self, start: u32) -> bool {
        // An operation whose reply was forgotten still took effect before that reply.
        let true_return = |op: &Op| self.problem.original(op.id).map_or(NEVER, |op| op.ret);
        let unfinished = self.current.ops.iter().filter(|op| true_return(op) >= start);
        self.try_candidate(relax::forget_replies(unfinished, |op| op.call < start), Some(start))
    }

    /// Forgets as many of the chosen operations' replies as it can, in ever smaller batches.
    fn forget_replies(&mut self, is_chosen: fn(&Op) -> bool) {
        let mut batch_size = usize::MAX;
        while batch_size > 1 {
            let chosen = self.current.conflicting().filter(|op| is_chosen(op));
            let ids: Vec<_> = chosen.map(|op| op.id).collect();
            batch_size =
                if ids.len() <= UNBATCHED_MAX { 1 } else { batch_size.min(ids.len()).div_ceil(2) };
            for batch in ids.chunks(batch_size) {
                if self.is_exhausted() {
                    return;
                }
                let is_in_batch = |op: &Op| batch.binary_search(&op.id).is_ok();
                let ops = relax::forget_replies(&self.current.ops, is_in_batch);
                self.try_candidate(ops, self.current.since);
            }
        }
    }

    /// Turns the reads and CASes that saw one value into blind writes. If the violation does not
    /// depend on their having seen that value, the writes that could explain it need not be shown.
    fn weaken_to_writes(&mut self) {
        let seen = self.current.conflicting().filter_map(Op::needs);
        let seen: Vec<_> = seen.take(WEAKENED_VALUES_MAX).collect();
        for value in seen {
            let weaken = |op: &Op| match op.leaves() {
                Some(new) if op.needs() == Some(value) => {
                    Op { kind: OpKind::Write, old: DEAD, new, ..*op }
                }
                Some(_) | None => *op,
            };
            let mut ops: Vec<_> = self.current.ops.iter().map(weaken).collect();
            self.problem.machine.drop_unobserved(&mut ops);
            if ops.len() < self.current.ops.len() && self.current.ops.len() > READABLE_MAX {
                self.try_candidate(ops, self.current.since);
            }
        }
    }
}
