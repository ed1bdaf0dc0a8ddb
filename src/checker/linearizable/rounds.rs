//! Shares the processors, the time and the memory among the keys.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::decide::{Decision, decide};
use super::op::Problem;
use super::relax::Clue;
use crate::checker::budget::{Budget, Limit};

/// The first round's work for a key, and for each of its operations.
const FIRST_WORK: u64 = 2_000_000;
const FIRST_WORK_PER_OPERATION: u64 = 2_000;
/// The work grows this much from round to round, so starting over wastes little.
const GROWTH: u64 = 8;
/// Below this many operations, starting threads costs more than it saves.
pub(super) const PARALLEL_OPERATIONS_MIN: usize = 2_000;

/// A key is linearizable, has a violation, or ran into a limit.
pub(super) type Finding = Result<Option<Clue>, Limit>;

/// Decides one key, and believes no linearization that it has not replayed.
pub(super) fn judge(problem: &mut Problem, budget: &mut Budget) -> Finding {
    match decide(&problem.ops, Some(problem.init), &mut *problem.machine, budget)? {
        Decision::Valid(order) if problem.is_linearized_by(&order) => Ok(None),
        Decision::Valid(_) => Err(Limit::Defect),
        Decision::Invalid(clue) => Ok(Some(clue)),
    }
}

/// Judges keys of the given sizes in rounds of growing work, so that hard keys cannot use up the
/// time before the violation on an easy one is found.
pub(super) fn judge_all<'a>(
    sizes: &[usize],
    problem: impl Fn(usize) -> Problem<'a> + Sync,
    whole: Budget,
) -> Vec<Finding> {
    let mut findings = vec![Err(Limit::Work); sizes.len()];
    let mut pending: Vec<_> = (0..sizes.len()).collect();
    let mut cramped = Vec::new();
    let mut scale = 1u64;
    while !pending.is_empty() {
        let is_small = scale == 1 && sizes.iter().sum::<usize>() < PARALLEL_OPERATIONS_MIN;
        let threads = if is_small { 1 } else { thread_count(pending.len()) };
        let found = parallel_map(&pending, threads, |&key| {
            let work = FIRST_WORK + FIRST_WORK_PER_OPERATION * sizes[key] as u64;
            let work = if pending.len() == 1 && (scale > 1 || sizes.len() == 1) {
                if is_failed(&findings) { work.saturating_mul(scale) } else { u64::MAX }
            } else {
                work.saturating_mul(scale)
            };
            judge(&mut problem(key), &mut Budget { work, bytes: whole.bytes / threads, ..whole })
        });
        for (&key, finding) in pending.iter().zip(found) {
            if threads > 1 && finding == Err(Limit::Memory) {
                cramped.push(key);
            }
            findings[key] = finding;
        }
        pending.retain(|&key| findings[key] == Err(Limit::Work));
        // Once the verdict is certain, the hard keys are not worth waiting for.
        if scale > 1 && is_failed(&findings) {
            break;
        }
        scale = scale.saturating_mul(GROWTH);
    }
    for key in cramped {
        if !is_failed(&findings) && !whole.is_late() {
            findings[key] = judge(&mut problem(key), &mut { whole });
        }
    }
    findings
}

fn is_failed(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| matches!(finding, Ok(Some(_))))
}

pub(super) fn thread_count(tasks: usize) -> usize {
    match tasks {
        ..=1 => 1,
        _ => std::thread::available_parallelism().map_or(1, NonZero::get).min(tasks),
    }
}

/// Maps `items` on this thread and `threads - 1` others, keeping their order.
pub(super) fn parallel_map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    task: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || -> Vec<(usize, R)> {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claims.map_while(|index| Some((index, task(items.get(index)?)))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        let workers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
