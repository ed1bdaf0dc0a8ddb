//! How soon a run begins, and what it holds in memory.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::{KEELHAUL, Result, figure, megabytes};

const STARTS: usize = 5;

fn run(out: &Path, sets: &[&str]) -> Result<Child> {
    let mut command = Command::new(KEELHAUL);
    command
        .args([
            "run",
            "etcd-follower-outage",
            "--set=nemesis.use=none",
            "--set=stability.settle=1s",
            "--out",
        ])
        .arg(out);
    Ok(command
        .args(sets.iter().map(|set| format!("--set={set}")))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?)
}

fn passed(mut run: Child, out: &Path) -> Result<Value> {
    let summary: Value = run
        .wait()
        .and_then(|_| std::fs::read(out.join("summary.json")))
        .map(|text| serde_json::from_slice(&text))??;
    if summary["verdict"] == "pass" {
        Ok(summary)
    } else {
        Err(format!("a run did not pass: {}", summary["reasons"]).into())
    }
}

/// Seconds from the command, with the lab still to build, to the first invoke. Sorted.
fn starts(folder: &Path, nodes: usize) -> Result<Vec<f64>> {
    let mut times = Vec::new();
    for nth in 0..STARTS {
        let (out, began) =
            (folder.join(format!("{nodes}-{nth}")), jiff::Timestamp::try_from(SystemTime::now())?);
        let sets = ["workload.duration=1s", "workload.min_ok=1", &format!("system.nodes={nodes}")];
        let origin: jiff::Timestamp =
            serde_json::from_value(passed(run(&out, &sets)?, &out)?["origin"].take())?;
        let first: Value = serde_json::from_str(
            std::fs::read_to_string(out.join("history.jsonl"))?
                .lines()
                .next()
                .ok_or("no history")?,
        )?;
        times.push(
            origin.duration_since(began).as_secs_f64()
                + first["time"].as_f64().ok_or("no time")? / 1e9,
        );
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

pub fn start(folder: &Path) -> Result<bool> {
    let (three, nine) = (starts(folder, 3)?, starts(folder, 9)?);
    let (median, worst, ratio) =
        (three[STARTS / 2], three[STARTS - 1], nine[STARTS / 2] / three[STARTS / 2]);
    let soon = figure(
        "`run` to the first operation, etcd on 3 hosts",
        format!("median {median:.1} s, worst of {STARTS} {worst:.1} s"),
        "8 s",
        worst <= 8.0,
    );
    Ok(soon
        & figure(
            "The same on 9 hosts",
            format!("median {:.1} s, {ratio:.2} times as long", nine[STARTS / 2]),
            "2 times",
            ratio <= 2.0,
        ))
}

/// The controller is the last keelhaul in the chain that makes the lab.
fn controller(pid: u32) -> u32 {
    let children =
        std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let is_ours = |child: &u32| {
        std::fs::read_link(format!("/proc/{child}/exe"))
            .is_ok_and(|program| program.ends_with("keelhaul"))
    };
    children.split_whitespace().flat_map(str::parse).find(is_ours).map_or(pid, controller)
}

pub fn memory(folder: &Path) -> Result<bool> {
    let (out, began) = (folder.join("b"), Instant::now());
    let child = run(&out, &["workload.duration=75s", "workload.rate=100000"])?;
    let resident = |second: u64| {
        std::thread::sleep(Duration::from_secs(second).saturating_sub(began.elapsed()));
        megabytes(controller(child.id()), "VmRSS").ok_or("the controller has ended")
    };
    let (early, late) = (resident(15)?, resident(75)?);
    let operations = passed(child, &out)?["checks"]["linearizability"]["operations"].take();
    let measured =
        format!("{early:.1} MB at 15 s, {late:.1} MB at 75 s, over {operations} operations");
    Ok(figure(
        "The controller's memory while it records",
        measured,
        "flat, under 100 MB",
        late < 100.0 && late < early + 2.0,
    ))
}
