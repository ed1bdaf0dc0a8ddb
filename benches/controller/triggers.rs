//! How soon a step with `when` strikes after its event.
//!
//! The lab's hosts share one clock. An event's time is the one in the server's own log line, or in
//! the bundle's record of a confirmation. The fault is a `command` that writes down the time.

use std::path::Path;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use serde_json::Value;

use crate::{KEELHAUL, Result, figure};

const STRIKES: usize = 10;
const TARGET_MILLISECONDS: f64 = 100.0;

/// A trigger's title, its `when`, and the text in etcd's line for it. A confirmation has no line.
const TRIGGERS: [(&str, &str, Option<&str>); 4] = [
    ("an election", "'elected'", Some(" became leader at term ")),
    ("a rising term", "'term-rises'", Some(" became candidate at term ")),
    ("a log line", "{ log = 'starting a new election' }", Some("starting a new election")),
    ("a confirmation", "{ confirmed = 'cause' }", None),
];

pub fn latency(folder: &Path) -> Result<bool> {
    let mut met = true;
    for (place, (title, when, line)) in TRIGGERS.into_iter().enumerate() {
        let delays = measure(&folder.join(place.to_string()), when, line)?;
        let median = delays[STRIKES / 2];
        let worst = delays[STRIKES - 1];
        met &= figure(
            &format!("From {title} to the fault of a step with `when`"),
            format!("median {median:.0} ms, worst of {STRIKES} {worst:.0} ms"),
            "100 ms",
            worst <= TARGET_MILLISECONDS,
        );
    }
    Ok(met)
}

/// The milliseconds from each event to its fault, sorted.
fn measure(folder: &Path, when: &str, line: Option<&str>) -> Result<Vec<f64>> {
    std::fs::create_dir(folder)?;
    let strikes = folder.join("strikes");
    std::fs::write(folder.join("s.toml"), scenario(when, &strikes)?)?;
    let status = Command::new(KEELHAUL)
        .args(["run", "s.toml", "--out", "b"])
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    if !status.success() {
        return Err(format!("the run with when = {when} ended with {status}").into());
    }

    let bundle = folder.join("b");
    let causes = times_of_causes(&bundle, "start")?;
    let events = match line {
        Some(line) => times_of_lines(&bundle, line)?,
        None => times_of_causes(&bundle, "confirmed")?,
    };
    let mut delays = Vec::new();
    for (cause, struck) in causes.iter().zip(std::fs::read_to_string(strikes)?.lines()) {
        let struck = Timestamp::from_nanosecond(struck.parse()?)?;
        let event = events.iter().filter(|&event| event >= cause).min().ok_or("no event")?;
        delays.push(struck.duration_since(*event).as_millis_f64());
    }
    delays.sort_by(f64::total_cmp);
    if delays.len() != STRIKES || delays[0] < 0.0 {
        return Err(format!("when = {when} did not strike once after each event").into());
    }
    Ok(delays)
}

/// Pauses the leader again and again, which brings each of the events about.
fn scenario(when: &str, strikes: &Path) -> Result<String> {
    let inject = format!("date +%s%N >>{}", shlex::try_quote(&strikes.to_string_lossy())?);
    Ok(format!(
        "system.name = 'etcd'
        workload.rate = 50
        stability = {{ flaps = 'warn', settle = '1s' }}
        nemesis.repeat = {STRIKES}
        nemesis.steps = [
            {{ name = 'cause', fault = 'pause', target = 'leader', duration = '2500ms' }},
            {{ fault = 'command', target = 'random', when = {when}, inject = {}, heal = 'true', \
               disables = false }},
            {{ until = 'healthy' }},
            {{ wait = '500ms' }},
        ]",
        toml::Value::from(inject)
    ))
}

/// When each pause had this event.
fn times_of_causes(bundle: &Path, event: &str) -> Result<Vec<Timestamp>> {
    let manifest: Value = serde_json::from_slice(&std::fs::read(bundle.join("run.json"))?)?;
    let origin: Timestamp = manifest["origin"].as_str().ok_or("no origin")?.parse()?;
    let mut pauses = Vec::new();
    let mut times = Vec::new();
    for line in std::fs::read_to_string(bundle.join("faults.jsonl"))?.lines() {
        let record: Value = serde_json::from_str(line)?;
        if record["kind"] == "pause" {
            pauses.push(record["id"].clone());
        }
        if record["event"] == event && pauses.contains(&record["id"]) {
            let since_origin = record["time"].as_u64().ok_or("no time")?;
            times.push(origin + std::time::Duration::from_nanos(since_origin));
        }
    }
    Ok(times)
}

/// When any server logged a line with this text.
fn times_of_lines(bundle: &Path, text: &str) -> Result<Vec<Timestamp>> {
    let mut times = Vec::new();
    for node in bundle.join("nodes").read_dir()? {
        let log = std::fs::read_to_string(node?.path().join("server.log"))?;
        for line in log.lines().filter(|line| line.contains(text)) {
            let record: Value = serde_json::from_str(line)?;
            times.push(record["ts"].as_str().ok_or("no time")?.parse()?);
        }
    }
    Ok(times)
}
