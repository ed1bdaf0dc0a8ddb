//! `keelhaul check`, through the real binary.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::isolation::transactions;
use crate::simulate::{Lie, Shape};
use crate::{assert_contains, fixture_text, operations, pigeonhole, simulated};

/// A folder to run in. `pass`, `fail`, `empty` and `bad` are histories, and `fail` is stdin too.
struct Desk(TempDir);

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Desk {
        let desk = Desk(tempfile::tempdir().unwrap());
        desk.put("pass", &operations("0-1 write 1; 2-3 read 1"));
        desk.put("fail", &fixture_text("stale.jsonl"));
        desk.put("empty", "");
        desk.put("bad", &fixture_text("stale.jsonl").replace("\"index\":3,", "\"index\":,"));
        desk
    }

    fn put(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn check(&self, args: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_keelhaul"));
        command.arg("check").args(args.split(' ')).current_dir(&self.0);
        let output =
            command.stdin(File::open(self.0.path().join("fail")).unwrap()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Output { code: output.status.code().unwrap(), stdout, stderr }
    }
}

#[test]
fn exit_codes_rank_across_inputs() {
    let desk = Desk::new();
    let cases = [
        ("pass", 0),
        ("-", 1),
        ("pass empty", 2),
        ("empty bad", 254),
        ("bad fail pass", 1),
        ("missing", 254),
        ("pass --model mutex", 254),
        ("pass --model queue", 254),
        ("pass --init {", 254),
        ("pass --init -1 --time-limit 1m --memory-limit 1GB", 0),
        ("pass --system etcd", 2),
    ];
    for (args, code) in cases {
        assert_eq!(desk.check(args).code, code, "{args}");
    }
}

#[test]
fn results_go_to_stdout_and_complaints_to_stderr() {
    let desk = Desk::new();
    desk.put("cut", &(desk.get("pass") + "{\"proc"));
    let Output { stdout, stderr, .. } = desk.check("fail bad cut");
    assert_contains(&stdout, "fail: fail (6 operations on 2 keys, register model)");
    assert_contains(&stdout, "stale-read on key a\n  A read on n3");
    assert_contains(&stdout, "pass: cut");
    assert_contains(&stderr, "error: bad: line 4: invalid JSON");
    assert_contains(&stderr, "warning: cut: line 3 is cut off");
}

#[test]
fn json_is_one_line_for_each_input() {
    let stdout = Desk::new().check("--json pass fail").stdout;
    let lines: Vec<Value> =
        stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        [&lines[0]["input"], &lines[0]["verdict"], &lines[1]["verdict"]],
        ["pass", "pass", "fail"]
    );
    assert_eq!([&lines[1]["operations"], &lines[1]["keys"]], [6, 2]);
    assert!(lines[1]["seconds"]["read"].is_f64() && lines[1]["seconds"]["check"].is_f64());
    let violation = &lines[1]["violations"][0];
    assert_eq!([&violation["key"], &violation["kind"]], ["a", "stale-read"]);
    assert_eq!(violation["operations"], json!([0, 2, 10]));
    assert_contains(&violation["explanation"], "3.2 s");
}

#[test]
fn a_bundle_is_checked_by_its_history() {
    let desk = Desk::new();
    desk.put("bundle/history.jsonl", &desk.get("fail"));
    assert_eq!(desk.check("bundle").code, 1);
    assert_contains(desk.check(".").stderr, "holds no history.jsonl");
}

#[test]
fn flags_reach_the_reader_and_the_checker() {
    let desk = Desk::new();
    desk.put("reader", &operations("5-6 read null"));
    assert_eq!(desk.check("pass reader").code, 0);
    assert_eq!(desk.check("--merge pass reader").code, 1);
    assert_eq!(desk.check("--merge pass reader --nil-matches-any").code, 0);
    desk.put("late", &desk.get("fail").replace("3206000000", "2500000"));
    assert_eq!([desk.check("late").code, desk.check("late --order time").code], [1, 0]);
    desk.put("hard", &pigeonhole(40));
    assert_contains(desk.check("hard --time-limit 10ms").stdout, "time limit of 10 ms");
    assert_contains(desk.check("hard --memory-limit 100KiB").stdout, "memory limit of 0.1 MiB");
}

#[test]
fn an_export_can_be_checked_again() {
    let desk = Desk::new();
    let export = desk.check("fail --export edn");
    assert_eq!(export.code, 0);
    desk.put("exported", &export.stdout);
    assert_contains(desk.check("exported").stdout, "stale-read on key a");
    assert_eq!(desk.check("pass fail --export edn").code, 254);
}

#[test]
fn the_page_draws_a_lane_for_each_client_and_keeps_text_as_text() {
    let desk = Desk::new();
    let markup = desk.get("fail").replace("n3", "<script>").replace("\"a\"", "\"<img src=x>\"");
    desk.put("<b>", &markup.replace("41", "\"</svg><i>\""));
    assert_eq!(desk.check("<b> pass --html page.html").code, 1);
    let page = desk.get("page.html");
    assert_eq!(page.matches("class=\"client\"").count(), 3);
    assert_eq!(page.matches("class=\"conflict ").count(), 2);
    assert_contains(&page, "process 3 on &lt;script&gt;");
    assert!(["<script", "<img", "<b>", "<i>"].iter().all(|tag| !page.contains(tag)), "{page}");
}

#[test]
fn the_page_stays_small_for_long_histories_and_many_violations() {
    let desk = Desk::new();
    desk.put("long", &simulated(Shape { lie: Some(Lie::Stale), ..Shape::new(20_000, 1, 50) }));
    let on_key = |key| desk.get("fail").replace("\"a\"", &format!("\"{key}{}\"", "<".repeat(200)));
    desk.put("many", &(0..400).map(on_key).collect::<String>());
    assert_eq!(desk.check("long many --html page.html").code, 1);
    let page = desk.get("page.html");
    assert!(page.len() < 1_000_000, "{} bytes", page.len());
    assert_contains(&page, "Violations left out");
}

#[test]
fn the_page_does_not_overwrite_a_history() {
    let desk = Desk::new();
    desk.put("first.jsonl", "precious");
    assert_eq!(desk.check("--html first.jsonl pass").code, 254);
    assert_eq!(desk.get("first.jsonl"), "precious");
    assert_contains(
        desk.check("pass --html missing/page.html").stderr,
        "cannot write missing/page.html",
    );
}

#[test]
fn transactions_get_an_answer_for_every_level_and_a_drawing_of_their_cycle() {
    let desk = Desk::new();
    desk.put("skew", &transactions("rx ay1; ry ax4").replace("\"y\"", "\"<b>\""));
    let kept = desk.check("skew --isolation snapshot-isolation");
    assert_eq!(kept.code, 0);
    assert_contains(&kept.stdout, "Allows read committed and snapshot isolation; not repeatable");

    let broken = desk.check("skew --html page.html");
    assert_eq!(broken.code, 1);
    assert_contains(&broken.stdout, "G2-item on keys x and <b>\n");
    assert_contains(&broken.stdout, "\n  T0 read key x as [] before T2 appended 4.\n");
    let page = desk.get("page.html");
    assert_eq!(page.matches("<g class=\"arrow").count(), 2);
    assert_contains(&page, "append 1 to &lt;b&gt;");
    assert!(!page.contains("<b>"));

    assert_contains(
        desk.check("skew --isolation snapshot").stderr,
        "the levels are read-committed",
    );
    assert_contains(desk.check("pass --isolation serializable").stderr, "ignores --isolation");
}
