//! Shares the processors, the time and the memory among the keys.

use super::decide::{Decision, decide};
use super::machine::Problem;
use super::parallel;
use super::relax::Relaxation;
use crate::checker::budget::{Budget, Limit};

/// The work that a key gets in the first round, and the more for each of its operations.
const FIRST_WORK: u64 = 2_000_000;
const FIRST_WORK_PER_OPERATION: u64 = 2_000;
/// The work grows this much from round to round, so starting a key over wastes little.
const GROWTH: u64 = 8;
/// Below this many operations, starting threads costs more than it saves.
const PARALLEL_OPERATIONS_MIN: usize = 2_000;

#[derive(Clone, PartialEq)]
pub(super) enum KeyVerdict {
    Valid,
    /// The relaxation tells where the violation lies.
    Invalid(Relaxation),
    Undecided(Limit),
}

/// Decides one key, and believes no linearization that it has not replayed.
pub(super) fn judge(problem: &mut Problem, mut budget: Budget) -> KeyVerdict {
    match decide(&problem.ops, Some(problem.init), &mut *problem.machine, &mut budget) {
        Ok(Decision::Valid(order)) if problem.is_linearized_by(&order) => KeyVerdict::Valid,
        Ok(Decision::Valid(_)) => KeyVerdict::Undecided(Limit::Defect),
        Ok(Decision::Invalid(relaxation)) => KeyVerdict::Invalid(relaxation),
        Err(limit) => KeyVerdict::Undecided(limit),
    }
}

/// Judges keys of the given sizes in rounds of growing work, so that hard keys cannot use up the
/// time before the violation on an easy one is found.
pub(super) fn judge_all<'a>(
    sizes: &[usize],
    problem_of: impl Fn(usize) -> Problem<'a> + Sync,
    budget: Budget,
) -> Vec<KeyVerdict> {
    const NEEDS_MORE_WORK: KeyVerdict = KeyVerdict::Undecided(Limit::Work);
    let mut verdicts = vec![NEEDS_MORE_WORK; sizes.len()];
    let mut pending: Vec<_> = (0..sizes.len()).collect();
    // The keys that ran out of memory while they had to share it with other threads.
    let mut short_of_memory = Vec::new();
    let mut scale = 1u64;
    while !pending.is_empty() {
        let is_first_round = scale == 1;
        let is_small = is_first_round && sizes.iter().sum::<usize>() < PARALLEL_OPERATIONS_MIN;
        let threads = if is_small { 1 } else { parallel::thread_count(pending.len()) };
        // The last key keeps no other waiting, so it need not be interrupted and started over.
        let is_unlimited = pending.len() == 1 && !any_invalid(&verdicts);
        let round = parallel::map(&pending, threads, |&key| {
            let first_work = FIRST_WORK + FIRST_WORK_PER_OPERATION * sizes[key] as u64;
            let work = if is_unlimited { u64::MAX } else { first_work.saturating_mul(scale) };
            judge(&mut problem_of(key), Budget { work, bytes: budget.bytes / threads, ..budget })
        });
        for (&key, verdict) in pending.iter().zip(round) {
            if threads > 1 && verdict == KeyVerdict::Undecided(Limit::Memory) {
                short_of_memory.push(key);
            }
            verdicts[key] = verdict;
        }
        pending.retain(|&key| verdicts[key] == NEEDS_MORE_WORK);
        // Once the history is certain to fail, the hard keys are not worth waiting for.
        if !is_first_round && any_invalid(&verdicts) {
            break;
        }
        scale = scale.saturating_mul(GROWTH);
    }
    for key in short_of_memory {
        if !any_invalid(&verdicts) && !budget.is_late() {
            verdicts[key] = judge(&mut problem_of(key), budget);
        }
    }
    verdicts
}

fn any_invalid(verdicts: &[KeyVerdict]) -> bool {
    verdicts.iter().any(|verdict| matches!(verdict, KeyVerdict::Invalid(_)))
}
