//! The fault `corrupt`, on files other than the log and with the member kept. faults.rs has the
//! damage to logs whose member is replaced.

use super::*;

const HEALTHY: &str = "until = 'healthy'";
const ETCD: &str = "name = 'etcd'\nconfig.snapshot-count = 50";

fn write_scenario(system: &str, list_of_steps: &[&str]) -> WorkDir {
    let workdir = WorkDir::new();
    let workload = "[workload]\nrate = 100\nclients = 1";
    workdir.write("s.toml", format!("[system]\n{system}\n{workload}{}", steps(list_of_steps)));
    workdir
}

fn corrupt(keys: &str) -> String {
    format!("fault = 'corrupt'; target = 'follower'; duration = '2s'; {keys}")
}

/// Runs a scenario that passes, and gives the evidence of each of its faults.
fn evidence(system: &str, list_of_steps: &[&str]) -> Vec<String> {
    let _lock = together();
    let workdir = write_scenario(system, list_of_steps);
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let evidence = |fault: &Value| fault["evidence"].as_str().unwrap().to_owned();
    list(&summary["faults"]).iter().map(evidence).collect()
}

#[test]
fn a_damaged_member_stays_if_it_runs_and_is_replaced_if_it_does_not() {
    let evidence = evidence(
        ETCD,
        &[
            "check = '[ $(ls data/member/snap/*.snap | wc -l) -ge 2 ]'; within = '30s'",
            // etcd sets a snapshot with a wrong checksum aside, and starts from the one before.
            &corrupt("file = 'snapshot'; damage = 'flip'; bits = 3; member = 'kept'"),
            HEALTHY,
            &corrupt("damage = 'flip'; bits = 20; member = 'kept'"),
            HEALTHY,
        ],
    );
    assert!(evidence[0].contains(".snap changed in 3 of its bytes"), "{evidence:?}");
    assert!(evidence[0].ends_with("stays in the cluster"), "{evidence:?}");
    assert!(evidence[1].contains(".wal changed in 20 of its bytes"), "{evidence:?}");
    assert!(evidence[1].ends_with("is replaced"), "{evidence:?}");
}

#[test]
#[ignore = "nightly"]
fn older_copies_are_restored_and_then_deleted() {
    let restore = |file: &str| corrupt(&format!("damage = 'restore'; age = '2s'; file = '{file}'"));
    let no_copies = "check = '! ls -d ../*.copies'";
    let evidence = evidence(
        ETCD,
        &[&restore("database"), HEALTHY, &restore("write_ahead_log"), HEALTHY, no_copies],
    );
    assert_eq!(evidence[0], "member/snap/db changed back to an older copy");
    assert!(evidence[1].ends_with(".wal changed back to an older copy"), "{evidence:?}");
}

#[test]
#[ignore = "nightly"]
fn consuls_snapshot_is_found() {
    let system = "name = 'consul'\nconfig = { raft_snapshot_threshold = 20, \
                  raft_snapshot_interval = '5s' }";
    let has_snapshot = "check = 'ls data/raft/snapshots/*[0-9]/state.bin'; within = '40s'";
    let evidence = evidence(system, &[has_snapshot, &corrupt("file = 'snapshot'"), HEALTHY]);
    assert!(evidence[0].contains("state.bin changed from byte"), "{evidence:?}");
}

#[test]
#[ignore = "nightly"]
fn a_file_that_does_not_exist_yet_is_an_error_and_no_pass() {
    let _lock = together();
    let workdir = write_scenario("name = 'etcd'", &[&corrupt("file = 'snapshot'")]);
    workdir.run(&format!("run s.toml {BRIEF}")).exits(255).says("no snapshot fits member/snap/*");
}

#[test]
#[ignore = "nightly"]
fn the_exit_of_a_member_that_was_left_damaged_is_not_held_against_it() {
    let _lock = together();
    let flip = "fault = 'corrupt'; target = 'n2'; duration = '2s'; file = 'snapshot'; \
                damage = 'flip'; member = 'kept'";
    let workdir = write_scenario(
        ETCD,
        &[
            "check = '[ $(ls data/member/snap/*.snap | wc -l) -ge 2 ]'; within = '30s'",
            flip,
            "wait = '1s'",
            "check = '[ $NODE != n2 ] || kill -9 $PID'",
            "wait = '20s'",
        ],
    );
    workdir.run(&format!("run s.toml {BRIEF}")).exits(2).says("left its data damaged");
}

/// While `restore` waits for its copies to grow old, the copies are all that it has changed.
#[test]
#[ignore = "nightly"]
fn cleanup_removes_the_copies_of_a_controller_that_was_killed() {
    let _lock = together();
    let workdir = write_scenario(ETCD, &[&corrupt("damage = 'restore'; age = '60s'")]);
    let script = r#"
        has_copies() { for host in n1 n2 n3; do on $host 'ls -d /var/lib/keelhaul/run/*.copies' && return; done; }
        snapshot n1 n2 n3 >before
        "$binary" run s.toml --out b &
        await has_copies
        kill -9 $!
        keelhaul cleanup --force
        snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, script).exits(0);
}
