//! Each format, as tools and people really write it, and damaged.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use keelhaul::checker::{self, ModelKind, Options, Verdict, ViolationKind};
use keelhaul::history::{History, ReadOptions};

use crate::simulate::Shape;
use crate::{assert_contains, check, fixture, fixture_text, operations, read, simulated};

/// One history in every format.
const STALE: [&str; 5] =
    ["stale.jsonl", "stale.json", "stale.edn", "stale.log", "stale-operations.jsonl"];

#[track_caller]
fn assert_is_the_stale_history(bytes: impl AsRef<[u8]>) {
    assert_eq!(read(&bytes).unwrap().warnings(), [""; 0]);
    let report = check(bytes);
    let [violation] = &report.violations[..] else { panic!("{report:?}") };
    assert_eq!((report.operations, report.keys), (6, 2));
    assert_eq!((violation.kind, violation.key.to_string()), (ViolationKind::StaleRead, "a".into()));
    let actions: Vec<_> = violation.details.iter().map(|detail| detail.action.as_str()).collect();
    assert_eq!(actions, ["write 41", "cas 41 → 42", "read 41"]);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn verdict(history: &History) -> Verdict {
    checker::check(history, &Options::default()).unwrap().verdict
}

fn read_with(text: &str, adjust: impl FnOnce(&mut ReadOptions)) -> History {
    let mut options = ReadOptions::default();
    adjust(&mut options);
    History::read(text.as_bytes(), &options).unwrap()
}

fn edn(history: &History) -> String {
    let mut bytes = Vec::new();
    history.write_edn(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn every_format_gives_the_same_violation_however_it_was_saved() {
    for text in STALE.map(fixture_text) {
        assert_is_the_stale_history(&text);
        assert_is_the_stale_history(gzip(&text));
        assert_is_the_stale_history(format!("\u{feff}\r\n{}", text.replace('\n', " \r\n\r\n")));
        assert_eq!(check(text.trim_end()).violations[0].details.len(), 3);
        assert_is_the_stale_history(edn(&read(&text).unwrap()));
    }
}

#[test]
fn json_may_be_laid_out_and_spelled_in_other_ways() {
    let array: serde_json::Value = serde_json::from_str(&fixture_text("stale.json")).unwrap();
    assert_is_the_stale_history(array.to_string());
    assert_is_the_stale_history(format!("{array:#}"));
    let lines = fixture_text("stale.jsonl");
    let respellings = [
        ("\"key\"", "\"Key\""),
        ("\"key\":", "\"key\" :"),
        ("\"ok\"", "\":ok\""),
        ("\"read\"", "\"READ\""),
        (":41,", ":41.0,"),
        ("\"a\"", "\"\\u0061\""),
        ("\"node\"", "\"latency\":0.5,\"tags\":{\"key\":[]},\"id\":7,\"node\""),
    ];
    for (plain, other) in respellings {
        assert_is_the_stale_history(lines.replace(plain, other));
    }
}

#[test]
fn edn_may_be_a_list_or_bare_maps_and_may_discard_forms() {
    let text = fixture_text("stale.edn");
    let maps = text.split_once("\n[").unwrap().1.trim_end().strip_suffix(']').unwrap();
    assert_is_the_stale_history(format!("({maps})"));
    assert_is_the_stale_history(format!("#_{{:process 9}} {maps} ; the end"));
    assert_is_the_stale_history(
        maps.replace(":node", "#_ignored :x (\\] ##NaN 1/2 #\"\\d\" #:a{:b 1N}) :node"),
    );
}

#[test]
fn porcupines_kv_files_are_read() {
    let text = fixture_text("appends.txt");
    let report = check(&text);
    assert_eq!((report.verdict, report.model), (Verdict::Pass, ModelKind::Kv));
    assert_eq!(check(text.replace("right left ", "right ")).verdict, Verdict::Fail);
}

#[test]
fn a_recorded_run_with_outages_passes_without_warnings() {
    let history = read(std::fs::read(fixture("outages.jsonl.gz")).unwrap()).unwrap();
    assert_eq!((verdict(&history), history.warnings()), (Verdict::Pass, &[][..]));
}

#[test]
fn the_quick_json_scanner_reads_what_the_full_parser_does() {
    let plain = simulated(Shape { timeouts: 0.1, ..Shape::new(2_000, 3, 5) });
    // The scanner declines a space before a colon.
    let spaced = plain.replace("\"f\":", "\"f\" :");
    assert_eq!(edn(&read(plain).unwrap()), edn(&read(spaced).unwrap()));
}

#[test]
fn a_cut_off_last_line_is_a_warning_wherever_it_is_cut() {
    let one_a_line = edn(&read(fixture_text("stale.jsonl")).unwrap());
    for text in [
        fixture_text("stale.jsonl"),
        fixture_text("stale.json"),
        fixture_text("stale.log"),
        one_a_line,
    ] {
        let mut lines = text.split_inclusive('\n').collect::<Vec<_>>();
        lines.truncate(lines.iter().rposition(|line| line.contains("read")).unwrap() + 1);
        let last = lines.pop().unwrap().trim_end().trim_end_matches(',');
        for length in 3..last.len() {
            let history = read(lines.concat() + &last[..length]).unwrap();
            assert_contains(
                &history.warnings()[0],
                &format!("line {} is cut off", lines.len() + 1),
            );
            assert_eq!(verdict(&history), Verdict::Pass, "the stale read never returned");
        }
    }
}

#[test]
fn other_damage_is_an_error_with_its_line() {
    for name in STALE {
        let text = fixture_text(name);
        let mut lines: Vec<_> = text.lines().collect();
        let at = lines.iter().position(|line| line.contains("cas")).unwrap();
        lines[at] = &lines[at][..lines[at].find("cas").unwrap() + 2];
        let error = read(lines.join("\n")).unwrap_err();
        assert_eq!(error.line(), Some(at as u64 + 1), "{name}: {error}");
    }
}

#[test]
fn errors_name_the_cause() {
    let invoke = r#"{"process":0,"type":"invoke","f":"read","key":"a"}"#;
    let ok = invoke.replace("invoke", "ok");
    let cases = [
        (ok.clone(), "line 1: process 0 completes an operation that it has not called"),
        (format!("{invoke}\n{}", ok.replace("read", "write")), "than it called on line 1"),
        (format!("{invoke}\n{}", ok.replace("\"a\"", "\"b\"")), "another f or key"),
        (invoke.replace("invoke", "done"), "must be invoke, ok, fail or info"),
        (invoke.replace("process", "thread"), "no `process` among the fields (thread, type"),
        (format!("{invoke}\n{}", operations("0-1 read")), "line 2: events and whole operations"),
        (operations("5-1 write 1"), "return is before call"),
        (operations("0-1 write 1").replace(":0,\"return", ":0.5,\"return"), "whole number"),
        (operations("0-1 read").replace("\"value\":null", "\"output\":1"), "`output` leaves"),
        (operations("0-1 write 1").replace(":1,", ":99999999999999999999,"), "too large"),
        ("process,type,f\n0,invoke,read\n".into(), "line 1: this is not JSON, EDN or a Jepsen log"),
        ("{\0\"\0p\0".into(), "UTF-16"),
        (fixture_text("stale.edn").replace('\n', "\r"), "bare CR"),
    ];
    for (text, cause) in cases {
        assert_contains(read(&text).unwrap_err(), cause);
    }
    let zipped = gzip(&fixture_text("stale.jsonl"));
    assert_contains(read(&zipped[..zipped.len() - 20]).unwrap_err(), "zcat");
}

#[test]
fn endless_lines_and_nesting_are_refused() {
    for start in ["{\"error\":\"", "{:error \"", "INFO "] {
        let endless = start.as_bytes().chain(io::repeat(b'x'));
        assert_contains(History::read(endless, &ReadOptions::default()).unwrap_err(), "16 MiB");
    }
    let nested =
        |start: &str, depth| format!("{start}{}{}}}", "[".repeat(depth), "]".repeat(depth));
    for start in ["{\"process\":\"nemesis\",\"value\":", "{:process :nemesis :value "] {
        assert!(read(nested(start, 126)).is_ok());
        assert_contains(read(nested(start, 127)).unwrap_err(), "limit of 127 levels");
    }
    assert_contains(read(format!("{{:a {}", "#_".repeat(9_999))).unwrap_err(), "127 levels");
}

#[test]
fn a_call_without_completion_may_have_happened() {
    let text = "0 :invoke :write 1\n0 :invoke :read nil\n0 :ok :read 1\n";
    assert_contains(&read(text).unwrap().warnings()[0], "line 2: process 0 calls again");
    assert_eq!(check(text).verdict, Verdict::Pass);
}

#[test]
fn pairs_are_tuples_only_with_a_sign_or_on_request() {
    let text = "0 :invoke :write [1 5]\n0 :ok :write [1 5]\n0 :invoke :write [2 6]\n0 :ok :write [2 6]\n\
                0 :invoke :read nil\n0 :ok :read [1 5]\n";
    assert_contains(&read(text).unwrap().warnings()[0], "--independent");
    assert_eq!(check(text).verdict, Verdict::Fail);
    assert_eq!(
        verdict(&read_with(text, |options| options.independent = Some(true))),
        Verdict::Pass
    );
    assert_eq!(check(text.replace("nil", "[1 nil]")).verdict, Verdict::Pass);
    let locks = check(operations("0-1 acquire [1,null]; 2-3 acquire [2,null]"));
    assert_eq!((locks.verdict, locks.keys), (Verdict::Pass, 2));
}

#[test]
fn times_that_contradict_the_file_are_a_warning_and_can_give_the_order() {
    let events = |times: [u32; 4]| {
        let events = ["invoke :f :write", "ok :f :write", "invoke :f :read", "ok :f :read"];
        let line = |(at, time)| {
            let value = if at < 2 { "1" } else { "nil" };
            format!("{{:process {} :type :{} :value {value} :time {time}}}\n", at / 2, events[at])
        };
        times.into_iter().enumerate().map(line).collect::<String>()
    };
    assert!(read(events([0, 1, 1, 2])).unwrap().warnings().is_empty());
    let text = events([0, 5, 2, 6]);
    assert_contains(
        &read(&text).unwrap().warnings()[0],
        "line 3 the order of the file contradicts",
    );
    assert_eq!(check(&text).verdict, Verdict::Fail);
    assert_eq!(verdict(&read_with(&text, |options| options.order_by_time = true)), Verdict::Pass);
}

#[test]
fn files_are_merged_by_time_even_if_their_clients_share_a_number() {
    let merge = |files: [&str; 2]| {
        let named = ["a", "b"].map(String::from).into_iter().zip(files.map(str::as_bytes));
        History::merge(named, &ReadOptions::default())
    };
    let writer = operations("0-4 write 1");
    assert_eq!(verdict(&merge([&operations("3-6 read null"), &writer]).unwrap()), Verdict::Pass);
    assert_eq!(verdict(&merge([&operations("5-6 read null"), &writer]).unwrap()), Verdict::Fail);
    assert_contains(
        merge([&writer, "0 :invoke :read nil\n"]).unwrap_err(),
        "b: line 1: ordering by time",
    );
}

#[test]
fn systems_have_keys_of_their_own_and_can_be_chosen() {
    let of =
        |system, text| operations(text).replace("{\"", &format!("{{\"system\":\"{system}\",\""));
    let text =
        of("etcd", "0-1 write 1") + &of("consul", "2-3 read null") + &of("nomad", "4-5 read 1");
    let report = check(&text);
    assert_eq!((report.keys, report.violations.len()), (3, 1));
    assert_eq!(report.violations[0].system.as_deref(), Some("nomad"));
    assert_eq!(
        verdict(&read_with(&text, |options| options.system = Some("consul".into()))),
        Verdict::Pass
    );
}

#[test]
fn exported_edn_has_tuples_blank_reads_and_no_process_that_outlives_a_timeout() {
    let text = r#"{"process":0,"f":"cas","key":"a","value":[null,1],"call":1}
                  {"process":0,"f":"read","key":"a","value":1,"call":2,"return":3,"node":"n1"}"#;
    assert_eq!(
        edn(&read(text).unwrap()),
        r#"{:index 0, :process 0, :type :invoke, :f :cas, :value ["a" [nil 1]], :time 1}
{:index 1, :process 1, :type :invoke, :f :read, :value ["a" nil], :time 2, :node "n1"}
{:index 2, :process 1, :type :ok, :f :read, :value ["a" 1], :time 3, :node "n1"}
"#
    );
}

#[test]
fn a_value_under_another_name_is_refused_and_one_that_comes_late_or_is_null_is_not() {
    let event = |kind: &str, f: &str, rest: &str| {
        format!("{{\"process\":0,\"type\":\"{kind}\",\"f\":\"{f}\"{rest}}}\n")
    };
    let pair = |f: &str, called: &str, completed: &str| {
        event("invoke", f, called) + &event("ok", f, completed)
    };
    let refusal = |text: String| read(text).err().unwrap().to_string();
    assert!(
        refusal(pair("write", r#","val":1"#, r#","val":1"#))
            .contains("line 2: a write has no `value`; rename `val`")
    );
    assert!(refusal(event("invoke", "put", "")).contains("a write has no `value`"));
    assert!(
        refusal(pair("read", "", r#","result":1"#))
            .contains("a read has no `value`; rename `result`")
    );

    let late = pair("write", "", r#","value":1"#) + &pair("read", "", r#","value":1"#);
    let null = pair("write", r#","value":null"#, "") + &pair("read", "", r#","took":5"#);
    assert_eq!(check(late + &null).verdict, Verdict::Pass);
}
