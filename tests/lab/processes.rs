//! Nodes with several processes that run as a user other than root: etcd, with its TCP gateway.

use super::*;

const GATEWAY: &str = r#"
[processes.gateway]
start = """
id -un >gateway.user
exec {{ upload.etcd }} gateway start --listen-addr={{ node.api }}:23790 \
  --endpoints={{ node.api }}:{{ api_port }}"""
"#;

/// A folder with the system `store`, and the scenario s.toml that has these steps.
fn workdir(list_of_steps: &[&str]) -> WorkDir {
    let workdir = WorkDir::new();
    let etcd = workdir.run("list etcd").exits(0).stdout;
    let renamed = etcd.replacen("name = \"etcd\"", "name = 'store'\nuser = 'keeper'", 1);
    let version = "[commands]\nversion = 'id -un >version.user; {{ upload.etcd }} --version'";
    workdir.write("store.toml", renamed.replacen("[commands]", version, 1) + GATEWAY);
    let workload = "[workload]\nrate = 60\nclients = 1";
    let scenario = format!("system.use = 'store.toml'\n{workload}{}", steps(list_of_steps));
    workdir.write("s.toml", scenario);
    workdir
}

#[test]
fn a_fault_strikes_one_process_or_all_and_none_runs_as_root() {
    let _lock = together();
    let all_is_the_users = "check = '''
        [ $(stat -c %U /proc/$PID) = keeper ]
        [ $(cat gateway.user) = keeper ]
        [ $NODE != n1 ] || [ $(cat version.user) = keeper ]
        [ -z \"$(find . ! -user keeper ! -name joins ! -name 'streams.*')\" ]
        ss -Hltn sport = :23790 | grep -q . '''";
    let workdir = workdir(&[
        "check = 'echo $PID >../first.pid'",
        "fault = 'kill'; target = 'leader'; process = 'gateway'; duration = '1500ms'",
        "fault = 'pause'; target = 'leader'; process = 'gateway'; duration = '1s'",
        "check = '[ $PID = $(cat ../first.pid) ]'",
        "fault = 'restart'; target = 'follower'; process = 'store'",
        "until = 'healthy'",
        "fault = 'kill'; target = 'follower'",
        "until = 'healthy'",
        all_is_the_users,
    ]);
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let faults = list(&summary["faults"]);
    let text = |fault: usize, key: &str| faults[fault][key].as_str().unwrap();
    assert!(text(0, "description").starts_with("the gateway process of store on n"));
    assert_eq!(text(0, "evidence"), "gateway exited with status 137");
    assert!(text(2, "evidence").starts_with("store exited with status "));
    let both = "store exited with status 137, gateway exited with status 137";
    assert_eq!(text(3, "evidence"), both);

    // The end of the leader's gateway is not taken for the end of its server.
    let is_stop = |line: &&str| line.contains(r#""event":"stopped""#);
    let observations = workdir.read("b/observations.jsonl");
    let first_stop = observations.lines().find(is_stop).unwrap();
    let first_stop: Value = serde_json::from_str(first_stop).unwrap();
    assert!(first_stop["time"].as_i64() > faults[2]["start"].as_i64());

    let gateway_log = workdir.read("b/nodes/n1/processes/gateway.log");
    assert!(gateway_log.contains("ready to proxy") && !gateway_log.contains("became"));
    assert!(!workdir.read("b/nodes/n1/server.log").contains("ready to proxy"));
}

#[test]
fn a_process_that_ends_by_itself_is_named_and_the_host_is_left_as_it_was() {
    let _lock = together();
    let end_gateway =
        "check = '[ $NODE != n2 ] || kill -9 $(cut -d\" \" -f1 ../store@gateway/pid)'";
    let workdir = workdir(&[end_gateway, "wait = '20s'"]);
    let script = r#"
        keelhaul run s.toml --out no-user || echo "no user: $?"
        echo keeper:x:60100:60100::/:/bin/sh >>$lab/passwd
        on n3 'chmod 700 /var/lib'
        keelhaul run s.toml --out shut-out || echo "shut out: $?"
        on n3 'chmod 755 /var/lib'
        keelhaul run s.toml --out b $brief || echo "exit: $?"
        on n1 'echo "left: $(stat -c %a /var/lib/keelhaul) $(ls /var/lib/keelhaul)."'
        on n1 '! find /proc -maxdepth 1 -user keeper | grep .'"#;
    in_lab(&workdir, script)
        .exits(0)
        .says("n1: user: it has no user keeper. Start the lab with --user keeper")
        .says("n3: user: keeper cannot enter the folder that holds /var/lib/keelhaul")
        .says("exit: 1")
        .says("left: 700 bin.");
    let summary = workdir.json("b/summary.json");
    let exit = list(&summary["findings"]).iter().find(|finding| finding["kind"] == "exit");
    let text = exit.unwrap()["text"].as_str().unwrap();
    assert!(text.starts_with("gateway of store on n2 exited with status 137"), "{text}");
    assert!(text.contains("From nodes/n2/processes/gateway.log"), "{text}");
}

#[test]
#[ignore = "nightly"]
fn the_user_keeps_its_data_through_faults_that_root_makes_on_it() {
    let _lock = together();
    let healthy = "until = 'healthy'";
    let workdir = workdir(&[
        "fault = 'power-loss'; target = 'n1'",
        healthy,
        "fault = 'corrupt'; target = 'n2'; file = 'database'; damage = 'restore'; \
         member = 'kept'; duration = '2s'",
        healthy,
        "fault = 'remove'; target = 'n3'",
        healthy,
        "check = '[ -z \"$(find data ! -user keeper)\" ]'",
    ]);
    let (_, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    assert_eq!(list(&summary["faults"]).len(), 3);
}
