//! Mistaken, oversized and hostile input, none of which needs a server to be started.

use serde_json::{Value, json};

use crate::common::{CommandOutput, WorkDir};
use crate::report::workdir;

const DRY_RUN: &str = "run mine-outage.toml --dry-run";

/// A system's file whose template has `text` on a line in its middle, and how that line is cited.
fn with_template_line(text: &str) -> (WorkDir, String) {
    let workdir = WorkDir::new();
    workdir.run("init --system mine").exits(0);
    let replaced = "data-dir: {{ node.data }}";
    let line = 1 + workdir.read("mine.toml").lines().position(|line| line == replaced).unwrap();
    workdir.edit("mine.toml", |file| file.replacen(replaced, text, 1));
    (workdir, format!("mine.toml, line {line}: "))
}

#[test]
fn a_mistake_in_a_template_is_cited_on_its_own_line() {
    for mistake in [
        "{% if node.number %}",
        "{% for peer in peers %}",
        "{{ node.data",
        "{{ node.data }",
        "{# comment",
        "{{ \"text }}",
        "{% endif %}",
        "{{ name }}",
    ] {
        let (workdir, line) = with_template_line(mistake);
        workdir.run(DRY_RUN).exits(254).says(&line);
    }
}

#[test]
fn a_template_without_an_end_is_refused() {
    let sixty_times = |first: &str, step: &str, shown: &str| {
        format!(
            "{{% set n = namespace(v={first}) %}}{{% for _ in range(60) %}}\
             {{% set n.v = {step} %}}{{% endfor %}}{{{{ {shown} }}}}"
        )
    };
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}\
         {% endfor %}{% endfor %}{% endfor %}"
            .to_owned(),
        sixty_times("'x'", "n.v ~ n.v", "n.v"),
        sixty_times("[1]", "[n.v, n.v]", "n.v"),
        sixty_times("[1]", "[n.v, n.v]", "n.v | json"),
        sixty_times("[1]", "[n.v, n.v]", "n.v | base64"),
        sixty_times("[1]", "[n.v, n.v]", "n.v | host"),
        sixty_times("[1]", "[n.v]", "n.v").replace("60", "15000"),
    ] {
        let (workdir, line) = with_template_line(&template);
        workdir.run(DRY_RUN).exits(254).says(&format!("{line}this template has a mistake"));
    }
    let (workdir, _) = with_template_line("{% for a in range(5000) %}key-{{ a }} {% endfor %}");
    workdir.run(DRY_RUN).exits(0);
}

#[test]
fn endless_files_and_counts_are_refused() {
    let workdir = WorkDir::new();
    for command in [
        "run /dev/zero",
        "run etcd-chaos --set nemesis.use=/dev/zero",
        "run etcd-chaos --set system.use=/dev/zero",
        "run etcd-chaos --known /dev/zero",
    ] {
        workdir.run(command).exits(254).says("larger than 4 MiB");
    }
    workdir.run("run etcd-chaos --repeat 4000000000").exits(254).says("more than 100000 runs");
    workdir.run("run etcd-chaos --repeat 100000 --dry-run").exits(0);
}

#[test]
fn an_error_blames_no_line_of_a_built_in_file() {
    let workdir = WorkDir::new();
    workdir.write("s.toml", "[system]\nname = 'nomad'\n[workload]\nuse = 'txn'");
    workdir
        .run("run s.toml")
        .exits(254)
        .says("s.toml, line 4: the workload txn needs")
        .says("`workload.kind` comes from the built-in workload txn");
    workdir
        .run("run etcd-chaos --set nemesis.use=clock-jumps")
        .exits(254)
        .says("--set nemesis.use: a lab's clock");
    workdir.write("s.toml", "[system]\nname = 'nomad'\nstore = 'jobs'\n[workload]\nuse = 'set'");
    let output = workdir.run("run s.toml").exits(254);
    assert!(output.stderr.starts_with("error: s.toml"), "{}", output.stderr);
}

#[test]
fn a_system_from_a_file_may_have_a_short_version() {
    let workdir = WorkDir::new();
    workdir.run("init --system mine").exits(0);
    workdir.write("cache/bin/server-17.10", "#!/bin/sh");
    let mut command =
        workdir.command(&format!("{DRY_RUN} --set system.version=17.10 --set nemesis.use=none"));
    command.env("KEELHAUL_CACHE", workdir.path("cache")).arg("--set=overlay.use=none");
    CommandOutput::from(command.output().unwrap()).exits(0).says("cache/bin/server-17.10");
    workdir.run(&format!("{DRY_RUN} --set system.version=../x")).exits(254).says("whole version");
    workdir.run("run etcd-chaos --set system.version=3.5").exits(254).says("whole version");
}

#[test]
fn a_sweep_does_not_vary_a_secret() {
    let workdir = WorkDir::new();
    let output =
        workdir.run("sweep consul-chaos --vary system.config.headers.Authorization=AAA,BBB");
    assert!(!output.exits(254).says("this holds a secret").stderr.contains("AAA"));
    assert!(!workdir.path("results").exists());
}

#[test]
fn a_servers_control_characters_reach_no_report_raw() {
    const RAW: [char; 4] = ['\u{1b}', '\u{9b}', '\u{202e}', '\u{fffe}'];
    const ESCAPED: &str = r"\u001b[2J\u009b\u202e\ufffe";
    let workdir = workdir();
    let error = format!("{{\"time\":1,\"event\":\"error\",\"message\":\"said {ESCAPED}\"}}\n");
    workdir.edit("b/observations.jsonl", |text| error + &text);
    workdir.edit("b/history.jsonl", |text| {
        text.replace(r#""node":"n1""#, &format!(r#""node":"n1{ESCAPED}""#))
    });
    let mut texts = Vec::new();
    for command in ["report b", "report ."] {
        texts.push(workdir.run(command).exits(255).stdout);
    }
    for file in ["b/junit.xml", "b/summary.md", "b/operations.csv", "junit.xml", "summary.md"] {
        texts.push(workdir.read(file));
    }
    for text in texts {
        assert!(!text.contains(RAW) && text.contains("u202e"), "{text}");
    }
}

/// Events that take a search without end: `count` writes that never returned would have to
/// explain one mismatch more than there are writes.
fn hard_key(count: i64) -> String {
    let event = |process: i64, kind: &str, f: &str, value: Value| {
        let mut event = json!({
            "time": 1, "process": 900 + process, "type": kind, "f": f, "key": "hard",
            "value": value, "system": "etcd",
        });
        if kind == "fail" {
            event["error"] = json!("mismatch");
        }
        format!("{event}\n")
    };
    let mismatch = |expected: i64| {
        ["invoke", "fail"].map(|kind| event(0, kind, "cas", json!([expected, -1]))).concat()
    };
    let mut events = String::new();
    for value in 1..=count {
        events += &event(value, "invoke", "write", json!(value));
    }
    // These tell the writes apart, so that the search cannot treat them as one.
    events.extend((1..=count).map(mismatch));
    for _ in 0..=count {
        events.extend(["invoke", "ok"].map(|kind| event(0, kind, "write", json!(0))));
        events += &mismatch(0);
    }
    events
}

#[test]
fn report_takes_the_limits_that_its_advice_names() {
    let workdir = workdir();
    workdir.run("report b --time-limit 1m --memory-limit 1GiB").exits(0);
    workdir.edit("b/history.jsonl", |text| hard_key(40) + &text);
    workdir.run("report b --time-limit 10ms").exits(2).says("time limit of 10 ms ran out");
    workdir.run("report b --memory-limit 100KiB").exits(2).says("memory limit of 0.1 MiB ran out");
    workdir.run("run etcd-chaos --time-limit 5m --memory-limit 1GiB --dry-run").exits(0);
}
