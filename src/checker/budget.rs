//! What a check may spend, and what it says when that runs out.

use std::time::Instant;

use super::describe;
use super::options::Options;

/// The most operations that can be open on one key at once, not counting timeouts.
pub(super) const WIDTH_MAX: usize = 64 * 64;

/// Why a key has no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit {
    Time,
    Memory,
    /// The key's share of the work is spent. The key may get another turn.
    Work,
    /// More than [`WIDTH_MAX`] operations are open at once.
    Width,
    /// The checker verified its own answer, and found it wrong.
    Defect,
}

impl Limit {
    /// A sentence on why `subject`, such as `key k1`, has no verdict, with the remedy.
    pub fn reason(self, subject: &str, options: &Options) -> String {
        match self {
            Limit::Time => {
                let nanoseconds = options.time_limit.unwrap_or_default().as_nanos();
                let time = describe::duration(nanoseconds as f64);
                format!("the time limit of {time} ran out on {subject}; raise --time-limit")
            }
            Limit::Memory => {
                let size = options.memory_limit.unwrap_or(u64::MAX) as f64 / f64::from(1 << 20);
                format!(
                    "the memory limit of {size:.1} MiB ran out on {subject}; raise --memory-limit"
                )
            }
            Limit::Work => {
                format!("the search of {subject} was given up once another key had failed")
            }
            Limit::Width => format!(
                "more than {WIDTH_MAX} operations are open at once on {subject}; \
                 record calls that timed out as `info`"
            ),
            Limit::Defect => format!(
                "two checks of {subject} disagree, which is a bug in keelhaul or in a model that \
                 is not deterministic; please report it with the history"
            ),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub deadline: Option<Instant>,
    /// The memory that may be held at any one time.
    pub bytes: usize,
    /// The work that is left. It counts comparisons and steps of the model rather than time, so
    /// that results repeat from run to run.
    pub work: u64,
}

impl Budget {
    /// The time and memory that `options` allow to a check that began at `started`.
    pub fn new(options: &Options, started: Instant) -> Budget {
        let memory_limit = options.memory_limit.and_then(|limit| usize::try_from(limit).ok());
        Budget {
            deadline: options.time_limit.and_then(|limit| started.checked_add(limit)),
            bytes: memory_limit.unwrap_or(usize::MAX),
            work: u64::MAX,
        }
    }

    /// Takes `work` from the budget of a search that now holds `bytes`, and tests every limit.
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

    /// Runs `task` on at most `work` of this budget, and deducts what the task used.
    pub fn lend<T>(&mut self, work: u64, task: impl FnOnce(&mut Budget) -> T) -> T {
        let lent = work.min(self.work);
        let mut loan = Budget { work: lent, ..*self };
        let result = task(&mut loan);
        self.spend(lent - loan.work);
        result
    }
}
