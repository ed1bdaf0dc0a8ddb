//! Each claim that a headline can make goes when its evidence is taken out of a passing bundle.
//! docs/bundles.md lists the claims and their evidence.

use serde_json::{Value, json};

use crate::edited::{Bundle, NODES, SECOND};

const LAST_WRITE: i64 = 89_800_000_000;

#[track_caller]
fn headline(bundle: &Bundle, code: i32, kinds: &[&str]) -> String {
    bundle.is_judged(code, kinds).stdout.lines().next().unwrap().to_owned()
}

fn time(line: &Value) -> i64 {
    line["time"].as_i64().unwrap_or(0)
}

/// A hundred inserts, and then a list of them from the cluster and from each replica. The elements
/// in `lost` are in no list.
fn set_run(bundle: Bundle, lost: std::ops::Range<u64>) -> Bundle {
    let insert = |element: u64| {
        (
            5.1 + element as f64 * 0.19,
            json!({"type": "ok", "f": "insert", "key": "s0", "value": element, "node": "n1"}),
        )
    };
    let members: Vec<u64> = (0..100).filter(|element| !lost.contains(element)).collect();
    let list = |mode: &str, node: &str| {
        (
            24.8,
            json!({
                "type": "ok", "f": "list", "key": "s0", "value": {"index": 9, "members": members},
                "node": node, "mode": mode,
            }),
        )
    };
    let lists =
        NODES.map(|node| list("own-copy", node)).into_iter().chain([list("linearizable", "n1")]);
    bundle
        .manifest(|manifest| manifest["systems"][0]["workload"] = "set".into())
        .with_history((0..100).map(insert).chain(lists).collect())
}

#[test]
fn linearizable_needs_reads_under_load_and_of_every_key_at_the_end() {
    let bundle = || Bundle::new().with_traffic(|_| None);
    assert!(headline(&bundle(), 0, &[]).contains("stayed linearizable"));
    let only_final_reads =
        bundle().rewrite("history.jsonl", |line| line["f"] != "read" || time(line) > LAST_WRITE);
    only_final_reads
        .is_judged(2, &["too-few-operations"])
        .says("No read succeeded before the final reads");
    let no_final_read =
        bundle().rewrite("history.jsonl", |line| line["f"] != "read" || time(line) < LAST_WRITE);
    no_final_read.is_judged(2, &["unread-keys"]).says("1 key could not be read at the end: k.");
}

#[test]
fn the_final_reads_do_not_count_towards_min_ok() {
    let needing = |count: u64| {
        set_run(Bundle::new(), 0..0).manifest(|manifest| manifest["min_ok"] = count.into())
    };
    needing(100).is_judged(0, &[]);
    needing(101).is_judged(2, &["too-few-operations"]);
}

#[test]
fn stable_needs_a_way_to_see_wins_and_every_nodes_log() {
    let won = "log = [{ pattern = 'became leader at term', means = 'won' }]";
    assert!(headline(&Bundle::new().of_own_system(won), 0, &[]).contains("and stable"));
    assert!(!headline(&Bundle::new().of_own_system(""), 0, &[]).contains("stable"));
    for bundle in [Bundle::new(), Bundle::new().of_own_system(won)] {
        bundle.0.write("b/nodes/n3/server.log", "");
        assert!(!headline(&bundle, 0, &[]).contains("stable"));
        bundle.is_judged(0, &[]).says("Nothing was read from the log of n3");
    }
}

#[test]
fn a_loss_in_a_log_of_whole_seconds_is_laid_to_the_fault_of_that_second() {
    let patterns =
        "log = [{ pattern = 'I lead', means = 'won' }, { pattern = 'bye', means = 'stopping' }]";
    let bundle = Bundle::new().of_own_system(patterns).with_traffic(|_| None);
    let origin: jiff::Timestamp =
        bundle.0.json("b/run.json")["origin"].as_str().unwrap().parse().unwrap();
    let line = |second: i64, text: &str| {
        let moment = origin + jiff::SignedDuration::from_secs(second);
        format!("{} {text}\n", moment.strftime("%Y-%m-%dT%H:%M:%SZ"))
    };
    let restarts = [30, 40, 50].map(|second| line(second, "bye") + &line(second + 2, "I lead"));
    bundle.0.write("b/nodes/n1/server.log", line(4, "I lead") + &restarts.concat());
    let restart = |bundle: Bundle, second| {
        bundle.with_fault(second..second + 1, "restart", json!({"stops": ["n1"]}))
    };
    let bundle = [30, 40, 50].into_iter().fold(bundle, restart);
    let bundle = bundle
        .rewrite("observations.jsonl", |line| line["event"] != "probe" || time(line) < 5 * SECOND);
    bundle.is_judged(0, &[]).says("3 losses (0 needless)");
}

#[test]
fn kept_every_write_needs_a_list_after_the_last_insert() {
    assert!(
        headline(&set_run(Bundle::new(), 0..0), 0, &[]).contains("kept every acknowledged write")
    );
    let unlisted = set_run(Bundle::new(), 0..0)
        .rewrite("history.jsonl", |line| line["mode"] != "linearizable");
    unlisted.is_judged(2, &["undecided"]).says("was not listed after its last insert");
}

#[test]
fn replicas_agree_needs_each_ones_own_copy_with_an_index() {
    assert!(headline(&set_run(Bundle::new(), 0..0), 0, &[]).contains("on every replica"));
    let n2_not_asked =
        set_run(Bundle::new(), 0..0).rewrite("history.jsonl", |line| line["node"] != "n2");
    n2_not_asked
        .is_judged(2, &["uncompared-replicas"])
        .says("The replicas on n2 were not compared");
    let no_index =
        set_run(Bundle::new().of_own_system(""), 0..0).rewrite("history.jsonl", |line| {
            if line["f"] == "list" {
                line["value"]["index"] = 0.into();
            }
            true
        });
    assert!(!headline(&no_index, 0, &[]).contains("replica"));
    no_index.is_judged(0, &[]).says("has to heed `own` and give an `index`");
}

#[test]
fn lost_writes_are_counted_everywhere() {
    let bundle = set_run(Bundle::new(), 10..31);
    let said =
        "etcd 3.4.23 lost 21 of 100 acknowledged writes, made from 7 s to 10.8 s into the run.";
    assert!(headline(&bundle, 1, &["lost-write"]).ends_with(said));
    let figures = &bundle.summary()["figures"];
    assert_eq!([&figures["acknowledged_writes"], &figures["lost_writes"]], [100, 21]);
    bundle.0.run("report .").exits(1);
    let table = bundle.0.read("runs.csv");
    assert!(
        table.contains(",bundle,acknowledged_writes,lost_writes") && table.contains(",b,100,21"),
        "{table}"
    );

    let whole = set_run(Bundle::new(), 0..0);
    whole.is_judged(0, &[]);
    let compared = bundle.0.run(&format!("compare b {}", whole.0.path("b").display()));
    let row = compared.stdout.lines().find(|row| row.contains("lost writes")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["*", "lost", "writes", "21", "0"]);
}

#[test]
fn a_set_runs_headline_tells_differing_replicas_from_lost_writes() {
    let bundle = set_run(Bundle::new(), 0..0).rewrite("history.jsonl", |line| {
        if line["node"] == "n2" {
            line["value"]["members"] = json!([1]);
        }
        true
    });
    assert!(
        headline(&bundle, 1, &["diverged", "undecided"]).ends_with("has replicas that differ.")
    );
}

#[test]
fn recovered_needs_each_nodes_answer_after_the_heal_and_time_to_settle() {
    let without_probes_of = |bundle: Bundle, node: &str| {
        bundle.rewrite("observations.jsonl", |line| line["node"] != node || time(line) < 6 * SECOND)
    };
    let probed_anew = || {
        let probe = |node| {
            let role = if node == "n1" { "leader" } else { "follower" };
            json!({
                "time": 14 * SECOND, "event": "probe", "system": "etcd", "node": node,
                "role": role, "leader": "n1", "term": null,
            })
        };
        Bundle::new()
            .insert("observations.jsonl", NODES.map(probe))
            .manifest(|manifest| manifest["probes_after_heals"] = true.into())
    };
    probed_anew().is_judged(0, &[]);
    without_probes_of(probed_anew(), "n3").is_judged(2, &["no-recovery"]);
    let cut_short = Bundle::new().rewrite("observations.jsonl", |line| {
        if line["event"] == "tear-down" {
            line["time"] = (20 * SECOND).into();
        }
        true
    });
    cut_short.is_judged(2, &["no-recovery"]);
}

#[test]
fn a_command_with_no_confirm_is_not_called_confirmed() {
    let problem = "it has no `confirm`, so its effect was not looked for";
    let bundle = Bundle::new().insert(
        "faults.jsonl",
        [json!({"time": 7 * SECOND, "event": "problem", "id": 1, "problem": problem})],
    );
    assert!(headline(&bundle, 0, &[]).contains("through 1 fault whose effect was not checked"));
    assert_eq!(bundle.summary()["faults"][0]["confirmed"], false);
    assert!(bundle.0.read("b/report.html").contains("<td>Not checked; it has no"));
}

#[test]
fn an_upgrade_names_both_versions() {
    let bundle = Bundle::new().rewrite("faults.jsonl", |line| {
        if line["event"] == "start" {
            line["kind"] = "upgrade".into();
            line["description"] = "etcd on n2 upgraded to 3.5.1".into();
        }
        true
    });
    assert!(headline(&bundle, 0, &[]).contains("etcd 3.4.23 → 3.5.1 stayed"));
}

#[test]
fn the_advice_of_pre_vote_heeds_the_scenario() {
    let advice = |config: &str| {
        let bundle = Bundle::new();
        bundle.0.write("b/scenario.toml", format!("[system]\nname = 'etcd'\n{config}"));
        bundle.is_judged(0, &[]).stdout
    };
    assert!(advice("").contains("--pre-vote=true") && !advice("").contains("turns it off"));
    assert!(advice("config.pre-vote = false").contains("This scenario turns it off"));
    assert!(!advice("config.pre-vote = true").contains("pre-vote"));
}
