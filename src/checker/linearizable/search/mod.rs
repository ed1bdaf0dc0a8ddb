//! The general search, for what no fast path decides.
//!
//! The search goes from one return, or **level**, to the next. To **fire** an operation is to apply
//! it to the state, as the next in the linearization. A **configuration** is a state, the open
//! operations that *must* still be placed, those that *may* still be fired, and the timeouts
//! spent. Operations are fired only when the one that returns needs it, and the furthest level is
//! served first, so a valid history takes little more than one pass.
//!
//! | Pruning rule | Where |
//! |---|---|
//! | Dead, Settle | `prune.rs`, before the search begins |
//! | Free, Cover | `placement.rs` |
//! | Twins, Doomed | `engine.rs` |
//! | Dominance | `frontier.rs` |

mod engine;
mod frontier;
mod levels;
mod mask;
mod placement;
mod progress;
mod prune;
mod timeouts;
mod witness;

use super::machine::Machine;
use super::op::{Op, StateId};
use crate::checker::budget::{Budget, Limit, WIDTH_MAX};
use engine::Engine;
use levels::LevelTable;
pub(super) use progress::SearchProgress;

/// A search that can be paused. Its masks have as few words as the history allows.
pub(super) enum Search {
    Narrow(Engine<1>),
    Wide(Engine<4>),
    Widest(Box<Engine<{ WIDTH_MAX / 64 }>>),
}

/// Prepares a search of `ops` from `init`, or without `init` from any state.
pub(super) fn start(
    ops: &[Op],
    init: Option<StateId>,
    machine: &mut dyn Machine,
) -> Result<Search, Limit> {
    let (ops, inits) = prune::prepare(ops, init, machine).ok_or(Limit::Work)?;
    let table = LevelTable::new(ops);
    match table.width() {
        ..=64 => Ok(Search::Narrow(Engine::new(table, inits))),
        65..=256 => Ok(Search::Wide(Engine::new(table, inits))),
        257..=WIDTH_MAX => Ok(Search::Widest(Box::new(Engine::new(table, inits)))),
        _ => Err(Limit::Width),
    }
}

/// Searches until there is an answer or the budget is spent.
pub(super) fn run(
    ops: &[Op],
    init: Option<StateId>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Result<SearchProgress, Limit> {
    start(ops, init, machine)?.resume(u64::MAX, machine, budget)
}

impl Search {
    /// Searches until there is an answer, or `patience` work has reached no new level.
    pub fn resume(
        &mut self,
        patience: u64,
        machine: &mut dyn Machine,
        budget: &mut Budget,
    ) -> Result<SearchProgress, Limit> {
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
