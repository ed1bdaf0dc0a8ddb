//! Turns the path of a successful search into an order of operations.

use super::engine::{covers, is_free};
use super::frontier::{Configuration, Frontier, NONE};
use super::schedule::Schedule;
use crate::checker::linearizable::op::Machine;

/// The path holds only what was fired. All else goes where it first became free or covered.
pub(super) fn order<const N: usize>(
    schedule: &Schedule,
    frontier: &Frontier<N>,
    goal: Configuration<N>,
    machine: &mut dyn Machine,
) -> Vec<u32> {
    let op = |at: u32| &schedule.ops[at as usize];
    let mut is_fired = vec![false; schedule.ops.len()];
    let mut firings = Vec::new();
    let mut step = &goal;
    while step.parent != NONE {
        let parent = frontier.get(step.parent);
        if step.fired != NONE {
            firings.push((parent.level, step.fired));
            is_fired[step.fired as usize] = true;
        }
        step = parent;
    }
    let mut state = step.fired;

    let mut order = Vec::with_capacity(schedule.ops.len());
    let (mut owed, mut called) = (Vec::new(), 0);
    for (index, level) in (0..).zip(&schedule.levels) {
        for at in (called..level.called).filter(|&at| op(at).is_completed()) {
            if !is_fired[at as usize] {
                (if is_free(op(at), state, machine) { &mut order } else { &mut owed }).push(at);
            }
        }
        called = level.called;
        while let Some((_, fired)) = firings.pop_if(|firing| firing.0 == index) {
            order.extend(owed.extract_if(.., |at| covers(op(fired), op(*at))));
            order.push(fired);
            state = op(fired).step(state, machine).unwrap_or(state);
            order.extend(owed.extract_if(.., |at| is_free(op(*at), state, machine)));
        }
    }
    order
}
