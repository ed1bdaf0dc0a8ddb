//! The built-in files, and the keys that give a system its powers. Where a test runs a start
//! script, a small script stands in for the server.

use std::net::IpAddr;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::launch::Launch;
use super::{Config, Membership, Placement, ServerCluster, System, built_in};
use crate::config_error::Problem;
use crate::host::quote;
use crate::version::Version;

const PRINT_ARGUMENTS: &str = r#"echo "$@""#;

fn built_in(name: &str) -> &'static System {
    built_in::find(name).unwrap()
}

fn config(table: Value) -> Config {
    serde_json::from_value(table).unwrap()
}

/// How the first of two nodes is started.
fn launch(system: &str, settings: Value) -> Launch {
    let node = |name: &str, number: u8| Placement {
        peer: IpAddr::from([10, 0, 1, number]),
        folder: ".".to_owned(),
        uploads: vec!["./server".to_owned()],
        ..Placement::at(name, IpAddr::from([10, 0, 0, number]))
    };
    let cluster = ServerCluster {
        id: "run1".to_owned(),
        nodes: vec![node("n1", 1), node("n2", 2)].into(),
        config: config(settings),
        ..ServerCluster::default()
    };
    built_in(system).launch(&cluster, 0.into()).unwrap()
}

fn config_file(system: &str, settings: Value) -> Value {
    let (_, content) = &launch(system, settings).files[0];
    serde_json::from_str(content).unwrap()
}

/// Runs `script` where `uname -m` prints `machine`, with a server that is the shell text `server`.
fn output_of(script: &str, machine: &str, server: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    // The shell writes the server: a file that this process had open for writing could be busy.
    let server = quote(&format!("#!/bin/sh\n{server}"));
    let script = format!(
        "printf '%s\\n' {server} >server; chmod +x server; echo ./server >program\n\
         uname() {{ echo {machine}; }}\n{script}"
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn every_built_in_file_is_valid_and_is_named_for_its_system() {
    assert!(built_in::all().len() >= 5);
    for system in built_in::all() {
        system.validate_templates(&Config::new()).unwrap();
        assert!(system.label().ends_with(&format!(" {}", system.spec().name)));
    }
}

#[test]
fn etcd_gets_its_settings_as_flags_and_its_secrets_by_the_environment() {
    let settings =
        json!({"auth-token": "jwt,k=a b", "cipher-suites": ["x", "y"], "pre-vote": true});
    let script = launch("etcd", settings).scripts.remove(0);
    assert_eq!(
        output_of(&script, "x86_64", PRINT_ARGUMENTS),
        "--name=n1 --data-dir=./data --listen-client-urls=http://10.0.0.1:2379 \
         --advertise-client-urls=http://10.0.0.1:2379 --listen-peer-urls=http://10.0.1.1:2380 \
         --initial-advertise-peer-urls=http://10.0.1.1:2380 \
         --initial-cluster=n1=http://10.0.1.1:2380,n2=http://10.0.1.2:2380 \
         --initial-cluster-token=run1 --logger=zap --log-outputs=stderr \
         --cipher-suites=x,y --pre-vote=true"
    );
    assert_eq!(output_of(&script, "x86_64", "echo $ETCD_AUTH_TOKEN"), "jwt,k=a b");

    let print_state = "echo ${ETCD_INITIAL_CLUSTER_STATE-new}";
    assert_eq!(output_of(&script, "x86_64", print_state), "new");
    assert_eq!(output_of(&format!("touch joins\n{script}"), "x86_64", print_state), "existing");
}

#[test]
fn a_scenarios_settings_are_merged_into_the_config_file_table_by_table() {
    let consul = config_file("consul", json!({"performance": {"leave_drain_time": "1s"}}));
    assert_eq!(consul["performance"], json!({"raft_multiplier": 1, "leave_drain_time": "1s"}));
    assert_eq!(consul["retry_join"], json!(["10.0.1.1", "10.0.1.2"]));

    let nomad = config_file("nomad", json!({"region": "mine", "server": {"raft_multiplier": 2}}));
    assert_eq!(nomad["region"], "mine");
    let join = json!({"retry_join": ["10.0.1.1:4648", "10.0.1.2:4648"], "retry_interval": "1s"});
    assert_eq!(
        nomad["server"],
        json!({"enabled": true, "bootstrap_expect": 2, "server_join": join, "raft_multiplier": 2})
    );
}

#[test]
fn consuls_grpc_port_is_closed_only_if_the_release_has_one() {
    let script = launch("consul", json!({})).scripts.remove(0);
    let arguments = |help: &str| {
        let server = format!(r#"if [ "$2" = -help ]; then echo '{help}'; else echo "$@"; fi"#);
        output_of(&script, "x86_64", &server)
    };
    assert_eq!(arguments("  -grpc-port=<value>"), "agent -config-file=config.json");
    assert_eq!(
        arguments("  -grpc-tls-port=<value>"),
        "agent -config-file=config.json -grpc-tls-port=-1"
    );
}

#[test]
fn etcd_is_allowed_to_run_on_arm() {
    let start_script = launch("etcd", json!({})).scripts.remove(0);
    let version_script = built_in("etcd").version_script("./server").unwrap().unwrap();
    for script in [start_script, version_script] {
        for (machine, expected) in [("aarch64", "arm64"), ("armv7l", "arm"), ("x86_64", "unset")] {
            assert_eq!(
                output_of(&script, machine, "echo ${ETCD_UNSUPPORTED_ARCH-unset}"),
                expected
            );
        }
    }
}

#[test]
fn the_election_timeout_follows_the_setting_that_the_file_names() {
    let millis =
        |system, settings| built_in(system).election_timeout(&config(settings)).as_millis();
    assert_eq!(millis("etcd", json!({})), 1000);
    assert_eq!(millis("etcd", json!({"election-timeout": 2500})), 2500);
    assert_eq!(millis("etcd", json!({"election-timeout": "300"})), 300);
    assert_eq!(millis("consul", json!({"performance": {"raft_multiplier": 5}})), 5000);
    assert_eq!(millis("nomad", json!({"server": {"raft_multiplier": 0}})), 1000);
    assert_eq!(built_in("vault").election_timeout(&Config::new()), Duration::from_secs(5));
}

#[test]
fn a_renamed_copy_keeps_the_program_the_release_and_the_stores() {
    let source = built_in("etcd").source().replacen("name = \"etcd\"", "name = \"copy\"", 1);
    let copy = System::parse("copy.toml", &source).unwrap();
    assert_eq!(copy.spec().name, "copy");
    assert_eq!(copy.program_name(), "etcd");
    let release = copy.release("3.5.21", "arm64").unwrap().unwrap();
    assert_eq!(release.archive, "etcd-v3.5.21-linux-arm64.tar.gz");
    assert_eq!(
        format!("{:?}", copy.spec().stores),
        format!("{:?}", built_in("etcd").spec().stores)
    );
    assert!(copy.spec().membership == Membership::Wiped && copy.spec().can_transfer(None));
}

#[test]
fn a_mistake_in_a_key_for_a_driver_is_refused_at_its_place() {
    let mistakes = [
        ("etcd", "driver = \"etcd\"", "driver = \"etdc\"", "\"etdc\"", "driver"),
        ("etcd", "\"serializable\"", "\"stale\"", "\"stale\"", "read mode"),
        ("etcd", "\"serializable\"", "\"linearizable\"", "\"linearizable\"", "of its own"),
        ("etcd", "since = \"3.3.0\"", "since = \"new\"", "\"new\"", "whole version"),
        ("etcd", "{{ arch }}", "{{ machine }}", "{{ machine }}", "variable"),
        ("etcd", "[[stores]]", "[client]\nprogram = ['a']\n[[stores]]", "['a']", "own client"),
        ("nomad", "name = \"jobs\"", "name = \"job\"", "\"job\"", "store"),
        ("nomad", "name = \"jobs\"", "name = \"jobs\"\nabilities = ['txn']", "txn", "no `txn`"),
        ("nomad", "\"x-nomad-token\"", "\"x y\"", "\"x y\"", "header"),
        ("consul", "\"server\": true,", "\"server\": true", "\"server\": true", "JSON object"),
        ("vault", "[role]", "[transfer]\n[role]", "[transfer]", "needs the `command`"),
        ("galera", "api_port", "user = '-x'\napi_port", "'-x'", "a user's name"),
        ("galera", "[ready]", "[processes.galera]\nstart = 'x'\n[ready]", "'x'", "another"),
        ("galera", "[ready]", "[processes.'a b']\nstart = 'x'\n[ready]", "'x'", "only letters"),
        ("galera", "[ready]", "[processes.a]\nstart = 'x &'\n[ready]", "x &", "foreground"),
        ("galera", "[ready]", "[processes.a]\nstart = '{{ x }}'\n[ready]", "{{ x }}", "variable"),
        ("etcd", "member/snap/db", "../log", "../log", "within the node's data"),
        ("etcd", "member/snap/db", "/etc/hosts", "/etc/hosts", "within the node's data"),
        ("postgres", "\"40P01\"", "\"deadlock detected\"", "deadlock", "SQLSTATE"),
        ("galera", "\"1205\"", "\"Lock wait\"", "Lock wait", "number"),
        ("postgres", "BEGIN ISOLATION LEVEL {{ level }}", " ", "\" \"", "empty"),
        ("valkey", "GET {{ key }}", "GET '{{ key }}", "GET '", "quotes"),
        ("galera", "remove = \"true\"", "", "[membership]", "`remove`"),
    ];
    for (system, right, wrong, marked, message) in mistakes {
        let source = built_in(system).source().replacen(right, wrong, 1);
        let checked = System::parse("mine.toml", &source)
            .and_then(|system| system.validate_templates(&Config::new()));
        let error = checked.expect_err(wrong);
        assert!(source[error.span].contains(marked), "{wrong}");
        match error.problem {
            Problem::Invalid(why) => assert!(why.contains(message), "{wrong}: {why}"),
            Problem::Unknown(noun, ..) => assert_eq!(noun, message),
        }
    }
}

#[test]
fn a_version_may_have_two_numbers() {
    assert_eq!(Version::find_text("postgres (PostgreSQL) 17.2").as_deref(), Some("17.2"));
    assert_eq!(Version::find_text("Ver 15.1 Distrib 10.11.6").as_deref(), Some("10.11.6"));
    assert_eq!(Version::find_text("error 2: no such file."), None);
}
