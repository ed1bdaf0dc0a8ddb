//! The general search, for what no fast path decides.
//!
//! It goes from one return, or **level**, to the next. A **configuration** is a state, the open
//! operations that *must* still be placed, those that *may* still be fired, and the timeouts
//! spent. Operations are fired only when the one that returns needs it, and the furthest level is
//! served first, so a valid history takes little more than one pass.

mod engine;
mod frontier;
mod mask;
mod prune;
mod schedule;
mod timeouts;
mod witness;

use super::op::{Machine, Op, State};
use crate::checker::budget::{Budget, Limit, WIDTH_MAX};
use engine::Engine;
use schedule::Schedule;

#[derive(Debug)]
pub(super) enum Progress {
    Valid(Vec<u32>),
    /// Nothing got past the return with this time.
    Invalid(u32),
    /// Patience ran out at the return with this time.
    Stalled(u32),
}

/// A search that can be paused. Its masks have as few words as the history allows.
pub(super) enum Search {
    Narrow(Engine<1>),
    Wide(Engine<4>),
    Widest(Box<Engine<{ WIDTH_MAX / 64 }>>),
}

/// Without `init`, any initial state will do.
pub(super) fn start(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
) -> Result<Search, Limit> {
    let (ops, inits) = prune::prepare(ops, init, machine).ok_or(Limit::Work)?;
    let schedule = Schedule::new(ops);
    match schedule.width() {
        ..=64 => Ok(Search::Narrow(Engine::new(schedule, inits))),
        65..=256 => Ok(Search::Wide(Engine::new(schedule, inits))),
        257..=WIDTH_MAX => Ok(Search::Widest(Box::new(Engine::new(schedule, inits)))),
        _ => Err(Limit::Width),
    }
}

/// Searches until there is an answer or the budget is spent.
pub(super) fn run(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Result<Progress, Limit> {
    start(ops, init, machine)?.resume(u64::MAX, machine, budget)
}

impl Search {
    /// Goes on until it has done `patience` work without reaching a new level.
    pub fn resume(
        &mut self,
        patience: u64,
        machine: &mut dyn Machine,
        budget: &mut Budget,
    ) -> Result<Progress, Limit> {
        match self {
            Search::Narrow(engine) => engine.resume(patience, machine, budget),
            Search::Wide(engine) => engine.resume(patience, machine, budget),
            Search::Widest(engine) => engine.resume(patience, machine, budget),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Search::Narrow(engine) => engine.bytes(),
            Search::Wide(engine) => engine.bytes(),
            Search::Widest(engine) => engine.bytes(),
        }
    }
}
