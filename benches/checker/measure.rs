//! Measures one subject in a process of its own, which gives it its own peak of memory and limits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use keelhaul::checker::{self, Options};
use keelhaul::history::{History, ReadOptions};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

use crate::{Result, peer};

pub const CHILD_FLAG: &str = "--child";
/// The limit on the peer's heap. Its threads' stacks count too.
pub const PEER_BYTES_MAX: u64 = 8_000_000_000;
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// A subject that gives an answer is repeated between this and this often, as the time allows.
/// The best run counts.
const RUNS_MIN: usize = 3;
const RUNS_MAX: usize = 25;
const RUNS_TIME: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Subject {
    Library,
    Peer,
    Command,
    /// The command on transactions, at strict serializability.
    Isolation,
    Jq,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Measurement {
    pub seconds: f64,
    /// In the program and in the kernel, on all cores together.
    pub cpu_seconds: f64,
    pub explain: f64,
    pub verdicts: Vec<String>,
    peak_bytes: i64,
}

impl Measurement {
    pub fn is_decided(&self) -> bool {
        !self.verdicts.iter().any(|verdict| verdict == "unknown")
    }

    pub fn verdict(&self) -> String {
        let count = |word: &str| self.verdicts.iter().filter(|verdict| *verdict == word).count();
        match &self.verdicts[..] {
            [only] => only.clone(),
            _ => format!("{} pass, {} fail", count("pass"), count("fail")),
        }
    }

    pub fn memory(&self) -> String {
        format!("{} MB", self.peak_bytes / 1_000_000)
    }
}

/// `None` if the subject died.
pub fn run(subject: Subject, folder: &Path) -> Result<Option<Measurement>> {
    let mut child = Command::new(std::env::current_exe()?);
    let output =
        child.args([CHILD_FLAG, &serde_json::to_string(&subject)?]).arg(folder).output()?;
    Ok(output.status.success().then(|| serde_json::from_slice(&output.stdout)).transpose()?)
}

pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn as_child(subject: Subject, folder: &Path) -> Result<()> {
    let files = files(folder)?;
    let best = match subject {
        Subject::Library => library(&files)?,
        Subject::Peer => porcupine(&files)?,
        Subject::Command => command(env!("CARGO_BIN_EXE_keelhaul"), "check", &files[0])?,
        Subject::Isolation => isolation(&files[0])?,
        Subject::Jq => command("jq", "empty", &files[0])?,
    };
    println!("{}", serde_json::to_string(&best)?);
    Ok(())
}

fn library(files: &[PathBuf]) -> Result<Measurement> {
    let read = |file| Ok(History::read(File::open(file)?, &ReadOptions::default())?);
    let histories = files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut options = Options::default();
    options.time_limit = Some(TIME_LIMIT);
    best_run(UsageWho::RUSAGE_SELF, |measurement| {
        for history in &histories {
            let report = checker::check(history, &options)?;
            measurement.explain += report.seconds.explain;
            measurement.verdicts.push(report.verdict.to_string());
        }
        Ok(())
    })
}

fn porcupine(files: &[PathBuf]) -> Result<Measurement> {
    setrlimit(Resource::RLIMIT_DATA, PEER_BYTES_MAX, PEER_BYTES_MAX)?;
    let seconds = std::env::var("PEER_SECONDS").ok().map(|seconds| seconds.parse()).transpose()?;
    let limit = seconds.map_or(TIME_LIMIT, Duration::from_secs);
    if limit.is_zero() {
        return Ok(Measurement { verdicts: vec!["unknown".into()], ..Measurement::default() });
    }
    let histories = files.iter().map(|file| peer::read(file)).collect::<Result<Vec<_>>>()?;
    best_run(UsageWho::RUSAGE_SELF, |measurement| {
        measurement
            .verdicts
            .extend(histories.iter().map(|history| peer::check(history, limit).into()));
        Ok(())
    })
}

fn command(program: &str, verb: &str, file: &Path) -> Result<Measurement> {
    best_run(UsageWho::RUSAGE_CHILDREN, |_| {
        let status = Command::new(program).arg(verb).arg(file).stdout(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(format!("{program}: {status}").into()) }
    })
}

/// The verdict of a `fail` comes with the length of the longest cycle that was reported.
fn isolation(file: &Path) -> Result<Measurement> {
    best_run(UsageWho::RUSAGE_CHILDREN, |measurement| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_keelhaul"));
        command.args(["check", "--json", "--isolation", "strict-serializable"]).arg(file);
        let report: serde_json::Value = serde_json::from_slice(&command.output()?.stdout)?;
        let verdict = report["verdict"].as_str().ok_or("the report has no verdict")?;
        let violations = report["violations"].as_array().into_iter().flatten();
        let lengths =
            violations.filter_map(|violation| violation["cycle"].as_array().map(Vec::len));
        measurement.verdicts.push(match lengths.max() {
            Some(longest) => format!("{verdict}, cycles of up to {longest}"),
            None => verdict.to_owned(),
        });
        Ok(())
    })
}

fn cpu_seconds(who: UsageWho) -> Result<f64> {
    let usage = getrusage(who)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// The time of the best run, and the memory of the first, before the heap has a past.
fn best_run(who: UsageWho, once: impl Fn(&mut Measurement) -> Result<()>) -> Result<Measurement> {
    let started = Instant::now();
    let mut best = Measurement { seconds: f64::INFINITY, ..Measurement::default() };
    for run in 0..RUNS_MAX {
        let mut measurement = Measurement::default();
        let cpu_seconds_before = cpu_seconds(who)?;
        let start = Instant::now();
        once(&mut measurement)?;
        measurement.seconds = start.elapsed().as_secs_f64();
        measurement.cpu_seconds = cpu_seconds(who)? - cpu_seconds_before;
        if run == 0 {
            let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
            best.peak_bytes = getrusage(who)?.max_rss() * unit;
        }
        if measurement.seconds < best.seconds {
            best = Measurement { peak_bytes: best.peak_bytes, ..measurement };
        }
        if !best.is_decided() || (run + 1 >= RUNS_MIN && started.elapsed() > RUNS_TIME) {
            break;
        }
    }
    Ok(best)
}
