//! The fault `lag`, its relays, and what it shows of Consul.

use super::*;

/// A line of numbered_lines.py, with its times in seconds since 1970.
struct NumberedLine {
    number: usize,
    sent: f64,
    arrived: f64,
}

impl NumberedLine {
    fn parse(line: &str) -> NumberedLine {
        let words: Vec<&str> = line.split(' ').collect();
        NumberedLine {
            number: words[0].parse().unwrap(),
            sent: words[1].parse().unwrap(),
            arrived: words[2].parse().unwrap(),
        }
    }
}

/// etcd's file gets one more port between nodes, on which the test runs a stream of its own.
#[test]
#[ignore = "nightly"]
fn held_bytes_arrive_whole_and_in_order_while_their_link_is_cut() {
    // The partition has to begin within the lag's last two seconds, which other labs could delay.
    let _lock = alone();
    let workdir = WorkDir::new();
    let schedule = steps(&[
        "check = 'test -s $PWD/../../streaming'",
        "fault = 'lag'; target = 'n1'; direction = 'in'; ports = ['lines']; hold = true; \
         duration = '4s'",
        "fault = 'partition'; target = 'n1'; duration = '5s'; overlap = '2s'",
        "fault = 'partition'; target = 'n2'; ports = ['raft']; duration = '1s'",
    ]);
    let system = "[system]\nuse = 'streams.toml'\nconfig.pre-vote = true\n[workload]\nrate = 60";
    workdir.write("s.toml", format!("{system}{schedule}"));
    workdir.write("lines.py", include_str!("numbered_lines.py"));
    let script = r#"
        keelhaul list etcd | sed 's/^name = "etcd"/name = "streams"/
            s/raft = 2380/&, lines = 7000/' >streams.toml
        snapshot n1 n2 n3 >before
        keelhaul run s.toml --out b $brief >&2 &
        run=$!
        await grep -q check b/schedule.toml
        on n2 "python3 $PWD/lines.py send 198.18.77.2" &
        await on n2 'ss -Hltn | grep -q :7000'
        on n1 "python3 -u $PWD/lines.py take 198.18.77.2" >lines &
        taker=$!
        await test -s lines
        for host in n1 n2 n3; do on $host 'echo yes >/var/lib/keelhaul/streaming'; done
        wait $taker
        for host in n1 n2 n3; do on $host 'rm /var/lib/keelhaul/streaming'; done
        wait $run
        keelhaul cleanup
        snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, script).exits(0);

    let text = workdir.read("lines");
    let (client, numbered) = text.split_once('\n').unwrap();
    assert!(client.starts_with("198.18.77.1 "), "the server must see its peer's own address");
    let lines: Vec<NumberedLine> = numbered.lines().map(NumberedLine::parse).collect();
    assert!(lines.iter().map(|line| line.number).eq(0..1000));

    let summary = workdir.json("b/summary.json");
    let origin: jiff::Timestamp = summary["origin"].as_str().unwrap().parse().unwrap();
    let time = |fault: usize, moment: &str| {
        let since_origin = summary["faults"][fault][moment].as_f64().unwrap() / 1e9;
        origin.as_duration().as_secs_f64() + since_origin
    };
    // The first second of the lag is left out, since the relay takes a moment to hear of it.
    let while_only_held = time(0, "start") + 1.0..time(1, "start") - 0.1;
    let after_the_lag_and_during_the_cut = time(0, "end")..time(1, "end");
    let held: Vec<_> = lines.iter().filter(|line| while_only_held.contains(&line.sent)).collect();
    assert!(!held.is_empty());
    assert!(held.iter().all(|line| after_the_lag_and_during_the_cut.contains(&line.arrived)));
}

#[test]
#[ignore = "nightly"]
fn a_lag_and_its_relays_end_without_the_controller() {
    let _lock = together();
    let workdir = WorkDir::new();
    let lag = steps(&["fault = 'lag'; target = 'all'; hold = true; duration = '3s'"]);
    workdir.write("s.toml", format!("[system]\nname = 'etcd'{lag}"));
    let script = r#"
        has_no_relay() { on $1 '! nft list tables | grep keelhaul && ! ss -Hltn | grep :4278'; }
        version_of_n2() {
            on n1 'timeout 2 bash -c "exec 3<>/dev/tcp/198.18.77.2/2380
                printf \"GET /version HTTP/1.0\r\n\r\n\" >&3; cat <&3" | grep -q etcdserver'
        }
        snapshot n1 n2 n3 >before
        "$binary" run s.toml --out b &
        await grep -q confirmed b/faults.jsonl
        kill -9 $!
        version_of_n2 || echo 'the lag is in force'
        await version_of_n2
        on n1 nft list tables | grep keelhaul_relay
        for host in n1 n2 n3; do await has_no_relay $host >/dev/null; done
        version_of_n2
        keelhaul cleanup
        snapshot n1 n2 n3 | diff before -"#;
    in_lab(&workdir, script).exits(0).says("the lag is in force");
}

#[test]
#[ignore = "nightly"]
fn a_relay_that_dies_frees_its_node_and_spoils_the_run() {
    let _lock = together();
    let workdir = WorkDir::new();
    let schedule = steps(&["fault = 'lag'; target = 'n1'; hold = true; duration = '1s'"]);
    workdir.write("s.toml", format!("[system]\nname = 'etcd'{schedule}"));
    let script = r#"
        keelhaul run s.toml --out b &
        await grep -q healed b/faults.jsonl
        on n2 'kill -9 $(ss -Hltnp sport = :4278 | sed "s/.*pid=\([0-9]*\).*/\1/")'
        await on n2 '! nft list tables | grep keelhaul'
        wait $!"#;
    in_lab(&workdir, script).exits(255).says("the relay on n2 exited with status 137");
}

#[test]
#[ignore = "nightly"]
fn late_replies_make_a_consistent_read_of_consul_stale() {
    let _alone = alone();
    let finds_stale_read = |_: &u8| {
        let workdir = WorkDir::new();
        workdir.run("run consul-late-replies --out b");
        let summary = workdir.json("b/summary.json");
        assert_eq!(summary["systems"]["consul"]["reads"], "consistent");
        kinds(&summary).contains(&"stale-read")
    };
    let count = (0..10).filter(finds_stale_read).count();
    assert!(count >= 8, "only {count} runs of 10 found a stale read");
}

#[test]
#[ignore = "nightly"]
fn without_the_lag_the_same_cut_of_consuls_leader_passes() {
    let _alone = alone();
    let cut = "{ fault = 'partition', target = 'leader', direction = 'out', duration = '7s' }";
    let steps = format!("nemesis.steps=[{{ wait = '3s' }}, {cut}]").replace(' ', "");
    judged(&WorkDir::new(), &format!("consul-late-replies --set {steps}"), 0);
}
