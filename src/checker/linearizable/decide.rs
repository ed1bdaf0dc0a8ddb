//! Decides one key, by the cheapest method that applies.

use super::machine::{Machine, PROJECTED_INIT};
use super::op::{Op, StateId};
use super::relax::Relaxation;
use super::search::{self, SearchProgress};
use super::{chains, mismatches, refute};
use crate::checker::budget::{Budget, Limit};

/// How much work a search may do without getting further, before the stretch where it is stuck is
/// first examined by itself.
const PATIENCE: u64 = 50_000;
/// The work for refuting the stretch around a mismatch that did not fit.
const MISFIT_WORK: u64 = 4 * PATIENCE;
/// The work for finding a short stretch that shows a violation which is already certain.
const LOCATE_WORK: u64 = 40 * PATIENCE;
/// Up to this many operations, a history is quickly shrunk from its whole length.
const SHORT_HISTORY_MAX: usize = 256;

#[derive(Debug)]
pub(super) enum Decision {
    /// A linearization, not yet replayed.
    Valid(Vec<u32>),
    /// A relaxation under which the history is still invalid.
    Invalid(Relaxation),
}

/// Decides whether `ops` are linearizable from `init`, or without `init` from any state.
pub(super) fn decide(
    ops: &[Op],
    init: Option<StateId>,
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
    match refute_projections(ops, init, machine) {
        Some(relaxation) => Ok(Decision::Invalid(relaxation)),
        None => with_search(ops, init, machine, budget),
    }
}

/// The fast paths, for plain operations. `None` if none of them settles the matter.
fn without_search(
    ops: &[Op],
    init: Option<StateId>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Option<Decision> {
    let mut misfit_time = None;
    if let Some(init) = init
        && let Some(chained) = chains::order(ops, init)
    {
        let order = match chained {
            Ok(order) => order,
            // The chains leave out the mismatches. That is a relaxation, so the violation is real.
            Err(relaxation) => return Some(Decision::Invalid(relaxation)),
        };
        match mismatches::fit(ops, init, order, budget) {
            Ok(order) => return Some(Decision::Valid(order)),
            Err(time) => misfit_time = Some(time),
        }
    }
    if let Some(relaxation) = refute::impossible_value(ops, init) {
        return Some(Decision::Invalid(relaxation));
    }
    if let Some(fork) = init.and_then(|init| refute::fork(ops, init)) {
        return Some(Decision::Invalid(Relaxation::keeping_only(fork)));
    }
    let time = misfit_time?;
    let refuted = budget.lend(MISFIT_WORK, |budget| refute_around(ops, time, machine, budget));
    refuted.map(Decision::Invalid)
}

/// The earliest violation that one of the machine's projections shows without a search.
fn refute_projections(
    ops: &[Op],
    init: Option<StateId>,
    machine: &dyn Machine,
) -> Option<Relaxation> {
    let projected_init = init.map(|_| PROJECTED_INIT);
    let projections = machine.projections(ops);
    let refuted =
        projections.iter().filter_map(|ops| refute::impossible_value(ops, projected_init));
    refuted.min_by_key(|relaxation| relaxation.until)
}

/// To refute a history, a search must exhaust everything before the violation. So whenever the
/// search stalls, as much work again goes into refuting only the stretch where it is stuck.
fn with_search(
    ops: &[Op],
    init: Option<StateId>,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Result<Decision, Limit> {
    let mut search = search::start(ops, init, machine)?;
    let mut patience = PATIENCE;
    loop {
        match search.resume(patience, machine, budget)? {
            SearchProgress::Valid(order) => return Ok(Decision::Valid(order)),
            SearchProgress::Invalid(time) => {
                drop(search);
                // Shrinking a long history is costly, so it pays to know a stretch that suffices.
                let work = if ops.len() > SHORT_HISTORY_MAX { LOCATE_WORK } else { 0 };
                let stretch = budget.lend(work, |budget| refute_around(ops, time, machine, budget));
                let prefix = Relaxation { until: time, ..Relaxation::NONE };
                return Ok(Decision::Invalid(stretch.unwrap_or(prefix)));
            }
            SearchProgress::Stalled(time) => {
                let stretch = budget.lend(patience, |budget| {
                    budget.bytes = budget.bytes.saturating_sub(search.bytes());
                    refute_around(ops, time, machine, budget)
                });
                if let Some(stretch) = stretch {
                    return Ok(Decision::Invalid(stretch));
                }
            }
        }
        patience = patience.saturating_mul(2);
    }
}

/// Searches ever longer stretches around `time`, each from any initial state, for an invalid one.
fn refute_around(
    ops: &[Op],
    time: u32,
    machine: &mut dyn Machine,
    budget: &mut Budget,
) -> Option<Relaxation> {
    let middle = ops.partition_point(|op| op.call <= time);
    let mut radius = 4;
    while radius < middle && budget.work > 0 {
        let since = Some(ops[middle - radius].call);
        let until = ops.get(middle + radius / 2).map_or(Relaxation::NONE.until, |op| op.call);
        let relaxation = Relaxation { since, until, replies: None };
        let mut stretch = relaxation.apply(ops);
        // Cutting out the stretch walks all earlier operations, each far cheaper than a step.
        budget.spend((middle / 8 + stretch.len()) as u64);
        machine.drop_unobserved(&mut stretch);
        if let SearchProgress::Invalid(_) = search::run(&stretch, None, machine, budget).ok()? {
            return Some(relaxation);
        }
        radius *= 2;
    }
    None
}
