use serde_json::json;

use crate::common::WorkDir;

pub fn workdir() -> WorkDir {
    let workdir = WorkDir::new();
    workdir.copy_fixture("bundle-format-1", "b");
    workdir
}

fn keep_lines(workdir: &WorkDir, file: &str, keep: impl Fn(&str) -> bool) {
    workdir.edit(&format!("b/{file}"), |text| {
        text.lines().filter(|line| keep(line)).map(|line| format!("{line}\n")).collect()
    });
}

#[test]
fn a_bundle_of_format_1_opens_whole() {
    let workdir = workdir();
    workdir.run("report b").exits(0).says("warning: A needless loss");
    let (summary, history) = (workdir.json("b/summary.json"), workdir.read("b/history.jsonl"));
    assert_eq!(summary["operations"]["ok"], history.matches(r#""type":"ok""#).count());
    assert_eq!(
        workdir.read("b/operations.csv").lines().count(),
        1 + history.matches("invoke").count()
    );
    assert_eq!(
        (&summary["format"], &summary["faults"][0]["kind"]),
        (&json!(1), &json!("overlay-down"))
    );
    assert!(
        workdir.read("b/junit.xml").contains(r#"tests="4" skipped="0" failures="0" errors="0""#)
    );

    let page = workdir.browse("b/report.html");
    for shown in [
        "stayed linearizable and stable",
        "overlay down on",
        "leader, term 2",
        "<b>Term</b>",
        "<b>Latency</b>",
    ] {
        assert!(page.contains(shown), "{shown}");
    }
    assert!(!page.contains("src=") && !page.contains(r#"href="http"#));
}

#[test]
fn a_recording_without_its_end_marker_cannot_pass() {
    for file in ["history.jsonl", "observations.jsonl", "faults.jsonl"] {
        let workdir = workdir();
        workdir.edit(&format!("b/{file}"), |text| text[..text.len() - 5].to_owned());
        workdir.run("report b").exits(2).says("no end marker");
        assert!(workdir.read("b/junit.xml").contains(r#"errors="1""#));
    }
}

#[test]
fn an_unconfirmed_skipped_or_unhealed_fault_cannot_pass() {
    let skipped = r#"{"time":1,"event":"skipped","kind":"partition","reason":"no leader"}"#;
    let (unconfirmed, unhealed, with_skip) = (workdir(), workdir(), workdir());
    keep_lines(&unconfirmed, "faults.jsonl", |line| !line.contains("confirmed"));
    unconfirmed.run("report b").exits(2).says("had no confirmed effect");
    keep_lines(&unhealed, "faults.jsonl", |line| !line.contains("healed"));
    unhealed.run("report b").exits(255).says("was not healed");
    with_skip.edit("b/faults.jsonl", |text| format!("{skipped}\n{text}"));
    with_skip.run("report b").exits(2).says("was skipped: no leader");
}

#[test]
fn too_few_operations_or_none_after_the_heal_cannot_pass() {
    let (few, early) = (workdir(), workdir());
    few.edit("b/run.json", |text| text.replace(r#""min_ok": 50"#, r#""min_ok": 5000"#));
    few.run("report b").exits(2).says("a pass needs 5000");
    early.edit("b/history.jsonl", |text| {
        text.lines().take(40).chain(text.lines().last()).collect::<Vec<_>>().join("\n") + "\n"
    });
    early.run("report b").exits(2).says("No write and no read succeeded after the last heal");
}

#[test]
fn logs_that_show_no_election_cannot_pass() {
    let workdir = workdir();
    for node in ["n1", "n2", "n3"] {
        keep_lines(&workdir, &format!("nodes/{node}/server.log"), |line| {
            line.contains(r#""level":"warn""#)
        });
    }
    workdir.run("report b").exits(2).says("its log does not show the election");
}

#[test]
fn a_violation_in_a_strong_mode_is_not_excused_and_its_text_stays_text() {
    let workdir = workdir();
    let event = |kind: &str, value: Option<u8>| {
        serde_json::json!({
            "index": 0, "time": 1, "process": 999, "type": kind, "f": "read", "key": "=<marquee>&",
            "value": value, "node": "n1", "system": "etcd", "mode": "linearizable",
        })
    };
    workdir.edit("b/history.jsonl", |text| {
        format!("{}\n{}\n{text}", event("invoke", None), event("ok", Some(5)))
    });
    assert!(
        !workdir
            .run("report b")
            .exits(1)
            .says("Key =<marquee>&")
            .stdout
            .contains("documented to allow")
    );
    let page = workdir.browse("b/report.html");
    assert!(page.contains("Key =&lt;marquee&gt;&amp;") && !page.contains("</marquee>"));
    assert!(workdir.read("b/junit.xml").contains("Key =&lt;marquee&gt;&amp;"));
    assert!(workdir.read("b/operations.csv").contains(",'=<marquee>&,"));
}

#[test]
fn damage_and_later_formats_are_named() {
    let (damaged, later) = (workdir(), workdir());
    damaged.edit("b/faults.jsonl", |text| text.replacen('\n', "\nnonsense\n", 1));
    damaged.run("report b").exits(254).says("faults.jsonl, line 2");
    later.edit("b/run.json", |text| text.replace(r#""format": 1"#, r#""format": 99"#));
    later.run("report b").exits(254).says("Upgrade keelhaul");
    WorkDir::new().run("report .").exits(254).says("there is no bundle");
}
