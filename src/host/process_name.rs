//! The name that a process of a system has on a host, where it also names the process's folder.
//!
//! It is `SYSTEM@PROCESS`, or just `SYSTEM` for a server whose folder is the system's own.

/// No name of a system or of a process holds this, and it means nothing to a shell.
const SEPARATOR: char = '@';

pub(crate) fn on_host(system: &str, process: &str) -> String {
    format!("{system}{SEPARATOR}{process}")
}

/// The name by which schedules and messages know a process.
pub(crate) fn short(name_on_host: &str) -> &str {
    name_on_host.split_once(SEPARATOR).map_or(name_on_host, |(_, process)| process)
}
