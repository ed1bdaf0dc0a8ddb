//! The files and folders that `keelhaul timeline` is given, and what could not be read of them.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;

use crate::checker::Verdict;
use crate::leadership::Note;
use crate::logs::{LogContents, LogFormat, LogOwner, LogReader, TimeDefaults, Unpacked, Unpacker};
use crate::words::{counted, listed};

const MOST_FILES_NAMED: usize = 5;
/// Endings of files that hold logs, beside those that begin with `log` and the rotations' numbers.
const PACKED: [&str; 13] =
    ["gz", "xz", "zst", "bz2", "zip", "tar", "tgz", "7z", "rar", "lz4", "lz", "Z", "journal"];
const NO_KNOWN_LINE: &str = "has no line about Raft that keelhaul knows";

pub(super) struct LogFiles<'f> {
    pub reader: LogReader<'f>,
    /// What every timeline has to say of its input.
    pub notes: Vec<Note>,
    formats: &'f [&'f LogFormat],
    defaults: TimeDefaults,
    unpack_limit: ByteSize,
}

/// What came of one file or folder of the command line.
#[derive(Default)]
struct InputOutcome {
    has_known_line: bool,
    /// For each file that may hold elections which were not counted, a sentence that says why.
    doubts: Vec<String>,
    /// The same for files that can hide no election.
    warnings: Vec<String>,
    /// The files that were read whole, and have no known line.
    unknown: Vec<String>,
}

impl<'f> LogFiles<'f> {
    pub fn new(
        formats: &'f [&'f LogFormat],
        defaults: TimeDefaults,
        unpack_limit: ByteSize,
    ) -> LogFiles<'f> {
        let reader = LogReader::new(formats);
        LogFiles { reader, notes: Vec::new(), formats, defaults, unpack_limit }
    }

    pub fn warn(&mut self, text: &str) {
        self.note(Verdict::Pass, text);
    }

    /// Says that a log was not read whole. A flap may be in the rest, so the verdict is no pass.
    pub fn doubt(&mut self, text: &str) {
        self.note(Verdict::Unknown, text);
    }

    fn note(&mut self, verdict: Verdict, text: &str) {
        self.notes.push(Note { verdict, kind: "unread-log", time: None, text: format!("{text}.") });
    }

    /// Reads a file, a folder, or with `-` standard input. A folder or an archive may hold other
    /// things beside logs, as long as it holds some.
    pub fn read_input(&mut self, input: &Path) -> Result<()> {
        let mut outcome = InputOutcome::default();
        if input == "-" {
            self.read_file("stdin", &mut io::stdin().lock(), &mut outcome)?;
        } else {
            let mut paths = Vec::new();
            find_files(input, &mut HashSet::new(), &mut paths, &mut outcome)?;
            for path in paths {
                let name = path.display().to_string();
                let mut file = File::open(path).with_context(|| format!("cannot read {name}"))?;
                self.read_file(&name, &mut file, &mut outcome)?;
            }
        }
        if !outcome.has_known_line {
            let name = if input == "-" { Path::new("standard input") } else { input };
            bail!(self.refusal(name, &outcome));
        }
        if !outcome.unknown.is_empty() {
            self.warn(&format!(
                "There is no known line in {}",
                listed(&first_few(&outcome.unknown))
            ));
        }
        first_few(&outcome.warnings).iter().for_each(|text| self.warn(text));
        first_few(&outcome.doubts).iter().for_each(|text| self.doubt(text));
        Ok(())
    }

    fn refusal(&self, input: &Path, outcome: &InputOutcome) -> String {
        let reasons = [&outcome.doubts[..], &outcome.warnings].concat();
        if !reasons.is_empty() {
            return first_few(&reasons).join(". ");
        }
        let systems: Vec<&str> = self.formats.iter().map(|format| &*format.system).collect();
        format!(
            "{} {NO_KNOWN_LINE}. Give a server's log at level INFO, from a time when it started or \
             the leader changed. The rules of {} were tried; --system names another",
            input.display(),
            listed(&systems)
        )
    }

    fn read_file(
        &mut self,
        name: &str,
        input: &mut dyn Read,
        outcome: &mut InputOutcome,
    ) -> Result<()> {
        let unpacker = Unpacker::new(self.unpack_limit.as_u64());
        let mut latest = name.to_owned();
        let read = unpacker.each_file(name, input, &mut |member, unpacked| {
            member.clone_into(&mut latest);
            self.read_unpacked(member, unpacked, outcome)
        });
        match read {
            Ok(()) => {}
            Err(_) if unpacker.has_passed_limit() => bail!(
                "{name} unpacks to more than {}. If that is right, raise --unpack-limit",
                self.unpack_limit.display().si()
            ),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                outcome
                    .doubts
                    .push(format!("{name} is cut off; the lines before the cut were read"));
            }
            Err(error) if latest == name => bail!("cannot read {name}: {error}"),
            Err(error) => bail!("cannot read {name}, at or after {latest}: {error}"),
        }
        Ok(())
    }

    fn read_unpacked(
        &mut self,
        name: &str,
        unpacked: Unpacked,
        outcome: &mut InputOutcome,
    ) -> io::Result<()> {
        match unpacked {
            Unpacked::Plain(input) => {
                let (contents, read) =
                    self.reader.read(name, LogOwner::Unknown, &self.defaults, input);
                outcome.has_known_line |= contents.known_lines + contents.host_lines > 0;
                read?;
                outcome.add(name, &contents);
            }
            Unpacked::Unopened { what, remedy } => {
                outcome.doubts.push(format!("{name} is {what}, which is not read. {remedy}"));
            }
            Unpacked::Link if may_hold_logs(name) => {
                outcome
                    .warnings
                    .push(format!("{name} is a link, which is not followed in an archive"));
            }
            Unpacked::Link => {}
        }
        Ok(())
    }
}

impl InputOutcome {
    fn add(&mut self, name: &str, contents: &LogContents) {
        let LogContents { untimed, uncounted, .. } = contents;
        if contents.known_lines + contents.host_lines == 0 && untimed.count > 0 {
            let text = format!(
                "{name} has {} that keelhaul knows, such as line {}, but with no date and time \
                 that it can read. Export the log with its times (docker logs -t, journalctl -o \
                 short-iso-precise, dmesg -T), or give their format as `log_time` in a \
                 system's file",
                counted(untimed.count, "line", "lines"),
                untimed.first
            );
            let may_hide_elections = uncounted.count > 0 || may_hold_logs(name);
            if may_hide_elections { &mut self.doubts } else { &mut self.warnings }.push(text);
        } else if uncounted.count > 0 {
            self.doubts.push(format!(
                "{name} has {} about a change of leader that could not be counted, first at line \
                 {}. Such a line has no time, is broken JSON, or has run together with others",
                counted(uncounted.count, "line", "lines"),
                uncounted.first
            ));
        } else if contents.known_lines + contents.host_lines == 0 {
            self.add_unknown(name, contents);
        }
    }

    fn add_unknown(&mut self, name: &str, contents: &LogContents) {
        if contents.looks_like_a_log || contents.is_empty || !may_hold_logs(name) {
            self.unknown.push(name.to_owned());
        } else {
            let why = match contents.is_binary {
                true => "it is binary, or UTF-16 with no byte order mark",
                false => "it has no times",
            };
            self.doubts.push(format!(
                "{name} could not be read as a log: {why}. Convert it, or move it away if it holds \
                 no log"
            ));
        }
    }
}

fn first_few(texts: &[String]) -> Vec<String> {
    let mut first: Vec<String> = texts.iter().take(MOST_FILES_NAMED).cloned().collect();
    if texts.len() > MOST_FILES_NAMED {
        first.push(format!("{} more like these", texts.len() - MOST_FILES_NAMED));
    }
    first
}

/// Whether a file's name is that of a log, of a rotated one, or of an archive.
fn may_hold_logs(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_sign = |part: &str| {
        part.starts_with("log") || PACKED.contains(&part) || part.parse::<u32>().is_ok()
    };
    name.split('.').skip(1).any(is_sign)
        || name.starts_with("syslog")
        || name.starts_with("messages")
}

/// Adds `path` to `files`, or if it is a folder all files under it, in order of name.
fn find_files(
    path: &Path,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
    outcome: &mut InputOutcome,
) -> Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let cannot_read = || format!("cannot read the folder {}", path.display());
    // Links to folders can form a loop.
    if !visited.insert(path.canonicalize().with_context(cannot_read)?) {
        return Ok(());
    }
    let entries = std::fs::read_dir(path).with_context(cannot_read)?;
    let paths: io::Result<Vec<PathBuf>> = entries.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.with_context(cannot_read)?;
    paths.sort();
    for path in paths {
        let name = path.display().to_string();
        let why = match path.metadata() {
            Ok(found) if found.is_dir() || found.is_file() => {
                find_files(&path, visited, files, outcome)?;
                continue;
            }
            // Reading a pipe or a socket could block.
            Ok(_) => format!("{name} is no regular file, and was not read"),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                format!(
                    "{name} is a link to a file that is missing. Restore that, or remove the link"
                )
            }
            Err(error) => format!("{name} could not be read: {error}"),
        };
        if may_hold_logs(&name) { &mut outcome.doubts } else { &mut outcome.warnings }.push(why);
    }
    Ok(())
}
