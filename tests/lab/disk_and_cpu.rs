//! The faults `power-loss`, `slow-disk` and `starve`: their effects, and that nothing is left.

use nix::sys::signal::Signal;

use super::*;

/// Whether these faults can work in this user's lab. If they cannot, `scenario` must be refused.
fn is_root_or_else_refused(workdir: &WorkDir, scenario: &str) -> bool {
    let is_root = nix::unistd::geteuid().is_root();
    if !is_root {
        workdir.run(&format!("run {scenario}")).exits(255).says("start a lab as root");
    }
    is_root
}

fn write_scenario(workdir: &WorkDir, faults: &[&str]) {
    let head = "[system]\nname = 'etcd'\n[workload]\nrate = 100\nclients = 1";
    workdir.write("s.toml", format!("{head}{}", steps(faults)));
}

fn server_logs(workdir: &WorkDir) -> String {
    ["n1", "n2", "n3"].map(|node| workdir.read(&format!("b/nodes/{node}/server.log"))).concat()
}

/// The test's own commands look at each effect, apart from the fault's confirmation.
#[test]
fn each_fault_has_its_effect_on_its_target_alone() {
    let _lock = together();
    let workdir = WorkDir::new();
    let folder = workdir.path("").display().to_string();
    let watch = |function: &str, overlap: &str| {
        format!(
            "fault = 'command'; target = 'all'; disables = false; duration = '1s'; \
             overlap = '{overlap}'; confirm = 'test -e watched'; heal = 'rm -f watched'; \
             inject = '. {folder}/watch.sh && {function} >>{folder}/$NODE && touch watched'"
        )
    };
    workdir.write(
        "watch.sh",
        r#"time_sync() {
            start=$(date +%s%3N)
            dd if=/dev/zero of=data/timed bs=1 count=1 conv=fdatasync 2>/dev/null
            if [ $(($(date +%s%3N) - start)) -ge 1200 ]; then echo slow; else echo quick; fi
        }
        cgroup() { if grep -q keelhaul- /proc/$PID/cgroup; then echo limited; else echo free; fi; }"#,
    );
    let faults = [
        "fault = 'slow-disk'; target = 'n1'; latency = '1200ms'; duration = '4s'",
        &watch("time_sync", "4s"),
        "until = 'healthy'",
        "fault = 'starve'; target = 'n2'; percent = 1; duration = '2s'",
        &watch("cgroup", "2s"),
        "check = '! grep keelhaul- /proc/$PID/cgroup'",
        "check = 'echo 1 >data/kept && sync data/kept data && echo 1 >data/lost'",
        "fault = 'power-loss'; target = 'all'",
        "check = '[ -s data/kept ] && [ ! -s data/lost ]'; within = '1s'",
    ];
    write_scenario(&workdir, &faults);
    if !is_root_or_else_refused(&workdir, "s.toml") {
        return;
    }
    judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    let seen = ["n1", "n2", "n3"].map(|node| workdir.read(node));
    assert_eq!(seen, ["slow\nfree\n", "quick\nlimited\n", "quick\nfree\n"]);
}

#[test]
fn etcd_loses_writes_with_its_power_if_it_does_not_sync() {
    let _lock = together();
    let workdir = WorkDir::new();
    if !is_root_or_else_refused(&workdir, "etcd-power-loss") {
        return;
    }
    let scenario = format!("etcd-power-loss --set system.config.unsafe-no-fsync=true {BRIEF}");
    workdir.run(&format!("run {scenario} --out b")).exits(1);
    let summary = workdir.json("b/summary.json");
    assert!(kinds(&summary).contains(&"lost-write"), "{}", summary["findings"]);
    assert!(summary["figures"]["lost_writes"].as_u64() > Some(0));
}

#[test]
#[ignore = "nightly"]
fn etcd_loses_no_write_with_its_power() {
    let _lock = together();
    let (_, summary) = judged(&WorkDir::new(), "etcd-power-loss", 0);
    assert_eq!(list(&summary["faults"][0]["nodes"]).len(), 3);
    assert_eq!(summary["figures"]["lost_writes"], 0);
    assert!(summary["figures"]["acknowledged_writes"].as_u64() > Some(500));
}

/// Runs a scenario that strikes the leader four times, and returns the servers' logs.
fn the_lead_is_lost_repeatedly(scenario: &str) -> String {
    let _lock = alone();
    let workdir = WorkDir::new();
    let (_, summary) = judged(&workdir, scenario, 0);
    let tenures = list(&summary["checks"]["stability"]["tenures"]);
    let forced = tenures.iter().filter(|tenure| tenure["loss"] == "forced").count();
    assert!(forced >= 4, "{tenures:#?}");
    assert_eq!(summary["checks"]["linearizability"]["verdict"], "pass");
    server_logs(&workdir)
}

fn slow_syncs(logs: &str) -> usize {
    logs.matches("slow fdatasync").count()
}

#[test]
#[ignore = "nightly"]
fn a_slow_disk_costs_etcd_the_lead() {
    assert!(slow_syncs(&the_lead_is_lost_repeatedly("etcd-slow-disk")) >= 4);
}

#[test]
#[ignore = "nightly"]
fn starving_costs_etcd_the_lead() {
    assert_eq!(slow_syncs(&the_lead_is_lost_repeatedly("etcd-starved")), 0);
}

#[test]
#[ignore = "nightly"]
fn starving_costs_consul_the_lead() {
    the_lead_is_lost_repeatedly("consul-starved");
}

#[test]
#[ignore = "nightly"]
fn a_disk_stalls_once_in_each_period_and_can_also_be_filled() {
    let _lock = together();
    let workdir = WorkDir::new();
    let faults = [
        "fault = 'slow-disk'; target = 'n1'; latency = '1500ms'; every = '4s'; duration = '10s'",
        "until = 'healthy'",
        "fault = 'disk-full'; target = 'n2'; duration = '2s'",
        "fault = 'power-loss'; target = 'n2'",
        "check = '[ ! -e data/.ballast ]'; within = '1s'",
    ];
    write_scenario(&workdir, &faults);
    judged(&workdir, &format!("s.toml {BRIEF}"), 0);
    // The first of the three stalls may begin before etcd has a write to sync.
    assert!((2..=3).contains(&slow_syncs(&server_logs(&workdir))));
}

#[test]
#[ignore = "nightly"]
fn a_share_that_the_server_never_uses_up_is_not_confirmed() {
    let _lock = together();
    let workdir = WorkDir::new();
    write_scenario(&workdir, &["fault = 'starve'; target = 'n1'; percent = 99; duration = '1s'"]);
    let run = format!("run s.toml {BRIEF} --set workload.rate=10");
    workdir.run(&run).exits(2).says("it used less than its share");
}

/// A lab dies with its controller, timers and all, so here nothing is undone by a script.
#[test]
fn a_lab_that_is_killed_leaves_no_loop_device_cgroup_or_process() {
    let _lock = together();
    let workdir = WorkDir::new();
    let faults = [
        "fault = 'slow-disk'; target = 'n1'; latency = '1s'; duration = '1h'",
        "fault = 'starve'; target = 'n2'; duration = '1h'; overlap = '1h'",
        "fault = 'power-loss'; target = 'n3'; duration = '1h'; overlap = '1h'",
    ];
    write_scenario(&workdir, &faults);
    if !is_root_or_else_refused(&workdir, "s.toml") {
        return;
    }
    // The kernel gives a loop device a new sequence number when it lets go of its file.
    let script = r#"
        keelhaul run s.toml --out b &
        for id in 1 2 3; do await grep -q "confirmed\",\"id\":$id" b/faults.jsonl; done
        for host in n1 n2 n3; do
            device=$(on $host findmnt -no SOURCE /var/lib/keelhaul/run/etcd.disk/root)
            grep -H . /sys/block/${device#/dev/}/diskseq
        done >loops
        echo $KEELHAUL_LAB >name
        echo ready >state
        wait"#;
    let mut lab = lab_command(&workdir, script).spawn().unwrap();
    await_text(&workdir, "state", "ready");
    let count_what_is_left = || {
        let script = r#"
            grep -H . /sys/block/loop*/diskseq | grep -cxFf loops
            find /sys/fs/cgroup -maxdepth 2 -name "keelhaul-$(cat name)-*" | wc -l
            grep -lszx "KEELHAUL_LAB=$(cat name)" /proc/[0-9]*/environ | head -n 1 | wc -l"#;
        let mut shell = std::process::Command::new("sh");
        CommandOutput::from(
            shell.args(["-c", script]).current_dir(workdir.path("")).output().unwrap(),
        )
        .stdout
    };
    let before = count_what_is_left();
    signal(&lab, Signal::SIGKILL);
    lab.wait().unwrap();
    assert_eq!(before, "3\n1\n1\n");
    eventually("nothing is left of the lab", || count_what_is_left() == "0\n0\n0\n");
}

/// Kills the controller during the faults. Each line of the output tells which hosts show one.
fn without_the_controller(faults: &[&str]) -> CommandOutput {
    let _lock = together();
    let workdir = WorkDir::new();
    write_scenario(&workdir, faults);
    let script = format!("hosts='n1 n2 n3' faults={}\n{KILL_THE_CONTROLLER}", faults.len());
    in_lab(&workdir, &script).exits(0)
}

pub(super) const KILL_THE_CONTROLLER: &str = include_str!("kill_the_controller.sh");

#[test]
#[ignore = "nightly"]
fn a_slow_disk_a_cpu_limit_and_a_loss_of_power_expire_without_the_controller() {
    without_the_controller(&[
        "fault = 'slow-disk'; target = 'n1'; latency = '2s'; duration = '15s'",
        "fault = 'starve'; target = 'n2'; duration = '15s'; overlap = '15s'",
        "fault = 'power-loss'; target = 'n3'; duration = '15s'; overlap = '15s'",
    ])
    .says("during: n1 slow, n2 limited, n3 down,");
}

#[test]
#[ignore = "nightly"]
fn stalls_expire_without_the_controller() {
    without_the_controller(&[
        "fault = 'starve'; target = 'n1'; stall = '60s'; duration = '8s'",
        "fault = 'slow-disk'; target = 'n2'; latency = '50s'; every = '51s'; duration = '8s'; \
         overlap = '8s'",
    ])
    .says("during: n1 stopped, n2 slow,");
}
