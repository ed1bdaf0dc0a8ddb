//! The report of a very long run, and the index of very many.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::{KEELHAUL, Result, figure, peak_megabytes};

const OPERATIONS: u64 = 1_000_000;
/// 300 a second, as the usual workload has.
const INTERVAL: u64 = 3_333_333;
const SLOW: u64 = 654_321;
const STALE: u64 = 876_541;

fn fixture(folder: &Path) -> Result<()> {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/bundle-format-1");
    Ok(Command::new("cp").arg("-r").arg(fixture).arg(folder).status().map(drop)?)
}

/// Seconds and megabytes.
fn report(path: &Path) -> Result<(f64, f64)> {
    let began = Instant::now();
    let peak = peak_megabytes(
        &mut Command::new(KEELHAUL).arg("report").arg(path).stdout(Stdio::null()).spawn()?,
    )?;
    Ok((began.elapsed().as_secs_f64(), peak))
}

/// Writes and reads by turns, with one write that is slow and one read that is stale.
fn lengthen(bundle: &Path) -> Result<()> {
    let mut history = BufWriter::new(std::fs::File::create(bundle.join("history.jsonl"))?);
    for nth in 0..OPERATIONS {
        let (f, mode) =
            if nth % 2 == 0 { ("write", "") } else { ("read", r#","mode":"linearizable""#) };
        let (value, took) = (
            nth / 2 - u64::from(nth == STALE),
            if nth == SLOW + 1 { 3_210_000 } else { 200_000 + nth * 7919 % 500_000 },
        );
        for (index, kind, time) in
            [(2 * nth, "invoke", nth * INTERVAL), (2 * nth + 1, "ok", nth * INTERVAL + took)]
        {
            let (process, key, node) = (nth % 12, nth / 400, nth % 3 + 1);
            writeln!(
                history,
                r#"{{"index":{index},"time":{time},"process":{process},"type":"{kind}","f":"{f}","key":"k{key}","value":{value},"node":"n{node}","system":"etcd"{mode}}}"#
            )?;
        }
    }
    writeln!(history, r#"{{"process":"nemesis","type":"info","f":"end"}}"#)?;
    let observations = std::fs::read_to_string(bundle.join("observations.jsonl"))?;
    let end = format!(r#"{{"time":{},"event":"tear-down"}}"#, OPERATIONS * INTERVAL);
    std::fs::write(
        bundle.join("observations.jsonl"),
        observations
            .lines()
            .map(|line| if line.contains("tear-down") { &end } else { line })
            .collect::<Vec<_>>()
            .join("\n")
            + "\n",
    )?;
    for node in 1..=3 {
        let mut log = BufWriter::new(
            std::fs::File::options()
                .append(true)
                .open(bundle.join(format!("nodes/n{node}/server.log")))?,
        );
        (0..20_000).try_for_each(|nth| {
            writeln!(
                log,
                "a request numbered {nth} took longer than this server would have liked it to"
            )
        })?;
    }
    Ok(history.flush()?)
}

pub fn million(folder: &Path) -> Result<bool> {
    let (bundle, page) = (folder.join("b"), folder.join("b/report.html"));
    fixture(&bundle)?;
    lengthen(&bundle)?;
    let (seconds, peak) = report(&bundle)?;
    let (text, began) = (std::fs::read_to_string(&page)?, Instant::now());
    if !text.contains("mark violation\" style")
        || !text.contains(&format!("[{},3210,", (SLOW + 1) * INTERVAL / 1000))
    {
        return Err("the page hides the violation or the slowest operation".into());
    }
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom";
    let mut browser = Command::new("chromium");
    browser
        .args(flags.split(' '))
        .arg(format!("--user-data-dir={}", folder.join("browser").display()));
    browser.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    let shown = browser
        .arg(format!("file://{}#at={}", page.display(), (STALE * INTERVAL) as f64 / 1e9))
        .output()?;
    let opened = began.elapsed().as_secs_f64();
    if !String::from_utf8_lossy(&shown.stdout).contains("\"conflict\"><td") {
        return Err("the page did not show the moment".into());
    }
    let size = text.len() as f64 / 1e6;
    Ok(figure(
        "`report` on a million operations",
        format!("{seconds:.1} s, {peak:.0} MB"),
        "5 s, 300 MB",
        seconds < 5.0 && peak < 300.0,
    ) & figure("Its page", format!("{size:.1} MB"), "5 MB", size <= 5.0)
        & figure(
            "Starting Chromium and showing a moment of it",
            format!("{opened:.1} s"),
            "2 s",
            opened <= 2.0,
        ))
}

pub fn index(folder: &Path) -> Result<bool> {
    let (bundle, results) = (folder.join("b"), folder.join("results"));
    fixture(&bundle)?;
    report(&bundle)?;
    let mut summary: Value = serde_json::from_slice(&std::fs::read(bundle.join("summary.json"))?)?;
    for nth in 0..1000 {
        let run = results.join(format!("s{}/{}", nth % 40, nth / 40));
        (summary["scenario"], summary["origin"]) = (
            json!(format!("s{}", nth % 40)),
            json!(format!("2026-01-{:02}T02:00:00Z", 1 + nth / 40)),
        );
        std::fs::create_dir_all(&run)?;
        std::fs::write(run.join("summary.json"), format!("{summary:#}"))?;
        ["run.json", "report.html"]
            .iter()
            .try_for_each(|file| std::fs::hard_link(bundle.join(file), run.join(file)))?;
    }
    let (seconds, _) = report(&results)?;
    let is_whole = std::fs::read_to_string(results.join("runs.csv"))?.lines().count() == 1001;
    Ok(figure(
        "`report` on 1,000 bundles",
        format!("{seconds:.2} s"),
        "2 s",
        seconds < 2.0 && is_whole,
    ))
}
