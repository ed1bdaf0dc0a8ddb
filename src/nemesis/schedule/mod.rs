//! Schedules as data. Pure.
//!
//! A [`Schedule`] holds tables as the user wrote them. Each is read into a `WrittenStep`, which
//! needs nothing else. Validating that against the hosts and systems, and drawing the mixes, gives
//! the [`Step`]s that a run carries out. Those are saved as a schedule again.

mod mix;
mod saved;
mod section;
mod seed;
mod step;
#[cfg(test)]
mod tests;
mod validate;
mod written;

pub(super) use saved::SavedSchedule;
pub(crate) use section::{Schedule, StepError};
pub(crate) use seed::StepSeed;
pub(crate) use step::{FaultStep, Step, needs, with_seeds};
