//! The stores on the drivers for wire protocols, dqlite, and what each of their scenarios shows.

use super::*;

/// A short run with no fault, in which every client reaches its server through SSH.
fn through_tunnels(system: &str, workload: &str) {
    let _lock = together();
    let workdir = WorkDir::new();
    let script = format!(
        r#"sed 's/^\[\[hosts\]\]/&\ntunnel = true/' "$KEELHAUL_HOSTS" >"$(dirname "$KEELHAUL_HOSTS")/tunnels.toml"
        "$0" run s.toml --hosts "$(dirname "$KEELHAUL_HOSTS")/tunnels.toml" --out b {BRIEF}"#
    );
    workdir.write("s.toml", format!("system.name = '{system}'\nnemesis.use = 'none'\n{workload}"));
    let mut lab = workdir.command("lab --user postgres -- bash -c");
    CommandOutput::from(lab.args([&script, common::KEELHAUL]).output().unwrap()).exits(0);
    let summary = workdir.json("b/summary.json");
    assert!(list(&summary["hosts"]).iter().all(|host| host["tunnel"] == true));
}

#[test]
fn the_postgres_driver_runs_transactions_through_a_tunnel() {
    through_tunnels("postgres", "workload = { use = 'append', isolation = 'serializable' }");
}

#[test]
fn the_mysql_driver_runs_transactions_through_a_tunnel() {
    through_tunnels("galera", "workload = { use = 'append', isolation = 'read-committed' }");
}

#[test]
fn the_redis_driver_runs_transactions_through_a_tunnel() {
    through_tunnels("valkey", "workload.use = 'append'");
}

#[test]
fn the_nats_driver_runs_registers_through_a_tunnel() {
    through_tunnels("nats", "workload.use = 'register'");
}

/// Runs a scenario that must fail with `kind`, and then with the `cure`, with which it must pass.
fn shows(scenario: &str, kind: &str, cure: Option<&str>) {
    let _lock = together();
    let (_, summary) = judged(&WorkDir::new(), scenario, 1);
    assert!(kinds(&summary).contains(&kind), "{:?}", kinds(&summary));
    if let Some(cure) = cure {
        judged(&WorkDir::new(), &format!("{scenario} --set {cure}"), 0);
    }
}

#[test]
#[ignore = "nightly"]
fn nats_loses_writes_with_its_power_unless_it_always_syncs() {
    shows("nats-power-loss", "lost-write", Some("system.config.sync_interval=always"));
}

#[test]
#[ignore = "nightly"]
fn valkey_loses_what_a_primary_acknowledged_while_cut_off() {
    shows("valkey-partition", "lost-write", None);
}

#[test]
#[ignore = "nightly"]
fn postgres_allows_write_skew_below_serializable() {
    shows("postgres-write-skew", "G2-item", Some("workload.isolation=serializable"));
}

#[test]
#[ignore = "nightly"]
fn patroni_loses_commits_unless_it_is_synchronous() {
    shows("patroni-failover", "lost-write", Some("system.config.synchronous_mode=true"));
}

#[test]
#[ignore = "nightly"]
fn nats_does_not_come_back_from_a_full_disk() {
    shows("nats-disk-full", "no-recovery", None);
}

#[test]
#[ignore = "nightly"]
fn patroni_does_not_come_back_from_a_damaged_log_on_its_primary() {
    shows("patroni-damaged-log", "no-recovery", None);
}

#[test]
#[ignore = "nightly"]
fn galera_loses_updates_with_no_fault() {
    shows("galera-lost-update", "lost-update", None);
}

#[test]
#[ignore = "nightly"]
fn galera_loses_commits_with_its_power_unless_it_syncs() {
    let cure = "system.config.innodb_flush_log_at_trx_commit=1";
    shows("galera-power-loss", "lost-write", Some(cure));
}

#[test]
#[ignore = "nightly"]
fn each_store_takes_every_workload_that_it_lists() {
    let with_transactions = ["register", "set", "txn", "lifecycle", "append", "bank"];
    let stores = [
        ("postgres", &with_transactions[..]),
        ("patroni", &with_transactions),
        ("valkey", &with_transactions),
        ("nats", &["register", "set"]),
        ("dqlite", &["register"]),
    ];
    for (system, workloads) in stores {
        for workload in workloads {
            let _lock = together();
            let workdir = WorkDir::new();
            let scenario = format!("system.name = '{system}'\nworkload.use = '{workload}'");
            workdir.write("s.toml", scenario);
            // Beside other labs, PostgreSQL's clients can take most of a brief run to connect.
            let longer = "--set workload.duration=6s";
            judged(&workdir, &format!("s.toml --set nemesis.use=none {BRIEF} {longer}"), 0);
        }
    }
}
