//! The history readers and the checker, through the library's API and through the command.

#[cfg(feature = "controller")]
mod command;
mod database;
mod explanations;
mod formats;
mod isolation;
mod jepsen;
mod limits;
mod models;
mod properties;
mod simulate;

use std::path::{Path, PathBuf};

use keelhaul::checker::{self, Options, Report};
use keelhaul::history::{History, ReadError, ReadOptions};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/histories").join(name)
}

fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<History, ReadError> {
    History::read(bytes.as_ref(), &ReadOptions::default())
}

fn check(bytes: impl AsRef<[u8]>) -> Report {
    check_with(bytes, |_| {})
}

fn check_with(bytes: impl AsRef<[u8]>, adjust: impl FnOnce(&mut Options)) -> Report {
    let mut options = Options::default();
    adjust(&mut options);
    checker::check(&read(bytes).unwrap(), &options).unwrap()
}

/// Whole operations from shorthand such as `0-1 write 5; 2- cas [5,6]; 3-4 write 7 fail`.
/// Each has its own process, and its index is its position.
fn operations(text: &str) -> String {
    let record = |(process, item): (usize, &str)| {
        let words: Vec<_> = item.split_whitespace().collect();
        let (call, ret) = words[0].split_once('-').unwrap();
        let value = words.get(2).map(|value| serde_json::from_str::<Value>(value).unwrap());
        let mut record = json!({
            "process": process, "f": words[1], "value": value,
            "call": call.parse::<i64>().unwrap(), "return": ret.parse::<i64>().ok(),
        });
        if let Some(&error) = words.get(3) {
            record["type"] = "fail".into();
            record["error"] = error.into();
        }
        if let Some(observed) = words.get(4) {
            record["observed"] = serde_json::from_str(observed).unwrap();
        }
        format!("{record}\n")
    };
    text.split(';').enumerate().map(record).collect()
}

/// The same cases on every run. `PROPERTY_CASES` overrides their number.
fn seeded_cases(cases: u32) -> Config {
    Config {
        cases: std::env::var("PROPERTY_CASES").map_or(cases, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn simulated(shape: simulate::Shape) -> String {
    let mut bytes = Vec::new();
    shape.write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// A violation on the key "hard" that only trying every subset of `count` writes can show:
/// each mismatch needs a write of its own, and there is one too few.
fn pigeonhole(count: usize) -> String {
    let mut items: Vec<_> = (1..=count).map(|value| format!("0- write {value}")).collect();
    for round in 0..=count {
        let time = 10 * (round + 1);
        items.push(format!("{time}-{time} write 0; {0}-{0} cas [0,-1] mismatch", time + 1));
    }
    // These tell the writes apart, so that they are no twins.
    items.extend((1..=count).map(|value| format!("1-2 cas [{value},-1] mismatch")));
    operations(&items.join(";")).replace("{\"process\"", "{\"key\":\"hard\",\"process\"")
}

#[track_caller]
fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
