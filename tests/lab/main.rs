//! Whole runs against real servers, over real sshd. `scripts/setup --tests` provides both.
//!
//! The tests marked `ignore` are the long ones, which scripts/nightly runs.

#[path = "../common/browser.rs"]
mod browser;
#[path = "../common/mod.rs"]
mod common;

mod attach;
mod copies;
mod corrupt;
mod described;
mod disk_and_cpu;
mod download;
mod failures;
mod faults;
mod guides;
mod hosts;
mod hunt;
mod incidents;
mod inventories;
mod lag;
mod processes;
mod reproduce;
mod safety;
mod scenarios;
mod signals;
mod stores;
mod storms;
mod suite;
mod sweep;
mod triggers;
mod vms;
mod workloads;

use std::fs::File;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use common::{CommandOutput, WorkDir, list};
use serde_json::Value;

/// Keeps other labs away while it lives: a starved CPU causes elections.
fn alone() -> File {
    let lock = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/lab.lock")).unwrap();
    lock.lock().unwrap();
    lock
}

/// For a test that counts no elections, and so only has to keep away from those that do.
fn together() -> File {
    let lock = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/lab.lock")).unwrap();
    lock.lock_shared().unwrap();
    lock
}

/// Settings for a run that need not show recovery in full.
const BRIEF: &str = "--set workload.duration=2s --set stability.settle=1s --set workload.min_ok=20";

/// A scenario's steps, each with `; ` between its keys.
fn steps(steps: &[&str]) -> String {
    steps
        .iter()
        .map(|step| format!("\n[[nemesis.steps]]\n{}\n", step.replace("; ", "\n")))
        .collect()
}

/// The kinds of its findings that are no warnings.
fn kinds(summary: &Value) -> Vec<&str> {
    let reasons = list(&summary["findings"]).iter().filter(|finding| finding["verdict"] != "pass");
    reasons.map(|finding| finding["kind"].as_str().unwrap()).collect()
}

/// Runs a scenario into the bundle `b`, and checks its count of elections against the logs.
#[track_caller]
fn judged(workdir: &WorkDir, scenario: &str, code: i32) -> (CommandOutput, Value) {
    let output = workdir.run(&format!("run {scenario} --out b")).exits(code);
    let summary = workdir.json("b/summary.json");
    assert_eq!((&summary["complete"], list(&summary["left_behind"]).len()), (&true.into(), 0));
    assert!(
        list(&summary["faults"])
            .iter()
            .all(|fault| fault["confirmed"] == true && fault["healed"] == true)
    );
    for system in list(&workdir.json("b/run.json")["systems"])
        .iter()
        .filter(|system| ["etcd", "consul", "nomad"].contains(&system["name"].as_str().unwrap()))
    {
        let logs: String = list(&system["nodes"])
            .iter()
            .map(|node| workdir.read(&format!("b/{}", node["log"].as_str().unwrap())))
            .collect();
        let won = logs.matches(" became leader at term ").count()
            + logs.matches("entering leader state").count();
        assert_eq!(
            summary["systems"][system["name"].as_str().unwrap()]["checks"]["stability"]["elections"],
            won
        );
    }
    (output, summary)
}

fn start(workdir: &WorkDir, words: &str) -> Child {
    workdir.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < end, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
fn await_text(workdir: &WorkDir, file: &str, text: &str) {
    eventually(&format!("{file} holds {text}"), || {
        std::fs::read_to_string(workdir.path(file)).is_ok_and(|held| held.contains(text))
    });
}

fn signal(child: &Child, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// The command that runs a bash script, after prelude.sh, in a lab.
fn lab_command(workdir: &WorkDir, script: &str) -> std::process::Command {
    let script = format!("{}\n{script}", include_str!("prelude.sh"));
    let mut command = workdir.command("lab -- bash -c");
    command.arg(script).env("binary", common::KEELHAUL).env("brief", BRIEF);
    command
}

fn in_lab(workdir: &WorkDir, script: &str) -> CommandOutput {
    lab_command(workdir, script).output().unwrap().into()
}
