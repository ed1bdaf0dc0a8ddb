//! Every fault that a lab can take, on etcd and on Consul. vms.rs has delays and clocks.

use super::*;

const HEALTHY: &str = "until = 'healthy'";

/// Gives each fault's description and evidence. `judged` has seen each confirmed and healed.
fn run(system: &str, list_of_steps: &[&str]) -> (WorkDir, Vec<String>) {
    let (_lock, workdir) = (together(), WorkDir::new());
    workdir.write(
        "s.toml",
        format!("[system]\n{system}\n[workload]\nrate = 60\nclients = 1{}", steps(list_of_steps)),
    );
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let told = |fault: &Value| {
        format!(
            "{}: {}",
            fault["description"].as_str().unwrap(),
            fault["evidence"].as_str().unwrap()
        )
    };
    let faults = list(&summary["faults"]).iter().map(told).collect();
    (workdir, faults)
}

#[track_caller]
fn each_holds(faults: &[String], expected: &[&str]) {
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    assert!(faults.iter().zip(expected).all(|(fault, text)| fault.contains(text)), "{faults:#?}");
}

fn network(system: &str) {
    let cut =
        |keys: &str| format!("fault = 'partition'; target = 'leader'; duration = '2s'; {keys}");
    let cuts =
        ["shape = 'link'", "direction = 'in'", "shape = 'ring'", "shape = 'halves'"].map(cut);
    let bridge = "fault = 'partition'; target = 'follower'; shape = 'bridge'; duration = '2s'";
    let blink = "fault = 'partition'; target = 'random'; duration = '2s'; repeat = 2; pause = '1s'";
    let loss = "fault = 'loss'; target = 'minority'; percent = 30; duration = '2s'";
    let all = [loss, bridge, &cuts[0], &cuts[1], &cuts[2], &cuts[3], blink];
    let (_, faults) = run(&format!("{system}\nnodes = 5"), &all);
    each_holds(
        &faults,
        &[
            "30% of packets",
            "bridged by",
            "crossed its 1 link",
            "packets to n",
            "across the ring",
            "its 6 links",
            "its 4 links",
            "its 4 links",
        ],
    );
}

#[test]
fn etcds_network() {
    // Without pre-vote, members that return from these cuts depose enough leaders to make a flap.
    network("name = 'etcd'\nconfig.pre-vote = true");
}

#[test]
#[ignore = "nightly"]
fn consuls_network() {
    network("name = 'consul'");
}

fn processes(name: &str) {
    let own = r#"name = 'nap'; fault = 'command'; target = 'follower'; inject = 'touch "$NODE.away"'; heal = 'rm -f "$NODE.away"'; confirm = 'test -e "$NODE.away"'"#;
    let all = [
        own,
        "fault = 'pause'; target = 'leader'; duration = '2s'",
        "fault = 'kill'; target = 'leader'",
        "fault = 'kill'; target = 'majority'; duration = '1s'",
        HEALTHY,
        "fault = 'disk-full'; target = 'follower'; duration = '2s'",
        HEALTHY,
        "fault = 'restart'; target = 'each'; pause = '0s'",
    ];
    let (workdir, faults) = run(&format!("name = '{name}'"), &all);
    let expected = [
        "its `confirm` succeeded",
        "showed it stopped",
        "status 137",
        "status 137",
        "for lack of space",
        "restarted",
        "restarted",
        "restarted",
    ];
    each_holds(&faults, &expected);
    assert!(workdir.read("b/report.html").contains("mark down"));
}

#[test]
fn etcds_processes() {
    processes("etcd");
}

#[test]
#[ignore = "nightly"]
fn consuls_processes() {
    processes("consul");
}

#[test]
fn etcd_hands_over_and_takes_a_member_back() {
    let all =
        ["fault = 'transfer'; target = 'leader'", "fault = 'remove'; target = 'follower'", HEALTHY];
    each_holds(&run("name = 'etcd'", &all).1, &["took the lead", "no longer list it"]);
}

#[test]
#[ignore = "nightly"]
fn consul_takes_a_member_back_with_its_data() {
    let all = ["fault = 'remove'; target = 'follower'; data = 'kept'", HEALTHY];
    let (workdir, faults) = run("name = 'consul'", &all);
    each_holds(&faults, &["no longer list it"]);
    assert!(
        list(&workdir.json("b/summary.json")["checks"]["stability"]["voter_changes"])
            .iter()
            .any(|change| change["status"] == "removed")
    );
}

#[test]
#[ignore = "nightly"]
fn logs_are_damaged_and_their_members_replaced() {
    for name in ["etcd", "consul"] {
        let damage = |how: &str| {
            format!("fault = 'corrupt'; target = 'follower'; damage = '{how}'; duration = '3s'")
        };
        let (_, faults) = run(
            &format!("name = '{name}'"),
            &["wait = '1s'", &damage("truncate"), HEALTHY, &damage("overwrite"), HEALTHY],
        );
        each_holds(&faults, &["changed from byte"; 2]);
    }
}

#[test]
#[ignore = "nightly"]
fn every_node_is_upgraded_under_load() {
    // One Consul is on offer, so its second build is the same one with a byte added.
    let newer = WorkDir::new();
    newer.write(
        "consul",
        [std::fs::read(common::cache().join("bin/consul")).unwrap(), vec![0]].concat(),
    );
    let systems = [
        ("name = 'etcd'\nversion = '3.4.3'\nupgrade.binary = 'etcd'".to_owned(), "3.4.23"),
        (format!("name = 'consul'\nupgrade.binary = {:?}", newer.path("consul")), "1.7.3"),
        ("name = 'nomad'\nversion = '1.3.14'\nupgrade.version = '1.4.9'".to_owned(), "1.4.9"),
    ];
    for (system, version) in systems {
        let (before, after) = (
            "check = 'readlink /proc/$PID/exe >was'",
            r#"check = '[ "$(readlink /proc/$PID/exe)" != "$(cat was)" ]'"#,
        );
        let (_, faults) = run(&system, &[before, "fault = 'upgrade'; target = 'each'", after]);
        each_holds(&faults, &[format!("upgraded to {version}").as_str(); 3]);
    }
}

#[test]
fn a_delay_runs_only_where_the_kernel_has_netem() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = "on n1 'tc qdisc add dev lo root handle 1: prio && tc qdisc add dev lo parent 1:1 netem' && echo has netem
        keelhaul doctor etcd-distant-sites";
    match in_lab(&workdir, script) {
        output if output.stdout.contains("has netem") => output.exits(0),
        output => output.exits(255).says("its kernel has no netem"),
    };
}

#[test]
fn no_clock_jumps_on_a_host_that_shares_this_machines() {
    let (_lock, workdir) = (together(), WorkDir::new());
    // `doctor` makes the same check as `run`, and could not move the clock if the check were wrong.
    let script = "sed 's/^lab = true//; s/^\\[defaults]/&\\nallow_clock_jumps = true/' $KEELHAUL_HOSTS >hosts.toml
        keelhaul doctor etcd-follower-outage --set nemesis.use=clock-jumps --hosts hosts.toml";
    in_lab(&workdir, script).exits(254).says("its clock is this machine's");
}
