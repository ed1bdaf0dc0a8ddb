//! Shrinks a violation to the few operations that make it one.
//!
//! Every step is a relaxation, and is kept only if the result is checked and still invalid.

use std::time::{Duration, Instant};

use super::decide::{Decision, decide};
use super::op::{DEAD, Kind, NEVER, Op, Problem};
use super::refute;
use super::relax::{self, Clue};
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

/// A relaxation of one key's history that is not linearizable.
#[derive(Clone, Debug)]
pub(super) struct Counterexample {
    /// The operations that conflict are completed. The rest are the context that could have helped.
    pub ops: Vec<Op>,
    /// The time from which it starts, in any state, unless it starts at the beginning.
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

/// Shrinks an invalid `problem`. `None` if a second check finds it valid after all.
pub(super) fn shrink(problem: &mut Problem, clue: Clue, budget: Budget) -> Option<Counterexample> {
    let current = Counterexample { ops: Vec::new(), since: None };
    let mut shrinker = Shrinker { problem, budget, current };
    // Plain violations make the clearest examples, whichever was found first.
    let is_seeded = shrinker.plain_clue().is_some_and(|clue| shrinker.try_clue(&clue))
        || (clue != Clue::ANYWHERE && shrinker.try_clue(&clue));
    if !is_seeded {
        shrinker.current.ops = shrinker.problem.ops.clone();
    }
    shrinker.cut_end();
    shrinker.cut_start();
    shrinker.forget_replies(true);
    shrinker.forget_replies(false);
    shrinker.cut_to_conflict();
    shrinker.weaken();
    let mut last = shrinker.current.clone();
    shrinker.problem.machine.drop_unobserved(&mut last.ops);
    (shrinker.is_invalid(&last) != Some(false)).then_some(last)
}

struct Shrinker<'a, 'p> {
    problem: &'a mut Problem<'p>,
    budget: Budget,
    current: Counterexample,
}

impl Shrinker<'_, '_> {
    fn plain_clue(&self) -> Option<Clue> {
        let Problem { ops, init, .. } = &*self.problem;
        ops.iter().all(Op::is_plain).then_some(())?;
        let fork = refute::fork(ops, *init).map(|cases| Clue::among(cases.into_iter().take(2)));
        fork.or_else(|| refute::impossible_value(ops, Some(*init)))
    }

    fn is_exhausted(&self) -> bool {
        self.budget.work == 0 || self.budget.is_late()
    }

    /// `None` if the budget did not suffice to tell.
    fn is_invalid(&mut self, candidate: &Counterexample) -> Option<bool> {
        // A small candidate is checked however late it is, so that no plain violation goes untold.
        if candidate.ops.len() > READABLE_MAX && self.is_exhausted() {
            return None;
        }
        let (ops, machine) = (&candidate.ops, &mut *self.problem.machine);
        let init = candidate.since.is_none().then_some(self.problem.init);
        let work = CANDIDATE_WORK + CANDIDATE_WORK_PER_OPERATION * ops.len() as u64;
        let decision = self.budget.lend(work, |budget| decide(ops, init, machine, budget));
        decision.ok().map(|decision| matches!(decision, Decision::Invalid(_)))
    }

    /// Adopts the candidate if it is still invalid.
    fn attempt(&mut self, mut ops: Vec<Op>, since: Option<u32>) -> bool {
        self.problem.machine.drop_unobserved(&mut ops);
        let candidate = Counterexample { ops, since };
        let is_invalid = self.is_invalid(&candidate) == Some(true);
        if is_invalid {
            self.current = candidate;
        }
        is_invalid
    }

    fn try_clue(&mut self, clue: &Clue) -> bool {
        self.attempt(clue.apply(&self.problem.ops), clue.since)
    }

    /// Bisects for the first return at which the history is invalid.
    fn cut_end(&mut self) {
        let mut ends: Vec<_> = self.current.conflicting().map(|op| op.ret).collect();
        ends.sort_unstable();
        let (mut low, mut high) = (0, ends.len());
        while low < high {
            let middle = (low + high) / 2;
            let clue = Clue { until: ends[middle], ..Clue::ANYWHERE };
            if self.attempt(clue.apply(&self.current.ops), self.current.since) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
    }

    /// Looks backwards for a start. Later starts are not always more lenient, but any will do.
    fn cut_start(&mut self) {
        let starts: Vec<_> = self.current.conflicting().map(|op| op.call).collect();
        let mut back = 2;
        while back < starts.len() && !self.try_start(starts[starts.len() - back]) {
            back *= 2;
        }
    }

    fn cut_to_conflict(&mut self) {
        let first = self.current.conflicting().next().map(|op| op.call);
        if let Some(start) = first.filter(|&start| self.current.ops[0].call < start) {
            self.try_start(start);
        }
    }

    fn try_start(&mut self, start: u32) -> bool {
        // An operation whose reply was forgotten still took effect before that reply.
        let all = &self.problem.ops;
        let ret =
            |op: &Op| all.binary_search_by_key(&op.id, |op| op.id).map_or(NEVER, |i| all[i].ret);
        let open = self.current.ops.iter().filter(|op| ret(op) >= start);
        self.attempt(relax::forget(open, |op| op.call < start), Some(start))
    }

    /// Forgets the replies of the observers or of the mutators, in ever smaller batches.
    fn forget_replies(&mut self, observers: bool) {
        let mut batch = usize::MAX;
        while batch > 1 {
            let chosen = self.current.conflicting().filter(|op| op.is_observer() == observers);
            let ids: Vec<_> = chosen.map(|op| op.id).collect();
            batch = if ids.len() <= 6 { 1 } else { batch.min(ids.len()).div_ceil(2) };
            for ids in ids.chunks(batch) {
                if self.is_exhausted() {
                    return;
                }
                let ops = relax::forget(&self.current.ops, |op| ids.binary_search(&op.id).is_ok());
                self.attempt(ops, self.current.since);
            }
        }
    }

    /// Turns the operations that saw one value into writes. If it plays no part that they saw it,
    /// the writes that could explain it need not be shown.
    fn weaken(&mut self) {
        let seen: Vec<_> = self.current.conflicting().filter_map(Op::needs).take(16).collect();
        for value in seen {
            let weaken = |op: &Op| match op.leaves().filter(|_| op.needs() == Some(value)) {
                Some(new) => Op { kind: Kind::Write, old: DEAD, new, ..*op },
                None => *op,
            };
            let mut ops: Vec<_> = self.current.ops.iter().map(weaken).collect();
            self.problem.machine.drop_unobserved(&mut ops);
            if ops.len() < self.current.ops.len() && self.current.ops.len() > READABLE_MAX {
                self.attempt(ops, self.current.since);
            }
        }
    }
}
