//! Runs that cannot be carried out, or that show nothing. None may pass.

use super::*;

const ETCD: &str = "run etcd-follower-outage --out b";

#[test]
fn a_transfer_on_too_old_a_server_is_refused_before_it_starts() {
    let _lock = together();
    let workdir = WorkDir::new();
    workdir.write("s.toml", "system.name = 'consul'\nnemesis.use = 'transfer'");
    workdir
        .run("run s.toml --out b")
        .exits(254)
        .says("needs Consul 1.15.0 or later, and would meet Consul 1.7.3");
    assert!(!workdir.path("b/nodes/n1/server.log").exists());
}

#[test]
fn a_missing_binary_is_bad_input() {
    let workdir = WorkDir::new();
    workdir
        .run(&format!("{ETCD} --set system.binary=./nowhere"))
        .exits(254)
        .says("nowhere does not exist");
    let bare = workdir
        .command(ETCD)
        .env("KEELHAUL_CACHE", workdir.path("cache"))
        .env("PATH", "")
        .output()
        .unwrap();
    CommandOutput::from(bare)
        .exits(254)
        .says("etcd is neither in")
        .says("nebula-cert is neither in")
        .says("keelhaul setup");
    assert!(!workdir.path("b").exists());
}

/// `scripts/nightly install` fills an empty cache. Here the cache is full, so nothing is fetched.
#[test]
fn setup_works_with_no_checkout_and_fails_where_it_cannot_write() {
    let workdir = WorkDir::new();
    workdir.run("setup --servers").exits(0).says("is ready");
    workdir.write("file", "");
    let mut command = workdir.command("setup");
    command.env("KEELHAUL_CACHE", workdir.path("file/cache"));
    CommandOutput::from(command.output().unwrap()).exits(254).says("file");
}

#[test]
fn a_mistyped_key_is_bad_input() {
    let workdir = WorkDir::new();
    workdir.write("s.toml", "[system]\nname = 'etcd'\n\n[workload]\nclinets = 2\n");
    workdir
        .run("run s.toml")
        .exits(254)
        .says("s.toml, line 5: unknown key `clinets`; did you mean `clients`?");
    workdir.run("run etcd-folower-outage").exits(254).says("did you mean `etcd-follower-outage`?");
}

#[test]
fn a_binary_of_another_version_is_bad_input() {
    let (_lock, workdir) = (together(), WorkDir::new());
    workdir
        .run(&format!("{ETCD} --set system.binary=etcd --set system.version=3.9.9"))
        .exits(254)
        .says("asks for etcd 3.9.9");
}

#[test]
fn a_server_that_dies_at_start_is_shown_with_its_log() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let output = workdir.run(&format!("{ETCD} --set system.config.election-timeout=10")).exits(255);
    output.says("exited at start").says("--election-timeout[10ms] should be at least as 5 times");
    assert_eq!(workdir.json("b/summary.json")["verdict"], "error");
}

#[test]
fn an_unreachable_host_is_a_harness_error() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = format!(
        "sed 's/10.77.0.2\"/10.77.0.99\"/' $KEELHAUL_HOSTS >hosts.toml; keelhaul {ETCD} --hosts hosts.toml"
    );
    in_lab(&workdir, &script).exits(255).says("n2: cannot reach 10.77.0.99");
    assert_eq!(workdir.json("b/summary.json")["verdict"], "error");
}

#[test]
fn a_fault_with_no_effect_is_unknown() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let sets = "--set nemesis.use=follower-partition --set nemesis.steps.cut.ports=[9999] --set nemesis.steps.cut.duration=1s";
    workdir
        .run(&format!("{ETCD} {sets} {BRIEF}"))
        .exits(2)
        .says("had no confirmed effect: it dropped no packet");
    assert_eq!(workdir.json("b/summary.json")["faults"][0]["confirmed"], false);
}

#[test]
fn a_server_that_exits_with_no_fault_fails_the_run() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = format!(
        "keelhaul {ETCD} --set nemesis.use=none --set workload.duration=1h &
        await grep -q workload-start b/observations.jsonl
        on n2 'read -r pid _ </var/lib/keelhaul/run/etcd/pid; kill -9 $pid'
        wait $!"
    );
    in_lab(&workdir, &script)
        .exits(1)
        .says("etcd on n2 exited with status 137")
        .says("From nodes/n2/server.log:\n    | {");
}

#[test]
#[ignore = "nightly"]
fn a_heal_that_fails_is_printed_last_and_stops_further_runs() {
    let (_lock, workdir) = (together(), WorkDir::new());
    // Nebula cannot start again without its key. A step removes it, so that it is surely gone in time.
    let schedule = steps(&[
        "check = '[ $NODE != n2 ] || rm -f /var/lib/keelhaul/run/nebula/host.key'",
        "fault = 'overlay-down'; target = 'n2'; duration = '1s'",
    ]);
    workdir.write("s.toml", format!("[system]\nname = 'etcd'{schedule}"));
    let script = format!(
        "keelhaul run s.toml --out b >log 2>&1 || echo first: $?
        tail -n 1 log
        keelhaul run etcd-follower-outage --out c || echo second: $?
        keelhaul cleanup
        keelhaul run etcd-follower-outage --out d --set nemesis.use=none {BRIEF}"
    );
    let output = in_lab(&workdir, &script)
        .exits(0)
        .says("first: 255\nerror: left behind: ")
        .says("Run: keelhaul cleanup --hosts");
    output.says("may still hold a fault of an earlier run").says("second: 255");

    // A lab that ends with its run keeps nothing, so the runs after it go on.
    let output = workdir.run("run s.toml --repeat 2 --out own").exits(255).says("[2/2]");
    assert!(!output.stderr.contains("left behind"), "{}", output.stderr);
}

#[test]
fn a_full_disk_heals_the_fault_and_says_so() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = format!(
        "mkdir b; mount -t tmpfs -o size=8m tmpfs b
        keelhaul {ETCD} --set nemesis.use=follower-partition --set nemesis.steps.cut.duration=1h &
        await grep -q confirmed b/faults.jsonl
        cat /dev/zero >b/ballast 2>/dev/null || true
        wait $! || echo run: $?
        on n1 nft list ruleset | wc -l
        rm b/ballast; keelhaul report b"
    );
    in_lab(&workdir, &script)
        .exits(2)
        .says("healed: ")
        .says("No space left on device")
        .says("run: 255\n0\n");
}

#[test]
fn a_panic_that_the_server_survives_and_a_check_that_does_not_hold_each_fail_the_run() {
    let (_lock, workdir) = (together(), WorkDir::new());
    // No real server panics on request, so the line is put in its log.
    let panic = r#"check = '[ $NODE != n2 ] || echo "http: panic serving 10.0.0.1: boom" >>log'"#;
    workdir.write(
        "s.toml",
        format!(
            "[system]\nname = 'etcd'{}",
            steps(&[panic, "check = '[ $NODE != n3 ]'; within = '0s'"])
        ),
    );
    let (output, summary) = judged(&workdir, &format!("s.toml {BRIEF}"), 1);
    assert_eq!(kinds(&summary), ["panic", "unmet-check"]);
    output.says("etcd on n2 panicked").says("boom").says("exited with status 1 on n3");
}

#[test]
fn a_controller_that_is_stopped_after_the_heal_blames_nobody() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let sets = "--set nemesis.use=leader-partition --set nemesis.steps.0.wait=1s --set nemesis.steps.cut.duration=3s \
        --set stability.recover_within=15s";
    let script = format!(
        "$binary {ETCD} {sets} $brief & controller=$!
        await grep -q healed b/faults.jsonl
        kill -STOP $controller; sleep 18; kill -CONT $controller
        wait $controller"
    );
    in_lab(&workdir, &script).exits(0).says("The controller did not run for 1");
}
