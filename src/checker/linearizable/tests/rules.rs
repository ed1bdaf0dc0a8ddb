//! For each pruning rule, the history that goes wrong without its side condition.

use super::support::{INIT, brute_force, history, search_accepts};

/// Asserts the verdict of the search alone, and that brute force shares it.
fn assert_verdict(text: &str, is_valid: bool) {
    let ops = history(text);
    assert_eq!(brute_force(&ops, INIT), is_valid, "brute force on {text}");
    assert_eq!(search_accepts(&ops), is_valid, "the search on {text}");
}

#[test]
fn free_keeps_a_write_of_the_current_value_for_later() {
    assert_verdict("w1 0-9, w2 1-2, r2 3-4, r1 5-6", true);
    assert_verdict("w1 0-2, w2 1-2, r2 3-4, r1 5-6", false);
}

#[test]
fn cover_keeps_the_covered_write_for_later() {
    assert_verdict("w3 0-9, w2 1-2, r2 3-4, r3 5-6", true);
}

#[test]
fn cover_does_not_reach_a_cas() {
    assert_verdict("c3>2 0-9, w2 1-2", false);
}

#[test]
fn a_write_of_the_current_value_is_still_fired_to_cover_others() {
    assert_verdict("w2 0-3, w1 1-2, r1 4-5", true);
}

#[test]
fn a_write_may_follow_one_that_was_seen() {
    assert_verdict("w2 0-9, r2 0-8, w3 0-1, r3 2-3, r3 10-11", true);
}

#[test]
fn a_write_may_follow_an_unseen_one_that_a_completed_cas_used() {
    assert_verdict("w2 0-9, c2>3 0-9, w4 0-1, r4 10-11", true);
}

#[test]
fn twins_fire_the_one_that_returns_first() {
    assert_verdict("w2 0-20, w2 1-4, r2 2-3, w3 5-6, r3 7-8, r2 9-10", true);
}

#[test]
fn an_optional_twin_does_not_stand_in_for_an_owed_one() {
    assert_verdict("a5 0-5, w2 1-2, a5 3-10, r25 3-4, r25 11-12", true);
}

#[test]
fn dominance_heeds_what_may_still_be_fired() {
    assert_verdict("c1>2 0-, w3 0-10, c2>2 1-9, c3>1 4-14, c1>1 10-11", true);
}

#[test]
fn dominance_heeds_the_timeouts_that_are_spent() {
    assert_verdict("c1>2 0-, w2 1-, r2 2-3, w3 4-5, m3 6-7", true);
    assert_verdict("w2 0-, w3 0-, m1 1-2, w4 3-4, r3 5-6, r2 7-8", false);
}

#[test]
fn a_timeout_takes_effect_once_and_not_before_its_call() {
    assert_verdict("w2 0-, r2 1-2, w3 3-4, r2 5-6, w2 7-", false);
    assert_verdict("w2 0-, r2 1-2, w3 3-4, r2 5-6, w2 6-", true);
}

#[test]
fn a_value_is_not_dead_while_a_mismatch_or_a_timed_out_cas_looks_for_it() {
    assert_verdict("w2 0-1, m2 2-3", false);
    assert_verdict("w2 0-1, c3>4 2-, r4 3-4", false);
    assert_verdict("w3 0-1, c3>4 2-, r4 3-4", true);
}

#[test]
fn a_value_may_be_left_while_a_writer_of_it_remains() {
    assert_verdict("w2 0-1, w1 2-3, r1 4-5", true);
    assert_verdict("w1 0-9, w2 1-2, r1 4-5", true);
    assert_verdict("w3 0-4, c3>1 1-, r1 5-6", true);
    assert_verdict("w2 1-2, r1 4-5", false);
}

#[test]
fn a_value_may_be_left_by_the_last_cas_that_needs_it_or_if_only_a_timeout_does() {
    assert_verdict("c1>2 0-1, r2 2-3", true);
    assert_verdict("w2 0-1, c1>3 2-, r2 3-4", true);
}

#[test]
fn settle_spares_the_initial_value_and_values_with_two_writers() {
    assert_verdict("w1 0-, r1 1-2, w2 3-4, r1 5-6", true);
    assert_verdict("w2 0-3, w2 1-, r2 2-3, w3 4-5, r2 6-7", true);
}

#[test]
fn settle_takes_no_timed_out_cas_for_an_observer() {
    assert_verdict("c5>2 0-, c2>3 1-, r1 2-3", true);
}
