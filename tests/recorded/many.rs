//! The index of many runs, known failures, archives, pruning and `compare`.

use serde_json::json;

use crate::common::WorkDir;
use crate::report::workdir;

/// Writes only summaries, as earlier nights leave them. Each night is one letter, for pass, fail,
/// flap, error or none.
pub fn nights(workdir: &WorkDir, scenarios: &[(&str, &str)]) {
    workdir.run("report b").exits(0);
    for (scenario, letters) in scenarios {
        for (night, letter) in letters.chars().enumerate().filter(|(_, letter)| *letter != ' ') {
            let mut summary = workdir.json("b/summary.json");
            let (verdict, check, kind) = match letter {
                'p' => ("pass", "stability", "needless-loss"),
                'f' => ("fail", "linearizability", "stale-read"),
                'F' => ("fail", "stability", "flap"),
                _ => ("error", "run", "harness"),
            };
            summary["findings"] =
                json!([{"verdict": verdict, "check": check, "kind": kind, "text": "It went so."}]);
            // Some runs of each night are after midnight.
            let time = if scenario.len() % 2 == 0 {
                format!("{}T23:30", 10 + night)
            } else {
                format!("{}T00:30", 11 + night)
            };
            (summary["scenario"], summary["verdict"], summary["origin"]) =
                (json!(scenario), json!(verdict), json!(format!("2026-01-{time}:00Z")));
            workdir.write(
                &format!("results/shard{}/{scenario}/{night}/summary.json", scenario.len() % 3),
                summary.to_string(),
            );
        }
    }
}

pub fn known(workdir: &WorkDir, scenario: &str, check: &str, kind: &str) {
    let keys = format!("scenario = '{scenario}'\ncheck = '{check}'\nkind = '{kind}'");
    workdir.write("known.toml", format!("[[known]]\n{keys}\nreason = 'So documented'"));
}

#[test]
fn the_index_tells_new_from_old_flaky_and_harness_trouble() {
    let workdir = workdir();
    nights(
        &workdir,
        &[
            ("fine", "pppp"),
            ("fresh", "pppf"),
            ("old", "ffef"),
            ("changed", "fffF"),
            ("wobbly", "pfpp"),
            ("broken", "pppe"),
            ("retired", "ff  "),
        ],
    );
    workdir.write("results/cut/summary.json", "{\"format\": 1, \"scen");
    let output = workdir.run("report results").exits(1);
    let lines: Vec<String> = output
        .stdout
        .lines()
        .filter(|line| line.starts_with("  "))
        .map(|line| line.trim().split(':').take(2).collect())
        .collect();
    assert_eq!(
        lines,
        ["new changed", "new fresh", "again old", "error broken", "flaky wobbly", "damaged cut"]
    );
    output.says("6 runs on 2026-01-13: 3 failed, 1 had harness trouble, 2 passed.");
    assert_eq!(workdir.read("results/runs.csv").lines().count(), 1 + 26);
    assert!(
        workdir
            .read("results/junit.xml")
            .contains(r#"tests="6" skipped="0" failures="3" errors="1""#)
    );
    assert!(workdir.read("results/summary.md").contains("| **new** | fresh | It went so."));
    assert_eq!(workdir.read("results/index.html").matches("<a class=\"run ").count(), 26);
}

#[test]
fn a_known_failure_counts_as_0_and_any_other_or_one_that_is_gone_is_flagged() {
    let workdir = workdir();
    nights(&workdir, &[("weak", "ff"), ("fine", "fp")]);
    let report = || workdir.run("report results --known known.toml");
    known(&workdir, "weak", "linearizability", "stale-read");
    report().exits(0).says("known: weak: So documented");
    assert!(workdir.read("results/junit.xml").contains(r#"failures="0" errors="0""#));
    workdir.edit("known.toml", |text| format!("{text}\n{}", text.replace("weak", "fine")));
    report().exits(2).says("stale: fine: The known failure");
    known(&workdir, "weak", "stability", "flap");
    report().exits(1).says("again: weak").says("stale: weak");
    nights(&workdir, &[("weak", "fe")]);
    report().exits(255);
    known(&workdir, "weak", "run", "harness");
    report().exits(254).says("known.toml, line 4: unknown kind of run finding `harness`");
    workdir.edit("known.toml", |text| text.replace("reason", "raeson"));
    report().exits(254).says("known.toml, line 5: unknown key `raeson`");
}

#[test]
fn a_misspelt_scenario_among_the_known_failures_gets_a_hint() {
    let workdir = workdir();
    nights(&workdir, &[("weak-reads", "f")]);
    let report = || workdir.run("report results --known known.toml").exits(1);
    known(&workdir, "waek-reads", "linearizability", "stale-read");
    report().says("`waek-reads`, which never ran. Did you mean `weak-reads`?");
    // The scenario of another shard is no mistake.
    known(&workdir, "other-weak-reads", "linearizability", "stale-read");
    assert!(!report().stdout.contains("hint"));
}

#[test]
fn an_archive_opens_like_its_bundle() {
    let (here, there) = (workdir(), WorkDir::new());
    here.run("report b --archive").exits(0).says("b.tar.gz");
    here.run("report .").exits(0).says("1 run on");
    there.write("sent.tar.gz", std::fs::read(here.path("b.tar.gz")).unwrap());
    there.run("check sent.tar.gz").exits(0);
    there.run("report .").exits(0).says("1 passed");
    there.run("report sent.tar.gz").exits(0).says("report: sent/report.html");
    assert_eq!(there.read("sent/operations.csv"), here.read("b/operations.csv"));
    there.edit("sent/run.json", |text| text.replace("3.4.23", "3.4.24"));
    there.run("report sent.tar.gz").exits(254).says("sent is in the way");
    let whole = std::fs::read(here.path("b.tar.gz")).unwrap();
    for cut in [whole.len() / 2, whole.len() - 1] {
        there.write("cut/off.tar.gz", &whole[..cut]);
        there.run("report cut").exits(254).says("damaged: off.tar.gz").says("it is cut off");
        there.run("report cut/off.tar.gz").exits(254).says("it is cut off");
    }
    there.write("bad.tar.gz", "not one");
    there.run("report bad.tar.gz").exits(254).says("cannot read bad.tar.gz as a bundle's archive");
}

#[test]
fn only_old_passing_bundles_are_pruned_and_their_summaries_stay() {
    let workdir = workdir();
    workdir.copy_fixture("bundle-format-1", "doubtful");
    workdir.edit("doubtful/run.json", |text| {
        text.replace(r#""min_ok": 50"#, r#""min_ok": 5000"#)
            .replace("etcd-follower-outage", "other")
    });
    workdir.run("report . --prune 100years").exits(2).says("pruned 0 ");
    workdir.run("report .").exits(2);
    // The fixture may be dated after this machine's clock.
    for bundle in ["b", "doubtful"] {
        workdir.edit(&format!("{bundle}/summary.json"), |text| {
            text.replace("\"origin\": \"2026", "\"origin\": \"2020")
        });
    }
    workdir.run("report . --prune 14d").exits(2).says("pruned 1 passing bundle").says("2 runs on");
    assert_eq!(std::fs::read_dir(workdir.path("b")).unwrap().count(), 1);
    assert!(workdir.path("doubtful/history.jsonl").exists());
    workdir.run("report .").exits(2).says("1 undecided, 1 passed");
}

#[test]
fn compare_shows_what_differs() {
    let workdir = workdir();
    workdir.copy_fixture("bundle-format-1", "c");
    workdir.edit("c/run.json", |text| {
        text.replace("3.4.23", "3.5.1").replace(r#""min_ok": 50"#, r#""min_ok": 5000"#)
    });
    workdir.edit("c/scenario.toml", |text| text.replace("pre-vote = false", "pre-vote = true"));
    workdir.run("report b").exits(0);
    workdir.run("report c --archive").exits(2);
    let output = workdir.run("compare b c.tar.gz").exits(0);
    let words = output.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "* systems etcd 3.4.23 etcd 3.5.1",
        "* system.config.pre-vote false true",
        "* verdict pass unknown",
        "* run, too-few-operations - unknown",
    ] {
        assert!(words.contains(row), "{row} in {}", output.stdout);
    }
    assert!(!words.contains("workload.rate"));
    workdir.run("compare b nowhere").exits(254).says("nowhere/summary.json");
}

#[test]
fn completions_and_the_man_page_name_the_commands() {
    let workdir = WorkDir::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            !workdir
                .run(&format!("completions {shell}"))
                .exits(0)
                .says("keep-going")
                .stdout
                .contains("lab-init")
        );
    }
    workdir.run("man").exits(0).says(".TH keelhaul 1");
    workdir.run("man pages").exits(0);
    assert!(workdir.read("pages/keelhaul-run.1").contains("known"));
}
