//! Carrying a schedule out on the hosts.

mod active_fault;
mod check;
mod cluster;
mod evidence;
mod executor;
mod injection;
mod log_watch;
mod membership;
mod targets;
#[cfg(test)]
mod tests;

pub(crate) use executor::Nemesis;
