//! Seeded random histories through every path. `PROPERTY_CASES` raises their number.

use fastrand::Rng;

use super::*;
use crate::checker::linearizable::decide::{Decision, decide};
use crate::checker::linearizable::op::Plain;
use crate::checker::linearizable::relax::{self, Clue};
use crate::checker::linearizable::shrink::shrink;
use crate::checker::linearizable::{chains, mismatches, refute};

#[derive(Clone, Copy, PartialEq)]
enum Mix {
    Unique,
    /// Few values, the initial one among them, as with deletes.
    Repeating,
    Appends,
    /// Timeouts early on, and results that only the right choice among them explains.
    Timeouts,
}

fn random(rng: &mut Rng, mix: Mix) -> Vec<Op> {
    if mix != Mix::Timeouts {
        return run(rng, mix);
    }
    let timeouts = rng.u32(2..5);
    let op = |at: u32| {
        let (old, new) = (rng.u32(1..=3), rng.u32(1..=3));
        let (kind, old, new) = match rng.u8(if at < timeouts { 3..6 } else { 0..5 }) {
            0 | 1 => (Kind::Read, old, DEAD),
            2 => (Kind::Mismatch, old, DEAD),
            3 | 4 => (Kind::Write, DEAD, new),
            _ => (Kind::Cas, old, new),
        };
        let ret = if at < timeouts { NEVER } else { 2 * at + rng.u32(..4) };
        Op { call: 2 * at, ret, kind, old, new, id: at }
    };
    (0..timeouts + 6).map(op).collect()
}

/// A run of a correct register, in which a few results are then changed.
fn run(rng: &mut Rng, mix: Mix) -> Vec<Op> {
    let (count, timeouts, spread) = (rng.u32(2..=9), rng.f32() * 0.4, rng.u32(1..8));
    let (mut state, mut states, mut ops) = (INIT, vec![INIT], Vec::new());
    for moment in 0..count {
        let new = if mix == Mix::Unique { moment + 2 } else { rng.u32(1..=3) };
        let expected = if rng.bool() { state } else { states[rng.usize(..states.len())] };
        let (kind, old, new) = match rng.u8(..8) {
            0..3 => (Kind::Read, state, DEAD),
            3..5 => (Kind::Write, DEAD, new),
            _ if mix == Mix::Appends => (Kind::Append, DEAD, new.min(2)),
            _ if expected == state => (Kind::Cas, state, new),
            _ => (Kind::Mismatch, expected, DEAD),
        };
        let (call, ret) = (moment + 8 - rng.u32(..spread), moment + 8 + rng.u32(..spread));
        let mut op = Op { call, ret, kind, old, new, id: 0 };
        if !op.is_observer() && rng.f32() < timeouts {
            op.ret = NEVER;
        }
        let after = op.step(state, &mut Digits).unwrap();
        state = if op.is_completed() || rng.bool() { after } else { state };
        states.push(after);
        ops.push(op);
    }
    for _ in 0..rng.u8(..4) {
        let op = &mut ops[rng.usize(..count as usize)];
        if !matches!(op.kind, Kind::Write | Kind::Append) {
            op.old = states[rng.usize(..states.len())];
        }
    }
    numbered(ops)
}

/// Runs `property` with each history and its true verdict, and demands plenty of both verdicts.
fn for_all(mixes: &[Mix], mut property: impl FnMut(&[Op], bool, &mut Rng)) {
    let cases = std::env::var("PROPERTY_CASES").map_or(6_000, |cases| cases.parse().unwrap());
    for &mix in mixes {
        let mut valid = 0;
        for seed in 0..cases {
            let mut rng = Rng::with_seed(seed);
            let ops = random(&mut rng, mix);
            let is_valid = brute_force(&ops, INIT);
            valid += u64::from(is_valid);
            property(&ops, is_valid, &mut rng);
        }
        assert!(valid > cases / 4 && valid < cases * 19 / 20, "{valid} of {cases} are valid");
    }
}

const PLAIN: &[Mix] = &[Mix::Unique, Mix::Repeating, Mix::Timeouts];

fn is_valid_from(ops: &[Op], since: Option<u32>) -> bool {
    match since {
        Some(_) => (0..12).any(|init| brute_force(ops, init)),
        None => brute_force(ops, INIT),
    }
}

fn refutes(clue: &Clue, ops: &[Op]) -> bool {
    !is_valid_from(&clue.apply(ops), clue.since)
}

#[test]
fn the_search_agrees_with_brute_force() {
    for_all(&[Mix::Unique, Mix::Repeating, Mix::Appends, Mix::Timeouts], |ops, is_valid, _| {
        assert_eq!(searched(ops), is_valid, "{ops:#?}");
    });
}

#[test]
fn the_search_from_any_state_agrees_with_brute_force() {
    for_all(PLAIN, |ops, _, _| {
        let decision = decide(ops, None, &mut Plain, &mut { UNLIMITED }).unwrap();
        assert_eq!(matches!(decision, Decision::Valid(_)), is_valid_from(ops, Some(0)), "{ops:#?}");
    });
}

#[test]
fn wide_masks_give_the_same_answers() {
    let mut count = 0;
    for_all(&[Mix::Repeating], |ops, is_valid, _| {
        count += 1;
        if count % 40 == 0 {
            // Reads that fit at once and return last take up the low slots.
            let idle = history("r1 0-99").repeat(if count % 80 == 0 { 62 } else { 300 });
            assert_eq!(searched(&numbered([&idle, ops].concat())), is_valid, "{ops:#?}");
        }
    });
}

#[test]
fn chains_agree_with_brute_force_on_all_but_mismatches() {
    for_all(&[Mix::Unique], |ops, _, _| {
        let rest = relax::forget(ops, |op| op.kind == Kind::Mismatch);
        match chains::order(&rest, INIT).expect("the values are unique") {
            Ok(order) => assert!(replays(&rest, &order), "{rest:#?}"),
            Err(clue) => assert!(refutes(&clue, &rest), "{clue:?} in {rest:#?}"),
        }
    });
}

#[test]
fn chains_decline_a_value_that_is_written_twice_or_is_the_initial_one() {
    assert!(chains::order(&history("w2 0-1, w2 2-"), INIT).is_none());
    assert!(chains::order(&history("w2 0-1, c2>1 2-3"), INIT).is_none());
}

#[test]
fn mismatches_are_fitted_into_short_histories_whenever_they_can_be() {
    for_all(&[Mix::Unique], |ops, is_valid, _| {
        let Some(Ok(order)) = chains::order(ops, INIT) else { return assert!(!is_valid) };
        match mismatches::fit(ops, INIT, order, &mut { UNLIMITED }) {
            Ok(order) => assert!(replays(ops, &order), "{ops:#?}"),
            Err(_) => assert!(!is_valid, "{ops:#?}"),
        }
    });
}

#[test]
fn quick_refutations_are_true() {
    let (mut values, mut forks) = (0, 0);
    for_all(PLAIN, |ops, _, _| {
        if let Some(clue) = refute::impossible_value(ops, Some(INIT)) {
            values += 1;
            assert!(refutes(&clue, ops), "{clue:?} in {ops:#?}");
        }
        if let Some(cases) = refute::fork(ops, INIT) {
            forks += 1;
            assert!(refutes(&Clue::among(cases), ops), "{ops:#?}");
        }
    });
    assert!(values > 100 && forks > 20, "{values} impossible values, {forks} forks");
}

#[test]
fn relaxations_keep_valid_histories_valid() {
    for_all(PLAIN, |ops, is_valid, rng| {
        let replies = ops.iter().map(|op| op.id).filter(|_| rng.u8(..4) > 0).collect();
        let since = rng.bool().then(|| rng.u32(4..14));
        let clue = Clue { since, until: rng.u32(10..24), replies: Some(replies) };
        let mut relaxed = clue.apply(ops);
        relax::drop_unobserved(&mut relaxed);
        assert!(!is_valid || is_valid_from(&relaxed, since), "{clue:?} in {ops:#?}");
    });
}

#[test]
fn decisions_are_right_and_counterexamples_are_violations() {
    for_all(PLAIN, |ops, is_valid, _| {
        match decide(ops, Some(INIT), &mut Plain, &mut { UNLIMITED }).unwrap() {
            Decision::Valid(order) => assert!(replays(ops, &order), "{ops:#?}"),
            Decision::Invalid(clue) => {
                assert!(!is_valid, "{ops:#?}");
                let mut problem =
                    Problem { ops: ops.to_vec(), init: INIT, machine: Box::new(Plain) };
                let small = shrink(&mut problem, clue, UNLIMITED).unwrap();
                assert!(!is_valid_from(&small.ops, small.since), "{small:?} from {ops:#?}");
            }
        }
    });
}

#[test]
fn the_replay_refuses_what_is_no_linearization() {
    let ops = history("w2 0-1, r2 2-5, w3 3-4, w4 6-");
    assert!(replays(&ops, &[0, 1, 2]));
    assert!(!replays(&ops, &[0, 2, 1]), "the read is illegal");
    assert!(!replays(&ops, &[2, 0, 1]), "against real time");
    assert!(!replays(&ops, &[0, 1]), "a completed write is missing");
    assert!(!replays(&ops, &[0, 1, 2, 3, 3]), "a write is applied twice");
}
