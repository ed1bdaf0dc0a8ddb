//! What several workloads share.

pub(super) mod leases;
pub(super) mod lists;
