//! Schedules as data. Pure.
//!
//! A [`Schedule`] holds tables as the user wrote them. Each is read into a `WrittenStep`, which
//! needs nothing else. Validating that against the hosts and systems, and drawing the mixes, gives
//! the [`Step`]s that a run carries out. Those are saved as a schedule again.
//!
//! For a hunt, [`Explorer`] plans, draws and mutates schedules, and [`Schedule::simpler`] shrinks them.

mod edit;
mod explore;
mod mix;
mod planned;
mod saved;
mod section;
mod seed;
mod simplify;
mod step;
#[cfg(test)]
mod tests;
mod validate;
mod written;

pub(crate) use explore::Explorer;
pub(super) use saved::SavedSchedule;
pub(crate) use section::{Schedule, StepError};
pub(crate) use seed::StepSeed;
pub(crate) use step::{FaultStep, Step, needs, with_seeds};
