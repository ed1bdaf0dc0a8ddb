//! What each model accepts, refuses and cannot take.

use keelhaul::checker::Verdict::{self, Fail, Pass, Unknown};
use keelhaul::checker::{self, Model, ModelKind, Operation, Options, check_model};
use serde_json::json;

use crate::{assert_contains, check, check_with, operations, read};

#[track_caller]
fn assert_verdict(text: &str, model: ModelKind, verdict: Verdict) {
    let report = check(operations(text));
    assert_eq!((report.model, report.verdict), (model, verdict), "{text}");
}

fn refusal(text: &str, model: Option<ModelKind>) -> String {
    let mut options = Options::default();
    options.model = model;
    checker::check(&read(operations(text)).unwrap(), &options).unwrap_err().to_string()
}

#[test]
fn a_deleted_register_reads_as_null() {
    assert_verdict(
        "0-1 write 1; 2-3 delete; 4-5 read null; 6-7 cas [null,2]",
        ModelKind::Register,
        Pass,
    );
    assert_verdict("0-1 write 1; 2-3 delete; 4-5 read 1", ModelKind::Register, Fail);
}

#[test]
fn only_a_mismatch_among_failures_tells_anything() {
    assert_verdict("0-1 write 1; 2-3 cas [1,2] unavailable; 4-5 read 1", ModelKind::Register, Pass);
    assert_verdict("0-1 write 1; 2-3 cas [1,2] mismatch", ModelKind::Register, Fail);
    assert_verdict("0-1 write 1; 2-3 cas [5,2] mismatch 1", ModelKind::Register, Pass);
    assert_verdict("0-1 write 1; 2-3 cas [5,2] mismatch null", ModelKind::Register, Fail);
}

#[test]
fn a_timeout_that_nobody_read_can_explain_a_mismatch() {
    assert_verdict("0-1 write 1; 2- write 9; 4-5 cas [1,2] mismatch", ModelKind::Register, Pass);
}

#[test]
fn ties_are_concurrent() {
    assert_verdict("0-5 write 1; 5-6 read null", ModelKind::Register, Pass);
    assert_verdict("0-5 write 1; 6-6 read null", ModelKind::Register, Fail);
}

#[test]
fn values_are_compared_as_json() {
    assert_verdict(
        r#"0-1 write {"a":1,"b":[2]}; 2-3 read {"b":[2.0],"a":1}"#,
        ModelKind::Register,
        Pass,
    );
    assert_verdict(r#"0-1 write 1; 2-3 read "1""#, ModelKind::Register, Fail);
    assert_verdict(
        "0-1 write 9223372036854775807; 2-3 read 9223372036854775806",
        ModelKind::Register,
        Fail,
    );
}

#[test]
fn an_absent_kv_key_reads_as_the_empty_string() {
    assert_verdict(r#"0-1 get ""; 2-3 put "a"; 4-5 get "a""#, ModelKind::Kv, Pass);
    assert_verdict(
        r#"0-1 get null; 2-3 append "a"; 4-5 append "b"; 6-7 get "ab""#,
        ModelKind::Kv,
        Pass,
    );
    assert_verdict(r#"2-3 append "a"; 4-5 append "b"; 6-7 get "ba""#, ModelKind::Kv, Fail);
}

#[test]
fn a_mutex_has_one_holder() {
    assert_verdict("0-1 acquire; 2-5 acquire; 3-4 release", ModelKind::Mutex, Pass);
    assert_verdict("0-1 acquire; 2-3 acquire; 4-5 release", ModelKind::Mutex, Fail);
}

#[test]
fn a_transaction_is_atomic() {
    let write = r#"0-9 txn [["w","x",1],["w","y",1]]"#;
    let whole = format!(r#"{write}; 1-2 txn [["r","x",1],["r","y",1]]"#);
    assert_verdict(&whole, ModelKind::MultiRegister, Pass);
    let torn = format!(r#"{write}; 1-2 txn [["r","x",1],["r","y",null]]"#);
    assert_verdict(&torn, ModelKind::MultiRegister, Fail);
    assert_eq!(check(operations(&torn)).violations[0].key.as_json(), &json!(["x", "y"]));
}

#[test]
fn the_initial_state_can_be_given() {
    let cases = [
        ("0-1 read 0", json!(0)),
        (r#"0-1 append "b"; 2-3 get "ab""#, json!("a")),
        ("0-1 release", json!(true)),
        (r#"0-1 txn [["read","x",0]]"#, json!({"x": 0})),
    ];
    for (text, init) in cases {
        assert_eq!(check(operations(text)).verdict, Fail, "{text}");
        assert_eq!(check_with(operations(text), |options| options.init = Some(init)).verdict, Pass);
    }
    let unheard_of =
        check_with(operations("0-1 read null"), |options| options.init = Some(json!("x")));
    assert_eq!(unheard_of.verdict, Fail);
}

#[test]
fn a_read_of_nil_matches_any_state_only_on_request() {
    let transactions = r#"0-1 txn [["w",0,1]]; 2-3 txn [["r",0,null]]; 4-5 txn [["r",0,1]]"#;
    for text in ["0-1 write 1; 2-3 read null; 4-5 read 1", transactions] {
        assert_contains(&check(operations(text)).violations[0].explanation, "--nil-matches-any");
        let lenient = check_with(operations(text), |options| options.nil_matches_any = true);
        assert_eq!(lenient.verdict, Pass);
    }
}

#[test]
fn nothing_to_check_is_no_pass() {
    let irrefutable = [
        "0- write 1; 1-2 write 2 unavailable",
        "0-1 write 1; 2-3 delete; 4- read; 5- cas [1,2]",
        r#"0-1 put "a"; 2-3 append "b""#,
        "0-1 txn []; 2-3 txn []",
        r#"0-1 txn [["w","x",1]]; 2- txn [["r","x",null]]"#,
    ];
    for text in irrefutable.map(operations).into_iter().chain([String::new(), "[]".into()]) {
        let report = check(&text);
        assert_eq!(report.verdict, Unknown, "{text}");
        assert_contains(&report.reasons[0], "nothing to check");
    }
}

#[test]
fn operations_that_fit_no_model_are_refused_with_their_line() {
    assert_contains(
        refusal("0-1 write 1; 2-3 enqueue 1", None),
        "line 2: no model has the f \"enqueue\"",
    );
    assert_contains(
        refusal("0-1 write 1; 2-3 acquire", None),
        "line 2: f \"acquire\" belongs to the mutex",
    );
    assert_contains(refusal("0-1 append \"a\"", Some(ModelKind::Register)), "pass --model kv");
    assert_contains(refusal("0-1 cas 1", None), "[expected, new]");
    assert_contains(refusal("0-1 append 1", None), "1 is not a string");
    assert_contains(refusal("0-1 txn [[\"incr\",1,2]]", None), "the value of a txn");
}

struct Counter;

enum Count {
    Add(u32),
    Get(u32),
}

impl Model for Counter {
    type State = u32;
    type Op = Count;

    fn init(&self) -> u32 {
        0
    }

    fn step(&self, &total: &u32, op: &Count) -> Option<u32> {
        match *op {
            Count::Add(amount) => Some(total + amount),
            Count::Get(seen) => (seen == total).then_some(total),
        }
    }

    fn is_read_only(&self, op: &Count) -> bool {
        matches!(op, Count::Get(_))
    }
}

#[test]
fn a_model_of_ones_own_is_checked_and_its_violation_shrunk() {
    let report = |last| {
        let history = [
            Operation::completed(8, 9, Count::Get(last)),
            Operation::completed(0, 2, Count::Add(1)),
            Operation::completed(2, 3, Count::Get(0)),
            Operation::timed_out(3, Count::Add(10)),
        ];
        check_model(&Counter, &history, &Options::default())
    };
    assert_eq!([1, 11].map(|last| report(last).verdict), [Pass, Pass]);
    assert_eq!((report(10).verdict, report(10).conflict), (Fail, vec![1, 0]));
    assert_eq!(check_model(&Counter, &[], &Options::default()).verdict, Unknown);
}

#[test]
fn a_cas_that_is_refused_on_the_value_that_it_expected_never_passes() {
    let kind = |text: &str| check(operations(text)).violations[0].kind.to_string();
    assert_eq!(kind("0-1 cas [2,1] mismatch 2"), "unwritten-value");
    assert_eq!(kind("0-1 write 2; 2-3 cas [2,1] mismatch 2"), "false-mismatch");
    assert_eq!(kind("0-1 write 2; 2-5 write 3; 3-4 cas [2,1] mismatch 2"), "false-mismatch");
}
