//! How long a system took to recover from each fault.

use super::requests::only_reads;
use super::system::SystemAnalysis;
use crate::history::Outcome;
use crate::history::fault::Fault;
use crate::time::Nanos;

/// A time from the end of a fault's effect.
#[derive(Clone, Copy)]
pub(crate) enum RecoveryTime {
    /// Until all nodes named one leader, which they then did for `settle`.
    Agreed(Nanos),
    /// Until a write succeeded. Another fault, or the run's end, cut the agreement short.
    Wrote(Nanos),
}

impl RecoveryTime {
    pub fn length(self) -> Nanos {
        match self {
            RecoveryTime::Agreed(length) | RecoveryTime::Wrote(length) => length,
        }
    }
}

impl SystemAnalysis {
    /// None if neither sign of recovery came before the next of `all_faults` began.
    pub fn recovery_from(&self, fault: &Fault, all_faults: &[Fault]) -> Option<RecoveryTime> {
        let healed = fault.restored?;
        let recovery = self.timeline.recoveries.iter().find(|recovery| recovery.healed == healed);
        if let Some(took) = recovery.and_then(|recovery| recovery.took) {
            return Some(RecoveryTime::Agreed(took));
        }
        let later_starts = all_faults.iter().map(|other| other.start).filter(|&at| at > healed);
        let next_fault = later_starts.min().unwrap_or(Nanos::MAX);
        let operations = &self.history.operations;
        let first = operations.partition_point(|operation| operation.call_time.0 < healed);
        let mut written = next_fault;
        for operation in &operations[first..] {
            if operation.call_time.0 >= written {
                break;
            }
            if operation.outcome == Outcome::Ok && !only_reads(operation) {
                written = written.min(operation.ret_time.0);
            }
        }
        (written < next_fault).then(|| RecoveryTime::Wrote(written.saturating_sub(healed).max(0)))
    }
}
