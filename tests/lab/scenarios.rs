//! The built-in scenarios, and every read mode.

use super::*;

fn losses(summary: &Value) -> Vec<&str> {
    list(&summary["checks"]["stability"]["tenures"])
        .iter()
        .filter_map(|tenure| tenure["loss"].as_str())
        .filter(|loss| *loss != "startup")
        .collect()
}

#[test]
fn a_returning_etcd_follower_costs_a_needless_loss() {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (output, summary) = judged(&workdir, "etcd-follower-outage", 0);
    output.says("warning: A needless loss").says("report: b/report.html");
    assert!(summary["operations"]["ok"].as_u64().unwrap() >= 2000);
    assert_eq!(losses(&summary), ["needless"]);
    let diagnosis = &summary["checks"]["stability"]["diagnoses"][0];
    assert_eq!(
        (&diagnosis["pattern"], &diagnosis["suspect"]["name"]),
        (&"inflated-term".into(), &summary["faults"][0]["nodes"][0])
    );

    let files = "scenario.toml history.jsonl observations.jsonl faults.jsonl operations.csv leaders.csv faults.csv latency.csv \
                 report.html junit.xml keelhaul.log nodes/n3/server.log nodes/n3/start.sh";
    assert!(files.split_whitespace().all(|file| !workdir.read(&format!("b/{file}")).is_empty()));
    workdir.run("check b").exits(0);
    workdir.run("report b").exits(0);
    assert_eq!(
        workdir.json("b/summary.json")["checks"]["stability"],
        summary["checks"]["stability"]
    );
}

#[test]
#[ignore = "nightly"]
fn with_pre_vote_it_costs_none() {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (_, summary) =
        judged(&workdir, "etcd-follower-outage --set system.config.pre-vote=true", 0);
    assert_eq!((losses(&summary).len(), list(&summary["warnings"]).len()), (0, 0));
}

fn weak_reads_fail(scenario: &str, mode: &str) {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (output, summary) = judged(&workdir, &format!("{scenario} {BRIEF}"), 1);
    let (violations, cut_off) = (
        list(&summary["checks"]["linearizability"]["violations"]),
        summary["faults"][0]["nodes"][0].as_str().unwrap(),
    );
    let first = &violations[0];
    assert!(first["explanation"].as_str().unwrap().contains(&format!(" on {cut_off} ")), "{first}");
    let output = output
        .says(&format!("Key {}: ", first["key"].as_str().unwrap()))
        .says(&format!("read mode `{mode}` is documented to allow this"));
    list(&first["operations"])
        .iter()
        .fold(output, |output, index| output.says(&format!("#{index} process")));
}

#[test]
fn etcds_serializable_reads_are_stale() {
    weak_reads_fail("etcd-stale-reads", "serializable");
}

#[test]
#[ignore = "nightly"]
fn consuls_stale_reads_are_stale() {
    weak_reads_fail("consul-stale-reads", "stale");
}

#[test]
#[ignore = "nightly"]
fn consul_replaces_a_leader_that_is_cut_off() {
    let (_alone, workdir) = (alone(), WorkDir::new());
    let (_, summary) = judged(&workdir, "consul-leader-outage", 0);
    let (tenures, cut_off) =
        (list(&summary["checks"]["stability"]["tenures"]), &summary["faults"][0]["nodes"][0]);
    let forced = tenures.iter().position(|tenure| tenure["loss"] == "forced").unwrap();
    assert!(tenures[forced]["node"] == *cut_off && tenures[forced + 1]["node"] != *cut_off);
}

#[test]
fn several_writers_win_one_nomad_job_index() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (output, summary) = judged(&workdir, &format!("nomad-job-cas {BRIEF}"), 1);
    output.says("Several writers won from one index");
    assert!(list(&summary["faults"]).is_empty());
}

#[test]
#[ignore = "nightly"]
fn the_same_race_on_nomads_variables_has_one_winner() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (_, summary) =
        judged(&workdir, &format!("nomad-job-cas --set system.store=variables {BRIEF}"), 0);
    assert_eq!(summary["systems"]["nomad"]["reads"], "log");
    assert!(workdir.read("b/history.jsonl").contains(r#""error":"mismatch","observed":"#));
}

#[test]
#[ignore = "nightly"]
fn nomads_stale_variables_are_stale() {
    weak_reads_fail("consul-stale-reads --set system.name=nomad", "stale");
}

#[test]
fn consul_and_an_old_nomad_share_hosts_and_keep_their_secrets() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let secret = "c2l4dGVlbiBieXRlIGtleQ==";
    let sets = format!(
        "--set system.nomad.version=1.3.14 --set workload.reads=default --set system.consul.config.encrypt={secret}"
    );
    let (_, summary) = judged(
        &workdir,
        &format!("consul-nomad-follower-outage --set nemesis.use=none {sets} {BRIEF}"),
        0,
    );
    assert_eq!(summary["systems"]["nomad"]["store"], "namespaces");
    let texts = ["Consul 1.7.3", "Nomad 1.3.14", "workload.reads=default"];
    browser::shows_on_both_screens(&workdir, "b/report.html", &texts);
    assert_eq!(summary["checks"], summary["systems"]["consul"]["checks"]);
    assert!(workdir.read("b/nodes/n1/server.log").contains("Gossip: true"));
    let mut grep = std::process::Command::new("grep");
    assert_eq!(
        grep.args(["-r", "-e", secret, "-e", "PRIVATE KEY"])
            .arg(workdir.path("b"))
            .status()
            .unwrap()
            .code(),
        Some(1)
    );
}

#[test]
#[ignore = "nightly"]
fn overlapping_and_one_way_faults_are_each_confirmed_and_healed() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let steps = [
        "name = 'first'\nfault = 'overlay-down'\ntarget = 'follower'",
        "fault = 'overlay-down'\ntarget = 'first'\noverlap = '1s'",
        "fault = 'partition'\ntarget = 'first'\ndirection = 'in'\nports = ['raft']\noverlap = '1s'\nduration = '6s'",
        "fault = 'partition'\ntarget = 'n5'\ndirection = 'out'",
    ];
    let table = |step: &str| {
        format!(
            "[[nemesis.steps]]\n{step}\n{}\n",
            if step.contains("duration") { "" } else { "duration = '2s'" }
        )
    };
    workdir.write(
        "s.toml",
        format!(
            "[system]\nname = 'etcd'\nnodes = 5\nconfig.pre-vote = true\n{}",
            steps.map(table).concat()
        ),
    );
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let faults = list(&summary["faults"]);
    assert!(
        faults[..3].iter().all(|fault| fault["nodes"] == faults[0]["nodes"])
            && faults[3]["nodes"][0] == "n5"
    );
    assert!(
        faults[1]["start"].as_i64() < faults[0]["end"].as_i64()
            && faults[3]["start"].as_i64() > faults[2]["restored"].as_i64()
    );
}
