//! Sends random histories through every path, and compares with brute force.

use super::random::{HistoryMix, PLAIN, for_all};
use super::support::{INIT, UNLIMITED, brute_force, history, numbered, replays, search_accepts};
use crate::checker::linearizable::decide::{Decision, decide};
use crate::checker::linearizable::machine::{PlainMachine, Problem};
use crate::checker::linearizable::op::{Op, OpKind};
use crate::checker::linearizable::relax::{self, Relaxation};
use crate::checker::linearizable::shrink::shrink;
use crate::checker::linearizable::{chains, mismatches, refute};

/// A history that starts in the middle, at `since`, may start from any of the states in use.
fn is_valid_from(ops: &[Op], since: Option<u32>) -> bool {
    match since {
        Some(_) => (0..12).any(|init| brute_force(ops, init)),
        None => brute_force(ops, INIT),
    }
}

fn refutes(relaxation: &Relaxation, ops: &[Op]) -> bool {
    !is_valid_from(&relaxation.apply(ops), relaxation.since)
}

#[test]
fn the_search_agrees_with_brute_force() {
    for_all(
        &[HistoryMix::Unique, HistoryMix::Repeating, HistoryMix::Appends, HistoryMix::Timeouts],
        |ops, is_valid, _| {
            assert_eq!(search_accepts(ops), is_valid, "{ops:#?}");
        },
    );
}

#[test]
fn the_search_from_any_state_agrees_with_brute_force() {
    for_all(PLAIN, |ops, _, _| {
        let decision = decide(ops, None, &mut PlainMachine, &mut { UNLIMITED }).unwrap();
        assert_eq!(matches!(decision, Decision::Valid(_)), is_valid_from(ops, Some(0)), "{ops:#?}");
    });
}

#[test]
fn wide_masks_give_the_same_answers() {
    let mut count = 0;
    for_all(&[HistoryMix::Repeating], |ops, is_valid, _| {
        count += 1;
        if count % 40 == 0 {
            // Reads that fit at once and return last take up the low slots.
            let idle = history("r1 0-99").repeat(if count % 80 == 0 { 62 } else { 300 });
            assert_eq!(search_accepts(&numbered([&idle, ops].concat())), is_valid, "{ops:#?}");
        }
    });
}

#[test]
fn chains_agree_with_brute_force_on_all_but_mismatches() {
    for_all(&[HistoryMix::Unique], |ops, _, _| {
        let rest = relax::forget_replies(ops, |op| op.kind == OpKind::Mismatch);
        match chains::order(&rest, INIT).expect("the values are unique") {
            Ok(order) => assert!(replays(&rest, &order), "{rest:#?}"),
            Err(relaxation) => assert!(refutes(&relaxation, &rest), "{relaxation:?} in {rest:#?}"),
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
    for_all(&[HistoryMix::Unique], |ops, is_valid, _| {
        let Some(Ok(order)) = chains::order(ops, INIT) else { return assert!(!is_valid) };
        match mismatches::fit(ops, INIT, order, &mut { UNLIMITED }) {
            Ok(order) => assert!(replays(ops, &order), "{ops:#?}"),
            Err(_) => assert!(!is_valid, "{ops:#?}"),
        }
    });
}

#[test]
fn quick_refutations_are_true() {
    let mut values = 0;
    let mut forks = 0;
    for_all(PLAIN, |ops, _, _| {
        if let Some(relaxation) = refute::impossible_value(ops, Some(INIT)) {
            values += 1;
            assert!(refutes(&relaxation, ops), "{relaxation:?} in {ops:#?}");
        }
        if let Some(fork) = refute::fork(ops, INIT) {
            forks += 1;
            assert!(refutes(&Relaxation::keeping_only(fork), ops), "{ops:#?}");
        }
    });
    assert!(values > 100 && forks > 20, "{values} impossible values, {forks} forks");
}

#[test]
fn relaxations_keep_valid_histories_valid() {
    for_all(PLAIN, |ops, is_valid, rng| {
        let replies = ops.iter().map(|op| op.id).filter(|_| rng.u8(..4) > 0).collect();
        let since = rng.bool().then(|| rng.u32(4..14));
        let relaxation = Relaxation { since, until: rng.u32(10..24), replies: Some(replies) };
        let mut relaxed = relaxation.apply(ops);
        relax::drop_unobserved(&mut relaxed);
        assert!(!is_valid || is_valid_from(&relaxed, since), "{relaxation:?} in {ops:#?}");
    });
}

#[test]
fn decisions_are_right_and_counterexamples_are_violations() {
    for_all(PLAIN, |ops, is_valid, _| {
        match decide(ops, Some(INIT), &mut PlainMachine, &mut { UNLIMITED }).unwrap() {
            Decision::Valid(order) => assert!(replays(ops, &order), "{ops:#?}"),
            Decision::Invalid(relaxation) => {
                assert!(!is_valid, "{ops:#?}");
                let mut problem =
                    Problem { ops: ops.to_vec(), init: INIT, machine: Box::new(PlainMachine) };
                let small = shrink(&mut problem, &relaxation, UNLIMITED).unwrap();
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
