//! Many runs from one command.
//!
//! A **trial** is one run that is yet to be made. The [`Runner`] takes trials one at a time, makes
//! each in a child process, and hands back what came of it. A campaign decides which trials to
//! make and what their results add up to: a [`suite`] repeats scenarios, a [`sweep`] covers a grid
//! of settings, and a [`hunt`] searches for a schedule that fails. [`reproduce`] writes a scenario
//! for them from a cause found in logs. Nothing here prints.

pub(crate) mod child;
mod document;
mod exit;
pub(crate) mod hunt;
mod left_behind;
pub(crate) mod reproduce;
pub(crate) mod results;
mod resume;
mod runner;
mod shard;
mod signals;
pub(crate) mod suite;
pub(crate) mod sweep;
mod trial;

pub(crate) use exit::Exit;
pub(crate) use left_behind::LeftBehind;
pub(crate) use runner::{Runner, RunnerSettings, StopReason};
pub(crate) use shard::Shard;
pub(crate) use signals::interruption;
pub(crate) use trial::{TrialError, TrialResult};

#[cfg(test)]
mod tests;
