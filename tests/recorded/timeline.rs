use std::io::Write;

use serde_json::{Value, json};

use crate::common::{CommandOutput, WorkDir, fixtures, list};

const NODES: [&str; 3] = ["n1", "n2", "n3"];

fn storm(node: &str) -> String {
    std::fs::read_to_string(fixtures().join(format!("logs/storm/{node}.log"))).unwrap()
}

fn etcd(node: &str) -> String {
    std::fs::read_to_string(fixtures().join(format!("bundle-format-1/nodes/{node}/server.log")))
        .unwrap()
}

/// What must not depend on how the logs were collected.
fn essence(timeline: &Value) -> Value {
    let flaps: Vec<Value> = list(&timeline["flaps"])
        .iter()
        .map(|flap| json!([flap["losses"], flap["suspect"], flap["pattern"]]))
        .collect();
    json!([timeline["origin"], timeline["tenures"], timeline["voter_changes"], flaps])
}

fn of_storm_as(change: impl Fn(&str, String) -> Vec<u8>) -> Value {
    let workdir = WorkDir::new();
    NODES
        .iter()
        .for_each(|node| workdir.write(&format!("logs/{node}.log"), change(node, storm(node))));
    workdir.run("timeline logs --json").exits(1).json()
}

fn clean() -> Value {
    of_storm_as(|_, log| log.into())
}

fn each_line(log: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
    log.lines().map(|line| change(line) + "\n").collect::<String>().into()
}

#[test]
fn a_storm_is_counted_and_explained() {
    let (timeline, won) = (clean(), NODES.map(storm).concat().matches("election won").count());
    assert_eq!(
        [&timeline["elections"], &timeline["losses"], &timeline["needless_losses"]],
        [won; 3]
    );
    let [flap] = &list(&timeline["flaps"])[..] else { panic!("{timeline}") };
    assert_eq!(
        (&flap["suspect"], &flap["pattern"]),
        (&json!({"name": "n2", "address": "198.18.77.2"}), &json!("non-voter-loop"))
    );
    assert!(
        flap["diagnosis"].as_str().unwrap().contains("Consul 1.7.3 does not have the known bug")
    );
    let changes: Vec<&Value> =
        list(&timeline["voter_changes"]).iter().map(|change| &change["status"]).collect();
    assert_eq!(changes, ["removed", "non-voter"]);
}

#[test]
fn windows_files_gzip_and_prefixes_change_nothing() {
    let expected = essence(&clean());
    let gzip = |_: &str, log: String| {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(log.as_bytes()).unwrap();
        packed.finish().unwrap()
    };
    let utf16 = |_: &str, log: String| {
        format!("\u{feff}{}", log.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let journald = |node: &str, log: String| {
        each_line(&log, |line| format!("Dec 25 10:36:00 host-{node} consul[81]: {line}"))
    };
    let compose =
        |node: &str, log: String| each_line(&log, |line| format!("consul-{node}  | {line}"));
    let zoned = |node: &str, log: String| {
        if node == "n1" {
            log.replace("T10:", "T05:").replace("Z [", "-0500 [").into()
        } else {
            log.into()
        }
    };
    for change in [&gzip as &dyn Fn(&str, String) -> Vec<u8>, &utf16, &journald, &compose, &zoned] {
        assert_eq!(essence(&of_storm_as(change)), expected);
    }
}

#[test]
fn lines_wrapped_at_any_column_or_between_words_are_mended() {
    let expected = essence(&clean());
    for width in [60, 72, 80, 99, 120, 132, 211] {
        let at_column = |line: &str| {
            line.as_bytes()
                .chunks(width)
                .map(|piece| String::from_utf8_lossy(piece).trim_end().to_owned())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let at_words = |line: &str| {
            line.split(' ').fold(String::new(), |text, word| {
                let filled = text.len() - text.rfind('\n').map_or(0, |at| at + 1);
                format!("{text}{}{word}", if filled + word.len() >= width { '\n' } else { ' ' })
            })
        };
        assert_eq!(
            essence(&of_storm_as(|_, log| each_line(&log, at_column))),
            expected,
            "at column {width}"
        );
        assert_eq!(
            essence(&of_storm_as(|_, log| each_line(&log, at_words))),
            expected,
            "between words at {width}"
        );
    }
}

#[test]
fn logs_joined_on_standard_input_or_given_twice_or_rotated_change_nothing() {
    let (workdir, expected) = (WorkDir::new(), essence(&clean()));
    workdir.write("all", NODES.map(storm).concat());
    let piped = workdir
        .command("timeline - --json")
        .stdin(std::fs::File::open(workdir.path("all")).unwrap())
        .output()
        .unwrap();
    assert_eq!(essence(&CommandOutput::from(piped).exits(1).json()), expected);
    workdir.write("again", storm("n3"));
    assert_eq!(essence(&workdir.run("timeline all again --json").exits(1).json()), expected);

    for node in NODES {
        let log = storm(node);
        let (older, newer) = log.split_at(log[..log.len() / 2].rfind('\n').unwrap() + 1);
        workdir.write(&format!("r/{node}/consul.log.1"), older);
        workdir.write(&format!("r/{node}/consul.log"), newer);
    }
    assert_eq!(essence(&workdir.run("timeline r --json").exits(1).json()), expected);
}

#[test]
fn systems_in_one_journal_are_kept_apart() {
    let workdir = WorkDir::new();
    let tagged = |node: &str, unit: &str, log: String| {
        each_line(&log, |line| format!("Dec 25 10:36:00 {node} {unit}[9]: {line}"))
    };
    let nomad = |node: &str| {
        storm(node)
            .replace("agent.server", "nomad")
            .replace("Consul", "Nomad")
            .replace(":8300", ":4647")
    };
    let journal = NODES.map(|node| {
        [
            tagged(node, "etcd", etcd(node)),
            tagged(node, "consul", storm(node)),
            tagged(node, "nomad", nomad(node)),
        ]
        .concat()
    });
    workdir.write("journal", journal.concat());
    let systems = &workdir.run("timeline journal --json").exits(1).json()["systems"];
    assert_eq!(
        [&systems["consul"]["elections"], &systems["nomad"]["elections"]],
        [&clean()["elections"]; 2]
    );
    assert_eq!(
        (&systems["etcd"]["verdict"], &systems["etcd"]["elections"]),
        (&json!("pass"), &json!(2))
    );
}

#[test]
fn one_nodes_log_tells_of_the_leaders_that_it_followed() {
    let workdir = WorkDir::new();
    for node in NODES {
        workdir.write("one.log", etcd(node));
        let timeline = workdir.run("timeline one.log --json").exits(0).json();
        assert_eq!([&timeline["elections"], &timeline["needless_losses"]], [2, 1], "{node}");
    }
}

#[test]
fn a_file_with_no_known_line_is_an_error_and_one_with_no_leader_is_unknown() {
    let workdir = WorkDir::new();
    workdir.write("other.log", "2026-12-25T09:00:00Z [INFO] nothing to see\n");
    workdir.write("binary", [0xff_u8, 0, 0x80].repeat(100_000));
    workdir.write("etcd.log", etcd("n1"));
    for logs in ["other.log", "binary", "etcd.log other.log"] {
        workdir
            .run(&format!("timeline {logs}"))
            .exits(254)
            .says("has no line about Raft that keelhaul knows");
    }
    workdir.run("timeline nowhere.log").exits(254).says("cannot read nowhere.log");
    workdir.write(
        "lone.log",
        storm("n2")
            .lines()
            .filter(|line| line.contains("candidate"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    workdir.run("timeline lone.log").exits(2).says("No leader was seen");
}

#[test]
fn a_time_with_no_zone_is_read_in_the_zone_given() {
    let workdir = WorkDir::new();
    workdir
        .write("a.log", "raft2026/07/01 12:00:00 INFO: ddd67b312462fd7b became leader at term 2\n");
    assert_eq!(
        workdir.run("timeline a.log --json").says("were read as UTC").json()["origin"],
        "2026-07-01T12:00:00Z"
    );
    assert_eq!(
        workdir.run("timeline a.log --json --timezone -04:00").json()["origin"],
        "2026-07-01T16:00:00Z"
    );
}

#[test]
fn names_stay_text_in_the_page_and_the_csv() {
    let workdir = WorkDir::new();
    workdir.write(
        "all",
        NODES.map(storm).concat().replace("n3", "=<marquee>").replace("[ERROR]", "[ERROR]<blink>"),
    );
    workdir.run("timeline all --html page.html --csv out.csv").exits(1);
    let page = workdir.browse("page.html");
    assert!(page.contains("<b>=&lt;marquee&gt;</b>") && page.contains("[ERROR]&lt;blink&gt;"));
    assert!(!page.contains("</marquee>") && !page.contains("</blink>"));
    assert!(workdir.read("out.csv").contains("\nconsul,'=<marquee>,2,"));
}

/// Writes the storm's logs, with all but the start of each in a rotation that `pack` makes.
fn rotated(ending: &str, pack: impl Fn(&[u8]) -> Vec<u8>) -> WorkDir {
    let workdir = WorkDir::new();
    for node in NODES {
        let log = storm(node);
        let (calm, stormy) =
            log.split_at(log.find("10:36:").and_then(|at| log[..at].rfind('\n')).unwrap() + 1);
        workdir.write(&format!("logs/{node}.log"), calm);
        workdir.write(&format!("logs/{node}.log.1{ending}"), pack(stormy.as_bytes()));
    }
    workdir
}

fn packed_by(program: &str, text: &[u8]) -> Vec<u8> {
    let workdir = WorkDir::new();
    workdir.write("plain", text);
    let output =
        std::process::Command::new(program).arg("-c").arg(workdir.path("plain")).output().unwrap();
    assert!(output.status.success());
    output.stdout
}

#[test]
fn rotations_in_the_usual_compressions_are_read() {
    let desks = [
        rotated(".xz", |text| packed_by("xz", text)),
        rotated(".zst", |text| zstd::encode_all(text, 1).unwrap()),
        rotated(".bz2", |text| {
            let mut packed = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            packed.write_all(text).unwrap();
            packed.finish().unwrap()
        }),
    ];
    for workdir in desks {
        assert_eq!(
            essence(&workdir.run("timeline logs --json").exits(1).json()),
            essence(&clean())
        );
    }
}

#[test]
fn a_log_that_was_not_read_whole_is_no_pass_and_the_json_says_why() {
    let reasons = |workdir: WorkDir| {
        workdir.run("timeline logs --json").exits(2).json()["reasons"].to_string()
    };
    for (ending, program) in [(".gz", "gzip"), (".xz", "xz")] {
        let cut = rotated(ending, |text| packed_by(program, text)[..60].to_vec());
        assert!(reasons(cut).contains(&format!("logs/n1.log.1{ending} is cut off")));
    }
    let unknown_format =
        rotated(".lz4", |text| text.iter().map(|byte| byte.reverse_bits() & 0xf0).collect());
    assert!(reasons(unknown_format).contains("n3.log.1.lz4 could not be read as a log"));

    let quiet = rotated("", |_| b"2026-12-25T09:00:00Z [INFO] nothing to see\n".to_vec());
    quiet.write("logs/config.json", "{\n}");
    let timeline = quiet.run("timeline logs --json").exits(0).json();
    assert!(
        timeline["warnings"][0].as_str().unwrap().contains("no known line in logs/config.json")
    );
}

#[test]
fn a_renamed_copy_of_a_built_in_system_has_the_same_timeline_and_remedies() {
    let workdir = WorkDir::new();
    let file = workdir.run("list consul").exits(0).stdout;
    workdir.write("mine.toml", file.replacen("name = \"consul\"", "name = \"mine\"", 1));
    NODES.iter().for_each(|node| workdir.write(&format!("logs/{node}.log"), storm(node)));
    let mut timeline = workdir.run("timeline logs --system mine.toml --json").exits(1).json();
    assert_eq!(timeline["system"], "mine");
    timeline["system"] = json!("consul");
    assert_eq!(timeline, clean());
    workdir.run("timeline logs --system galera").exits(254).says("no rule that finds an election");
}
