//! What the checks that need no search have in common, such as set, lease and bank.
//!
//! Each of them lets a write that timed out land at any later time, or never. docs/workloads.md
//! lists their operations.

pub(super) mod collector;
pub(super) mod jepsen;
pub(super) mod provenance;
pub(super) mod recorded_op;
#[cfg(test)]
pub(super) mod testing;
