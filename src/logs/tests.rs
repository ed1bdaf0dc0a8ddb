use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;
use crate::ids::NodeId;
use crate::leadership::{Fact, Magnitude, Observation};
use crate::systems::built_in;
use crate::time::{MILLISECOND, Nanos, SECOND};

fn defaults() -> TimeDefaults {
    TimeDefaults { zone: TimeZone::UTC, now: "2027-01-02T00:00:00Z".parse().unwrap() }
}

fn built_in_formats() -> Vec<&'static LogFormat> {
    let formats = built_in::all().iter().map(|system| &system.spec().logs);
    formats.filter(|format| format.knows_wins()).collect()
}

fn read_as(formats: &[&LogFormat], text: &str) -> Vec<SystemEvidence> {
    let mut reader = LogReader::new(formats);
    let owner = LogOwner::Unknown;
    reader.read("me", owner, &defaults(), text.as_bytes()).1.unwrap();
    reader.finish(0)
}

fn read(text: &str) -> Vec<SystemEvidence> {
    read_as(&built_in_formats(), text)
}

/// `SYSTEM NODE Fact PEER TERM` for each observation.
fn gist(text: &str) -> Vec<String> {
    let describe = |found: &SystemEvidence, seen: &Observation| {
        let mut words = vec![
            built_in_formats()[found.format].system.clone(),
            found.evidence.name(seen.node).to_owned(),
            format!("{:?}", seen.fact),
        ];
        words.extend(seen.peer.map(|peer| found.evidence.name(peer).to_owned()));
        words.extend(seen.term.map(|term| term.to_string()));
        words.join(" ")
    };
    let mut lines = Vec::new();
    for found in read(text) {
        lines.extend(found.evidence.observations.iter().map(|seen| describe(&found, seen)));
    }
    lines
}

#[test]
fn a_file_has_its_own_time_format_and_signals_with_magnitudes() {
    let file = r#"
        name = "store"
        log_time = "%d %b %Y %H:%M:%S%.f"
        [[log]]
        phrases = ["sync took "]
        after = '^(?<duration>[^ ]+)'
        means = "signal"
        signal = "slow-sync"
    "#;
    let format = LogFormat::parse("store.toml", file).ok().unwrap();
    let log = "7:M 01 Jan 1970 00:00:02.500 # sync took 1.5s\n7:M 01 Jan 1970 00:00:03.0 # idle";
    let evidence = read_as(&[&format], log).remove(0).evidence;
    let [seen] = evidence.observations[..] else { panic!("{:?}", evidence.observations) };
    assert_eq!((seen.fact, seen.time), (Fact::Signal, 2500 * MILLISECOND));
    let detail = evidence.detail(&seen).unwrap();
    assert_eq!(detail.signal.as_deref(), Some("slow-sync"));
    assert_eq!(detail.magnitude, Some(Magnitude::Duration(1500 * MILLISECOND)));
}

#[test]
fn vaults_lock_counts_only_where_it_has_no_raft() {
    let lock = "2026-12-25T09:00:01.000Z [INFO]  core: acquired lock, enabling active operation";
    let raft = "2026-12-25T09:00:00.000Z [INFO]  storage.raft: election won: term=3";
    assert_eq!(gist(lock), ["vault me Won"]);
    assert_eq!(gist(&format!("{raft}\n{lock}")), ["vault me Won 3"]);
}

#[test]
fn a_log_has_a_timed_line_only_if_a_time_can_be_read() {
    let has_timed_line = |text: &str| {
        let formats = built_in_formats();
        let owner = LogOwner::Unknown;
        LogReader::new(&formats).read("me", owner, &defaults(), text.as_bytes()).0.has_timed_line
    };
    assert!(has_timed_line("starting\n2026-12-25 09:00:00 listening"));
    assert!(!has_timed_line("starting\n09:00:00 listening"));
}

#[test]
fn every_wrapping_gives_the_same_moment() {
    const WON: &str = "[INFO]  nomad.raft: election won: term=7 tally=2";
    let lines = [
        format!("    2026-12-25T09:00:00.250Z {WON}"),
        format!("2026-12-25T04:00:00.250-0500 {WON}"),
        format!("2026-12-25T14:30:00.250+05:30 {WON}"),
        format!("2026/12/25 09:00:00.250000 {WON}"),
        format!("Dec 25 11:11:11 me nomad[7]:     2026-12-25T09:00:00.250Z {WON}"),
        format!("Dec 25 09:00:00.250000 me nomad[7]: {WON}"),
        format!("Fri 2026-12-25 09:00:00 UTC me nomad[7]: 2026-12-25T09:00:00.250Z {WON}"),
        format!("2026-12-25T10:00:01+0100 me nomad[7]: 2026/12/25 10:00:00.250 {WON}"),
        format!("\x1b[36mme  | \x1b[0m2026-12-25T09:00:01.000000000Z 2026-12-25T09:00:00.250Z {WON}"),
        format!("[pod/me/nomad] 2026-12-25T09:00:01.0Z stdout F 2026-12-25T09:00:00.250Z {WON}"),
        format!(r#"{{"log":"2026-12-25T09:00:00.250Z {WON}\n","stream":"stdout","time":"2026-12-25T09:00:01Z"}}"#),
        format!(r#"{{"__REALTIME_TIMESTAMP":"1798189200250000","_HOSTNAME":"me","SYSLOG_IDENTIFIER":"nomad","MESSAGE":"{WON}"}}"#),
        r#"{"@level":"info","@message":"election won","@module":"nomad.raft","@timestamp":"2026-12-25T09:00:00.250000Z","term":7}"#.to_owned(),
    ];
    let moment = "2026-12-25T09:00:00.25Z".parse::<Timestamp>().unwrap().as_nanosecond() as Nanos;
    for line in lines {
        assert_eq!(gist(&line), ["nomad me Won 7"], "{line}");
        assert_eq!(read(&line)[0].evidence.observations[0].time, moment, "{line}");
    }
}

#[test]
fn json_objects_read_as_their_text_would() {
    let log = r#"{"@message":"adding server","@module":"nomad","@timestamp":"2026-12-25T09:00:00Z","server":"far.global (Addr: 10.0.0.3:4647) (DC: dc1)"}
{"@message":"updating configuration","@module":"nomad.raft","@timestamp":"2026-12-25T09:00:01Z","command":1,"server-addr":"10.0.0.3:4647","server-id":"c","servers":[{"Suffrage":1,"ID":"c","Address":"10.0.0.3:4647"}]}
{"@message":"peer has newer term, stopping replication","@module":"nomad.raft","@timestamp":"2026-12-25T09:00:02Z","peer":{"Suffrage":1,"ID":"c","Address":"10.0.0.3:4647"}}"#;
    assert_eq!(
        gist(log),
        [
            "nomad me RegainedContact far",
            "nomad me AddedNonvoter far",
            "nomad me OutrankedByNonvoter far"
        ]
    );
}

#[test]
fn old_consul_and_vault_and_etcds_plain_logger_are_read() {
    let consul = "2019/05/01 10:00:00 [INFO] raft: Node at 10.0.0.1:8300 [Candidate] entering Candidate state in term 5
2019/05/01 10:00:00 [INFO] raft: Election won. Tally: 2
2019/05/01 10:00:00 [INFO] raft: Node at 10.0.0.1:8300 [Leader] entering Leader state";
    assert_eq!(gist(consul), ["consul me Won 5"]);
    let vault = r#"2026-12-25T09:00:00.000Z [INFO]  storage.raft: entering candidate state: node="Node at v1:8201 [Candidate]" term=4
2026-12-25T09:00:05.000Z [INFO]  storage.raft: entering candidate state: node="Node at v1:8201 [Candidate]" term=4"#;
    assert_eq!(gist(vault), ["vault me Campaigned 4", "vault me Canvassed 4"]);
    let etcd = "2026-12-25 10:06:57.735589 I | embed: name = e1
raft2026/12/25 10:07:00 INFO: ddd67b312462fd7b became leader at term 2
2026-12-25 10:07:06.599537 N | pkg/osutil: received terminated signal, shutting down...";
    assert_eq!(gist(etcd), ["etcd e1 Won 2", "etcd e1 Stopping"]);
}

#[test]
fn a_phrase_that_is_only_quoted_or_comes_from_another_program_is_ignored() {
    let log = r#"2026-12-25T09:00:00.000Z [ERROR] agent.server: request failed: key="election won" error="entering follower state"
Dec 25 09:00:01 me nginx[3]: shutting down server
Dec 25 09:00:01 me game[4]: election won"#;
    assert!(gist(log).is_empty(), "{:?}", gist(log));
}

#[test]
fn the_products_own_lines_count_only_where_rafts_are_missing() {
    let line =
        |second: u32, text: &str| format!("2026-12-25T09:00:0{second}.000Z [INFO]  nomad{text}\n");
    let (acquired, lost) =
        (line(2, ": cluster leadership acquired"), line(3, ": cluster leadership lost"));
    assert_eq!(gist(&(acquired.clone() + &lost)), ["nomad me Won", "nomad me Followed"]);
    assert_eq!(
        gist(&(line(1, ".raft: election won: term=2") + &acquired + &lost)),
        ["nomad me Won 2"]
    );
    assert_eq!(
        gist(&(acquired + &line(3, ": cluster leadership lost and gained leadership immediately"))),
        ["nomad me Won"]
    );
}

#[test]
fn a_hosts_clock_offset_is_taken_off_its_log() {
    let nodes = [("a", "10.0.0.1:4647"), ("b", "10.0.0.2:4647")];
    let nodes = nodes.map(|(name, address)| (name.to_owned(), address.to_owned()));
    let format = &built_in::find("nomad").unwrap().spec().logs;
    let mut reader = LogReader::for_cluster(&format, None, nodes);
    let log = "1970-01-01T00:00:09.000Z [ERROR] nomad.raft: peer has newer term, stopping \
               replication: peer=\"{Voter x 10.0.0.1:4647}\"";
    let owner = LogOwner::Node { node: NodeId::new(1).unwrap(), offset: 4_000_000_000 };
    reader.read("me", owner, &defaults(), log.as_bytes()).1.unwrap();
    let evidence = reader.finish(1_000_000_000).remove(0).evidence;
    let seen = evidence.observations[0];
    assert_eq!(
        (seen.time, evidence.name(seen.node), seen.fact, seen.peer),
        (4_000_000_000, "b", Fact::Outranked, evidence.find("a"))
    );
}

#[test]
fn a_kernels_and_systemds_lines_go_to_the_server_on_their_host() {
    // Syslog is two hours ahead of the servers' UTC, and has no year.
    let log = "\
Mar 11 11:00:00 a consul[7]: 2025-03-11T09:00:00.000Z [INFO]  agent.server.raft: election won
Mar 11 11:00:09 b consul[7]: 2025-03-11T09:00:09.000Z [INFO]  agent.server.raft: election won
Mar 11 11:00:05 a kernel: [71.5] Out of memory: Killed process 7 (consul) total-vm:9kB
Mar 11 11:00:06 a kernel: [72.5] Out of memory: Killed process 8 (consul-template) total-vm:9kB
Mar 11 11:00:20 b.example systemd[1]: consul.service: Main process exited, code=killed, status=9/KILL
Mar 11 11:00:30 b systemd[1]: nginx.service: Main process exited, code=killed, status=9/KILL
Mar 11 11:00:40 c systemd[1]: consul.service: Main process exited, code=killed, status=9/KILL";
    let SystemEvidence { evidence, notes, .. } = read(log).remove(0);
    let start = evidence.observations[0].time;
    let signal = |seen: &Observation| {
        let name = evidence.detail(seen)?.signal.as_deref()?;
        Some(format!("{} {name} {}", evidence.name(seen.node), (seen.time - start) / SECOND))
    };
    let signals: Vec<String> = evidence.observations.iter().filter_map(signal).collect();
    assert_eq!(signals, ["a out-of-memory 5", "b killed 20"]);
    assert!(notes[0].text.contains("on a host whose server's log was not found"));
}

#[test]
fn etcds_console_format_and_new_nomads_fields_are_read() {
    let etcd = "2026-12-25T09:00:00.000Z\tinfo\tembed/etcd.go:1\tstarting an etcd server\t\
                {\"name\": \"e1\"}\n\
                2026-12-25T09:00:01.000Z\tinfo\traft\t8e9e05c52164694d became leader at term 2";
    assert!(gist(etcd).contains(&"etcd e1 Won 2".to_owned()), "{:?}", gist(etcd));
    let nomad = "\
2026-12-25T09:00:00.000Z [INFO]  nomad: removing server: name=far.global addr=10.0.0.3:4647 dc=a
2026-12-25T09:00:01.000Z [INFO]  nomad: server event: type=member-join name=far.global addr=10.0.0.3:4647";
    assert_eq!(gist(nomad), ["nomad me LostContact far", "nomad me RegainedContact far"]);
}

#[test]
fn a_log_of_many_batches_is_counted_alike_in_either_direction() {
    const ELECTIONS: i64 = 6000;
    let mut lines = Vec::new();
    for term in 1..=ELECTIONS {
        let steps = [
            format!("election won: term={term}"),
            "entering leader state".to_owned(),
            "failed to contact quorum of nodes".to_owned(),
            "entering follower state".to_owned(),
        ];
        for (step, text) in (0..).zip(steps) {
            let time = Timestamp::from_millisecond(2000 * term + step).unwrap();
            lines.push(format!("{time:.3} [INFO]  nomad.raft: {text}"));
        }
    }
    for _ in ["oldest first", "newest first"] {
        let seen = read(&lines.join("\n")).remove(0).evidence.observations;
        let wins = seen.iter().filter(|seen| seen.fact == Fact::Won).count();
        let step_downs = seen.iter().filter(|seen| seen.stepped_down).count();
        assert_eq!([seen.len(), 2 * wins, 2 * step_downs], [2 * ELECTIONS as usize; 3]);
        lines.reverse();
    }
}

#[test]
fn rotations_share_a_family_and_hosts_do_not() {
    let rotations = [
        "a/etcd.log",
        "a/etcd.log.2.gz",
        "a/etcd.log-20261225",
        "a/etcd-1665619437.log",
        "a/etcd-2026-12-25T09-00-00.000.log.gz",
        "a/etcd.1",
    ];
    assert_eq!(rotations.map(file_name::family), ["a/etcd"; 6]);
    let hosts = ["etcd-1.log", "10.0.0.1.log", "10.0.0.1"];
    assert_eq!(hosts.map(file_name::family), ["etcd-1", "10.0.0.1", "10.0.0.1"]);
}

#[test]
fn a_win_with_no_timeout_and_no_pre_vote_is_a_hand_over() {
    let has_hand_over = |before_win: &str| {
        let lines = [
            ("b", "entering follower state"),
            ("a", "pre-vote successful, starting election: term=2"),
            ("a", "election won: term=2"),
            ("b", before_win),
            ("b", "entering candidate state: term=3"),
            ("b", "election won: term=3"),
        ];
        let write = |(step, (host, text)): (usize, (&str, &str))| {
            format!("{host}1 | 2026-12-25T09:00:00.{step}00Z [INFO]  nomad.raft: {text}\n")
        };
        let log: String = lines.into_iter().enumerate().map(write).collect();
        gist(&log).contains(&"nomad b1 Transferring a1".to_owned())
    };
    assert!(has_hand_over("something else"));
    assert!(!has_hand_over("heartbeat timeout reached, starting election"));
    assert!(!has_hand_over("pre-vote successful, starting election: term=3"));
}

/// The signals of a log in which a server wins, and then writes `line` under journald.
fn signals_after(win: &str, line: &str) -> Vec<String> {
    let log = format!("Dec 25 09:00:00 a server[7]: {win}\nDec 25 09:00:01 a {line}");
    let evidence = read(&log).remove(0).evidence;
    let describe = |seen: &Observation| {
        let name = evidence.detail(seen)?.signal.as_deref()?;
        let peer = seen.peer.map(|peer| format!(" {}", evidence.name(peer)));
        Some(format!("{name}{}", peer.unwrap_or_default()))
    };
    evidence.observations.iter().filter_map(describe).collect()
}

const ETCD_WIN: &str = "2026-12-25 09:00:00.000 I | raft: aaaa1111 became leader at term 2";
const CONSUL_WIN: &str = "2026-12-25T09:00:00.000Z [INFO]  agent.server.raft: election won";

/// Each row of `table` is the signal that a line gives, if any, a `|`, and the line.
fn assert_signals(win: &str, table: &str, wrap: impl Fn(&str) -> String) {
    for row in table.lines() {
        let (signal, line) = row.split_once('|').unwrap();
        assert_eq!(signals_after(win, &wrap(line.trim())).join(", "), signal.trim(), "{line}");
    }
}

#[test]
fn etcds_warnings_are_read_from_either_logger_and_with_no_level() {
    let json = r#"slow-read | "waiting for ReadIndex response took too long, retrying"
        stream-lost bbbb2222 | "lost TCP streaming connection with remote peer","local-member-id":"aaaa1111","remote-peer-id":"bbbb2222"
        send-buffer-full bbbb2222 | "dropped internal Raft message since sending buffer is full","remote-peer-id":"bbbb2222"
        handshake-failed | "rejected connection on peer endpoint","error":"remote error: tls: bad certificate"
        | "rejected connection","error":"EOF"
        clock-drift bbbb2222 | "prober found high clock drift","remote-peer-id":"bbbb2222"
        compacted | "finished scheduled compaction","took":"2.5s"
        | "finished scheduled compaction","took":"2.5ms"
        quota-exceeded | "alarm raised","alarm":"NOSPACE"
        peer-rejected | "server error","error":"the member has been permanently removed from the cluster"
        damaged-log | "tocommit(9) is out of range [lastIndex(0)]. Was the raft log corrupted, truncated, or lost?""#;
    for level in [r#""level":"warn","#, r#""severity":"WARNING","#, ""] {
        assert_signals(ETCD_WIN, json, |fields| {
            format!(r#"server[7]: {{{level}"ts":"2026-12-25T09:00:01.000Z","msg":{fields}}}"#)
        });
    }
    let plain = r#"slow-read | etcdserver: timed out waiting for read index response
        stream-lost bbbb2222 | rafthttp: lost the TCP streaming connection with peer bbbb2222 (stream Message reader)
        send-buffer-full bbbb2222 | rafthttp: dropped MsgProp to bbbb2222 since streamMsg's sending buffer is full
        handshake-failed | embed: rejected connection from "10.0.0.2:5" (error "tls: bad certificate", ServerName "")
        clock-drift bbbb2222 | rafthttp: the clock difference against peer bbbb2222 is too high [2s > 1s]"#;
    assert_signals(ETCD_WIN, plain, |line| {
        format!("server[7]: 2026-12-25 09:00:01.000 W | {line}")
    });
}

#[test]
fn the_warnings_of_gossip_and_of_hashicorps_raft_are_read() {
    let table = "gossip-failed | memberlist: Suspect web7 has failed, no acks received
        udp-failed | memberlist: Was able to connect to b over TCP but UDP probes failed
        address-conflict | memberlist: Conflicting address for b. Mine: 10.0.0.2:8301 Theirs: 10.0.0.9:8301
        handshake-failed | memberlist: Decrypt packet failed: No installed keys could decrypt
        vote-ignored 10.0.0.2 | raft: rejecting pre-vote request since we have a leader: from=10.0.0.2:8300
        peer-rejected | raft: rejecting vote request since node is not in configuration: from=10.0.0.2:8300
        lead-denied | raft: new leader elected, stepping down
        pre-vote-unsupported | raft: target does not support pre-vote RPC, treating as granted
        large-entry | rpc: Attempting to apply large raft entry: size_in_bytes=2000000
        damaged-log | raft.logstore.verifier: verification checksum FAILED: storage corruption
        | rpc: request failed: error=\"failed TLS handshake\"";
    assert_signals(CONSUL_WIN, table, |line| {
        format!("server[7]: 2026-12-25T09:00:01.000Z [WARN]  agent.server.{line}")
    });
}

#[test]
fn panics_watchdogs_and_liveness_probes_count_only_for_the_server() {
    let table = r#"crashed | server[7]: panic: runtime error: index out of range [3]
        crashed | server[7]: fatal error: concurrent map writes
        out-of-memory | server[7]: fatal error: runtime: out of memory
        | exporter[9]: panic: runtime error: index out of range [3]
        | server[7]: 2026-12-25T09:00:01.000Z [WARN]  agent: a check said panic: no
        failed-check | systemd[1]: consul.service: Watchdog timeout (limit 30s)!
        | systemd[1]: snapd.service: Watchdog timeout (limit 5min)!
        failed-check | kubelet[5]: I1225 09:00:01.000000 5 manager.go:1] "Message for Container of pod" containerMessage="Container consul failed liveness probe, will be restarted"
        | kubelet[5]: I1225 09:00:01.000000 5 manager.go:1] Container web failed liveness probe, will be restarted"#;
    assert_signals(CONSUL_WIN, table, str::to_owned);
}
