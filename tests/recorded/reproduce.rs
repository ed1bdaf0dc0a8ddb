//! `keelhaul timeline --scenario`, as far as it can be tested without a lab.

use toml::{Table, Value};

use crate::common::WorkDir;

/// The logs of a lab run of Consul 1.7.3, in which each of four leaders was paused for 3.1 s.
fn paused_consul() -> WorkDir {
    let workdir = WorkDir::new();
    workdir.copy_fixture("logs/paused-consul", "logs");
    workdir
}

fn scenario(workdir: &WorkDir) -> Table {
    workdir.read("again.toml").parse().unwrap()
}

fn milliseconds(time: &Value) -> u128 {
    humantime::parse_duration(time.as_str().unwrap()).unwrap().as_millis()
}

#[test]
fn the_scenario_has_the_cluster_and_the_fault_that_the_logs_show() {
    let workdir = paused_consul();
    let output = workdir.run("timeline logs --scenario again.toml").exits(1);
    let output = output.says("Wrote again.toml").says("keelhaul run again.toml");
    let scenario = scenario(&workdir);
    let system = toml::toml! {
        name = "consul"
        version = "1.7.3"
        nodes = 3
        config.performance.raft_multiplier = 1
    };
    assert_eq!(scenario["system"], system.into());
    let fault = &scenario["nemesis"]["steps"][1];
    assert_eq!(
        [&fault["fault"], &fault["target"]].map(Value::to_string),
        [r#""pause""#, r#""leader""#]
    );
    assert!((2900..4000).contains(&milliseconds(&fault["duration"])), "{fault}");

    // Each value of each remedy gives a scenario that can be run.
    let remedies = scenario["remedy"].as_array().unwrap();
    assert_eq!(output.stdout.matches("keelhaul sweep again.toml --vary").count(), remedies.len());
    assert!(output.stdout.contains("system.config.performance.raft_multiplier=1,"));
    for remedy in remedies {
        let (path, values) = remedy["vary"].as_str().unwrap().split_once('=').unwrap();
        for value in values.split(',') {
            workdir.run(&format!("run again.toml --dry-run --set {path}={value}")).exits(0);
        }
    }
}

#[test]
fn only_an_earlier_scenario_from_logs_is_replaced() {
    let workdir = paused_consul();
    workdir.write("mine.toml", "system.name = 'etcd'\n");
    let log = workdir.read("logs/n1.log");
    workdir.run("timeline logs --scenario mine.toml").exits(254).says("would overwrite mine.toml");
    workdir.run("timeline --scenario logs/n1.log logs/n2.log").exits(254).says("would overwrite");
    workdir.run("timeline logs --scenario same --html same").exits(254).says("both name same");
    assert_eq!(workdir.read("mine.toml"), "system.name = 'etcd'\n");
    assert_eq!(workdir.read("logs/n1.log"), log);

    workdir.run("timeline logs --scenario again.toml").exits(1);
    let second = workdir.run("timeline logs --scenario again.toml --json").exits(1);
    assert_eq!(second.says("Wrote again.toml").json()["causes"][0]["name"], "stalled");
}

#[test]
fn nothing_is_written_without_a_cause_that_a_fault_can_make() {
    let workdir = WorkDir::new();
    let line = |time: &str, text: &str| format!("2026-01-05T10:00:{time}Z {text}\n");
    let win = line("00.000", "[INFO]  agent.server.raft: election won: term=3 tally=2")
        + &line(
            "00.001",
            "[INFO]  agent.server.raft: entering leader state: \
             leader=\"Node at 10.0.0.1:8300 [Leader]\"",
        );
    workdir.write("n1.log", &win);
    workdir.run("timeline n1.log --scenario again.toml").says("the logs show no cause");

    let failure = line("00.050", "[ERROR] agent.server: failed to establish leadership: error=x")
        + &line(
            "00.060",
            "[INFO]  agent.server.raft: entering follower state: \
             follower=\"Node at 10.0.0.1:8300 [Follower]\" leader=",
        );
    workdir.write("n1.log", win + &failure);
    let output = workdir.run("timeline n1.log --scenario again.toml");
    output.says("No scenario was written: no fault can make the cause failed-setup");
    assert!(!workdir.path("again.toml").exists());
}

#[test]
fn a_remedy_that_is_no_flag_for_a_sweep_is_refused() {
    let workdir = WorkDir::new();
    workdir.write("s.toml", "system.name = 'etcd'\n[[remedy]]\ntext = 'Wait'\nvary = 'longer'");
    workdir.run("run s.toml --dry-run").exits(254).says("s.toml, line 4: write it as PATH=A,B");
}
