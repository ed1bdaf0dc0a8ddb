//! How violations are named and told.

use keelhaul::checker::ViolationKind::{self, *};

use crate::{assert_contains, check, fixture_text, operations};

/// Asserts the kind and the operations of the only violation, and returns its explanation.
#[track_caller]
fn told(text: &str, kind: ViolationKind, indexes: &[u64]) -> String {
    let report = check(operations(text));
    let [violation] = &report.violations[..] else { panic!("{report:?}") };
    assert_eq!((violation.kind, &violation.operations[..]), (kind, indexes), "{violation:?}");
    violation.explanation.clone()
}

#[test]
fn a_stale_read_names_its_nodes_values_and_delay() {
    let report = check(fixture_text("stale.jsonl"));
    let violation = &report.violations[0];
    assert_eq!(
        violation.explanation,
        "A read on n3 (#10) returned 41 although 42, which replaced it, had been acknowledged \
         on n2 (#2) 3.2 s before the read began."
    );
    assert_eq!(
        (violation.kind.to_string(), violation.key.to_string()),
        ("stale-read".into(), "a".into())
    );
    assert_eq!(violation.operations, [0, 2, 10]);
    let line = violation.details[2].to_string();
    assert_eq!(line, "#10 process 3 on n3: read 41, ok, 3.206000 to 3.207000 s");
}

#[test]
fn a_read_is_stale_once_another_has_seen_the_newer_value() {
    let text = told("0-1 write 1; 2-20 write 2; 3-4 read 2; 5-6 read 1", StaleRead, &[0, 1, 2, 3]);
    assert_contains(text, "although 2, which replaced it, had been seen");
}

#[test]
fn stale_values_are_told_for_deletes_appends_and_cas() {
    assert_contains(
        told("0-1 write 1; 2-3 delete; 4-5 read 1", StaleRead, &[0, 1, 2]),
        "its deletion",
    );
    let text = told(r#"0-1 append "a"; 2-3 append "b"; 4-5 get "a""#, StaleRead, &[1, 2]);
    assert_contains(text, "the append of \"b\" had been acknowledged");
    assert_contains(
        told("0-1 write 1; 2-3 write 2; 4-5 cas [1,3]", StaleCas, &[0, 1, 2]),
        "succeeded on 1",
    );
}

#[test]
fn a_fork_is_preferred_to_an_earlier_stale_read() {
    let text = "0-1 write 1; 2-3 read null; 4-5 cas [1,2]; 6-7 cas [1,3]; 8-9 cas [1,4]";
    assert_contains(told(text, Fork, &[2, 3, 4]), "3 CAS operations succeeded from the value 1");
}

#[test]
fn a_value_that_was_written_twice_does_not_fork() {
    let text = "0-1 write 1; 2-3 cas [1,2]; 4-5 write 1; 6-7 cas [1,3]; 8-9 read 2";
    assert_eq!(check(operations(text)).violations[0].kind, StaleRead);
}

#[test]
fn values_from_nowhere_and_from_the_future_are_told_apart() {
    assert_contains(told("0-1 read 7", UnwrittenValue, &[0]), "--init");
    assert!(!told("0-1 write 1; 2-3 read 7", UnwrittenValue, &[1]).contains("--init"));
    assert_contains(told("0-1 read 7; 2-3 write 7", FutureValue, &[0, 1]), "began 1 ns later");
    assert_contains(told("0-1 read 7; 2-3 write 7", FutureValue, &[0, 1]), "--init");
    assert!(!told("0-1 write 1; 2-3 read 7; 4-5 write 7", FutureValue, &[1, 2]).contains("--init"));
}

#[test]
fn the_value_of_a_failed_write_suggests_a_misclassified_error() {
    let text = told("0-1 write 7 unavailable; 2-3 read 7", FailedWriteSeen, &[0, 1]);
    assert_contains(text, "failed (unavailable): that error may have been misclassified");
    let text = told(r#"0-1 append "a" unavailable; 2-3 get "a""#, FailedWriteSeen, &[0, 1]);
    assert_contains(text, "misclassified");
    let text = told("0-1 write 6 unavailable; 2-3 read 7", UnwrittenValue, &[1]);
    assert!(!text.contains("misclassified") && !text.contains("Knossos"));
}

#[test]
fn a_wrongly_refused_cas_and_a_lock_held_twice_have_their_own_words() {
    assert_contains(
        told("0-1 write 1; 2-3 cas [1,2] mismatch", FalseMismatch, &[0, 1]),
        "expected 1",
    );
    assert_contains(
        told("0-1 acquire; 2-3 acquire", DoubleAcquire, &[0, 1]),
        "and again by process 1",
    );
}

#[test]
fn readers_that_disagree_on_the_last_write_fit_no_order() {
    let text = told("0-1 write 1; 0-1 write 2; 2-3 read 1; 2-3 read 2", NoOrder, &[2, 3]);
    assert_contains(text, "No order of read 1 by process 2 (#2) and read 2");
}

#[test]
fn a_late_violation_is_shown_without_the_long_run_before_it() {
    type Spell = fn(usize) -> String;
    let runs: [(Spell, &str); 4] = [
        (
            |n| format!("cas [{},{n}]", if n == 0 { "null".into() } else { (n - 1).to_string() }),
            "read 5",
        ),
        (|n| format!("write {}", n % 3), "cas [1,9] mismatch"),
        (
            |n| format!(r#"txn [["w","x",{n}],["w","y",{n}]]"#),
            r#"txn [["r","x",499],["r","y",498]]"#,
        ),
        (|n| ["acquire", "release"][n % 2].into(), "release"),
    ];
    for (spell, last) in runs {
        let run = (0..500).map(|n| format!("{0}-{0} {1};", 2 * n, spell(n)));
        let report = check(operations(&format!("{} 2000-2001 {last}", run.collect::<String>())));
        let listed = &report.violations[0].operations;
        assert!(listed.len() <= 3 && listed.contains(&500), "{report:?}");
    }
}
