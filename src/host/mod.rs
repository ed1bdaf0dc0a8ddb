//! The machines that a run uses.
//!
//! A `Transport` carries scripts, files and connections to one host: over SSH, or to a fake in
//! tests. [`Remote`] adds what is the same for every transport, and [`Workspace`] is the folder
//! in which a run keeps its processes and the scripts that undo its changes.

mod architecture;
mod description;
#[cfg(test)]
pub(crate) mod fake;
mod hosts_file;
pub(crate) mod process_name;
mod program;
mod release;
mod remote;
mod script;
mod ssh;
mod transport;
mod workspace;

pub(crate) use architecture::Architecture;
pub(crate) use description::Host;
pub(crate) use hosts_file::{HostEntry, HostsFile};
pub(crate) use program::Program;
pub(crate) use release::Release;
pub(crate) use remote::Remote;
pub(crate) use script::{
    globs, is_within_folder, make_private_folder, newest_file, quote, write_script,
};
pub(crate) use ssh::{ASKPASS_VARIABLE, Login, PASSPHRASE_VARIABLE, expand_home};
pub(crate) use transport::{ClockReading, Output, SudoRefused};
pub(crate) use workspace::{
    CAN_LIMIT_CPU, DataDisk, LAB_VARIABLE, ProcessPoll, REMOVE_LAB_CPU_LIMITS, Workspace, as_user,
    give_to_user,
};

#[cfg(test)]
mod tests;
