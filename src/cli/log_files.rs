//! The files and folders that `keelhaul timeline` is given, and what could not be read of them.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use crate::checker::Verdict;
use crate::leadership::Note;
use crate::logs::{LogContents, LogFormat, LogOwner, LogReader, TimeDefaults};
use crate::words::listed;

const MOST_FILES_NAMED: usize = 5;
const COMPRESSED: [&str; 4] = [".gz", ".xz", ".zst", ".bz2"];
/// Files of these kinds may hold logs that are not read.
const UNOPENED: [&str; 9] = ["zip", "tar", "tgz", "7z", "rar", "lz4", "lz", "Z", "journal"];

pub(super) struct LogFiles<'f> {
    pub reader: LogReader<'f>,
    /// What every timeline has to say of its input.
    pub notes: Vec<Note>,
    formats: &'f [&'f LogFormat],
    defaults: TimeDefaults,
}

impl<'f> LogFiles<'f> {
    pub fn new(formats: &'f [&'f LogFormat], defaults: TimeDefaults) -> LogFiles<'f> {
        LogFiles { reader: LogReader::new(formats), notes: Vec::new(), formats, defaults }
    }

    pub fn warn(&mut self, text: &str) {
        self.note(Verdict::Pass, text);
    }

    /// Says that a log was not read whole. A flap may be in the rest, so the verdict is no pass.
    pub fn doubt(&mut self, text: String) {
        self.note(Verdict::Unknown, &text);
    }

    fn note(&mut self, verdict: Verdict, text: &str) {
        self.notes.push(Note { verdict, kind: "unread-log", time: None, text: format!("{text}.") });
    }

    /// Reads a file, a folder, or with `-` standard input.
    pub fn read_input(&mut self, input: &Path) -> Result<()> {
        let is_stdin = input == "-";
        let known_lines = if is_stdin { self.read_stdin()? } else { self.read_files(input)? };
        if known_lines == 0 {
            let name =
                if is_stdin { "standard input".to_owned() } else { input.display().to_string() };
            let systems: Vec<&str> = self.formats.iter().map(|format| &*format.system).collect();
            bail!(
                "{name} has no line about Raft that keelhaul knows. Give a server's log, with its \
                 timestamps, at level INFO. The rules of {} were tried; --system names another",
                listed(&systems)
            );
        }
        Ok(())
    }

    fn read_stdin(&mut self) -> Result<usize> {
        let owner = LogOwner::Unknown { family: "-", label: "stdin" };
        let input = std::io::stdin().lock();
        let (contents, outcome) = self.reader.read("stdin", owner, &self.defaults, input);
        outcome.context("cannot read all of standard input")?;
        Ok(contents.known_lines)
    }

    /// A folder may hold other things beside logs, as long as it holds some.
    fn read_files(&mut self, input: &Path) -> Result<usize> {
        let mut known_lines = 0;
        let mut unreadable = Vec::new();
        let mut skipped = Vec::new();
        for file in files_under(input)? {
            let contents = self.read_file(&file)?;
            known_lines += contents.known_lines;
            if contents.known_lines > 0 {
                continue;
            }
            let is_unread =
                !contents.looks_like_a_log && !contents.is_empty && may_hold_logs(&file);
            if is_unread { &mut unreadable } else { &mut skipped }.push(file);
        }
        if known_lines > 0 && !skipped.is_empty() {
            self.warn(&format!("There is no known line in {}", names(&skipped)));
        }
        if known_lines > 0 && !unreadable.is_empty() {
            self.doubt(format!(
                "{} could not be read as a log. Unpack it, or move it away if it holds none",
                names(&unreadable)
            ));
        }
        Ok(known_lines)
    }

    fn read_file(&mut self, path: &Path) -> Result<LogContents> {
        let file = path.display().to_string();
        let stem = unrotated(&path.file_name().unwrap_or_default().to_string_lossy());
        let folder = path.parent().unwrap_or(Path::new(""));
        // `n1/server.log` is better called n1.
        let is_generic = ["server", "agent", "syslog", "messages", "journal"]
            .contains(&stem.as_str())
            || self.formats.iter().any(|format| format.system == stem);
        let label = folder
            .file_name()
            .filter(|_| is_generic)
            .map_or(stem.clone(), |name| name.to_string_lossy().into_owned());
        let input = File::open(path).map_err(|error| anyhow!("cannot read {file}: {error}"))?;
        let family = folder.join(&stem).display().to_string();
        let owner = LogOwner::Unknown { family: &family, label: &label };
        match self.reader.read(&file, owner, &self.defaults, input) {
            (contents, Ok(())) => Ok(contents),
            (contents, Err(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                self.doubt(format!("{file} is cut off; the lines before the cut were read"));
                Ok(LogContents { looks_like_a_log: true, ..contents })
            }
            (_, Err(error)) => bail!("cannot read {file}: {error}"),
        }
    }
}

fn names(files: &[PathBuf]) -> String {
    let first = files.iter().take(MOST_FILES_NAMED);
    let mut names: Vec<String> = first.map(|file| file.display().to_string()).collect();
    if files.len() > MOST_FILES_NAMED {
        names.push(format!("{} more", files.len() - MOST_FILES_NAMED));
    }
    listed(&names)
}

/// Whether a file's name is that of a log, of a rotated one, or of an archive.
fn may_hold_logs(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_sign = |part: &str| {
        part.starts_with("log") || UNOPENED.contains(&part) || part.parse::<u32>().is_ok()
    };
    name.split('.').skip(1).any(is_sign) || COMPRESSED.iter().any(|ending| name.ends_with(ending))
}

fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in std::fs::read_dir(path)
        .with_context(|| format!("cannot read the folder {}", path.display()))?
    {
        let entry = entry?;
        // Links to folders could loop, and a pipe or socket could block.
        if entry.file_type()?.is_dir() || entry.path().is_file() {
            files.extend(files_under(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

/// `consul` from `consul.log.2.gz` or `consul-1665619437.log`.
fn unrotated(name: &str) -> String {
    let name = name.split_once(".log").map_or(name, |(stem, _)| stem);
    let name = COMPRESSED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let dated = name
        .rsplit_once('-')
        .filter(|(_, date)| date.len() >= 8 && date.bytes().all(|byte| byte.is_ascii_digit()));
    dated.map_or(name, |(stem, _)| stem).to_owned()
}
