//! What a search may spend.

use std::time::Instant;

/// Why a key has no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Limit {
    Time,
    Memory,
    /// Its share of the work is spent. It may get another turn.
    Work,
    /// More operations are open at once than the search has bits for.
    Width,
    /// The checker's own second look contradicted its first.
    Defect,
}

/// Work is counted in comparisons and model steps, so that results repeat from run to run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub deadline: Option<Instant>,
    pub bytes: usize,
    pub work: u64,
}

impl Budget {
    /// Takes `work` from the budget of a search that now holds `bytes`.
    pub fn charge(&mut self, work: u64, bytes: usize) -> Result<(), Limit> {
        self.spend(work);
        if bytes > self.bytes {
            Err(Limit::Memory)
        } else if self.is_late() {
            Err(Limit::Time)
        } else if self.work == 0 {
            Err(Limit::Work)
        } else {
            Ok(())
        }
    }

    pub fn spend(&mut self, work: u64) {
        self.work = self.work.saturating_sub(work);
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Runs `task` on at most `work` of this budget.
    pub fn lend<T>(&mut self, work: u64, task: impl FnOnce(&mut Budget) -> T) -> T {
        let lent = work.min(self.work);
        let mut part = Budget { work: lent, ..*self };
        let result = task(&mut part);
        self.spend(lent - part.work);
        result
    }
}
