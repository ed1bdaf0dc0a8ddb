//! `keelhaul compare` on two folders of runs.

use serde_json::{Value, json};

use crate::common::WorkDir;
use crate::report::workdir;

/// Writes a summary for each count of needless losses, each of which cost 4.4 s without writes.
pub fn runs(workdir: &WorkDir, folder: &str, version: &str, losses: &[i64]) {
    if !workdir.path("b/summary.json").exists() {
        workdir.run("report b").exits(0);
    }
    for (index, count) in losses.iter().enumerate() {
        let mut summary = workdir.json("b/summary.json");
        summary["origin"] = json!(format!("2026-01-10T10:0{index}:00Z"));
        summary["systems"]["etcd"]["version"] = json!(version);
        summary["figures"]["needless_losses"] = json!(count);
        summary["figures"]["unavailable"] = json!(count * 4_400_000_000);
        workdir.write(&format!("{folder}/{index}/summary.json"), summary.to_string());
    }
}

fn change(workdir: &WorkDir, run: &str, edit: impl FnOnce(&mut Value)) {
    let file = format!("{run}/summary.json");
    let mut summary = workdir.json(&file);
    edit(&mut summary);
    workdir.write(&file, summary.to_string());
}

fn first_line(workdir: &WorkDir, folders: &str) -> String {
    let output = workdir.run(&format!("compare {folders}")).exits(0);
    output.stdout.lines().next().unwrap().to_owned()
}

#[test]
fn it_leads_with_the_conclusion_and_shows_each_run() {
    let workdir = workdir();
    runs(&workdir, "old", "3.4.23", &[1, 1, 2, 1, 1]);
    runs(&workdir, "new", "3.5.30", &[0; 5]);
    assert_eq!(
        first_line(&workdir, "old new"),
        "BETTER etcd-follower-outage: etcd 3.4.23 → 3.5.30: needless losses fell from 1 to 0, and \
         time without writes from 4.4 s to 0, in 5 runs each."
    );
    workdir.run("compare old new").says("A: 1, 1, 2, 1, 1").says("B: 0, 0, 0, 0, 0");
    assert!(first_line(&workdir, "new old").starts_with("WORSE"));
    assert!(first_line(&workdir, "old old").ends_with("3.4.23: no difference, in 5 runs each."));
}

#[test]
fn runs_that_are_few_or_scattered_show_nothing() {
    let workdir = workdir();
    runs(&workdir, "few", "3.4.23", &[1, 1]);
    runs(&workdir, "scattered", "3.4.23", &[0, 3, 0, 1, 0]);
    runs(&workdir, "new", "3.5.30", &[0, 0, 1, 0, 0]);
    assert!(first_line(&workdir, "few new").ends_with("too few runs to tell, with 2 and 5 runs."));
    workdir.run("compare scattered new").says("UNCLEAR").says("too scattered to tell");
}

#[test]
fn one_new_failure_is_never_hidden_by_better_figures() {
    let workdir = workdir();
    runs(&workdir, "old", "3.4.23", &[1; 5]);
    runs(&workdir, "new", "3.5.30", &[0; 5]);
    change(&workdir, "new/0", |summary| {
        summary["verdict"] = json!("fail");
        summary["findings"] =
            json!([{"verdict": "fail", "check": "set", "kind": "lost-write", "text": "Lost."}]);
    });
    workdir.run("compare old new").says("MIXED").says("Only B failed with lost-write.");

    // More failures of a kind that both sides have prove nothing, and still rule out "better".
    let failed = workdir.json("new/0/summary.json");
    for run in ["old/0", "new/1", "new/2"] {
        change(&workdir, run, |summary| {
            summary["verdict"] = failed["verdict"].clone();
            summary["findings"] = failed["findings"].clone();
        });
    }
    assert!(first_line(&workdir, "old new").starts_with("UNCLEAR"));
}

#[test]
fn runs_without_a_verdict_or_a_partner_are_named_and_left_out() {
    let workdir = workdir();
    runs(&workdir, "old", "3.4.23", &[1; 5]);
    runs(&workdir, "new", "3.5.30", &[0; 5]);
    change(&workdir, "new/0", |summary| summary["verdict"] = json!("error"));
    change(&workdir, "new/1", |summary| summary["scenario"] = json!("other"));
    let output = workdir.run("compare old new").exits(0);
    output.says("with 5 and 3 runs").says("Left out: 1 run in new").says("Only new has other.");
    workdir.run("compare old new/1").exits(254).says("no scenario in common");
    workdir.run("compare old nowhere").exits(254).says("cannot read the folder nowhere");
}

/// Five runs in `old`, and five in `new` whose only gain is a latency of 1 ms instead of 9.
fn faster_runs() -> WorkDir {
    let workdir = workdir();
    for (folder, version, latency) in [("old", "3.4.23", 9_000_000), ("new", "3.5.30", 1_000_000)] {
        runs(&workdir, folder, version, &[1; 5]);
        for index in 0..5 {
            change(&workdir, &format!("{folder}/{index}"), |summary| {
                summary["seed"] = json!(latency + index);
                summary["figures"]["latency_p50"] = json!(latency);
                summary["figures"]["lost_writes"] = json!(10);
            });
        }
    }
    workdir
}

#[test]
fn a_better_latency_hides_no_trouble_that_the_figures_leave_out() {
    let quiet = faster_runs().run("compare old new").exits(0);
    assert!(quiet.stdout.starts_with("BETTER"), "{}", quiet.stdout);
    assert!(quiet.stdout.lines().nth(1).unwrap().is_empty(), "{}", quiet.stdout);

    let few_ok = json!({"ok": 1, "fail": 8, "info": 1});
    for (count, pointer, value, remark) in [
        (1, "/verdict", json!("unknown"), "leave out 0 of A's 5 runs, and 1 of B's 5."),
        (1, "/complete", json!(false), "leave out 0 of A's 5 runs, and 1 of B's 5."),
        (1, "/figures/recovery", json!(null), "recovery in 0 of A's 5 runs, and 1 of B's 5."),
        (5, "/figures/lost_writes", json!(null), "B: not measured"),
        (2, "/figures/unavailable", json!(120_000_000_000_i64), "time without writes went from"),
        (5, "/operations", few_ok, "succeeded, and of B's 10%."),
    ] {
        let workdir = faster_runs();
        for index in 0..count {
            change(&workdir, &format!("new/{index}"), |summary| {
                *summary.pointer_mut(pointer).unwrap() = value.clone();
            });
        }
        let output = workdir.run("compare old new --html page.html").exits(0).says(remark);
        assert!(output.stdout.starts_with("UNCLEAR"), "{pointer}: {}", output.stdout);
    }
}

#[test]
fn unlike_runs_on_one_side_and_runs_on_both_are_pointed_out() {
    let workdir = faster_runs();
    workdir.write("new/0/scenario.toml", "seed = 1\nsystem.config.pre-vote = true");
    workdir.write("new/4/scenario.toml", "seed = 2");
    change(&workdir, "old/3", |summary| summary["systems"]["etcd"]["version"] = json!("3.4.3"));
    let output = workdir.run("compare old new").exits(0);
    let output = output.says("etcd 3.4.23 or etcd 3.4.3 → etcd 3.5.30");
    let output = output.says("The runs of A differ in their versions,");
    output.says("The runs of B differ in system.config.pre-vote,");
    workdir.run("compare new new").says("5 runs are in both folders.");
}
