//! The time and memory limits.

use std::time::Duration;

use keelhaul::checker::Verdict;

use crate::{assert_contains, check, check_with, operations, pigeonhole};

#[test]
fn within_its_limits_the_search_refutes_a_hard_key() {
    let report = check(pigeonhole(6));
    assert_eq!((report.verdict, report.reasons.len()), (Verdict::Fail, 0));
}

#[test]
fn the_time_limit_stops_the_search_and_names_the_key() {
    let text = pigeonhole(40) + &operations("0-1 write 1");
    let report = check_with(text, |options| options.time_limit = Some(Duration::from_millis(50)));
    assert_eq!(report.verdict, Verdict::Unknown);
    assert_eq!(report.reasons, ["the time limit of 50 ms ran out on key hard; raise --time-limit"]);
}

#[test]
fn the_memory_limit_stops_the_search_and_names_the_key() {
    let report = check_with(pigeonhole(40), |options| {
        (options.time_limit, options.memory_limit) = (None, Some(100_000));
    });
    assert_eq!(report.verdict, Verdict::Unknown);
    assert_contains(&report.reasons[0], "memory limit of 0.1 MiB ran out on key hard");
}

#[test]
fn a_violation_on_another_key_still_fails() {
    let text = pigeonhole(40) + &operations("0-1 write 1; 2-3 read null");
    let report = check_with(text, |options| options.time_limit = Some(Duration::ZERO));
    assert_eq!((report.verdict, report.violations.len()), (Verdict::Fail, 1));
    assert_contains(&report.reasons[0], "key hard");
}

#[test]
fn a_hard_key_is_not_waited_for_once_another_has_failed() {
    let text = pigeonhole(40) + &operations("0-1 write 1; 2-3 read null");
    let report = check_with(text, |options| options.time_limit = None);
    assert_eq!(report.verdict, Verdict::Fail);
    assert_contains(&report.reasons[0], "key hard was given up");
}

#[test]
fn too_many_open_operations_are_unknown() {
    let report = check(operations(&vec!["0-1 write 1"; 5_000].join(";")));
    assert_eq!(report.verdict, Verdict::Unknown);
    assert_contains(&report.reasons[0], "more than 4096 operations are open at once");
}
