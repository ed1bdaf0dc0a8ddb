//! Random short histories, always the same ones. `PROPERTY_CASES` raises their number.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner};

use super::support::{Digits, INIT, brute_force, numbered};
use crate::checker::linearizable::op::{DEAD, NEVER, Op, OpKind};

/// In a history of [`HistoryMix::Timeouts`], how many completed operations follow the timeouts.
const COMPLETED_AFTER_TIMEOUTS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HistoryMix {
    Unique,
    /// Few values, the initial one among them, as with deletes.
    Repeating,
    Appends,
    /// Timeouts early on, and results that only the right choice among them explains.
    Timeouts,
}

/// The mixes that have only plain operations.
pub(super) const PLAIN: &[HistoryMix] =
    &[HistoryMix::Unique, HistoryMix::Repeating, HistoryMix::Timeouts];

/// Runs `property` with each history, its true verdict and a source of further choices. It also
/// demands plenty of both verdicts, without which the property would show little.
pub(super) fn for_all(mixes: &[HistoryMix], property: impl FnMut(&[Op], bool, &mut Rng)) {
    let cases = std::env::var("PROPERTY_CASES").map_or(6_000, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        // The default, ChaCha, is slow in a build without optimisation.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        ..Config::default()
    };
    let property = RefCell::new(property);
    for &mix in mixes {
        let valid = Cell::new(0);
        let result =
            TestRunner::new(config.clone()).run(&(histories(mix), seeds()), |(ops, seed)| {
                let is_valid = brute_force(&ops, INIT);
                valid.set(valid.get() + u32::from(is_valid));
                property.borrow_mut()(&ops, is_valid, &mut Rng::with_seed(seed));
                Ok(())
            });
        result.unwrap_or_else(|failure| panic!("{mix:?}: {failure}"));
        let valid = valid.get();
        assert!(valid > cases / 4 && valid < cases * 19 / 20, "{valid} of {cases} are valid");
    }
}

fn seeds() -> impl Strategy<Value = u64> {
    any::<u64>().no_shrink()
}

/// Each operation is drawn from a seed of its own, so that proptest can shrink a failing history
/// by leaving operations out.
fn histories(mix: HistoryMix) -> impl Strategy<Value = Vec<Op>> {
    let lengths = match mix {
        HistoryMix::Timeouts => COMPLETED_AFTER_TIMEOUTS + 2..=COMPLETED_AFTER_TIMEOUTS + 4,
        HistoryMix::Unique | HistoryMix::Repeating | HistoryMix::Appends => 2..=9,
    };
    (seeds(), vec(seeds(), lengths)).prop_map(move |(seed, op_seeds)| match mix {
        HistoryMix::Timeouts => timeouts_first(&op_seeds),
        HistoryMix::Unique | HistoryMix::Repeating | HistoryMix::Appends => {
            tampered_run(mix, seed, &op_seeds)
        }
    })
}

fn timeouts_first(op_seeds: &[u64]) -> Vec<Op> {
    let timeouts = (op_seeds.len() - COMPLETED_AFTER_TIMEOUTS) as u32;
    let op = |(id, &seed): (u32, &u64)| {
        let mut rng = Rng::with_seed(seed);
        let is_timeout = id < timeouts;
        let old = rng.u32(1..=3);
        let new = rng.u32(1..=3);
        let ret = if is_timeout { NEVER } else { 2 * id + rng.u32(..4) };
        let cas = Op { call: 2 * id, ret, kind: OpKind::Cas, old, new, id };
        match rng.u8(if is_timeout { 3..6 } else { 0..5 }) {
            0 | 1 => Op { kind: OpKind::Read, new: DEAD, ..cas },
            2 => Op { kind: OpKind::Mismatch, new: DEAD, ..cas },
            3 | 4 => Op { kind: OpKind::Write, old: DEAD, ..cas },
            _ => cas,
        }
    };
    (0..).zip(op_seeds).map(op).collect()
}

/// A run of a correct register, in which a few results are then changed.
fn tampered_run(mix: HistoryMix, seed: u64, op_seeds: &[u64]) -> Vec<Op> {
    let mut run_rng = Rng::with_seed(seed);
    let timeout_share = run_rng.f32() * 0.4;
    let spread = run_rng.u32(1..8);
    let mut state = INIT;
    let mut past_states = vec![INIT];
    let mut ops = Vec::new();
    for (moment, &op_seed) in (0..).zip(op_seeds) {
        let mut rng = Rng::with_seed(op_seed);
        let new = if mix == HistoryMix::Unique { moment + 2 } else { rng.u32(1..=3) };
        let expected = if rng.bool() { state } else { past_states[rng.usize(..past_states.len())] };
        let call = moment + 8 - rng.u32(..spread);
        let ret = moment + 8 + rng.u32(..spread);
        let cas = Op { call, ret, kind: OpKind::Cas, old: state, new, id: 0 };
        let mut op = match rng.u8(..8) {
            0..3 => Op { kind: OpKind::Read, new: DEAD, ..cas },
            3..5 => Op { kind: OpKind::Write, old: DEAD, ..cas },
            _ if mix == HistoryMix::Appends => {
                Op { kind: OpKind::Append, old: DEAD, new: new.min(2), ..cas }
            }
            _ if expected == state => cas,
            _ => Op { kind: OpKind::Mismatch, old: expected, new: DEAD, ..cas },
        };
        if !op.is_observer() && rng.f32() < timeout_share {
            op.ret = NEVER;
        }
        let after = op.step(state, &mut Digits).unwrap();
        if op.is_completed() || rng.bool() {
            state = after;
        }
        past_states.push(after);
        ops.push(op);
    }
    for _ in 0..run_rng.u8(..4) {
        let op = &mut ops[run_rng.usize(..op_seeds.len())];
        if !matches!(op.kind, OpKind::Write | OpKind::Append) {
            op.old = past_states[run_rng.usize(..past_states.len())];
        }
    }
    numbered(ops)
}
