//! Hosts are left as they were found, whatever happens to the controller.

use super::*;

#[test]
fn faults_expire_without_the_controller_and_cleanup_leaves_no_trace() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let steps = "[[nemesis.steps]]\nfault = 'partition'\ntarget = 'n1'\nduration = '6s'\n\
                 [[nemesis.steps]]\nfault = 'overlay-down'\ntarget = 'n2'\nduration = '4s'\noverlap = '4s'";
    workdir.write("s.toml", format!("[system]\nname = 'etcd'\n{steps}"));
    let script = r#"
        for host in n1 n2 n3; do on $host 'ip route add default via 10.77.0.254; nft "add table inet theirs { chain in { type filter hook input priority 0; tcp dport 7 drop; }; }"'; done
        snapshot n1 n2 n3 >before
        "$binary" run s.toml --out b &
        await grep -q 'confirmed","id":2' b/faults.jsonl
        kill -9 $!
        on n1 nft list tables | grep keelhaul
        has_no_route n2 198.18.77.1
        if has_no_route n2 10.77.0.1 || has_no_route n9 198.18.77.1; then exit 1; fi
        # The leases are 21 s and 19 s.
        sleep 23
        on n1 'ping -c 1 -w 5 198.18.77.2 && ! nft list tables | grep keelhaul'
        keelhaul cleanup
        keelhaul cleanup
        snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, script).exits(0).says("table inet keelhaul_1").says("n3: nothing to clean");
}

#[test]
fn cleanup_refuses_a_live_run_and_waits_for_the_lock_of_a_dead_one() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = r#"
        snapshot n1 n2 n3 >before
        "$binary" run etcd-stale-reads --set nemesis.steps.0.wait=0s --set nemesis.steps.cut.duration=1h --out b &
        await grep -q confirmed b/faults.jsonl
        keelhaul cleanup || echo "alive: $?"
        kill -9 $!
        keelhaul cleanup 2>said
        grep 'n1: waiting up to' said
        snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, script)
        .exits(0)
        .says("which is still running")
        .says("alive: 255")
        .says("n1: cleaned");
}

/// The server is etcd behind a script, which is also named as its own upgrade.
#[test]
fn faults_and_tear_down_reach_a_child_in_a_session_of_its_own() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let faults = [
        "fault = 'pause'; target = 'n1'; duration = '4s'",
        "fault = 'kill'; target = 'n1'; duration = '4s'",
        "fault = 'upgrade'; target = 'n1'",
    ];
    let system = "[system]\nname = 'etcd'\nbinary = './server'\nupgrade.binary = './server'";
    workdir.write("s.toml", format!("{system}{}", steps(&faults)));
    let script = r#"
        printf '%s\n' '#!/bin/sh' '[ "$1" = --version ] || setsid sleep 601 &' "exec $programs/etcd \"\$@\"" >server
        chmod +x server
        child() { on n1 'for file in $(grep -las "^sleep.601" /proc/[0-9]*/cmdline); do cut -d" " -f3 ${file%/*}/stat; done'; }
        keelhaul run s.toml --out b $brief >&2 &
        for id in 1 2; do
            await grep -q "confirmed\",\"id\":$id" b/faults.jsonl
            state=$(child); echo "during fault $id: [$state]"
        done
        wait $!
        state=$(child); echo "after the run: [$state]""#;
    let output = in_lab(&workdir, script).exits(0);
    assert_eq!(output.stdout, "during fault 1: [T]\nduring fault 2: []\nafter the run: []\n");
}

/// The real logind runs on n1, with the machine's devices and cgroups hidden from it.
#[test]
fn doctor_warns_where_logind_would_kill_the_undo_timers() {
    let _lock = together();
    let script = r#"
        cat >bus.conf <<'END'
            <busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><policy context="default">
            <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>
END
        cat >logind <<'END'
            mount -t tmpfs tmpfs /etc/systemd
            printf '[Login]\nKillUserProcesses=yes\nKillExcludeUsers=%s\n' $1 >/etc/systemd/logind.conf
            mount -t tmpfs tmpfs /dev
            mount -t tmpfs tmpfs /sys
            mkdir -p /sys/fs/cgroup /sys/class
            mount -t cgroup2 -o ro none /sys/fs/cgroup
            SYSTEMD_LOG_TARGET=console exec /lib/systemd/systemd-logind
END
        start_logind() {
            on $1 "mkdir -p /run/dbus /run/systemd; mount -t tmpfs tmpfs /run/dbus; mount -t tmpfs tmpfs /run/systemd
                dbus-daemon --fork --config-file $PWD/bus.conf
                setsid unshare --mount --cgroup sh -e $PWD/logind $2 >$PWD/$1.log 2>&1 &"
            await on $1 busctl status org.freedesktop.login1 >/dev/null
        }
        start_logind n1 somebody
        start_logind n2 root
        keelhaul doctor | grep ' timers '"#;
    let output = in_lab(&WorkDir::new(), script).exits(0);
    let statuses: Vec<_> =
        output.stdout.lines().flat_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(statuses, ["warning", "ok", "ok"], "{}", output.stdout);
    output.says("Add root to KillExcludeUsers");
}

#[test]
fn sigterm_and_sighup_heal_first() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = r#"
        snapshot n1 n2 n3 >before
        for signal in TERM HUP; do
            "$binary" run etcd-stale-reads --set workload.reads=strongest --set nemesis.steps.0.wait=0s --set nemesis.steps.cut.duration=1h --out $signal &
            await grep -q confirmed $signal/faults.jsonl
            kill -$signal $!
            wait $! || echo "$signal: $?"
            grep -q healed $signal/faults.jsonl
            snapshot n1 n2 n3 | grep -vx keelhaul | diff before -
        done"#;
    in_lab(&workdir, script).exits(0).says("TERM: 130").says("HUP: 130");
}

#[test]
fn doctor_changes_nothing_and_run_refuses_what_it_finds() {
    let (_lock, workdir) = (together(), WorkDir::new());
    workdir.write("mac", [0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1]);
    let script = r#"
        snapshot n1 n2 n3 >before
        keelhaul doctor
        snapshot n1 n2 n3 | diff before -
        run() { keelhaul run etcd-follower-outage --set nemesis.use=none $brief "$@"; }

        run --set system.binary=./mac || echo "wrong build: $?"
        snapshot n1 n2 n3 | diff before -
        run --set overlay.network=10.77.0.0/16 || echo "range: $?"
        serve() { on $1 "cd /var/lib; setsid $programs/etcd --listen-peer-urls http://127.0.0.1:7 --listen-client-urls $2 --advertise-client-urls $2 >log 2>&1 &"; }
        serve n2 http://127.0.0.1:2379; await on n2 grep -q serving /var/lib/log
        run || echo "neighbour: $?"
        run --yes

        serve n1 http://0.0.0.0:2379; await on n1 grep -q serving /var/lib/log
        on n2 'mount -t tmpfs -o size=5m tmpfs /var/lib'
        on n3 'mount -t tmpfs -o noexec tmpfs /var/lib; mount -t tmpfs tmpfs /dev/net; for ping in $(which -a ping); do mount --bind /dev/null $ping; done'
        keelhaul doctor --yes"#;
    let said = [
        "The hosts are ready",
        "is built for macOS",
        "wrong build: 254",
        "overlaps 10.77.0.0/24",
        "range: 254",
        "n2: server: it already runs etcd",
        "neighbour: 254",
        "PASS",
        "port 2379 is in use",
        "has 5 MB free",
        "noexec",
        "its kernel has no tun",
        "it lacks ping (package iputils-ping)",
    ];
    said.into_iter().fold(in_lab(&workdir, script).exits(255), CommandOutput::says);
}

#[test]
#[ignore = "nightly"]
fn faults_on_servers_expire_without_the_controller_too() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let faults = [
        "fault = 'loss'; target = 'n1'; percent = 20; duration = '9s'",
        "fault = 'pause'; target = 'n1'; duration = '9s'; overlap = '9s'",
        "fault = 'kill'; target = 'n2'; duration = '9s'; overlap = '9s'",
        "fault = 'disk-full'; target = 'n3'; duration = '9s'; overlap = '9s'",
        "fault = 'command'; target = 'n3'; inject = 'touch /var/lib/away'; heal = 'rm -f /var/lib/away'; confirm = 'test -e /var/lib/away'; disables = false; duration = '9s'; overlap = '9s'",
    ];
    workdir.write("s.toml", format!("[system]\nname = 'etcd'{}", steps(&faults)));
    let script = r#"
        state() { on $1 'cat /proc/$(cut -d" " -f1 /var/lib/keelhaul/run/etcd/pid)/stat' 2>/dev/null | cut -d' ' -f3 | grep -c '[RS]' || true; }
        look() { echo $1: $(state n1) $(state n2) $(on n1 nft list tables | wc -l) $(on n3 'ls /var/lib/away /var/lib/keelhaul/run/etcd/data/.ballast 2>/dev/null' | wc -l); }
        mounts() { on n3 cat /proc/mounts; }
        { snapshot n1 n2 n3; mounts; } >before
        "$binary" run s.toml --out b &
        await grep -q 'confirmed","id":5' b/faults.jsonl
        kill -9 $!
        look during
        # The leases are 24 s.
        sleep 29
        look after
        keelhaul cleanup
        { snapshot n1 n2 n3; mounts; } | diff before -"#;
    in_lab(&workdir, script).exits(0).says("during: 0 0 1 2").says("after: 1 1 0 0");
}
