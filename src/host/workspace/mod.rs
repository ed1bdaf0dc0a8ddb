//! A run's folder on a host: its lock, its processes, and how to undo each change that it made.
//!
//! Each file here adds methods to [`Workspace`], and the `.sh` file of the same name holds the
//! shell functions that do its work on the host. `disk.sh` and `clock.sh` are for faults.

mod changes;
mod folder;
mod lock;
mod process;

pub(crate) use folder::Workspace;
pub(crate) use process::ProcessPoll;
