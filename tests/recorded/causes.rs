//! `timeline` names the cause, from lines in the wording of old and new servers.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::common::{WorkDir, fixtures, list};

/// Writes a log for each node, from lines that begin with the node's name and the second.
fn write_logs(workdir: &WorkDir, lines: &str) {
    for node in ["n1", "n2", "n3"] {
        let own = lines.lines().filter_map(|line| line.trim().strip_prefix(node));
        let stamped = own.map(|line| {
            let (second, message) = line.trim().split_once(' ').unwrap();
            let time = format!("2026-05-04T10:00:{second}Z");
            match message.strip_prefix('{') {
                Some(fields) => format!("{{\"level\":\"warn\",\"ts\":\"{time}\",{fields}\n"),
                None => format!("{time} {message}\n"),
            }
        });
        let log: String = stamped.collect();
        if !log.is_empty() {
            workdir.write(&format!("logs/{node}.log"), log);
        }
    }
}

fn timeline(lines: &str) -> Value {
    let workdir = WorkDir::new();
    write_logs(&workdir, lines);
    let timeline = workdir.run("timeline logs --json").json();
    assert_eq!(timeline["losses"], 1, "{timeline}");
    timeline
}

/// Each cause, as in `slow-disk shown`.
fn causes(timeline: &Value) -> Vec<String> {
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |cause: &Value| word(&cause["name"]) + " " + &word(&cause["confidence"]);
    list(&timeline["causes"]).iter().map(describe).collect()
}

/// In etcd, n2 replaces n1 in the 20th second. n1 logs `trouble`, and steps down at `noticed`.
fn etcd(trouble: &str, noticed: &str) -> String {
    let mut lines: Vec<String> = trouble.lines().map(|line| line.trim().to_owned()).collect();
    lines.extend([
        "n1 01.000 I | raft: aaaa1111 became leader at term 2".to_owned(),
        "n2 20.000 I | raft: bbbb2222 became leader at term 3".to_owned(),
        format!("n1 {noticed} I | raft: aaaa1111 became follower at term 3"),
    ]);
    lines.sort();
    lines.join("\n")
}

/// In Consul or Vault, n1 wins, logs `trouble`, and steps down in the 20th second.
fn hashicorp(logger: &str, trouble: &str) -> String {
    format!(
        "n1 01.000 [INFO]  {logger}: entering candidate state: term=2
         n1 01.001 [INFO]  {logger}: election won: tally=2
         {trouble}
         n1 20.010 [INFO]  {logger}: entering follower state: leader="
    )
}

fn consul(trouble: &str) -> Value {
    timeline(&hashicorp("agent.server.raft", trouble))
}

const SLOW_SYNC: &str = r#"n1 22.000 {"msg":"slow fdatasync","took":"3.5s"}"#;

#[test]
fn a_slow_sync_is_read_with_its_length_from_either_logger() {
    let plain = "n1 22.000 W | wal: sync duration of 3.5s, expected less than 1s";
    for line in [SLOW_SYNC, plain] {
        let timeline = timeline(&etcd(line, "20.002"));
        assert_eq!(causes(&timeline), ["slow-disk shown"]);
        let cause = timeline["causes"][0].as_object().unwrap();
        let mut fields: Vec<&String> = cause.keys().collect();
        fields.sort();
        assert_eq!(fields, ["confidence", "evidence", "name", "nodes", "remedies"]);
        assert_eq!(cause["nodes"], json!([timeline["tenures"][0]["node"]]));
        assert_eq!(timeline["diagnoses"][0]["suspect"]["name"], cause["nodes"][0]);
        assert!(timeline["warnings"].to_string().contains("took 3.5 s to sync, longer than"));
    }
}

#[test]
fn a_late_heartbeat_that_blames_the_disk_is_a_stall_unless_a_large_request_ran() {
    let heartbeats = [
        concat!(
            r#"{"msg":"leader failed to send out heartbeat on time; took too long, leader is "#,
            r#"overloaded likely from slow disk","exceeded-duration":"3.01s"}"#
        ),
        "W | etcdserver: failed to send out heartbeat on time (exceeded the 100ms timeout for 3s)",
        "W | etcdserver: failed to send out heartbeat on time (deadline exceeded for 3.01s)",
    ];
    let requests = [
        r#"{"msg":"apply request took too long","took":"4s","response":"SIZE"}"#,
        r#"W | etcdserver: request "key:\"/\"" with result "SIZE" took too long (4s) to execute"#,
    ];
    for (heartbeat, request) in heartbeats.iter().zip(requests.iter().cycle()) {
        let with_response = |response: &str| {
            let request = request.replace("SIZE", response);
            let trouble = format!("n1 21.999 {request}\nn1 22.000 {heartbeat}");
            causes(&timeline(&etcd(&trouble, "22.001")))
        };
        assert_eq!(with_response("range_response_count:1 size:44"), ["stalled likely"]);
        let large = with_response("range_response_count:52000 size:900000000");
        assert_eq!(large, ["overload likely", "stalled likely"]);
    }
}

#[test]
fn the_logged_timeout_decides_whether_a_delay_matters() {
    let with_timeout = |timeout: &str, trouble: &str| {
        let start = format!(
            r#"n1 00.000 {{"msg":"starting an etcd server","election-timeout":"{timeout}"}}"#
        );
        causes(&timeline(&etcd(&format!("{start}\n{trouble}"), "20.002")))
    };
    assert_eq!(with_timeout("1s", SLOW_SYNC), ["slow-disk shown"]);
    assert_eq!(with_timeout("10s", SLOW_SYNC), [""; 0]);
    let hiccup = "n1 20.001 W | etcdserver: failed to send out heartbeat on time (exceeded the \
                  10ms timeout for 130ms)";
    assert_eq!(with_timeout("100ms", hiccup)[0], "short-timeout likely");
    assert_eq!(with_timeout("1s", hiccup), [""; 0]);
}

#[test]
fn a_leases_warning_tells_a_cut_from_a_stall_by_coming_on_time() {
    let warned_after = |silence: &str| {
        let trouble = format!(
            "n1 20.000 [WARN]  agent.server.raft: failed to contact: server-id=n2 time={silence}
             n1 20.001 [WARN]  agent.server.raft: failed to contact quorum of nodes, stepping down"
        );
        causes(&consul(&trouble))
    };
    assert_eq!(warned_after("2.500412s")[0], "network likely");
    assert_eq!(warned_after("6.2871s"), ["stalled likely", "slow-disk likely"]);
}

#[test]
fn a_leaders_own_error_shows_a_full_disk_or_a_failed_setup_but_not_a_lost_lead() {
    let after_error = |error: &str| causes(&consul(&format!("n1 20.000 [ERROR] {error}")));
    let commit = "agent.server.raft: failed to commit logs: error=\"write raft.db:";
    assert_eq!(after_error(&format!("{commit} no space left on device\"")), ["disk-full shown"]);
    assert_eq!(after_error(&format!("{commit} input/output error\"")), [""; 0]);
    let setup = "agent.server: failed to establish leadership: error=";
    assert_eq!(after_error(&format!("{setup}\"no CA\"")), ["failed-setup shown"]);
    assert_eq!(after_error(&format!("{setup}\"leadership lost while committing log\"")), [""; 0]);
}

#[test]
fn a_loss_that_fits_no_cause_says_so_and_quotes_the_signals_before_it() {
    let timeline = consul("n1 20.000 [ERROR] agent.server.raft: failed to commit logs: error=EIO");
    let diagnosis = &timeline["diagnoses"][0];
    assert!(diagnosis["diagnosis"].as_str().unwrap().contains("No known cause"), "{diagnosis}");
    assert_eq!(diagnosis["evidence"][0]["text"], "n1 could not write its log.");
}

#[test]
fn a_server_that_starts_at_an_address_outside_its_configuration_is_the_cause() {
    let started_at = |address: &str| {
        let raft = "[INFO]  storage.raft:";
        let trouble = format!(
            "n2 10.000 {raft} initial configuration: \
                 servers=\"[{{Suffrage:Voter ID:b Address:10.0.0.2:8201}}]\"
             n2 10.001 {raft} entering follower state: follower=\"Node at {address} [Follower]\"
             n1 19.000 {raft} failed to heartbeat to: peer=10.0.0.2:8201 error=\"dial tcp: timeout\"
             n1 20.000 {raft} failed to contact quorum of nodes, stepping down"
        );
        causes(&timeline(&hashicorp("storage.raft", &trouble)))
    };
    assert_eq!(started_at("10.0.0.9:8201"), ["stale-address likely"]);
    for address in ["10.0.0.2:8201", "0.0.0.0:8201"] {
        assert!(!started_at(address).contains(&"stale-address likely".to_owned()), "{address}");
    }
}

#[test]
fn an_etcd_member_that_advertises_an_address_which_the_cluster_lacks_is_the_cause() {
    let is_stale = |advertised: &str, update: &str| {
        let lines = format!(
            r#"n1 01.000 I | raft: aaaa1111 became leader at term 2
               n2 10.000 {{"msg":"starting an etcd server","initial-advertise-peer-urls":["http://{advertised}"]}}
               n2 10.001 {{"msg":"recovered/added member from store","recovered-remote-peer-id":"bbbb2222","recovered-remote-peer-urls":["http://10.0.0.2:2380"]}}
               {update}
               n2 12.000 I | raft: bbbb2222 became pre-candidate at term 2
               n1 19.000 {{"msg":"prober detected unhealthy status","remote-peer-id":"bbbb2222","error":"dial tcp 10.0.0.2:2380: i/o timeout"}}
               n1 20.000 W | raft: aaaa1111 stepped down to follower since quorum is not active
               n1 20.001 I | raft: aaaa1111 became follower at term 2"#
        );
        causes(&timeline(&lines)).contains(&"stale-address likely".to_owned())
    };
    assert!(is_stale("10.0.0.9:2380", ""));
    assert!(!is_stale("10.0.0.2:2380", ""));
    assert!(!is_stale("localhost:2380", ""));
    let update = r#"n2 10.002 {"msg":"updated member","updated-remote-peer-id":"bbbb2222","updated-remote-peer-urls":["http://10.0.0.9:2380"]}"#;
    assert!(!is_stale("10.0.0.9:2380", update));
}

#[test]
fn a_stop_after_a_failed_liveness_probe_is_not_planned() {
    let workdir = WorkDir::new();
    let stop = "n1 19.000 N | pkg/osutil: received terminated signal, shutting down...";
    write_logs(&workdir, &etcd(stop, "19.500"));
    assert_eq!(causes(&workdir.run("timeline logs --json").json()), [""; 0]);
    workdir.write(
        "logs/journal.txt",
        "2026-05-04T10:00:18+0000 n1 kubelet[5]: Container etcd failed liveness probe, will be \
         restarted\n",
    );
    let timeline = workdir.run("timeline logs --json").json();
    assert_eq!(causes(&timeline), ["restarts shown"]);
    assert_eq!(timeline["needless_losses"], 1);
    assert!(timeline["warnings"].to_string().contains("ended for failing a health check"));
}

#[test]
fn snapshots_that_keep_failing_are_a_loop_unless_the_peer_cannot_be_dialled() {
    let failing_with = |error: &str| {
        let raft = "[ERROR] agent.server.raft:";
        let peer = "peer=\"{Voter c 10.0.0.3:8300}\"";
        let trouble = format!(
            "n1 10.000 {raft} failed to send snapshot to: {peer} error=\"{error}\"
             n1 19.000 {raft} failed to send snapshot to: {peer} error=\"{error}\"
             n1 20.000 {raft} peer has newer term, stopping replication: {peer}"
        );
        causes(&consul(&trouble))
    };
    assert_eq!(failing_with("write: broken pipe"), ["snapshot-loop likely"]);
    assert_eq!(failing_with("dial tcp 10.0.0.3:8300: i/o timeout"), [""; 0]);
}

#[test]
fn vault_that_loses_its_lock_while_the_store_fails_blames_the_store() {
    let timeline = timeline(
        "n1 01.000 [INFO]  core: acquired lock, enabling active operation
         n1 20.000 [WARN]  core: leadership lost, stopping active operation
         n1 21.000 [ERROR] core: failed to acquire lock: error=\"500 (No cluster leader)\"",
    );
    assert_eq!(causes(&timeline), ["lock-store likely"]);
}

#[test]
fn a_planned_restart_is_diagnosed_with_no_cause_and_a_crash_with_one() {
    // etcd says that it is a follower before it says that it has started.
    let start = "n1 25.002 I | raft: newRaft aaaa1111 [peers: [], term: 2]";
    let stop = "n1 19.000 N | pkg/osutil: received terminated signal, shutting down...";
    assert_eq!(causes(&timeline(&etcd(start, "25.001"))), ["restarts likely"]);
    let planned = timeline(&etcd(&format!("{stop}\n{start}"), "25.001"));
    assert_eq!(causes(&planned), [""; 0]);
    assert_eq!(planned["diagnoses"][0]["loss"], "forced");
}

#[test]
fn pre_vote_is_not_advised_where_the_log_shows_it() {
    let remedies = |more: &str| {
        let lines = format!(
            "n1 01.000 I | raft: aaaa1111 became leader at term 2
             n3 15.000 I | raft: cccc3333 became candidate at term 5
             n1 20.000 I | raft: aaaa1111 [term: 2] received a MsgAppResp message with higher \
                 term from cccc3333 [term: 5]
             n1 20.001 I | raft: aaaa1111 became follower at term 5
             {more}"
        );
        timeline(&lines)["diagnoses"][0]["remedies"].to_string()
    };
    assert!(remedies("").contains("pre-vote"));
    let canvass = "n1 21.000 I | raft: aaaa1111 became pre-candidate at term 5";
    assert!(!remedies(canvass).contains("pre-vote"));
}

#[test]
fn the_recorded_storm_is_laid_to_the_network_of_the_node_that_was_cut_off() {
    let logs = fixtures().join("logs/storm");
    let timeline = WorkDir::new().run(&format!("timeline {} --json", logs.display())).json();
    assert_eq!(timeline["causes"][0]["name"], "network");
    assert_eq!(timeline["causes"][0]["nodes"], json!(["n2"]));
}

#[test]
fn the_page_draws_signals_under_the_losses_and_a_click_gives_the_line() {
    let workdir = WorkDir::new();
    let hostile = SLOW_SYNC.replace('}', r#","path":"</script><b id=injected>"}"#);
    write_logs(&workdir, &etcd(&hostile, "20.002"));
    workdir.run("timeline logs --html page.html").exits(0);
    let browser = Browser::new(&workdir, true);
    browser.open(&workdir, "page.html");
    assert!(browser.text("h1").contains("took 3.5 s to sync"));
    assert!(browser.text(".row .label b").starts_with("Losses\nSlow syncs\n"));
    assert_eq!(browser.text(".moment"), "");

    browser.click(".track .mark.signal");
    let picked = browser.text(".logs .next");
    assert!(picked.starts_with("10:00:22.000") && picked.contains("slow fdatasync"), "{picked}");
    assert!(picked.contains("<b id=injected>"));
    assert_eq!(browser.ask("document.getElementById('injected')"), Value::Null);
}
