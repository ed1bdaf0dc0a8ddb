//! The controller's speed and memory, as whole processes: `cargo bench --bench controller [NAME]`.
//! Needs `scripts/setup --tests`, wrk, and a machine that is doing nothing else.

mod clients;
mod reports;
mod runs;
mod timeline;
mod triggers;

use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const KEELHAUL: &str = env!("CARGO_BIN_EXE_keelhaul");

/// Prints a figure beside its target, and returns whether it meets it.
fn figure(what: &str, value: String, target: &str, met: bool) -> bool {
    println!("| {what} | {value} | {target}{} |", if met { "" } else { ": MISSED" });
    met
}

/// One line of /proc/PID/status, in megabytes.
fn megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().nth(1)?;
    Some(kilobytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Waits for a process, and gives the most memory that it held.
fn peak_megabytes(child: &mut std::process::Child) -> Result<f64> {
    let mut peak = 0.0;
    while child.try_wait()?.is_none() {
        peak = megabytes(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Ok(peak)
}

fn main() -> Result<ExitCode> {
    type Bench = fn(&std::path::Path) -> Result<bool>;
    let benches: [(&str, Bench); 8] = [
        ("start", runs::start),
        ("memory", runs::memory),
        ("triggers", triggers::latency),
        ("timeline", timeline::throughput),
        ("http", clients::http),
        ("program", clients::program),
        ("report", reports::million),
        ("index", reports::index),
    ];
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut met = true;
    println!("| What | Measured | Target |\n|---|---|---|");
    for (_, bench) in benches
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        met &= bench(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?.path())?;
    }
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
