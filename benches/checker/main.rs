//! The checker beside porcupine-rs, on the same histories. Prints the tables of
//! `docs/performance.md`.
//!
//!     cargo bench --bench checker [-- WORD]    # only the cases whose name contains WORD
//!
//! `ETCD_HISTORIES` names a folder with the etcd logs of Porcupine's test data. `PEER_SECONDS`
//! replaces the peer's time limit, and 0 leaves the peer out.

mod cases;
#[path = "../../tests/check/database.rs"]
mod database;
mod isolation;
mod measure;
mod peer;
#[path = "../../tests/check/simulate.rs"]
mod simulate;

use std::error::Error;
use std::path::Path;

use cases::Input;
use measure::{Measurement, Subject};
use simulate::Shape;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, subject, folder] = &args[..]
        && flag == measure::CHILD_FLAG
    {
        return measure::as_child(serde_json::from_str(subject)?, Path::new(folder));
    }
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !args.iter().any(|arg| arg == "--bench") {
        println!("run with `cargo bench --bench checker`");
        return Ok(());
    }
    let word = args.iter().find(|arg| !arg.starts_with("--")).map_or("", String::as_str);
    let mut cases = cases::all();
    cases.retain(|(name, _)| name.contains(word));
    if !cases.is_empty() {
        println!(
            "| History | Verdict | keelhaul | Of that, explaining | Memory \
             | porcupine-rs | Memory | Ratio |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|--:|");
    }
    for (name, input) in cases {
        compare(name, &input)?;
    }
    if "whole process".contains(word) {
        whole_process()?;
    }
    isolation::table(word)
}

fn compare(name: &str, input: &Input) -> Result<()> {
    let folder = tempfile::tempdir()?;
    if !input.write(folder.path())? {
        println!("| {name} | not run: set ETCD_HISTORIES | | | | | | |");
        return Ok(());
    }
    let ours = measure::run(Subject::Library, folder.path())?.ok_or("the checker crashed")?;
    let peer = match measure::run(Subject::Peer, folder.path())? {
        None => format!("out of memory | over {} GB |", measure::PEER_BYTES_MAX / 1_000_000_000),
        Some(peer) if !peer.is_decided() => {
            format!("no answer in {:.0} s | {} |", peer.seconds, peer.memory())
        }
        Some(peer) if !ours.is_decided() => format!("{} | {} |", time(peer.seconds), peer.memory()),
        Some(peer) if peer.verdicts != ours.verdicts => {
            return Err(format!("{name}: the two checkers disagree").into());
        }
        Some(peer) => {
            let ratio = peer.seconds / ours.seconds;
            format!("{} | {} | {ratio:.0}×", time(peer.seconds), peer.memory())
        }
    };
    let explaining = if ours.verdict().contains("fail") { time(ours.explain) } else { "".into() };
    let (verdict, seconds, memory) = (ours.verdict(), time(ours.seconds), ours.memory());
    println!("| {name} | {verdict} | {seconds} | {explaining} | {memory} | {peer} |");
    Ok(())
}

fn whole_process() -> Result<()> {
    println!("\n| Operations | File | `keelhaul check` | Memory | `jq empty` | Ratio |");
    println!("|--:|--:|--:|--:|--:|--:|");
    for operations in [100_000, 1_000_000, 10_000_000] {
        let folder = tempfile::tempdir()?;
        Input::Simulated(Shape::new(operations, 100, 20)).write(folder.path())?;
        let file = std::fs::File::open(&measure::files(folder.path())?[0])?;
        // Otherwise the kernel writes it back during the measurement.
        file.sync_all()?;
        let size = file.metadata()?.len() / 1_000_000;
        let ours = measure::run(Subject::Command, folder.path())?.ok_or("the command failed")?;
        let jq = match operations {
            ..=1_000_000 => measure::run(Subject::Jq, folder.path())?,
            _ => None,
        };
        let jq = jq.map_or("not run |".into(), |Measurement { seconds, .. }| {
            format!("{} | {:.1}×", time(seconds), seconds / ours.seconds)
        });
        println!(
            "| {operations} | {size} MB | {} | {} | {jq} |",
            time(ours.seconds),
            ours.memory()
        );
    }
    Ok(())
}

fn time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.2} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}
