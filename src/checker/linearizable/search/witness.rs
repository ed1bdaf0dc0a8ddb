//! Turns the path of a successful search into an order of operations: the *witness* that the
//! history is linearizable.

use super::frontier::{Configuration, Frontier, NONE};
use super::levels::LevelTable;
use super::placement::{covers, is_free};
use crate::checker::linearizable::machine::Machine;
use crate::checker::linearizable::op::StateId;

struct Firing {
    level: u32,
    at: u32,
}

/// The path records only the operations that were fired. Each of the others goes where it first
/// became free or covered.
pub(super) fn order<const N: usize>(
    table: &LevelTable,
    frontier: &Frontier<N>,
    goal: Configuration<N>,
    machine: &mut dyn Machine,
) -> Vec<u32> {
    let op = |at: u32| &table.ops[at as usize];
    let (mut state, mut firings) = trace_back(frontier, &goal);
    let mut is_fired = vec![false; table.ops.len()];
    for firing in &firings {
        is_fired[firing.at as usize] = true;
    }

    let mut order = Vec::with_capacity(table.ops.len());
    let mut unplaced = Vec::new();
    let mut called = 0;
    for (index, level) in (0..).zip(&table.levels) {
        for at in called..level.called {
            if !op(at).is_completed() || is_fired[at as usize] {
                continue;
            }
            if is_free(op(at), state, machine) {
                order.push(at);
            } else {
                unplaced.push(at);
            }
        }
        called = level.called;
        while let Some(firing) = firings.pop_if(|firing| firing.level == index) {
            let fired = op(firing.at);
            order.extend(unplaced.extract_if(.., |at| covers(fired, op(*at))));
            order.push(firing.at);
            state = fired.step(state, machine).unwrap_or(state);
            order.extend(unplaced.extract_if(.., |at| is_free(op(*at), state, machine)));
        }
    }
    order
}

/// The initial state from which `goal` was reached, and the firings on the way, last first.
fn trace_back<const N: usize>(
    frontier: &Frontier<N>,
    goal: &Configuration<N>,
) -> (StateId, Vec<Firing>) {
    let mut firings = Vec::new();
    let mut config = goal;
    while config.parent != NONE {
        let parent = frontier.get(config.parent);
        if config.fired != NONE {
            firings.push(Firing { level: parent.level, at: config.fired });
        }
        config = parent;
    }
    // A root keeps its initial state in the field `fired`.
    (config.fired, firings)
}
