//! A run's folder on a host: its lock, its processes, and how to undo each change that it made.
//!
//! Each file here adds methods to [`Workspace`], and the `.sh` file of the same name holds the
//! shell functions that do its work on the host. The other `.sh` files are for faults.

mod changes;
mod cpu_limit;
mod disk;
mod folder;
mod lock;
mod process;
mod user;

pub(crate) use cpu_limit::{CAN_LIMIT_CPU, LAB_VARIABLE, REMOVE_LAB_CPU_LIMITS};
pub(crate) use disk::DataDisk;
pub(crate) use folder::Workspace;
pub(crate) use process::ProcessPoll;
pub(crate) use user::{as_user, give_to_user};
