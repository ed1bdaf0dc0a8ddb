//! The causes that keelhaul knows. A new one is a file here, and a line in the list below.

use super::cause::Cause;

/// Declares each cause's module, and lists the cause in `CAUSES`.
macro_rules! register {
    ($($module:ident :: $cause:ident,)*) => {
        $(mod $module;)*
        pub(super) static CAUSES: &[&dyn Cause] = &[$(&$module::$cause),*];
    };
}

// Where two causes fit equally well, the earlier one is named first.
register! {
    disk_full::DiskFull,
    failed_setup::FailedSetup,
    slow_disk::SlowDisk,
    lock_store::LockStore,
    stale_address::StaleAddress,
    restarts::Restarts,
    snapshot_loop::SnapshotLoop,
    short_timeout::ShortTimeout,
    overload::Overload,
    stalled::Stalled,
    network::Network,
}
