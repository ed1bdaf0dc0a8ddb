//! `keelhaul timeline` on a gigabyte of logs.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::{KEELHAUL, Result, figure, peak_megabytes};

const BYTES: usize = 1_000_000_000;
const STORM: &str = include_str!("../../tests/fixtures/logs/storm/n3.log");
const ROUTINE: &str = "    2026-12-25T10:36:00.000Z [INFO]  agent: Synced check: check=service:web-7f9c4 output=\"HTTP GET 200 OK\"\n";

/// Repeats one election and its loss, each followed by `routine` other lines. Returns how often.
fn write_log(path: &Path, routine: usize) -> Result<usize> {
    let starts: Vec<usize> = STORM
        .match_indices("heartbeat timeout reached")
        .filter_map(|(at, _)| STORM[..at].rfind('\n'))
        .collect();
    let cycle = starts
        .windows(2)
        .map(|pair| &STORM[pair[0] + 1..=pair[1]])
        .find(|cycle| cycle.contains("term=3\n") && cycle.contains("won"));
    let cycle = cycle.ok_or("the fixture has no term 3")?.to_owned() + &ROUTINE.repeat(routine);
    let (mut out, mut time) = (
        BufWriter::new(std::fs::File::create(path)?),
        "2026-01-01T00:00:00Z".parse::<jiff::Timestamp>()?,
    );
    let cycles = BYTES.div_ceil(cycle.len());
    for term in 1..=cycles {
        for line in cycle.replace("term=3\n", &format!("term={term}\n")).lines() {
            time += jiff::SignedDuration::from_millis(1);
            writeln!(out, "    {time:.3}{}", &line[28..])?;
        }
        time += jiff::SignedDuration::from_millis(1500);
    }
    out.flush()?;
    Ok(cycles)
}

pub fn throughput(folder: &Path) -> Result<bool> {
    let (log, json, mut met) = (folder.join("consul.log"), folder.join("timeline.json"), true);
    for (what, routine) in [("an election every 1,000 lines", 1000), ("nothing but a storm", 0)] {
        let (elections, began) = (write_log(&log, routine)?, Instant::now());
        let mut command = Command::new(KEELHAUL);
        let mut child = command
            .args(["timeline", "--json"])
            .arg(&log)
            .stdout(std::fs::File::create(&json)?)
            .stderr(Stdio::inherit())
            .spawn()?;
        let peak = peak_megabytes(&mut child)?;
        let rate = std::fs::metadata(&log)?.len() as f64 / 1e6 / began.elapsed().as_secs_f64();
        if !std::fs::read_to_string(&json)?
            .contains(&format!("\"elections\":{elections},\"losses\":{elections},"))
        {
            return Err(format!("timeline did not count {elections} elections and losses").into());
        }
        let measured = format!("{rate:.0} MB/s in {peak:.0} MB, {elections} elections");
        met &= figure(
            &format!("`timeline --json` on 1 GB, {what}"),
            measured,
            "100 MB/s, under 100 MB",
            rate >= 100.0 && peak < 100.0,
        );
    }
    Ok(met)
}
