//! Time, as runs and logs count it.

/// Nanoseconds from the origin of a run or a log.
pub(crate) type Nanos = i64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000 * MILLISECOND;

pub(crate) fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}

pub(crate) fn nanos(duration: std::time::Duration) -> Nanos {
    Nanos::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}
