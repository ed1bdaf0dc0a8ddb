//! Each workload's check stays quiet on a healthy system under faults, and fires when it should.

use super::*;

fn stays_quiet(system: &str, workload: &str) {
    let (_lock, workdir) = (together(), WorkDir::new());
    let faults = [
        "wait = '1s'",
        "fault = 'partition'; target = 'leader'; duration = '3s'",
        "fault = 'kill'; target = 'leader'",
    ];
    workdir.write(
        "s.toml",
        format!(
            "[system]\nname = '{system}'\n[workload]\nuse = '{workload}'\nrate = 100{}",
            steps(&faults)
        ),
    );
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let check = match workload {
        "txn" | "lifecycle" => "linearizability",
        "append" => "isolation",
        same_name => same_name,
    };
    assert_eq!(summary["checks"][check]["verdict"], "pass");
    workdir.run("check b").exits(0);
}

/// Runs a workload with no fault through proxy.py. `kind` has the findings that may show the lie.
fn is_lied_to(system: &str, workload: &str, lie: &str, kind: &str) {
    let (_lock, workdir) = (together(), WorkDir::new());
    workdir.write("proxy.py", include_str!("proxy.py"));
    let port = if system == "etcd" { 2379 } else { 8500 };
    let script = format!(
        r#"$programs/python3 proxy.py {lie} {port} >proxy.log &
        nft 'add table ip proxy {{ chain out {{ type nat hook output priority -100; }}; }}'
        for n in 1 2 3; do nft add rule ip proxy out ip daddr 10.77.0.$n tcp dport {port} meta mark != 7 redirect to :900$n; done
        await grep -q listening proxy.log
        keelhaul run {system}-chaos --out b --set system.nodes=3 --set nemesis.use=none --set workload.use={workload} $brief \
            --set workload.duration=5s --set workload.rate=100 --set workload.timeout=4s"#
    );
    let output = in_lab(&workdir, &script).exits(1);
    assert!(
        kinds(&workdir.json("b/summary.json"))
            .iter()
            .any(|found| kind.split('|').any(|kind| kind == *found)),
        "{}",
        output.stdout
    );
}

macro_rules! cases {
    ($($(#[$attribute:meta])* $name:ident: $case:expr;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            $case
        }
    )*};
}

cases! {
    etcd_set: stays_quiet("etcd", "set");
    etcd_txn: stays_quiet("etcd", "txn");
    #[ignore = "nightly"] etcd_lifecycle: stays_quiet("etcd", "lifecycle");
    etcd_watch: stays_quiet("etcd", "watch");
    etcd_lease: stays_quiet("etcd", "lease");
    #[ignore = "nightly"] etcd_lock: stays_quiet("etcd", "lock");
    etcd_append: stays_quiet("etcd", "append");
    #[ignore = "nightly"] etcd_bank: stays_quiet("etcd", "bank");
    #[ignore = "nightly"] consul_append: stays_quiet("consul", "append");
    #[ignore = "nightly"] consul_bank: stays_quiet("consul", "bank");
    #[ignore = "nightly"] consul_set: stays_quiet("consul", "set");
    #[ignore = "nightly"] consul_txn: stays_quiet("consul", "txn");
    #[ignore = "nightly"] consul_lifecycle: stays_quiet("consul", "lifecycle");
    #[ignore = "nightly"] consul_watch: stays_quiet("consul", "watch");
    #[ignore = "nightly"] consul_lease: stays_quiet("consul", "lease");
    #[ignore = "nightly"] consul_lock: stays_quiet("consul", "lock");
    #[ignore = "nightly"] nomad_set: stays_quiet("nomad", "set");
    #[ignore = "nightly"] nomad_lifecycle: stays_quiet("nomad", "lifecycle");
    nomad_watch: stays_quiet("nomad", "watch");

    a_write_that_is_not_forwarded_is_lost: is_lied_to("etcd", "set", "forget-write", "lost-write");
    part_of_a_transaction_is_not_forwarded: is_lied_to("etcd", "txn", "forget-write", "no-order|stale-read");
    #[ignore = "nightly"] part_of_a_transfer_is_not_forwarded: is_lied_to("etcd", "bank", "forget-write", "wrong-total|nil-balance");
    a_value_is_garbled: is_lied_to("etcd", "register", "garble", "unwritten-value");
    a_deleted_key_is_revived: is_lied_to("etcd", "lifecycle", "revive", "stale-read|stale-cas|no-order|false-mismatch");
    etcds_last_event_is_dropped: is_lied_to("etcd", "watch", "drop-last", "missed-final-state");
    consuls_last_event_is_dropped: is_lied_to("consul", "watch", "drop-last", "missed-final-state");
    a_key_outlives_its_lease: is_lied_to("etcd", "lease", "forget-revoke", "late-expiry");
}

#[test]
fn a_holder_that_stalls_past_its_lease_breaks_a_lock_with_no_fencing() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (output, summary) =
        judged(&workdir, &format!("etcd-stalled-lock {BRIEF} --set workload.duration=12s"), 1);
    assert!(kinds(&summary).iter().all(|kind| *kind == "double-acquire"));
    output.says("Two clients held the lock at once");
}

#[test]
#[ignore = "nightly"]
fn etcds_serializable_reads_keep_that_level_and_not_the_strict_one() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let sets = "--set workload.isolation=serializable";
    let (output, _) = judged(&workdir, &format!("etcd-stale-transactions {BRIEF} {sets}"), 0);
    output.says("kept its transactions serializable");
    workdir.run("check b --isolation serializable").exits(0);
    workdir.run("check b --isolation strict-serializable").exits(1);
}
