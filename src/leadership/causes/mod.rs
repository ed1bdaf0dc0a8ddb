//! The causes that keelhaul knows, one in each file.

mod disk_full;
mod failed_setup;
mod lock_store;
mod network;
mod overload;
mod restarts;
mod short_timeout;
mod slow_disk;
mod snapshot_loop;
mod stale_address;
mod stalled;

use super::cause::Cause;

/// Where two causes fit equally well, the earlier one is named first.
pub(super) static CAUSES: &[&dyn Cause] = &[
    &disk_full::DiskFull,
    &failed_setup::FailedSetup,
    &slow_disk::SlowDisk,
    &lock_store::LockStore,
    &stale_address::StaleAddress,
    &restarts::Restarts,
    &snapshot_loop::SnapshotLoop,
    &short_timeout::ShortTimeout,
    &overload::Overload,
    &stalled::Stalled,
    &network::Network,
];
