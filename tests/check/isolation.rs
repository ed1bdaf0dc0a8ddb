//! Transactions: each anomaly, the forms in which Jepsen records them, and a simulated database.

use std::time::Duration;

use keelhaul::checker::IsolationLevel::{self, *};
use keelhaul::checker::{self, ModelKind, Options, Report, Verdict};
use serde_json::{Value, json};

use crate::database::{Format, Workload};
use crate::{check, check_with, read};

const LEVELS: [IsolationLevel; 6] = [
    ReadCommitted,
    SnapshotIsolation,
    RepeatableRead,
    Serializable,
    StrongSessionSerializable,
    StrictSerializable,
];

/// Transactions that run one after the other, from shorthand such as `ax1 ry; 0: fail wy2; rx12`.
/// `ax1` appends 1 to x, `wy2` writes 2 to y, `rx12` reads x as `[1,2]` and `gy2` reads y as 2.
/// Each transaction has its own process unless it names one, and the nth is T(2n).
pub fn transactions(text: &str) -> String {
    let events = |(number, transaction): (usize, &str)| {
        let mut process = 100 + number;
        let mut end = "ok";
        let mut asked = Vec::new();
        let mut answered = Vec::new();
        for word in transaction.split_whitespace() {
            if let Some(named) = word.strip_suffix(':') {
                process = named.parse().unwrap();
            } else if word == "fail" || word == "info" {
                end = word;
            } else {
                let key = &word[1..2];
                let digits: Vec<u32> = word.chars().filter_map(|c| c.to_digit(10)).collect();
                let step = match &word[..1] {
                    "a" => json!(["append", key, digits[0]]),
                    "w" => json!(["w", key, digits[0]]),
                    "g" => json!(["r", key, digits.first()]),
                    _ => json!(["r", key, digits]),
                };
                asked.push(if step[0] == "r" { json!(["r", key, null]) } else { step.clone() });
                answered.push(step);
            }
        }
        let event = |end, steps| json!({"process": process, "type": end, "value": steps});
        let result = if end == "ok" { answered } else { asked.clone() };
        format!("{}\n{}\n", event("invoke", asked), event(end, result))
    };
    text.split(';').enumerate().map(events).collect()
}

fn check_at(level: IsolationLevel, text: &str) -> Report {
    check_with(text, |options| options.isolation = Some(level))
}

fn kinds(report: &Report) -> String {
    let kinds: Vec<String> = report.violations.iter().map(|v| v.kind.to_string()).collect();
    kinds.join(" ")
}

fn allowed(report: &Report) -> &[IsolationLevel] {
    &report.isolation.as_ref().unwrap().allowed
}

fn simulated(workload: Workload) -> String {
    let mut bytes = Vec::new();
    workload.write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The report without what differs from one run or format to the next.
fn findings(report: &Report) -> Value {
    let violations = report.violations.iter().map(|v| json!([v.kind, v.key, v.operations]));
    json!([report.operations, report.keys, report.isolation, violations.collect::<Value>()])
}

#[test]
fn each_anomaly_has_its_name_and_rules_out_its_levels() {
    // A history, the weakest level that it breaks, and what that level reports.
    let cases = [
        ("ax1 ay1; ax2 ay2; rx12 ry21", ReadCommitted, "G0"),
        ("fail ax1; rx1", ReadCommitted, "G1a"),
        ("fail ax1; rx1; ax2; rx2", ReadCommitted, "G1a"),
        ("ax1 ax2; rx1", ReadCommitted, "G1b"),
        ("ax1 ry1; ay1 rx1", ReadCommitted, "G1c"),
        ("ax1; rx11", ReadCommitted, "duplicate-elements"),
        ("ax1; ax2; rx12; rx21", ReadCommitted, "incompatible-order"),
        ("ax1 ax2; rx2", ReadCommitted, "incompatible-order"),
        ("ax1; rx17", ReadCommitted, "unwritten-value"),
        ("rx1 ax1", ReadCommitted, "future-read"),
        ("ax1 rx", ReadCommitted, "internal"),
        ("ax1; rx rx1", SnapshotIsolation, "internal G-single"),
        ("ax1 ay1; rx1 ry", SnapshotIsolation, "G-single"),
        ("ax1; ay1; rx1 ry; ry1 rx", SnapshotIsolation, "G-nonadjacent"),
        ("rx ax1; rx ax2; rx12", SnapshotIsolation, "lost-update G-single"),
        ("rx ay1 az1; ry ax1 az2", SnapshotIsolation, "G-single"),
        ("rx ay1; ry ax1", RepeatableRead, "G2-item"),
        ("0: ax1; 0: rx", StrongSessionSerializable, "G-single-process"),
        ("0: ax1; 0: ax2; rx21", StrongSessionSerializable, "G0-process"),
        ("0: rx1; 0: ax1", StrongSessionSerializable, "G1c-process"),
        ("ax1; rx", StrictSerializable, "G-single-realtime"),
        ("ax1; ax2; rx21", StrictSerializable, "G0-realtime"),
        ("rx1; ax1", StrictSerializable, "G1c-realtime"),
        ("info ax1; rx1; rx", StrictSerializable, "G-single-realtime"),
        ("fail wx1; gx1", ReadCommitted, "G1a"),
        ("wx1 wx2; gx1", ReadCommitted, "G1b"),
        ("wx1 gy1; wy1 gx1", ReadCommitted, "G1c"),
        ("wx1 gx", ReadCommitted, "internal"),
        ("wx1; gx1 wx2; gx1 wx3", SnapshotIsolation, "lost-update"),
        ("wx1; wy1; gx1 gy; gy1 gx", SnapshotIsolation, "G-nonadjacent"),
        ("gx wy1; gy wx1", RepeatableRead, "G2-item"),
        ("0: wx1; 0: wx2; 0: gx1", StrongSessionSerializable, "G-single-process"),
        ("wx1; wx2; gx1", StrictSerializable, "G-single-realtime"),
    ];
    for (case, weakest_broken, expected) in cases {
        let text = transactions(case);
        let kept: Vec<_> = LEVELS.into_iter().take_while(|&l| l != weakest_broken).collect();
        for level in LEVELS {
            let report = check_at(level, &text);
            let verdict = if kept.contains(&level) { Verdict::Pass } else { Verdict::Fail };
            assert_eq!(report.verdict, verdict, "{case} at {level}");
            assert_eq!(allowed(&report), kept, "{case} at {level}");
        }
        assert_eq!(kinds(&check_at(weakest_broken, &text)), expected, "{case}");
    }
}

#[test]
fn what_only_looks_like_an_anomaly_passes_every_level() {
    let cases = [
        "ax1 rx1 ax2 rx12; rx12",
        // A transaction that timed out may commit late, or never, and its reads tell nothing.
        "info ax1; rx; ax2; rx2",
        "0: info ax1; 0: rx; rx1",
        "ay1; info ry ax1; rx1 ry1",
        "fail ax1; ax1; rx1",
        "fail ax1; rx",
        "rx; rx ry",
        "rx ax1 ax2; ax3",
        "info wx1; wx2; gx2; gx1",
    ];
    for case in cases {
        let report = check_at(StrictSerializable, &transactions(case));
        assert_eq!(report.verdict, Verdict::Pass, "{case}");
        assert_eq!(allowed(&report), LEVELS, "{case}");
    }
}

#[test]
fn a_cycle_is_the_shortest_and_has_a_sentence_for_each_edge() {
    // T0, T2 and T4 close a longer cycle of the same kind.
    let report = check_at(Serializable, &transactions("ru av1; rv aw1; rw au1; rx ay1; ry ax4"));
    assert_eq!(
        report.isolation.as_ref().unwrap().to_string(),
        "Allows read committed and snapshot isolation; not repeatable read, serializable, \
         strong session serializable or strict serializable (G2-item)."
    );
    let json = json!(report);
    assert_eq!(json["isolation"]["allowed"], json!(["read-committed", "snapshot-isolation"]));
    assert_eq!(json["isolation"]["ruled_out_by"]["serializable"], "G2-item");
    assert_eq!(json["violations"][0]["operations"], json!([6, 8]));
    assert_eq!(
        json["violations"][0]["cycle"],
        json!([
            {"from": 6, "to": 8, "type": "rw", "key": "x",
             "explanation": "T6 read key x as [] before T8 appended 4."},
            {"from": 8, "to": 6, "type": "rw", "key": "y",
             "explanation": "T8 read key y as [] before T6 appended 1."},
        ])
    );
}

#[test]
fn a_ring_too_long_for_the_search_of_short_cycles_is_still_found() {
    let count = 20_000;
    let transaction = |n: usize| {
        let value = json!([["r", n, []], ["append", (n + 1) % count, 1]]);
        format!("{}\n", json!({"process": n, "type": "ok", "f": "txn", "value": value}))
    };
    let report = check((0..count).map(transaction).collect::<String>());
    assert_eq!(kinds(&report), "G2-item");
    assert_eq!(report.violations[0].operations.len(), count);
    assert!(report.violations[0].explanation.len() < 2_000);
}

#[test]
fn a_history_that_shows_nothing_is_unknown() {
    for (case, reason) in [
        ("ax1; ax2", "nothing to check"),
        ("info ax1 rx; fail rx", "nothing to check"),
        ("ax1; ax1; rx11", "line 3 gives it the value 1 a second time"),
        ("wx1; wx2; wx1; gx1", "use --model multi-register"),
    ] {
        let report = check_at(Serializable, &transactions(case));
        assert_eq!(report.verdict, Verdict::Unknown, "{case}");
        assert_eq!(allowed(&report), [], "{case}");
        assert!(report.reasons[0].contains(reason), "{case}: {:?}", report.reasons);
    }
}

#[test]
fn a_limit_that_runs_out_leaves_the_levels_undecided() {
    let text = transactions("rx ay1; ry ax1");
    let late = check_with(&text, |options| options.time_limit = Some(Duration::ZERO));
    let cramped = check_with(&text, |options| options.memory_limit = Some(1));
    for (report, flag) in [(late, "--time-limit"), (cramped, "--memory-limit")] {
        assert_eq!(report.verdict, Verdict::Unknown);
        assert_eq!(allowed(&report), []);
        assert!(report.reasons[0].contains(flag), "{:?}", report.reasons);
    }
}

#[test]
fn reads_and_writes_are_judged_by_level_on_request_or_in_elles_forms() {
    let plain = transactions("wx1; gx1");
    assert_eq!(check(&plain).model, ModelKind::MultiRegister);
    let report = check_at(Serializable, &plain);
    assert_eq!(report.model, ModelKind::RwRegister);
    assert!(report.isolation.unwrap().to_string().contains("weaker"));

    let long_fork = "
        {:type :invoke, :process 0, :f :write, :value [[:w 0 1]]}
        {:type :invoke, :process 1, :f :write, :value [[:w 1 1]]}
        {:type :invoke, :process 2, :f :read, :value [[:r 0 nil] [:r 1 nil]]}
        {:type :invoke, :process 3, :f :read, :value [[:r 1 nil] [:r 0 nil]]}
        {:type :ok, :process 2, :f :read, :value [[:r 0 1] [:r 1 nil]]}
        {:type :ok, :process 3, :f :read, :value [[:r 1 1] [:r 0 nil]]}
    ";
    assert_eq!(kinds(&check(long_fork)), "G-nonadjacent");
    assert_eq!(
        check(long_fork.replace("[:r 0 nil]]}\n    ", "[:r 0 1]]}\n    ")).verdict,
        Verdict::Pass
    );
}

#[test]
fn a_register_may_start_with_a_value_and_may_hold_lists() {
    let text = transactions("gx0 wx1; gx1");
    assert_eq!(kinds(&check_at(Serializable, &text)), "unwritten-value");
    for init in [json!(0), json!({"x": 0})] {
        let report = check_with(&text, |options| {
            options.model = Some(ModelKind::RwRegister);
            options.init = Some(init);
        });
        assert_eq!(report.verdict, Verdict::Pass);
    }
    let lists = "{:process 0 :type :ok :value [[:w :x [1 2]]]}
                 {:process 1 :type :ok :value [[:r :x [1 2]]]}";
    assert_eq!(check(lists).verdict, Verdict::Pass);
    assert_eq!(kinds(&check(lists.replace(":r :x [1 2]", ":r :x [1]"))), "unwritten-value");
}

#[test]
fn a_history_may_be_as_untidy_as_jepsens() {
    let text = r#"
        {:type :info, :f :start-partition, :value :majority, :process :nemesis}
        {:type :invoke, :f :init, :value nil, :process 7}
        {:type :ok, :f :init, :value nil, :process 7}
        #jepsen.history.Op{:type :invoke, :f :txn, :process 0,
                           :value [[:append [:t 1] "a"] [:r :k nil]]}
        {:type :invoke, :f :txn, :value ([:append [:t 1] {:n 2.5}]), :process 1}
        {:type :invoke, :f :txn, :value [[:append :k 1]], :process 2}
        {:type :ok, :f :txn, :value [[:append [:t 1] "a"] [:r :k nil]], :process 0}
        {:type :fail, :f :txn, :value [[:append :k 1]], :process 2, :error [:abort {:code 4}]}
        {:type :invoke, :f :txn, :value [], :process 2}
        {:type :ok, :f :txn, :value [], :process 2}
        {:type :invoke, :f :txn, :value [[:append "k" 2N]], :process 2}
        {:type :info, :f :txn, :value nil, :process 2, :error :timeout}
        {:type :invoke, :f :read, :value [["r" [:t 1] nil] [:r :k nil]], :process 0}
        {:type :ok, :f :read, :value [["r" [:t 1] ("a" {:n 2.5})] [:r :k [2]]], :process 0}
    "#;
    let report = check(text);
    assert_eq!(report.verdict, Verdict::Pass, "{report:?}");
    assert_eq!((report.model, report.keys), (ModelKind::ListAppend, 2));
    assert_eq!(kinds(&check(text.replace("[:r :k [2]]", "[:r :k [1]]"))), "G1a");
}

#[test]
fn a_transaction_under_any_f_returns_what_it_read() {
    let text = transactions("ax1; rx1 ay1; rx1 ry1");
    for f in ["write", "append", "update"] {
        let named = text.replace("\"type\"", &format!("\"f\":\"{f}\",\"type\""));
        assert_eq!(check(&named).verdict, Verdict::Pass, "{f}");
        assert!(read(&named).unwrap().warnings().is_empty(), "{f}");
    }
}

#[test]
fn elles_examples_need_no_calls_and_no_processes() {
    let completions = "{:process 0, :type :ok, :value [[:append :x 1]]}
                       {:process 1, :type :ok, :value [[:r :x []]]}";
    assert!(read(completions).unwrap().warnings()[0].contains("real time could not be checked"));
    assert_eq!(check(completions).verdict, Verdict::Pass);
    assert_eq!(kinds(&check(completions.replace(":process 1", ":process 0"))), "G-single-process");
    let with_a_call = format!("{completions}\n{{:process 0, :type :invoke, :value []}}");
    assert_eq!(read(with_a_call).unwrap_err().line(), Some(1));

    let anonymous = transactions("0: ax1; 0: rx").replace("\"process\":0,", "");
    assert_eq!(kinds(&check(&anonymous)), "G-single-realtime");
    let overlapping = anonymous.replace("\"ok\"", "\"invoke\"");
    assert!(read(overlapping).unwrap_err().to_string().contains("needs a `process`"));
}

#[test]
fn independent_tests_in_one_history_share_no_keys() {
    let text = "{:process 0, :type :invoke, :f :txn, :value [1 [[:append :x 1]]]}
                {:process 0, :type :ok, :f :txn, :value [1 [[:append :x 1]]]}
                {:process 0, :type :invoke, :f :txn, :value [2 [[:r :x nil]]]}
                {:process 0, :type :ok, :f :txn, :value [2 [[:r :x nil]]]}";
    assert_eq!(check(text).verdict, Verdict::Pass);
    assert_eq!(check(text.replace("[2 [", "[1 [")).verdict, Verdict::Fail);
}

#[test]
fn steps_that_do_not_fit_the_model_are_refused_with_their_line() {
    let unknown_step = transactions("ax1; ay2")
        .replace("\"append\",\"y\"", "\"incr\",\"y\"")
        .replace("\"type\"", "\"f\":\"txn\",\"type\"");
    for (text, cause) in [
        (transactions("ax1; wx2"), "this transaction writes"),
        (transactions("ax1; gx1"), "must return a list or null"),
        (unknown_step, "the value of a transaction is a list of"),
    ] {
        let error = checker::check(&read(text).unwrap(), &Options::default()).unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_database_passes_its_own_level_and_fails_each_stronger_one() {
    for (rank, level) in LEVELS.into_iter().enumerate() {
        let kept = if level == RepeatableRead { rank + 2 } else { rank + 1 };
        for seed in 0..6 {
            let workload = Workload {
                registers: seed % 2 == 1,
                active_keys: [3, 10, 20][seed as usize / 2],
                writes_per_key: [32, 4, 16][seed as usize / 2],
                timeouts: 0.05,
                seed,
                ..Workload::new(4_000, level)
            };
            let report = check_at(level, &simulated(workload));
            assert_eq!(report.verdict, Verdict::Pass, "{workload:?}: {:?}", report.violations);
            assert_eq!(allowed(&report), &LEVELS[..kept], "{workload:?}");
        }
    }
}

#[test]
fn every_format_and_the_full_parsers_give_the_same_answer() {
    let workload = Workload { writes_per_key: 200, ..Workload::new(1_500, ReadCommitted) };
    let [json, edn, text] = [Format::Json, Format::Edn, Format::Text]
        .map(|format| simulated(Workload { format, ..workload }));
    let expected = findings(&check(&json));
    let mut exported = Vec::new();
    read(&json).unwrap().write_edn(&mut exported).unwrap();
    // Each replacement makes the quick scanner of its format decline, most of them halfway.
    let variants = [
        json.replace("]}", "] \n}"),
        json.replace(',', ", "),
        edn.replace("]}", "], :extra #{1}}"),
        text.replace("]\n", "]  \n"),
        text.replace('\n', "\r\n"),
        String::from_utf8(exported).unwrap(),
        edn,
        text,
    ];
    for variant in variants {
        assert_eq!(findings(&check(&variant)), expected, "{}", &variant[..200]);
    }
}
