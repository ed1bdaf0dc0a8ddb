//! Refuses to write over a file that keelhaul did not write.
//!
//! Comparing an output with the inputs is not enough. In `timeline --html *.log` the shell makes
//! the first log the value of `--html`, so that log is not among the inputs. An existing file is
//! therefore replaced only if its content shows it to be an earlier output of the same kind.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::Failure;
use crate::campaign::reproduce;

/// Every output can be recognised within this many bytes of its start.
const START_BYTES: u64 = 64 * 1024;
/// A file with one of these among its extensions is a log or a history, even while it is empty.
const INPUT_EXTENSIONS: [&str; 6] = ["log", "json", "jsonl", "edn", "gz", "txt"];
const PAGE_TITLE_END: &str = "· keelhaul</title>";

/// A kind of file that a command writes.
#[derive(Clone, Copy)]
pub(super) enum Output {
    Page,
    LeadersCsv,
    RunsCsv,
    SweepCsv,
    IndexMarkdown,
    Junit,
    ManPage,
    Scenario,
}

impl Output {
    fn noun(self) -> &'static str {
        match self {
            Output::Page => "a page",
            Output::LeadersCsv => "a table of leaders",
            Output::RunsCsv => "a table of runs",
            Output::SweepCsv => "a sweep's table",
            Output::IndexMarkdown => "a summary of runs",
            Output::Junit => "a JUnit report",
            Output::ManPage => "a man page",
            Output::Scenario => "a scenario",
        }
    }

    /// Whether keelhaul wrote the file that begins with `start`, as this kind of output.
    fn recognises(self, start: &str) -> bool {
        let first_line = start.lines().next().unwrap_or_default();
        match self {
            Output::Page => first_line == "<!doctype html>" && start.contains(PAGE_TITLE_END),
            Output::LeadersCsv => first_line.starts_with("system,node,term,start_ns,"),
            Output::RunsCsv => first_line.starts_with("scenario,night,start_utc,"),
            Output::SweepCsv => first_line.contains(",repeat,verdict,system,losses,"),
            Output::IndexMarkdown => first_line.starts_with("## keelhaul: "),
            Output::Junit => start.contains("<testsuites name=\"keelhaul\""),
            Output::ManPage => start.lines().any(|line| line.starts_with(".TH keelhaul")),
            Output::Scenario => first_line == reproduce::FIRST_LINE,
        }
    }
}

/// The files that a command's flags tell it to write.
#[derive(Default)]
pub(super) struct OutputFlags<'a> {
    pub html: Option<&'a Path>,
    pub csv: Option<&'a Path>,
    pub scenario: Option<&'a Path>,
}

/// Checks the files that `--html`, `--csv` and `--scenario` name, before any input is read.
pub(super) fn check_flags(flags: OutputFlags, inputs: &[PathBuf]) -> Result<(), Failure> {
    let all = [
        ("--html", flags.html, Output::Page),
        ("--csv", flags.csv, Output::LeadersCsv),
        ("--scenario", flags.scenario, Output::Scenario),
    ];
    let mut earlier: Vec<(&str, &Path)> = Vec::new();
    for (flag, path, kind) in all {
        let Some(path) = path else { continue };
        if let Some((other, same)) = earlier.iter().find(|(_, file)| is_one_place(file, path)) {
            let name = same.display();
            let error = anyhow!("{other} and {flag} both name {name}. Give each its own");
            return Err(Failure::input(error));
        }
        earlier.push((flag, path));
        check(path, kind, inputs).map_err(|error| {
            Failure::input(anyhow!(
                "{flag} {error:#}. Put the name of a new file right after {flag}"
            ))
        })?;
    }
    Ok(())
}

/// Checks the files with fixed names that a command writes into a folder of the user's.
pub(super) fn check_folder(folder: &Path, files: &[(&str, Output)]) -> Result<()> {
    for &(name, kind) in files {
        check(&folder.join(name), kind, &[])
            .map_err(|error| anyhow!("this {error:#}. Move that file, or name another folder"))?;
    }
    Ok(())
}

fn check(path: &Path, kind: Output, inputs: &[PathBuf]) -> Result<()> {
    // Nothing is lost by writing a new file, or to a device or pipe such as /dev/stdout.
    let Some(existing) = path.metadata().ok().filter(Metadata::is_file) else { return Ok(()) };
    let name = path.display();
    for input in inputs {
        let file = if input == "-" { Path::new("/dev/stdin") } else { input };
        if file.metadata().is_ok_and(|input| is_same_file(&input, &existing)) {
            bail!("would overwrite {name}, which is the input {}", input.display());
        }
    }
    // `mktemp` and the shell's `>` make an empty file for the output to go into.
    if existing.len() == 0 && !is_named_like_an_input(path) {
        return Ok(());
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(START_BYTES).read_to_end(&mut start))
        .with_context(|| format!("would overwrite {name}, which cannot be read"))?;
    if !kind.recognises(&String::from_utf8_lossy(&start)) {
        bail!("would overwrite {name}, which is not {} that keelhaul wrote", kind.noun());
    }
    Ok(())
}

/// True also when one is a symbolic link or a hard link to the other.
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    a.dev() == b.dev() && a.ino() == b.ino()
}

/// Whether two outputs, which need not exist yet, would be written to one file.
fn is_one_place(a: &Path, b: &Path) -> bool {
    let resolved = |path: &Path| {
        let folder = Path::new(".").join(path).parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) => a.is_file() && is_same_file(&a, &b),
        _ => resolved(a).is_some() && resolved(a) == resolved(b),
    }
}

fn is_named_like_an_input(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|extension| INPUT_EXTENSIONS.contains(&extension))
}
