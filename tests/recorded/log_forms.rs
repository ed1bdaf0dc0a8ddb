//! The logs of real servers, as collectors wrap them, exports order them, and people pack them.

use std::io::{Cursor, Write};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::common::{WorkDir, fixtures, list};

const NODES: [&str; 3] = ["n1", "n2", "n3"];

/// One line of a server. A line with no time of its own has that of the next.
#[derive(Clone)]
struct Line {
    host: &'static str,
    time: Timestamp,
    text: String,
}

type Wrap = fn(&Line) -> String;
type Export = fn(&[Line]) -> String;

fn own_time(text: &str) -> Option<(&str, Timestamp)> {
    let start = text.find("2026-")?;
    let written = &text[start..=start + text[start..].find('Z')?];
    Some((written, written.parse().ok()?))
}

/// The lines of all nodes, in order of time.
fn cluster(path_of: impl Fn(&str) -> String) -> Vec<Line> {
    let mut lines = Vec::new();
    for host in NODES {
        let log = std::fs::read_to_string(fixtures().join(path_of(host))).unwrap();
        let texts: Vec<&str> = log.lines().collect();
        let time_of = |text: &&str| Some(own_time(text)?.1);
        for (index, text) in texts.iter().enumerate() {
            let next = texts[index..].iter().find_map(time_of);
            let time = next.or_else(|| texts.iter().rev().find_map(time_of)).unwrap();
            lines.push(Line { host, time, text: (*text).to_owned() });
        }
    }
    lines.sort_by_key(|line| line.time);
    lines
}

fn storm() -> Vec<Line> {
    cluster(|node| format!("logs/storm/{node}.log"))
}

fn etcd() -> Vec<Line> {
    cluster(|node| format!("bundle-format-1/nodes/{node}/server.log"))
}

fn joined<'a>(lines: impl IntoIterator<Item = &'a Line>, wrap: impl Fn(&Line) -> String) -> String {
    lines.into_iter().map(|line| wrap(line) + "\n").collect()
}

fn log_of(lines: &[Line], node: &str) -> String {
    joined(lines.iter().filter(|line| line.host == node), |line| line.text.clone())
}

fn folder_of(lines: &[Line]) -> WorkDir {
    let workdir = WorkDir::new();
    NODES.iter().for_each(|node| workdir.write(&format!("logs/{node}.log"), log_of(lines, node)));
    workdir
}

fn timeline_of(workdir: &WorkDir) -> Value {
    workdir.run("timeline logs --json").json()
}

fn timeline_of_file(content: impl AsRef<[u8]>) -> Value {
    let workdir = WorkDir::new();
    workdir.write("logs", content);
    timeline_of(&workdir)
}

/// What must not depend on the form of the logs.
fn essence(timeline: &Value) -> Value {
    let flaps: Vec<Value> = list(&timeline["flaps"])
        .iter()
        .map(|flap| json!([flap["losses"], flap["suspect"], flap["pattern"], flap["diagnosis"]]))
        .collect();
    let same = ["verdict", "warnings", "origin", "nodes", "tenures", "voter_changes"];
    json!([same.map(|key| &timeline[key]), flaps])
}

fn syslog_time(line: &Line) -> String {
    line.time.strftime("%b %e %H:%M:%S").to_string()
}

fn csv_cell(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

const WRAPPINGS: [(&str, Wrap); 19] = [
    ("journal, full", |line| {
        let time = line.time.strftime("%a %F %T");
        format!("{time} CET {} server.service[7]: {}", line.host, line.text)
    }),
    ("journal, unix", |line| {
        format!("{}.000001 {} server[7]: {}", line.time.as_second(), line.host, line.text)
    }),
    ("RFC 5424", |line| {
        format!("<30>1 {} {} srv 81 - [meta id=\"7\"] {}", line.time, line.host, line.text)
    }),
    ("grep -n", |line| format!("logs/{}.log.{}:17:{}", line.host, line.text.len() % 2, line.text)),
    ("grep of syslog", |line| {
        format!("/var/log/syslog.1:{} {} srv[8]: {}", syslog_time(line), line.host, line.text)
    }),
    ("pdsh", |line| format!("{}: {}", line.host, line.text)),
    ("kubectl", |line| format!("[pod/{}/server] {} {}", line.host, line.time, line.text)),
    ("stern", |line| format!("prod \x1b[32m{}\x1b[0m server {}", line.host, line.text)),
    ("aws logs tail", |line| format!("{} ecs/server/{} {}", line.time, line.host, line.text)),
    ("logcli", |line| {
        format!("{} {{host=\"{}\", job=\"a b\"}} {}", line.time, line.host, line.text)
    }),
    ("Markdown", |line| format!("> {} `{}`", line.host, line.text)),
    ("CSV with no header", |line| format!("{},{},{}", line.time, line.host, csv_cell(&line.text))),
    ("key=value", |line| format!("time={} host={} msg={}", line.time, line.host, json!(line.text))),
    ("journal as JSON", |line| {
        let time = line.time.as_microsecond().to_string();
        json!({"_HOSTNAME": line.host, "__REALTIME_TIMESTAMP": time, "MESSAGE": line.text})
            .to_string()
    }),
    ("CRI within JSON", |line| {
        let log = format!("{} stderr F {}\n", line.time, line.text);
        json!({"log": log, "kubernetes": {"host": "worker", "pod_name": line.host}}).to_string()
    }),
    ("Elasticsearch", |line| {
        let source = json!({"host": {"name": line.host}, "message": line.text});
        json!({"_id": line.time.as_nanosecond().to_string(), "_source": source}).to_string()
    }),
    ("Splunk", |line| json!({"result": {"_raw": line.text, "host": line.host}}).to_string()),
    ("a collector's level", |line| format!("{} INFO {} {}", line.time, line.host, line.text)),
    ("fluentd", |line| {
        format!("{}\tdocker\t{}", line.time, json!({"log": line.text, "hostname": line.host}))
    }),
];

const EXPORTS: [(&str, Export); 9] = [
    ("CSV whose rows end in a carriage return", |lines| {
        let row = |line: &Line| format!("{},{}\r", line.host, csv_cell(&line.text));
        format!("host,message\r{}", lines.iter().map(row).collect::<String>())
    }),
    ("CSV with padded cells", |lines| {
        let row =
            |line: &Line| format!("{:8},{}", line.host, csv_cell(&format!("{}  ", line.text)));
        format!("host    , message \n{}", joined(lines, row))
    }),
    ("Datadog", |lines| {
        let row = |line: &Line| format!("{};{};{}", line.time, line.host, csv_cell(&line.text));
        format!("sep=;\r\nDate;Host;Content\r\n{}", joined(lines.iter().rev(), row))
    }),
    ("CloudWatch Logs Insights", |lines| {
        let row = |line: &Line| {
            json!([
                {"field": "@logStream", "value": line.host},
                {"field": "@message", "value": line.text},
            ])
        };
        format!("{:#}", json!({"results": lines.iter().rev().map(row).collect::<Vec<_>>()}))
    }),
    ("Loki", |lines| {
        let stream = |node: &str| {
            let pair = |line: &Line| json!([line.time.as_nanosecond().to_string(), line.text]);
            let of_node = lines.iter().rev().filter(|line| line.host == node);
            json!({"stream": {"instance": node}, "values": of_node.map(pair).collect::<Vec<_>>()})
        };
        json!({"status": "success", "data": {"result": NODES.map(stream)}}).to_string()
    }),
    ("pretty JSON", |lines| {
        joined(lines, |line| format!("{:#}", json!({"MESSAGE": line.text, "_HOSTNAME": line.host})))
    }),
    ("journal export", |lines| {
        joined(lines, |line| {
            format!("__CURSOR=s=1\nMESSAGE={}\n_HOSTNAME={}\n", line.text, line.host)
        })
    }),
    ("every line twice, and all again", |lines| {
        joined(lines, |line| format!("{0} | {1}\n{0} | {1}", line.host, line.text)).repeat(2)
    }),
    ("carriage returns", |lines| {
        joined(lines, |line| format!("{} | {}", line.host, line.text)).replace('\n', "\r")
    }),
];

#[test]
fn no_wrapping_or_export_changes_the_timeline() {
    let mut differing = Vec::new();
    for lines in [storm(), etcd()] {
        let expected = essence(&timeline_of(&folder_of(&lines)));
        let wrapped = WRAPPINGS.map(|(name, wrap)| (name, joined(&lines, wrap)));
        let exported = EXPORTS.map(|(name, export)| (name, export(&lines)));
        for (name, content) in wrapped.into_iter().chain(exported) {
            let workdir = WorkDir::new();
            workdir.write("logs", content);
            let output = workdir.run("timeline logs --json");
            let found = serde_json::from_str(&output.stdout).ok().map(|found| essence(&found));
            if found.as_ref() != Some(&expected) {
                differing.push(format!("{name}: {}", found.unwrap_or(output.stderr.into())));
            }
        }
        assert!(differing.is_empty(), "expected {expected}, but\n{}", differing.join("\n"));
    }
}

#[test]
fn lines_in_no_order_give_the_same_tenures() {
    let mut lines = storm();
    let expected = timeline_of(&folder_of(&lines));
    fastrand::Rng::with_seed(7).shuffle(&mut lines);
    let found = timeline_of_file(joined(&lines, |line| format!("{} {}", line.host, line.text)));
    assert_eq!(found["tenures"], expected["tenures"]);
}

#[test]
fn logs_merged_with_no_host_are_counted_and_the_guess_is_told() {
    let bare: Wrap = |line| line.text.clone();
    let behind_ids: Wrap = |line| format!("event-{:x} {}", fastrand::u64(..), line.text);
    for (lines, wrap) in [(storm(), bare), (etcd(), bare), (storm(), behind_ids)] {
        let expected = timeline_of(&folder_of(&lines));
        let merged = timeline_of_file(joined(&lines, wrap));
        for key in ["elections", "losses", "time_without_leader"] {
            assert_eq!(merged[key], expected[key], "{key}");
        }
        assert!(merged["warnings"].to_string().contains("lines are mixed in logs"), "{merged}");
    }
}

#[test]
fn a_garbled_name_in_the_news_of_an_election_adds_no_leader() {
    let lines = storm();
    let expected = timeline_of(&folder_of(&lines));
    let is_news = |index: &usize| lines[*index].text.contains("New leader elected");
    let news: Vec<usize> = (0..lines.len()).filter(is_news).collect();
    assert!(news.len() >= NODES.len());
    for index in news {
        let mut garbled = lines.clone();
        garbled[index].text += "x";
        let found = timeline_of(&folder_of(&garbled));
        for key in ["nodes", "tenures"] {
            assert_eq!(found[key], expected[key], "{}", garbled[index].text);
        }
    }
}

#[test]
fn a_leader_that_one_line_names_counts_where_no_other_election_explains_it() {
    let log = "\
2026-12-25T09:00:00.000Z [INFO]  agent.server.raft: election won: term=2
2026-12-25T09:00:01.000Z [INFO]  agent.server.raft: entering follower state
2026-12-25T09:00:02.000Z [INFO]  agent.server: New leader elected: payload=far
";
    assert_eq!(timeline_of_file(log)["tenures"][1]["node"], "far");
}

#[test]
fn a_server_that_never_names_itself_is_known_by_its_file_or_by_the_news_of_its_win() {
    let line = |time: &str, text: &str| format!("[7] 2026/12/25 09:00:{time} [INF] {text}\n");
    let won = "Self is new JetStream cluster metadata leader";
    let heard = |name: &str| format!("JetStream cluster new metadata leader: {name}/main");
    for (first, second) in [("east", "west"), ("1", "2")] {
        let workdir = WorkDir::new();
        let east = line("00.000000", won) + &line("30.000900", &heard("west"));
        let west = line("00.000900", &heard("east")) + &line("30.000000", won);
        workdir.write(&format!("logs/{first}.log"), east);
        workdir.write(&format!("logs/{second}.log"), west);
        let timeline = workdir.run("timeline logs --json").json();
        let leaders = list(&timeline["tenures"]).iter().map(|tenure| &tenure["node"]);
        assert_eq!(Vec::from_iter(leaders), ["east", "west"]);
    }
}

#[test]
fn a_programs_name_with_its_process_id_is_no_host() {
    let workdir = WorkDir::new();
    for (node, second, term) in [("n1", 10, 2), ("n2", 40, 3)] {
        let start = format!("LIBDQLITE[000197] 2026-12-25T09:00:{second}.000000000 000231 DEBUG");
        let line = format!("{start}   convertToLeader become leader for term {term}\n");
        workdir.write(&format!("logs/{node}.log"), line);
    }
    let timeline = workdir.run("timeline logs --json").json();
    let leaders = list(&timeline["tenures"]).iter().map(|tenure| &tenure["node"]);
    assert_eq!(Vec::from_iter(leaders), ["n1", "n2"]);
}

fn with_clock_off(mut lines: Vec<Line>, node: &str, seconds: i64) -> Vec<Line> {
    for line in lines.iter_mut().filter(|line| line.host == node) {
        if let Some((written, time)) = own_time(&line.text) {
            let moved = time + SignedDuration::from_secs(seconds);
            line.text = line.text.replacen(written, &format!("{moved:.6}"), 1);
        }
    }
    lines
}

#[test]
fn a_clock_that_is_off_is_found_and_corrected() {
    let winners = |timeline: &Value| -> Vec<Value> {
        list(&timeline["tenures"]).iter().map(|won| json!([won["node"], won["term"]])).collect()
    };
    for lines in [storm(), etcd()] {
        let expected = timeline_of(&folder_of(&lines));
        assert!(!expected["warnings"].to_string().contains("clock"));
        let leader = expected["tenures"][0]["node"].as_str().unwrap();
        for (seconds, words) in [(-47, " s behind"), (3600, " ahead of")] {
            let found = timeline_of(&folder_of(&with_clock_off(lines.clone(), leader, seconds)));
            let warnings = found["warnings"].to_string();
            assert!(warnings.contains(&format!("The clock of {leader} was about")), "{found}");
            assert!(warnings.contains(words), "{warnings}");
            assert_eq!(winners(&found), winners(&expected));
            assert_eq!(found["verdict"], expected["verdict"]);
        }
    }
}

#[test]
fn terms_that_no_constant_skew_explains_give_no_pass() {
    let win = |time: &str, term: u32| {
        format!("2026-12-25T09:{time}.000Z [INFO]  nomad.raft: election won: term={term}\n")
    };
    let workdir = WorkDir::new();
    workdir.write("logs/n1.log", win("00:00", 2) + &win("06:00", 4));
    workdir.write("logs/n2.log", win("03:00", 3));
    workdir.run("timeline logs").exits(0);
    workdir.write("logs/n2.log", win("07:00", 3) + &win("08:00", 1));
    workdir.run("timeline logs").exits(2).says("contradict the order of the terms");
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn archives_are_opened_within_each_other_up_to_the_limit() {
    let lines = storm();
    let mut tar = tar::Builder::new(Vec::new());
    for node in NODES {
        let log = gzipped(log_of(&lines, node).as_bytes());
        let mut header = tar::Header::new_gnu();
        header.set_size(log.len() as u64);
        tar.append_data(&mut header, format!("{node}/consul.log.1.gz"), &log[..]).unwrap();
    }
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("bundle.tgz", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&gzipped(&tar.into_inner().unwrap())).unwrap();
    let workdir = WorkDir::new();
    workdir.write("logs", zip.finish().unwrap().into_inner());

    let found = timeline_of(&workdir);
    assert_eq!(essence(&found), essence(&timeline_of(&folder_of(&lines))));
    assert!(found["flaps"].to_string().contains("logs/bundle.tgz/n3/consul.log.1.gz"));
    workdir.run("timeline logs --unpack-limit 1kB").exits(254).says("unpacks to more than 1");
}

#[test]
fn a_refusal_gives_its_real_reason() {
    let workdir = WorkDir::new();
    let no_mark: Vec<u8> =
        log_of(&storm(), "n1").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], &str); 4] = [
        (b"[INFO]  agent.server.raft: election won: term=2\n", "with no date and time"),
        (b"LPKSHHRH\0\0\0\0", "is a binary journal, which is not read. Export it"),
        (b"7z\xbc\xaf\x27\x1c\0\x04", "is a 7-Zip archive"),
        (&no_mark, "UTF-16 with no byte order mark"),
    ];
    for (content, reason) in cases {
        workdir.write("a.log", content);
        workdir.run("timeline a.log").exits(254).says(reason);
    }
}

#[test]
fn what_may_hide_an_election_gives_no_pass() {
    let lines = etcd();
    folder_of(&lines).run("timeline logs").exits(0);

    let workdir = folder_of(&lines);
    std::os::unix::fs::symlink("gone", workdir.path("logs/n1.log.1")).unwrap();
    workdir.run("timeline logs").exits(2).says("n1.log.1 is a link to a file that is missing");

    let win = &lines.iter().find(|line| line.text.contains("became leader")).unwrap().text;
    let workdir = folder_of(&lines);
    workdir.edit("logs/n1.log", |log| log + &win[..win.len() - 2]);
    workdir.run("timeline logs").exits(2).says("1 line about a change of leader that could not");

    let run_together = log_of(&storm(), "n3").replace('\n', " ");
    let workdir = WorkDir::new();
    workdir.write("logs", run_together);
    workdir.run("timeline logs").says("has run together with others");
}
