//! Start scripts, for releases and machines that the lab lacks. A small script stands in for each.

use std::process::Command;

use super::*;

/// Runs `script` where `uname -m` prints `machine`, with a server that is the shell text `server`.
fn output_of(script: &str, machine: &str, server: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    // The shell writes the server: a file that this process had open for writing could be busy.
    let server = crate::host::quote(&format!("#!/bin/sh\n{server}"));
    let script = format!(
        "printf '%s\\n' {server} >server; chmod +x server; echo ./server >{PROGRAM}\n\
         uname() {{ echo {machine}; }}\n{script}"
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn start_script(system: &str) -> String {
    let address = IpAddr::from([127, 0, 0, 1]);
    let node = Placement {
        name: "n1".to_owned(),
        api: address,
        peer: address,
        folder: String::new(),
        uploads: Vec::new(),
        base: None,
    };
    let cluster = Cluster { nodes: vec![node], ..Cluster::default() };
    find(system).unwrap().launch(&cluster, 0).unwrap().script
}

#[test]
fn consuls_grpc_port_is_closed_only_if_the_release_has_one() {
    let arguments = |help: &str| {
        let server = format!(r#"if [ "$2" = -help ]; then echo '{help}'; else echo "$@"; fi"#);
        output_of(&start_script("consul"), "x86_64", &server)
    };
    assert_eq!(arguments("  -grpc-port=<value>"), "agent -config-file=config.json");
    assert_eq!(
        arguments("  -grpc-tls-port=<value>"),
        "agent -config-file=config.json -grpc-tls-port=-1"
    );
}

#[test]
fn etcd_is_allowed_to_run_on_arm() {
    for script in [start_script("etcd"), version_script("./server")] {
        for (machine, expected) in [("aarch64", "arm64"), ("armv7l", "arm"), ("x86_64", "unset")] {
            assert_eq!(
                output_of(&script, machine, "echo ${ETCD_UNSUPPORTED_ARCH-unset}"),
                expected
            );
        }
    }
}

#[test]
fn a_version_may_have_two_numbers() {
    let found = |text| Version::find_text(text);
    assert_eq!(found("postgres (PostgreSQL) 17.2").as_deref(), Some("17.2"));
    assert_eq!(found("Ver 15.1 Distrib 10.11.6").as_deref(), Some("10.11.6"));
    assert_eq!(found("error 2: no such file."), None);
}
