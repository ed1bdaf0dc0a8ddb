//! The histories that are measured.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::simulate::{Lie, Shape};
use crate::{Result, measure};

pub enum Input {
    Simulated(Shape),
    /// A gzipped fixture.
    Recorded(&'static str),
    EtcdLogs,
}

pub fn all() -> Vec<(&'static str, Input)> {
    use Input::Simulated;
    let million = Shape::new(1_000_000, 100, 20);
    let ten = Shape::new(10_000, 1, 10);
    let flaky = Shape { timeouts: 0.02, ..ten };
    let five = Shape { operations: 5_000, values: Some(5), ..flaky };
    let stale = Some(Lie::Stale);
    vec![
        ("1,000,000 operations, 100 keys, 20 clients", Simulated(million)),
        ("1,000,000 as above, 1% timeouts", Simulated(Shape { timeouts: 0.01, ..million })),
        ("100,000 on one key, 5 clients", Simulated(Shape::new(100_000, 1, 5))),
        ("10,000 on one key, 10 clients", Simulated(ten)),
        ("10,000, 2% timeouts", Simulated(flaky)),
        ("10,000, one stale read", Simulated(Shape { lie: stale, ..ten })),
        ("5,000, values 0–4, 10 clients, 2% timeouts", Simulated(five)),
        ("the 102 etcd histories", Input::EtcdLogs),
        ("10,000 on one key, 50 clients", Simulated(Shape::new(10_000, 1, 50))),
        (
            "10,000, 10 clients, 2% timeouts, one stale read",
            Simulated(Shape { lie: stale, ..flaky }),
        ),
        (
            "5,000, values 0–4, a value never written",
            Simulated(Shape { lie: Some(Lie::Unwritten), ..five }),
        ),
        ("a recorded run with outages", Input::Recorded("outages.jsonl.gz")),
        (
            "10,000, 10 clients, five bursts of 200 timeouts",
            Simulated(Shape { outages: true, ..ten }),
        ),
        ("hard: 5,000, values 0–4, 50 clients", Simulated(Shape { clients: 50, ..five })),
        ("hard: 100,000, values 0–4, 10 clients", Simulated(Shape { operations: 100_000, ..five })),
        (
            "hard: 5,000, values 0–99, 20 clients",
            Simulated(Shape { values: Some(100), clients: 20, ..five }),
        ),
        (
            "hard: 5,000, values 0–99, 50 clients",
            Simulated(Shape { values: Some(100), clients: 50, ..five }),
        ),
    ]
}

impl Input {
    /// Writes the histories into `folder` as JSON Lines. False if they are not on this machine.
    pub fn write(&self, folder: &Path) -> Result<bool> {
        let create = |name: &Path| File::create(folder.join(name)).map(BufWriter::new);
        match self {
            Input::Simulated(shape) => shape.write(create("history".as_ref())?)?,
            Input::Recorded(name) => {
                let fixtures =
                    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/histories");
                let mut zipped = GzDecoder::new(File::open(fixtures.join(name))?);
                io::copy(&mut zipped, &mut File::create(folder.join("history"))?)?;
            }
            Input::EtcdLogs => {
                let Some(logs) = std::env::var_os("ETCD_HISTORIES") else { return Ok(false) };
                for log in measure::files(logs.as_ref())? {
                    let mut output = create(log.file_name().unwrap_or_default().as_ref())?;
                    for line in fs::read_to_string(&log)?.lines() {
                        writeln!(output, "{}", etcd_event(line).ok_or("not an etcd log")?)?;
                    }
                    output.flush()?;
                }
            }
        }
        Ok(true)
    }
}

/// As in Porcupine's own test, a failed CAS saw another value than it expected.
fn etcd_event(line: &str) -> Option<Value> {
    let words: Vec<_> = line.split_once(" - ")?.1.split_whitespace().collect();
    let [process, phase, f, value @ ..] = &words[..] else { return None };
    Some(json!({
        "process": process.parse::<u64>().ok()?,
        "type": phase.strip_prefix(':')?,
        "f": f.strip_prefix(':')?,
        "value": serde_json::from_str::<Value>(&value.join(",")).ok(),
        "error": (*phase == ":fail" && *f == ":cas").then_some("mismatch"),
    }))
}
