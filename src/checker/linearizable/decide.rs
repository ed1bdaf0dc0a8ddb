//! Decides one key, by the cheapest method that applies.

use super::op::{Machine, NEVER, Op, PROJECTED_INIT, State};
use super::relax::Clue;
use super::search::{self, Progress};
use super::{chains, mismatches, refute};
use crate::checker::budget::{Budget, Limit};

/// How much work without headway a search gets before its surroundings are first examined.
const PATIENCE: u64 = 50_000;

/// Up to this many operations, a history is quickly shrunk from its whole length.
const SHORT_MAX: usize = 256;

#[derive(Debug)]
pub(super) enum Decision {
    /// A linearization, not yet replayed.
    Valid(Vec<u32>),
    Invalid(Clue),
}

/// Without `init`, any initial state will do.
pub(super) fn decide(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Result<Decision, Limit> {
    budget.spend(ops.len() as u64);
    let simplified = init.and_then(|init| machine.simplify(ops, init));
    let plain = simplified.as_deref().or(ops.iter().all(Op::is_plain).then_some(ops));
    if let Some(plain) = plain
        && let Some(decision) = without_search(plain, init, machine, budget)
    {
        return Ok(decision);
    }
    let refute = |view: &Vec<Op>| refute::impossible_value(view, init.map(|_| PROJECTED_INIT));
    match machine.projections(ops).iter().filter_map(refute).min_by_key(|clue| clue.until) {
        Some(clue) => Ok(Decision::Invalid(clue)),
        None => with_search(ops, init, machine, budget),
    }
}

fn without_search(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Option<Decision> {
    let mut misfit = None;
    if let Some(init) = init {
        match chains::order(ops, init).map(|order| Ok(mismatches::fit(ops, init, order?, budget))) {
            Some(Ok(Ok(order))) => return Some(Decision::Valid(order)),
            Some(Ok(Err(time))) => misfit = Some(time),
            // Leaving the mismatches out only relaxed the history.
            Some(Err(clue)) => return Some(Decision::Invalid(clue)),
            None => {}
        }
    }
    let clue = refute::impossible_value(ops, init)
        .or_else(|| refute::fork(ops, init?).map(Clue::among))
        .or_else(|| {
            let time = misfit?;
            budget.lend(PATIENCE * 4, |budget| refute_around(ops, time, machine, budget))
        });
    clue.map(Decision::Invalid)
}

/// To refute a history, a search must exhaust everything before the violation. So whenever it
/// stalls, as much work again goes into refuting the stretch where it is stuck.
fn with_search(
    ops: &[Op],
    init: Option<State>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Result<Decision, Limit> {
    let mut search = search::start(ops, init, machine)?;
    let mut patience = PATIENCE;
    loop {
        match search.resume(patience, machine, budget)? {
            Progress::Valid(order) => return Ok(Decision::Valid(order)),
            Progress::Invalid(time) => {
                drop(search);
                // Shrinking a long history is costly, so it pays to know a stretch that suffices.
                let work = if ops.len() > SHORT_MAX { PATIENCE * 40 } else { 0 };
                let clue = budget.lend(work, |budget| refute_around(ops, time, machine, budget));
                return Ok(Decision::Invalid(
                    clue.unwrap_or(Clue { until: time, ..Clue::ANYWHERE }),
                ));
            }
            Progress::Stalled(time) => {
                let clue = budget.lend(patience, |budget| {
                    budget.bytes = budget.bytes.saturating_sub(search.bytes());
                    refute_around(ops, time, machine, budget)
                });
                if let Some(clue) = clue {
                    return Ok(Decision::Invalid(clue));
                }
            }
        }
        patience = patience.saturating_mul(2);
    }
}

/// Searches ever longer stretches around `time`, each from any initial state.
fn refute_around(
    ops: &[Op],
    time: u32,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Option<Clue> {
    let middle = ops.partition_point(|op| op.call <= time);
    let mut radius = 4;
    while radius < middle && budget.work > 0 {
        let until = ops.get(middle + radius / 2).map_or(NEVER - 1, |op| op.call);
        let clue = Clue { since: Some(ops[middle - radius].call), until, replies: None };
        let mut stretch = clue.apply(ops);
        budget.spend((middle / 8 + stretch.len()) as u64);
        machine.drop_unobserved(&mut stretch);
        if let Progress::Invalid(_) = search::run(&stretch, None, machine, budget).ok()? {
            return Some(clue);
        }
        radius *= 2;
    }
    None
}
