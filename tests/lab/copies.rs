//! A system from a user's file can do all that a built-in one can.

use super::*;

const HEALTHY: &str = "until = 'healthy'";
const LIGHT: &str = "--set workload.rate=60 --set workload.clients=2";

/// Saves a built-in system's file as NAME.toml, with that name in it.
pub(super) fn write_copy(workdir: &WorkDir, built_in: &str, name: &str) {
    let file = workdir.run(&format!("list {built_in}")).exits(0).stdout;
    let first_line = format!("name = \"{built_in}\"\n");
    assert!(file.starts_with(&first_line), "{file}");
    let renamed = file.replacen(&first_line, &format!("name = \"{name}\"\n"), 1);
    workdir.write(&format!("{name}.toml"), renamed);
}

/// Runs a workload on copy.toml, which must pass, and returns the summary.
fn passes(workdir: &WorkDir, workload: &str, list_of_steps: &[&str]) -> Value {
    let scenario = format!("system.use = 'copy.toml'\nworkload.use = '{workload}'");
    workdir.write("s.toml", scenario + &steps(list_of_steps));
    let _ = std::fs::remove_dir_all(workdir.path("b"));
    let (_, summary) = judged(workdir, &format!("s.toml {BRIEF} {LIGHT}"), 0);
    assert_eq!(summary["checks"][workload]["verdict"], "pass");
    summary
}

#[test]
fn a_renamed_copy_of_etcd_keeps_its_powers() {
    let _lock = together();
    let workdir = WorkDir::new();
    write_copy(&workdir, "etcd", "copy");
    let summary = passes(&workdir, "watch", &["fault = 'transfer'; target = 'leader'", HEALTHY]);
    // Only the logs give a term to a tenure's start, and say how many elections there were.
    assert!(summary["checks"]["stability"]["elections"].as_u64() >= Some(2));
    assert_eq!(workdir.json("b/run.json")["systems"][0]["name"], "copy");
    // The self-test of `doctor` tries every operation, those on leases and locks too.
    workdir.run("doctor s.toml").exits(0).says("the client passed its self-test");
    for choice in ["use=lease", "use=lock", "use=txn", "reads=serializable"] {
        let register = "--set workload.use=register";
        workdir.run(&format!("run s.toml --dry-run {register} --set workload.{choice}")).exits(0);
    }
    workdir.run("run s.toml --dry-run --set system.version=3.4.99").exits(0).says("download");
}

#[test]
#[ignore = "nightly"]
fn renamed_copies_take_every_workload_and_a_change_of_members() {
    let _lock = together();
    let remove = ["fault = 'remove'; target = 'follower'", HEALTHY];
    for (built_in, workloads) in [
        ("etcd", &["lease", "lock"][..]),
        ("consul", &["watch", "lease", "lock"]),
        ("nomad", &["set"]),
    ] {
        let workdir = WorkDir::new();
        write_copy(&workdir, built_in, "copy");
        passes(&workdir, workloads[0], &remove);
        for workload in &workloads[1..] {
            passes(&workdir, workload, &["wait = '5s'"]);
        }
    }
}

/// A folder with copy.toml: etcd without its driver, and with a client program in its place.
fn with_client_program() -> WorkDir {
    let workdir = WorkDir::new();
    write_copy(&workdir, "etcd", "copy");
    workdir.write("client.py", include_str!("etcd_client.py"));
    let transfer = r#"[transfer]
        command = '''
        id=$(curl -sSf {{ member.api }}:2379/v3/maintenance/status -d {} | jq .header.member_id)
        curl -sSf {{ node.api }}:2379/v3/maintenance/transfer-leadership -d "{\"targetID\": $id}"
        '''"#;
    let role_and_client = r#"
        [role]
        request = "POST /v3/maintenance/status"
        body = "{}"
        id = "/header/member_id"
        leader = "/leader"

        [client]
        program = ["python3", "client.py"]
        abilities = ["cas", "delete", "list", "watch", "lease"]"#;
    workdir.edit("copy.toml", |file| {
        let file = file.replacen("driver = \"etcd\"\n", "", 1);
        let file = file.replacen("[membership]\nrejoins_with_data = false\n", "", 1);
        file.replacen("[transfer]", transfer, 1) + role_and_client
    });
    workdir
}

#[test]
#[ignore = "nightly"]
fn a_client_program_has_watches_leases_and_locks() {
    let _lock = together();
    let workdir = with_client_program();
    passes(&workdir, "watch", &["fault = 'transfer'; target = 'leader'", "wait = '3s'"]);
    for workload in ["lease", "lock"] {
        passes(&workdir, workload, &["wait = '5s'"]);
    }
}

#[test]
#[ignore = "nightly"]
fn a_client_program_attaches_and_removes_its_keys() {
    let _lock = together();
    let workdir = with_client_program();
    let scenario = "system = { use = 'copy.toml', attach.log = '/var/lib/etcd.log' }\n\
                    overlay.use = 'none'\nnemesis.use = 'none'\nworkload.rate = 60";
    workdir.write("s.toml", scenario);
    let script = r#"
        members=e1=http://10.77.0.1:2380,e2=http://10.77.0.2:2380,e3=http://10.77.0.3:2380
        for n in 1 2 3; do
            at=http://10.77.0.$n
            on n$n "cd /var/lib; setsid $programs/etcd --name e$n --logger zap \
                --initial-cluster $members --listen-peer-urls $at:2380 \
                --initial-advertise-peer-urls $at:2380 --listen-client-urls $at:2379 \
                --advertise-client-urls $at:2379 >etcd.log 2>&1 &"
        done
        api() { on n1 "curl -sSf -m 5 10.77.0.1:2379/v3/kv/$1 -d '$2'"; }
        await api put '{"key":"dGhlaXJz","value":"eA=="}' >/dev/null
        keelhaul run s.toml --yes $brief --set workload.reads=linearizable
        api range '{"key":"AA==","range_end":"AA=="}' | jq -c '[.kvs[].key | @base64d]'"#;
    in_lab(&workdir, script).exits(0).says("\n[\"theirs\"]\n");
}

#[test]
#[ignore = "nightly"]
fn a_system_runs_on_one_from_a_file() {
    let _lock = together();
    let workdir = WorkDir::new();
    write_copy(&workdir, "consul", "base");
    write_copy(&workdir, "vault", "copy");
    workdir.edit("copy.toml", |file| file.replacen("on = \"consul\"", "on = \"base.toml\"", 1));
    workdir.write("s.toml", format!("system.use = 'copy.toml'{}", steps(&["wait = '1s'"])));
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    assert_eq!(summary["systems"]["base"]["checks"]["stability"]["verdict"], "pass");
    std::fs::remove_file(workdir.path("base.toml")).unwrap();
    workdir.run("run b/scenario.toml --dry-run").exits(0).says("deploy base");
}

/// The files are those of version 0.1.0, and never change.
fn released_files() -> WorkDir {
    let workdir = WorkDir::new();
    workdir.copy_fixture("released-systems", "old");
    for name in ["vault", "galera", "mine"] {
        let scenario = format!("system.use = 'old/{name}.toml'{}", steps(&["wait = '1s'"]));
        workdir.write(&format!("{name}.toml"), scenario);
    }
    workdir
}

#[test]
fn the_files_of_the_first_release_are_accepted() {
    let workdir = released_files();
    for name in ["vault", "galera", "mine"] {
        workdir.run(&format!("run {name}.toml --dry-run")).exits(0).says(&format!("deploy {name}"));
    }
}

#[test]
#[ignore = "nightly"]
fn the_files_of_the_first_release_run() {
    let _lock = together();
    let waiting_reads = "--set system.config.wsrep_sync_wait=1";
    for (name, sets) in [("mine", ""), ("vault", ""), ("galera", waiting_reads)] {
        judged(&released_files(), &format!("{name}.toml {BRIEF} {sets}"), 0);
    }
}
