//! Jepsen's set, counter and bank histories.

use fastrand::Rng;
use keelhaul::checker::Verdict::{self, Fail, Pass, Unknown};
use keelhaul::checker::ViolationKind::{
    self, DuplicateElements, FutureValue, LostWrite, NegativeBalance, NilBalance, StaleRead,
    UnexpectedAccount, UnwrittenValue, WrongCount, WrongTotal,
};
use keelhaul::checker::{self, IsolationLevel, ModelKind, Options, Report};
use proptest::prelude::{Strategy, any, proptest};
use serde_json::{Value, json};

use crate::{assert_contains, check, check_with, read, seeded_cases};

/// A text log from shorthand such as `add 1; add 2 info; read #{1}`. The operations follow one
/// another, and what comes after `fail` is the completion's value and error.
fn sequential(shorthand: &str) -> String {
    let events = |(process, item): (usize, &str)| {
        let (f, rest) = item.trim().split_once(' ').unwrap();
        let (value, outcome, result) = if let Some(value) = rest.strip_suffix(" info") {
            (value, "info", value)
        } else if let Some((value, result)) = rest.split_once(" fail ") {
            (value, "fail", result)
        } else {
            (rest, "ok", rest)
        };
        let argument = if f == "read" { "nil" } else { value };
        format!("{process}\t:invoke\t:{f}\t{argument}\n{process}\t:{outcome}\t:{f}\t{result}\n")
    };
    shorthand.split(';').enumerate().map(events).collect()
}

/// The kind of the first violation, or else the verdict.
fn judgement(report: &Report) -> Result<Verdict, ViolationKind> {
    report.violations.first().map_or(Ok(report.verdict), |violation| Err(violation.kind))
}

#[track_caller]
fn judge(model: ModelKind, shorthand: &str) -> Result<Verdict, ViolationKind> {
    let report = check(sequential(shorthand));
    assert_eq!(report.model, model, "{shorthand}");
    judgement(&report)
}

fn refusal(shorthand: &str) -> String {
    let history = read(sequential(shorthand)).unwrap();
    checker::check(&history, &Options::default()).unwrap_err().to_string()
}

fn totals<const N: usize>(report: &Report, fields: [&str; N]) -> [Value; N] {
    fields.map(|field| json!(report)[field].clone())
}

#[test]
fn a_final_read_of_a_set_holds_what_was_acknowledged_and_nothing_foreign() {
    let ending = |read: &str| {
        judge(ModelKind::Set, &format!("add 1; add 2 info; add 3 fail 3; read {read}"))
    };
    for read in ["#{1}", "[2 1]", "(1 2 3)", "[1 1]"] {
        assert_eq!(ending(read), Ok(Pass), "{read}");
    }
    assert_eq!(ending("#{2}"), Err(LostWrite));
    assert_eq!(ending("#{}"), Err(LostWrite));
    assert_eq!(ending("#{1 9}"), Err(UnwrittenValue));
    assert_eq!(ending("nil"), Ok(Unknown));
    assert_eq!(ending("nil info"), Ok(Unknown));
}

#[test]
fn a_set_that_is_read_throughout_may_lag_but_not_lose() {
    let set = |shorthand| judge(ModelKind::Set, shorthand);
    assert_eq!(set("add 1; read []; add 2; read [1 2]; add 3"), Ok(Pass));
    assert_eq!(set("add 1; add 2 info; read [1 2]; read [1]"), Err(LostWrite));
    assert_eq!(set("add 1; read [1]; read [1 1]"), Err(DuplicateElements));
    assert_eq!(set("add 1; add 1; read [1]; read [1 1]"), Ok(Pass));
    assert_eq!(set("read [1]; add 1; read [1]"), Err(FutureValue));
    assert_eq!(set("read []; add 1"), Ok(Unknown));

    let strictly = |shorthand| {
        let level = Some(IsolationLevel::StrictSerializable);
        judgement(&check_with(sequential(shorthand), |options| options.isolation = level))
    };
    assert_eq!(strictly("add 1; read []; read [1]"), Err(StaleRead));
    assert_eq!(strictly("add 1 info; read []; read [1]"), Ok(Pass));
}

#[test]
fn a_sets_elements_are_counted_by_their_fates() {
    let report = check(sequential(
        "add 1; add 2; add 3; add 4 info; add 5 fail 5; add 6 info; \
         read [1]; read [1 2 4 5]; add 7",
    ));
    let fields = ["acknowledged_writes", "lost_writes", "stale_writes", "recovered_writes"];
    assert_eq!(totals(&report, fields), [4, 1, 1, 2]);
    assert_eq!(totals(&report, ["attempted_writes", "unread_writes"]), [7, 1]);
    assert_eq!(totals(&check(sequential("add 1")), ["lost_writes"]), [Value::Null]);
}

#[test]
fn a_counter_counts_every_acknowledged_add_and_may_count_a_timeout() {
    let ending = |read: &str| {
        let adds = "add 5; add -2; add 10 info; add -1 info; add 100 fail 100";
        judge(ModelKind::Counter, &format!("{adds}; read {read}"))
    };
    assert_eq!(["2", "3", "13"].map(ending), [Ok(Pass); 3]);
    assert_eq!(["1", "14"].map(ending), [Err(WrongCount); 2]);

    let from_ten = sequential("read 10; add 1; read 11");
    assert_eq!(check(&from_ten).verdict, Fail);
    assert_eq!(check_with(&from_ten, |options| options.init = Some(json!(10))).verdict, Pass);
}

#[test]
fn a_counter_whose_final_reads_are_marked_may_lag_until_then() {
    let ending = |last: u8| {
        judgement(&check(format!(
            "{{:process 0 :type :invoke :f :add :value 2}} {{:process 0 :type :ok :f :add :value 2}}
             {{:process 1 :type :invoke :f :read}} {{:process 1 :type :ok :f :read :value 0}}
             {{:process 1 :type :invoke :f :read :final? true}}
             {{:process 1 :type :ok :f :read :value {last} :final? true}}"
        )))
    };
    assert_eq!([2, 0].map(ending), [Ok(Pass), Err(WrongCount)]);
}

const TRANSFER: &str = "transfer {:from 0 :to 1 :amount 7}";

#[test]
fn every_read_of_a_bank_finds_one_total() {
    let bank = |first: &str, last: &str| {
        judge(ModelKind::Bank, &format!("read {first}; {TRANSFER}; read {last}"))
    };
    assert_eq!(bank("{0 50, 1 50}", "{0 43, 1 57}"), Ok(Pass));
    assert_eq!(bank("[50 50]", "[43 57]"), Ok(Pass));
    assert_eq!(bank("{0 100}", "{0 93, 1 7}"), Ok(Pass));
    assert_eq!(bank("{0 50, 1 50}", "{0 43, 1 50}"), Err(WrongTotal));
    assert_eq!(bank("{0 50, 1 50}", "{}"), Err(WrongTotal));
    assert_eq!(bank("{0 50, 1 50}", "{0 100, 1 nil}"), Err(NilBalance));
    assert_eq!(bank("{}", "{0 43, 1 57}"), Ok(Unknown));
    assert_eq!(judge(ModelKind::Bank, "read {0 4, 1 6}; read {0 4, 1 6}"), Ok(Pass));
}

#[test]
fn a_bank_is_held_to_its_opening_if_that_is_known() {
    let with_init = |init: Value| {
        let history = sequential(&format!("{TRANSFER}; read {{0 43, 1 57}}"));
        judgement(&check_with(history, |options| options.init = Some(init)))
    };
    assert_eq!(with_init(json!(100)), Ok(Pass));
    assert_eq!(with_init(json!(99)), Err(WrongTotal));
    assert_eq!(with_init(json!({"0": 50, "1": 50})), Ok(Pass));
    assert_eq!(with_init(json!({"0": 50, "2": 50})), Err(UnexpectedAccount));
    let recorded = format!("init {{0 50, 1 40}}; {TRANSFER}; read {{0 43, 1 57}}");
    assert_eq!(judge(ModelKind::Bank, &recorded), Err(WrongTotal));
}

#[test]
fn without_a_total_the_odd_read_is_blamed() {
    let report = check(sequential("read {0 1}; read {0 2}; read {0 2}"));
    let said = "A read (#0) found a total of 1, but another read (#2) found 2, like 2 of the 3";
    assert_contains(&report.violations[0].explanation, said);
    assert_eq!(totals(&report, ["wrong_reads", "lowest_total", "highest_total"]), [1, 1, 2]);
}

#[test]
fn a_negative_balance_fails_only_where_it_is_known_to_be_forbidden() {
    let overdrawn = format!("read {{0 5, 1 5}}; {TRANSFER}; read {{0 -2, 1 12}}");
    let told = |is_allowed| {
        let report = check_with(sequential(&overdrawn), |options| {
            options.negative_balances = is_allowed;
        });
        judgement(&report)
    };
    assert_eq!([None, Some(true)].map(told), [Ok(Unknown), Ok(Pass)]);
    assert_eq!(told(Some(false)), Err(NegativeBalance));

    let after =
        |refusal| judge(ModelKind::Bank, &format!("{overdrawn}; {TRANSFER} fail {refusal}"));
    assert_eq!(after("[:negative 0 -9]"), Err(NegativeBalance));
    assert_eq!(after("nil :insufficient-funds"), Err(NegativeBalance));
    assert_eq!(after("nil :conflict"), Ok(Unknown));
    let never_drawn_on = format!("read {{0 5, 1 5}}; {TRANSFER}; read {{0 12, 1 -2}}");
    assert_eq!(judge(ModelKind::Bank, &never_drawn_on), Err(NegativeBalance));
}

#[test]
fn independent_keys_are_judged_apart() {
    let cases = [
        ("add [:a 1]; add [:b 2]; read [:a #{1}]; read [:b #{1}]", LostWrite),
        ("add [:a 1]; add [:b 2]; read [:a 1]; read [:b 1]", WrongCount),
        (
            "read [:a {0 1}]; read [:a {0 1}]; read [:b {0 2}]; read [:b {0 3}]; transfer [:a {}]",
            WrongTotal,
        ),
    ];
    for (shorthand, kind) in cases {
        let report = check(sequential(shorthand));
        let found: Vec<_> =
            report.violations.iter().map(|it| (it.key.to_string(), it.kind)).collect();
        assert_eq!(found, [("b".to_owned(), kind)], "{shorthand}");
    }
    assert_eq!(judge(ModelKind::Set, "add [1 2]; add [3 4]; read #{[1 2] [3 4]}"), Ok(Pass));
}

#[test]
fn a_history_that_fits_no_model_is_refused_with_the_reason() {
    let cases = [
        ("write 1; write 2; read #{1 2}", "line 5: this read returns [1,2], but nothing writes"),
        ("add 1; remove 1; read #{}", "line 3: the set model has no f \"remove\""),
        ("add 1; read [{:value 1}]", "this is no set's history"),
        ("add 1; add 2; read [1 ...]", "printed only in part"),
        ("add 1; read 1; read [1]", "a read of a counter returns a whole number"),
        ("add 0.5; read 1", "an add to a counter has a whole number"),
        ("transfer {}; read 7", "a read of a bank returns a map"),
        ("transfer {}; deposit 5; read {0 5}", "the bank model has no f \"deposit\""),
    ];
    for (shorthand, reason) in cases {
        assert_contains(refusal(shorthand), reason);
    }
}

/// One operation of a simulated run.
struct Call {
    process: i64,
    invoked: i64,
    completed: i64,
    outcome: &'static str,
    takes_effect: Option<i64>,
    reads: bool,
}

const CALL_COUNT: i64 = 40;

/// The first process surely makes a change, and the last one reads long after all others.
fn random_call(rng: &mut Rng, process: i64) -> Call {
    let is_first = process == 0;
    let is_last = process == CALL_COUNT - 1;
    let invoked = if is_last { 1_000_000 } else { rng.i64(0..10_000) };
    let completed = invoked + rng.i64(2..2_000);
    let outcomes = ["ok", "ok", "fail", "info"];
    let outcome = if is_first || is_last { "ok" } else { outcomes[rng.usize(..4)] };
    let takes_effect = match outcome {
        "ok" => Some(rng.i64(invoked + 1..completed)),
        "info" if rng.bool() => Some(invoked + rng.i64(1..20_000)),
        _ => None,
    };
    let reads = is_last || (!is_first && rng.bool());
    Call { process, invoked, completed, outcome, takes_effect, reads }
}

/// The events of a set, a counter or a bank under overlapping clients and a nemesis. Some
/// operations fail, and some time out and land late or never. With `forgets`, the first process's
/// change is dropped, or for a bank half of it.
fn simulate(model: ModelKind, seed: u64, forgets: bool) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut calls: Vec<_> = (0..CALL_COUNT).map(|process| random_call(&mut rng, process)).collect();
    calls.sort_by_key(|call| call.takes_effect);

    let mut elements: Vec<i64> = Vec::new();
    // The counter is the second account.
    let mut balances = [500_i64, 500];
    let mut events = vec![(500, json!({"process": "nemesis", "type": "info", "f": "start"}))];
    for call in calls {
        // The first process adds more than all timeouts together could make up for.
        let amount = if call.process == 0 { 400 } else { rng.i64(-5..=5) };
        if call.takes_effect.is_some() && !call.reads {
            balances[0] -= amount;
            if !forgets || call.process != 0 {
                balances[1] += amount;
                elements.push(call.process);
            }
        }
        let (f, value) = match (model, call.reads) {
            (ModelKind::Set, true) => ("read", json!(elements)),
            (ModelKind::Set, false) => ("add", json!(call.process)),
            (ModelKind::Counter, true) => ("read", json!(balances[1])),
            (ModelKind::Counter, false) => ("add", json!(amount)),
            (_, true) => ("read", json!({"0": balances[0], "1": balances[1]})),
            (_, false) => ("transfer", json!({"from": 0, "to": 1, "amount": amount})),
        };
        for (time, phase) in [(call.invoked, "invoke"), (call.completed, call.outcome)] {
            let value = (!call.reads || phase == "ok").then_some(&value);
            let event = json!({"process": call.process, "type": phase, "f": f, "value": value});
            events.push((time, event));
        }
    }
    events.sort_by_key(|(time, _)| *time);
    events.iter().map(|(_, event)| format!("{event}\n")).collect()
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    #[test]
    fn a_correct_store_passes_and_a_forgetful_one_fails(seed in any::<u64>().no_shrink()) {
        let models = [ModelKind::Set, ModelKind::Counter, ModelKind::Bank];
        for (model, start) in models.into_iter().zip([None, Some(500_i64), Some(1000)]) {
            for (forgets, verdict) in [(false, Pass), (true, Fail)] {
                let report = check_with(simulate(model, seed, forgets), |options| {
                    options.init = start.map(Value::from);
                    options.isolation = Some(IsolationLevel::StrictSerializable);
                    options.negative_balances = Some(true);
                });
                assert_eq!((report.model, report.verdict), (model, verdict), "{report:#?}");
            }
        }
    }
}
