//! Spreads independent tasks over the processors.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// How many threads are worth starting for so many tasks.
pub(super) fn thread_count(tasks: usize) -> usize {
    if tasks <= 1 {
        return 1;
    }
    thread::available_parallelism().map_or(1, NonZero::get).min(tasks)
}

/// Maps `items` on this thread and `threads - 1` others, keeping their order.
pub(super) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    task: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next_index = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            results.push((index, task(item)));
        }
    };
    let mut results = thread::scope(|scope| {
        let workers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
