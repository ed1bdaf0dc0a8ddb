//! Systems that a file defines.

use super::*;

fn skeleton() -> WorkDir {
    let workdir = WorkDir::new();
    workdir.run("init --system mine").exits(0).says("keelhaul doctor ./mine-outage.toml");
    workdir
}

/// The skeleton with one mistake, and how its line is cited.
fn spoiled(right: &str, wrong: &str) -> (WorkDir, String) {
    let workdir = skeleton();
    let line = workdir.read("mine.toml").lines().position(|line| line.contains(right)).unwrap() + 1;
    workdir.edit("mine.toml", |text| text.replacen(right, wrong, 1));
    (workdir, format!("mine.toml, line {line}: "))
}

#[test]
#[ignore = "nightly"]
fn the_manuals_files_give_a_first_verdict() {
    let (_lock, workdir, mut lines) = (together(), WorkDir::new(), 0);
    let manual = include_str!("../../docs/your-own-system.md");
    for block in manual.split("```toml\n# ").skip(1) {
        let (name, text) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
        workdir.write(name, text);
        lines += text.lines().count();
    }
    assert!((20..60).contains(&lines), "{lines}");
    workdir.run("doctor outage.toml").exits(0).says("the client passed its self-test");
    let (_, summary) = judged(&workdir, &format!("outage.toml {BRIEF}"), 0);
    assert!(
        list(&summary["checks"]["stability"]["tenures"])
            .iter()
            .any(|tenure| tenure["loss"] == "forced" && tenure["term"].is_u64())
    );
    // The bundle needs neither file to be judged, or to be run again.
    std::fs::remove_file(workdir.path("mystore.toml")).unwrap();
    workdir.run("report b").exits(0);
    workdir.run("run b/scenario.toml --dry-run").exits(0).says("deploy mystore");
}

#[test]
#[ignore = "nightly"]
fn the_skeleton_works_and_takes_other_faults_and_workloads() {
    let (_lock, workdir) = (together(), skeleton());
    let sets = "--set nemesis.use=kill-leader --set nemesis.steps.0.wait=1s --set nemesis.steps.late.duration=1s --set workload.use=set";
    let (output, summary) = judged(&workdir, &format!("mine-outage.toml {sets} {BRIEF}"), 0);
    assert_eq!(summary["checks"]["set"]["lost_writes"], 0);
    output.says("kept every acknowledged write on every replica");
    workdir
        .run("run mine-outage.toml --set workload.use=watch")
        .exits(254)
        .says("the workload watch needs `watch`");
    workdir
        .run("run mine-outage.toml --set nemesis.use=remove-and-add")
        .exits(254)
        .says("has no [membership]");
    workdir.run("init --system mine").exits(254).says("is left alone");
    workdir.run("init --system ../x").exits(254).says("cannot name a system");
}

#[test]
fn a_mistake_in_the_file_is_cited_before_anything_starts() {
    for (right, wrong, said) in [
        (
            "data-dir: {{ node.data }}",
            "data-dir: {{ node.dta }}",
            "unknown variable `node.dta`; did you mean `node.data`?",
        ),
        ("{{ peer.name }}", "{{ peer.nmae }}", "this template has a mistake at `peer.nmae`"),
        ("{{ cluster }}", "{{ cluster | shout }}", "this template has a mistake"),
        ("{{ value | base64 }}\"}'", "{{ version }}\"}'", "unknown variable `version`"),
        ("\"/kvs/0/value\"", "\"kvs.0.value\"", "this is not a JSON pointer"),
        (
            r"leader at term (?<term>\d+)",
            r"leader at term (?<term>\d+",
            "this is not a regular expression",
        ),
        ("api_port", "api_prot", "unknown key `api_prot`; did you mean `api_port`?"),
        ("{ status = 503,", "{ stauts = 503,", "unknown key `stauts`"),
        ("server = \"etcd\"", "server = \"./nowhere\"", "./nowhere does not exist"),
    ] {
        let (workdir, line) = spoiled(right, wrong);
        workdir.run("run mine-outage.toml").exits(254).says(&format!("{line}{said}"));
        assert!(!workdir.path("results").exists());
    }
}

#[test]
fn a_mistake_that_only_the_server_shows_is_cited_before_any_fault() {
    let _lock = together();
    for (right, wrong, said) in [
        (
            "\"/kvs/0/value\"",
            "\"/kvs/0/valeu\"",
            "the pointer `/kvs/0/valeu` finds no value in the reply {",
        ),
        (
            "became leader at",
            "became king at",
            "a node leads, but no line of any log fits this pattern",
        ),
    ] {
        let (workdir, line) = spoiled(right, wrong);
        workdir.run("run mine-outage.toml --out b").exits(254).says(&format!("{line}{said}"));
        assert!(list(&workdir.json("b/summary.json")["faults"]).is_empty());
    }
    let (workdir, _) = spoiled("{\"compare\":", "{\"compares\":");
    let output = CommandOutput::from(
        workdir
            .command("doctor mine-outage.toml")
            .env("TMPDIR", workdir.path(""))
            .output()
            .unwrap(),
    )
    .exits(254);
    output
        .says("a CAS from an old value was accepted\n    mine.toml, line ")
        .says("a key was created twice")
        .says("POST /v3/kv/txn {\"compares\"");
}

#[test]
fn a_program_that_hangs_crashes_or_babbles_gives_info_and_is_started_again() {
    let (_lock, workdir) = (together(), skeleton());
    workdir.write("moody.py", include_str!("moody.py"));
    workdir.edit("mine.toml", |text| {
        text.split("\n[client]").next().unwrap().to_owned()
            + "\n[client]\nprogram = ['python3', 'moody.py']\n"
    });
    let sets = "--set nemesis.use=none --set workload.timeout=3s --set workload.clients=1 --set workload.duration=12s";
    let (output, _) = judged(&workdir, &format!("mine-outage.toml {BRIEF} {sets}"), 0);
    output.says("The client program had to be started again 3 times");
    let history = workdir.read("b/history.jsonl");
    for error in [
        "the client ended",
        "the client gave no reply in time",
        r#"the client printed \"nonsense\""#,
    ] {
        assert_eq!(
            history
                .lines()
                .filter(|line| line.contains(r#""type":"info""#) && line.contains(error))
                .count(),
            1,
            "{error}"
        );
    }
    let logs =
        ["n1", "n2", "n3"].map(|node| workdir.read(&format!("b/nodes/{node}/client.log"))).concat();
    assert!(
        logs.contains("RuntimeError: out of sorts") && logs.contains("and is started again"),
        "{logs}"
    );
}

#[test]
#[ignore = "nightly"]
fn a_run_with_a_client_program_is_repeated_from_its_bundle_alone() {
    let _lock = together();
    let first = skeleton();
    first.write(
        "clients/main.py",
        "import runpy\nrunpy.run_path('helper.py', run_name='__main__')\n",
    );
    first.write("helper.py", include_str!("moody.py"));
    first.write("login.txt", "a password");
    first.edit("mine.toml", |text| {
        text.split("\n[client]").next().unwrap().to_owned()
            + "\n[client]\nprogram = ['python3', './clients/main.py', 'login.txt']\nfiles = ['helper.py']\n"
    });
    let sets = "--set nemesis.use=none --set workload.timeout=3s --set workload.clients=1 --set workload.duration=5s";
    judged(&first, &format!("mine-outage.toml {BRIEF} {sets} --archive"), 0);
    assert!(first.path("b/systems/mine.client/clients/main.py").exists());
    assert!(!first.path("b/systems/mine.client/login.txt").exists());

    let elsewhere = WorkDir::new();
    elsewhere.write("sent.tar.gz", std::fs::read(first.path("b.tar.gz")).unwrap());
    drop(first);
    elsewhere.run("report sent.tar.gz").exits(0);
    judged(&elsewhere, "sent/scenario.toml", 0);
    assert_eq!(elsewhere.read("b/systems/mine.client/helper.py"), include_str!("moody.py"));
}

#[test]
#[ignore = "nightly"]
fn galeras_reads_are_stale_unless_they_wait() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (output, summary) = judged(&workdir, &format!("galera-stale-reads {BRIEF}"), 1);
    output
        .says("with wsrep_sync_wait = 0, a node reads its own copy")
        .says("no verdict, since this system has no leader");
    assert!(summary["checks"]["stability"].is_null() && kinds(&summary).contains(&"stale-read"));
    assert!(workdir.read("b/report.html").contains("this system has no leader"));

    // The same faults with reads that wait. The deletes show that writes then wait too.
    let waiting = "--set system.config.wsrep_sync_wait=1 --set workload.mix.delete=1";
    let (_, summary) = judged(&WorkDir::new(), &format!("galera-stale-reads {BRIEF} {waiting}"), 0);
    assert_eq!(summary["checks"]["linearizability"]["verdict"], "pass");
}

#[test]
#[ignore = "nightly"]
fn galera_with_waiting_reads_and_a_node_replaced() {
    let _lock = together();
    judged(&WorkDir::new(), "galera-stale-reads --set system.config.wsrep_sync_wait=15", 0);
    let (_, summary) = judged(&WorkDir::new(), "galera-remove-and-add", 0);
    assert!(summary["faults"][0]["evidence"].as_str().unwrap().contains("no longer list it"));
}

#[test]
fn vault_is_unsealed_after_a_restart_and_keeps_its_secrets() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let spy = format!("check = 'cp secrets {}'", workdir.path("secrets").display());
    workdir.write(
        "s.toml",
        format!(
            "[system]\nname = 'vault'{}",
            steps(&[&spy, "fault = 'restart'; target = 'leader'", "until = 'healthy'"])
        ),
    );
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    assert_eq!(summary["checks"]["stability"]["tenures"][0]["loss"], "forced");
    assert!(summary["systems"]["consul"]["checks"]["linearizability"].is_null());
    let secrets = workdir.read("secrets");
    assert_eq!(secrets.lines().count(), 2);
    for secret in
        secrets.lines().map(|line| line.split_once('=').unwrap().1.trim_matches(['\'', '"']))
    {
        let found = std::process::Command::new("grep")
            .args(["-rF", "-e", secret])
            .arg(workdir.path("b"))
            .status();
        assert_eq!(found.unwrap().code(), Some(1));
    }
}

#[test]
#[ignore = "nightly"]
fn a_vault_that_has_been_replaced_goes_on_answering() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (output, summary) = judged(&workdir, "vault-leader-outage", 1);
    output.says("is documented to allow this");
    let (away, tenures) =
        (&summary["faults"][0]["nodes"][0], list(&summary["checks"]["stability"]["tenures"]));
    assert!(
        tenures[0]["node"] == *away
            && tenures[0]["loss"] == "forced"
            && tenures[1]["node"] != *away
    );
    for violation in list(&summary["checks"]["linearizability"]["violations"]) {
        assert!(
            list(&violation["details"])
                .iter()
                .any(|operation| operation["node"] == *away && operation["context"] == false),
            "{violation}"
        );
    }
}

#[test]
#[ignore = "nightly"]
fn a_program_with_transactions_runs_append_and_bank_at_the_chosen_level() {
    let _lock = together();
    for (workload, request) in [("append", "append"), ("bank", "transfer")] {
        let workdir = skeleton();
        workdir.write("sqlite_client.py", include_str!("sqlite_client.py"));
        workdir.edit("mine.toml", |text| {
            text.split("\n[client]").next().unwrap().to_owned()
                + "\n[client]\nprogram = ['python3', 'sqlite_client.py']\n\
                   abilities = ['txn', 'append', 'transfer']\n"
        });
        let sets = format!(
            "--set nemesis.use=none --set workload.use={workload} --set workload.clients=1 \
             --set workload.rate=50 --set workload.isolation=snapshot-isolation \
             --set workload.duration=8s"
        );
        judged(&workdir, &format!("mine-outage.toml {BRIEF} {sets}"), 0);
        let log = workdir.read("b/nodes/n1/client.log");
        assert!(log.contains(&format!("{request} at snapshot-isolation")), "{log}");
    }
}
