use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::*;
use crate::ids::NodeId;
use crate::leadership::{Fact, Magnitude, Observation};
use crate::systems::built_in;
use crate::time::{MILLISECOND, Nanos};

fn defaults() -> TimeDefaults {
    TimeDefaults { zone: TimeZone::UTC, now: "2027-01-02T00:00:00Z".parse().unwrap() }
}

fn built_in_formats() -> Vec<&'static LogFormat> {
    let formats = built_in::all().iter().map(|system| &system.spec().logs);
    formats.filter(|format| format.knows_wins()).collect()
}

fn read_as(formats: &[&LogFormat], text: &str) -> Vec<SystemEvidence> {
    let mut reader = LogReader::new(formats);
    let owner = LogOwner::Unknown { family: "f", label: "me" };
    reader.read("f", owner, &defaults(), text.as_bytes()).1.unwrap();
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
        let owner = LogOwner::Unknown { family: "f", label: "me" };
        LogReader::new(&formats).read("f", owner, &defaults(), text.as_bytes()).0.has_timed_line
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
    reader.read("f", owner, &defaults(), log.as_bytes()).1.unwrap();
    let evidence = reader.finish(1_000_000_000).remove(0).evidence;
    let seen = evidence.observations[0];
    assert_eq!(
        (seen.time, evidence.name(seen.node), seen.fact, seen.peer),
        (4_000_000_000, "b", Fact::Outranked, evidence.find("a"))
    );
}
