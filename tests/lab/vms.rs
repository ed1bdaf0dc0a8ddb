//! On real VMs, as a user with sudo. scripts/nightly runs these under scripts/vms.

use super::*;

/// The tests share the VMs, so what a failed one left there would fail the next one too.
const CLEAN_UP_AFTER_FAILURE: &str = "trap '(($? == 0)) || await keelhaul cleanup' EXIT";

fn on_vms(workdir: &WorkDir, script: &str) -> CommandOutput {
    assert_eq!(
        std::env::var("KEELHAUL_HOSTS").as_deref(),
        Ok("/run/keelhaul-vms/hosts.toml"),
        "run this through scripts/nightly"
    );
    let mut bash = std::process::Command::new("bash");
    bash.arg("-c")
        .arg(format!("{}\n{CLEAN_UP_AFTER_FAILURE}\n{script}", include_str!("prelude.sh")))
        .env("binary", common::KEELHAUL)
        .current_dir(workdir.path(""));
    let output = CommandOutput::from(bash.output().unwrap());
    println!("{}\n{}", output.stderr, output.stdout);
    output
}

/// Three emulated machines share the cores, so they get a light load and a long timeout.
fn etcd_over(overlay: &str) {
    let workdir = WorkDir::new();
    let script = format!(
        "snapshot vm1 vm2 vm3 >before
        keelhaul run etcd-follower-outage --out b --set overlay.use={overlay} --set workload.rate=10 --set system.config.election-timeout=2500
        keelhaul cleanup
        snapshot vm1 vm2 vm3 | diff before -"
    );
    on_vms(&workdir, &script).exits(0).says("An inflated term");
    assert_eq!(workdir.json("b/summary.json")["lab"], false);
}

#[test]
#[ignore = "nightly"]
fn etcd_over_nebula() {
    etcd_over("nebula");
}

#[test]
#[ignore = "nightly"]
fn etcd_over_wireguard() {
    etcd_over("wireguard");
}

#[test]
#[ignore = "nightly"]
fn running_consul_under_systemd() {
    let workdir = WorkDir::new();
    workdir.write(
        "s.toml",
        "[system]\nname = 'consul'\n[system.attach]\nunit = 'consul'\napi_port = 8501\nelection_timeout = '3s'\ntoken = { env = 'CONSUL_HTTP_TOKEN' }\n\
         tls = { ca = { file = 'ca.pem' }, cert = { file = 'client.pem' }, key = { file = 'client.key' } }\n\
         [overlay]\nuse = 'existing'\nunit = 'nebula'\n[nemesis]\nuse = 'follower-outage'\n[workload]\nrate = 6\nclients = 1\nmin_ok = 50",
    );
    let script = r#"
        snapshot vm1 vm2 vm3 >before
        confirmed() { await sh -c "grep -q confirmed $1/faults.jsonl || test -e $1/summary.json"; test ! -e $1/summary.json; }
        keelhaul run s.toml --yes --out b &
        confirmed b
        { cat /proc/[0-9]*/cmdline; for vm in vm1 vm2 vm3; do on $vm 'ps -eo args'; done; } >processes 2>/dev/null || true
        wait $!
        consul 'kv get' '-keys -separator=' >keys
        snapshot vm1 vm2 vm3 | diff before -
        if grep -rF -e "$CONSUL_HTTP_TOKEN" -e "$GOSSIP_KEY" -e "$(sed -n 2p client.key)" b processes; then exit 1; fi

        "$binary" run s.toml --yes --out c --set nemesis.steps.outage.duration=10s &
        confirmed c
        kill -9 $!
        away=$(jq -r 'select(.nodes).nodes[0]' c/faults.jsonl)
        on $away systemctl is-active nebula || echo "$away is away"
        # The lease is 25 s.
        sleep 30
        on $away systemctl is-active nebula
        await keelhaul cleanup s.toml
        consul 'kv get' '-keys -separator=' >>keys
        snapshot vm1 vm2 vm3 | diff before -
        for vm in vm1 vm2 vm3; do on $vm systemctl stop consul nebula; done"#;
    on_vms(&workdir, &format!("{}{script}", include_str!("consul_under_systemd.sh")))
        .exits(0)
        .says(" is away");
    assert_eq!(workdir.read("keys"), "theirs\ntheirs\n");
    let away = workdir.json("b/summary.json")["faults"][0]["nodes"][0].take();
    assert!(
        workdir
            .read("b/observations.jsonl")
            .contains(&format!(r#""node":{away},"role":"unobserved""#))
    );
    assert!(
        workdir
            .read(&format!("b/nodes/{}/server.log", away.as_str().unwrap()))
            .contains("entering candidate state")
    );
}

fn delays_and_clock_jumps(system: &str) {
    let workdir = WorkDir::new();
    let faults = [
        "fault = 'delay'; target = 'follower'; delay = '150ms'; jitter = '30ms'; duration = '8s'",
        "fault = 'clock'; target = 'leader'; offset = '1h'; duration = '6s'",
        "fault = 'clock'; target = 'follower'; offset = '-1h'; duration = '6s'",
        "fault = 'kill'; target = 'leader'; overlap = '3s'",
    ];
    workdir.write(
        "s.toml",
        format!(
            "[system]\n{system}\n[overlay]\nuse = 'wireguard'\n[workload]\nrate = 8\nclients = 1{}",
            steps(&faults)
        ),
    );
    let script = format!(
        r#"snapshot vm1 vm2 vm3 >before
        keelhaul run s.toml || echo "not allowed: $?"
        sed 's/^\[defaults]/&\nallow_clock_jumps = true/' $KEELHAUL_HOSTS >$lab/jumpy.toml
        keelhaul run s.toml --hosts $lab/jumpy.toml --out b {BRIEF}
        keelhaul cleanup
        snapshot vm1 vm2 vm3 | diff before -
        for vm in vm1 vm2 vm3; do off=$(($(on $vm date +%s) - $(date +%s))); ((${{off#-}} < 5)); done"#
    );
    on_vms(&workdir, &script).exits(0).says("not allowed: 254");
    let summary = workdir.json("b/summary.json");
    for (fault, seen) in list(&summary["faults"]).iter().zip(["a ping to", "off by 3", "off by -3"])
    {
        assert!(fault["evidence"].as_str().unwrap().contains(seen), "{fault}");
    }
    // Lines logged while a clock was an hour off are still placed within the run.
    let within = |tenure: &Value| {
        (Some(0)..summary["figures"]["duration"].as_i64()).contains(&tenure["start"].as_i64())
    };
    assert!(list(&summary["checks"]["stability"]["tenures"]).iter().all(within));
}

#[test]
#[ignore = "nightly"]
fn etcd_under_delays_and_clock_jumps() {
    delays_and_clock_jumps("name = 'etcd'\nconfig.election-timeout = 2500");
}

#[test]
#[ignore = "nightly"]
fn consul_under_delays_and_clock_jumps() {
    delays_and_clock_jumps("name = 'consul'\nconfig.performance.raft_multiplier = 3");
}

#[test]
#[ignore = "nightly"]
fn etcd_across_distant_sites() {
    let workdir = WorkDir::new();
    let sets = r#"--set overlay.use=wireguard --set 'overlay.sites=[["vm1","vm2"]]' --set workload.rate=10 --set workload.clients=1"#;
    on_vms(&workdir, &format!("keelhaul run etcd-distant-sites --out b {sets}; keelhaul cleanup"))
        .exits(0);
    let trips = workdir.json("b/summary.json")["hosts"][0]["round_trips"].take();
    assert!(
        trips["vm3"].as_u64() > Some(180_000_000) && trips["vm2"].as_u64() < trips["vm3"].as_u64(),
        "{trips}"
    );
}

#[test]
#[ignore = "nightly"]
fn delays_and_clock_jumps_expire_without_the_controller() {
    let workdir = WorkDir::new();
    let faults = [
        "fault = 'delay'; target = 'vm1'; delay = '100ms'; duration = '40s'",
        "fault = 'clock'; target = 'vm1'; offset = '-1h'; duration = '40s'; overlap = '40s'",
    ];
    workdir.write("s.toml", format!("[system]\nname = 'etcd'\nconfig.election-timeout = 2500\n[overlay]\nuse = 'wireguard'\n[workload]\nrate = 8{}", steps(&faults)));
    let script = r#"snapshot vm1 vm2 vm3 >before
        look() { off=$(($(on vm1 date +%s) - $(date +%s))); echo "$1: $((${off#-} / 1800 > 0)) $(on vm1 'tc filter show dev keelhaul0 parent 1: | grep -c flowid || true')"; }
        sed 's/^\[defaults]/&\nallow_clock_jumps = true/' $KEELHAUL_HOSTS >$lab/jumpy.toml
        "$binary" run s.toml --hosts $lab/jumpy.toml --out b &
        await grep -q 'confirmed","id":2' b/faults.jsonl
        kill -9 $!
        look during
        # The leases are 55 s.
        sleep 65
        look after
        await keelhaul cleanup
        snapshot vm1 vm2 vm3 | diff before -"#;
    on_vms(&workdir, script).exits(0).says("during: 1 2").says("after: 0 0");
}

/// The VMs have no Python, and only the Perl that every Debian has.
#[test]
#[ignore = "nightly"]
fn etcd_under_lags() {
    let workdir = WorkDir::new();
    let faults = steps(&[
        "fault = 'lag'; target = 'leader'; direction = 'in'; latency = '500ms'; ramp = '3s'; \
         duration = '6s'",
        "name = 'held'; fault = 'lag'; target = 'follower'; hold = true; duration = '6s'",
        "fault = 'partition'; target = 'held'; duration = '4s'; overlap = '3s'",
    ]);
    let system = "name = 'etcd'\nconfig = { election-timeout = 2500, pre-vote = true }";
    let rest = "[overlay]\nuse = 'wireguard'\n[workload]\nrate = 8\nclients = 1";
    workdir.write("s.toml", format!("[system]\n{system}\n{rest}{faults}"));
    let script = format!(
        "snapshot vm1 vm2 vm3 >before
        keelhaul run s.toml --out b {BRIEF}
        keelhaul cleanup
        snapshot vm1 vm2 vm3 | diff before -"
    );
    on_vms(&workdir, &script).exits(0);
    let summary = workdir.json("b/summary.json");
    assert_eq!(list(&summary["faults"]).len(), 3);
    for lag in &list(&summary["faults"])[..2] {
        assert_eq!(lag["evidence"], "a relay held the servers' bytes back");
    }
}

/// These hosts have cgroups of version 2 under systemd, and no Perl but perl-base.
#[test]
#[ignore = "nightly"]
fn faults_on_disks_and_cpus_work_and_expire_without_the_controller() {
    let workdir = WorkDir::new();
    let head = "[system]\nname = 'etcd'\nconfig.election-timeout = 5000\n[overlay]\nuse = 'none'\n\
                [workload]\nuse = 'set'\nrate = 8\nclients = 1";
    let healed = [
        "fault = 'slow-disk'; target = 'follower'; latency = '2s'; duration = '10s'",
        "fault = 'starve'; target = 'follower'; duration = '5s'",
        "until = 'healthy'",
        "fault = 'power-loss'; target = 'all'",
    ];
    // On a busy machine an emulated host takes up to 80 s to inject one of these. The slowest
    // come first, and all must still be in force when the last is confirmed.
    let abandoned = [
        "fault = 'power-loss'; target = 'vm3'; duration = '150s'",
        "fault = 'starve'; target = 'vm2'; duration = '150s'; overlap = '150s'",
        "fault = 'slow-disk'; target = 'vm1'; latency = '3s'; duration = '150s'; overlap = '150s'",
    ];
    workdir.write("healed.toml", format!("{head}{}", steps(&healed)));
    workdir.write("s.toml", format!("{head}{}", steps(&abandoned)));
    let script = format!(
        "hosts='vm1 vm2 vm3' faults=3
        run_first() {{ keelhaul run healed.toml --out b {BRIEF}; }}
        {}",
        disk_and_cpu::KILL_THE_CONTROLLER
    );
    on_vms(&workdir, &script).exits(0).says("during: vm1 slow, vm2 limited, vm3 down,");
    assert_eq!(workdir.json("b/summary.json")["figures"]["lost_writes"], 0);
    let logs = ["vm1", "vm2", "vm3"].map(|vm| workdir.read(&format!("b/nodes/{vm}/server.log")));
    assert!(logs.concat().contains("slow fdatasync"));
}
