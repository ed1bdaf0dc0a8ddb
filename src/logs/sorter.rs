//! From matched lines, in any order and of any system, to each system's evidence.
//!
//! Lines wait in a batch, which is put in order as a whole. Most inputs fit in one batch. A longer
//! one is cut at a pause, so that memory stays bounded.

use std::collections::BTreeSet;

use super::collector::Collector;
use super::file_name::folder;
use super::format::LogFormat;
use super::host_lines::{Servers, in_year_nearest};
use super::matched_line::MatchedLine;
use super::order;
use super::reading::{NodeNames, Reading};
use super::skew::ClockFinding;
use super::sources::{self, SourceId, Sources};
use super::stamp::{Stamp, TimeDefaults};
use crate::checker::Verdict;
use crate::ids::NodeId;
use crate::leadership::{Evidence, KnownIssues, Note};
use crate::time::{Nanos, SECOND};
use crate::version::Version;
use crate::words::{format_duration, listed};

const BATCH_LINES: usize = 20_000;
/// No more lines of kernels and of systemd are kept than this.
const MOST_HOST_LINES: usize = 10_000;
/// A note names no more files than this.
const MOST_FILES_NAMED: usize = 5;

/// What the logs held of one system.
pub(crate) struct SystemEvidence {
    /// The index of its format, among those that the reader was given.
    pub format: usize,
    pub evidence: Evidence,
    pub known_issues: KnownIssues,
    /// What had to be guessed or corrected.
    pub notes: Vec<Note>,
}

pub(super) struct Sorter<'f> {
    formats: &'f [&'f LogFormat],
    pub sources: Sources<'f>,
    files: Vec<LogFile>,
    batch: Vec<MatchedLine>,
    /// These wait until every server is known. Each has its time as it was written.
    host_lines: Vec<(MatchedLine, Stamp)>,
    /// One of each for each format.
    collectors: Vec<Collector>,
    notes: Vec<Vec<Note>>,
    is_run: bool,
    is_settled: bool,
}

struct LogFile {
    path: String,
    /// The source of its lines that have no prefix.
    source: SourceId,
    /// What to add to a collector's time that lacks a zone or a year, as servers' lines show it.
    collectors_error: Option<Nanos>,
}

impl<'f> Sorter<'f> {
    pub fn new(formats: &'f [&'f LogFormat]) -> Sorter<'f> {
        Sorter {
            formats,
            sources: Sources::new(formats),
            files: Vec::new(),
            batch: Vec::new(),
            host_lines: Vec::new(),
            collectors: formats.iter().map(|_| Collector::default()).collect(),
            notes: vec![Vec::new(); formats.len()],
            is_run: false,
            is_settled: false,
        }
    }

    pub fn set_version_of_run(&mut self, version: Option<Version>) {
        self.collectors[0].version = version;
    }

    pub fn add_node_of_run(&mut self, names: &NodeNames) -> SourceId {
        let id = self.sources.of_family(names.name.as_deref().unwrap_or_default());
        let node = self.collectors[0].add_node_of_run(names);
        self.sources[id].node_of_run = node;
        self.sources[id].nodes[0] = node;
        self.is_run = true;
        id
    }

    /// None if there are too many files.
    pub fn add_file(&mut self, path: &str, source: SourceId) -> Option<u16> {
        let index = u16::try_from(self.files.len()).ok()?;
        self.files.push(LogFile { path: path.to_owned(), source, collectors_error: None });
        Some(index)
    }

    /// Takes a line that has its server's `time` and a collector's stamp too.
    pub fn learn_collectors_clock(
        &mut self,
        file: u16,
        time: Nanos,
        collected: Stamp,
        defaults: &TimeDefaults,
    ) {
        const QUARTER_HOUR: Nanos = 900 * SECOND;
        let error = &mut self.files[usize::from(file)].collectors_error;
        if error.is_none() && !collected.has_zone() {
            let to_quarters = |error: Nanos| (error + QUARTER_HOUR / 2).div_euclid(QUARTER_HOUR);
            let guess = collected.resolve(None, defaults);
            *error = guess.map(|guess| to_quarters(time - guess) * QUARTER_HOUR);
        }
    }

    pub fn may_quote(&self, format: usize, reading: &Reading) -> bool {
        self.collectors[format].may_quote(reading)
    }

    pub fn add_line(&mut self, line: MatchedLine) {
        self.batch.push(line);
        if self.batch.len() >= BATCH_LINES {
            self.collect_batch(order::batch_end(&self.batch));
        }
    }

    pub fn add_host_line(&mut self, line: MatchedLine, stamp: Stamp) {
        if self.host_lines.len() < MOST_HOST_LINES {
            self.host_lines.push((line, stamp));
        }
    }

    /// Gives the first `length` lines of the batch to their systems' collectors.
    fn collect_batch(&mut self, length: usize) {
        let lines = &mut self.batch[..length];
        for of_file in lines.chunk_by_mut(|a, b| a.file == b.file) {
            let plain = self.files[usize::from(of_file[0].file)].source;
            let is_noise = of_file.iter().any(|line| line.source != of_file[0].source)
                && sources::are_noise(of_file.iter().map(|line| (line.source, &line.reading.own)));
            let mut settled = None;
            for line in of_file {
                if line.is_format_guessed {
                    let guess = (line.source, line.format);
                    let format = match settled {
                        Some((earlier, format)) if earlier == guess => format,
                        Some(_) | None => self.sources.settle_format(line.source, line.format),
                    };
                    settled = Some((guess, format));
                    line.format = format;
                }
                if is_noise {
                    line.source = plain;
                }
            }
        }
        lines.sort_by_key(|line| line.format);
        for of_system in lines.chunk_by_mut(|a, b| a.format == b.format) {
            self.collectors[of_system[0].format].add_batch(of_system, &mut self.sources);
        }
        self.batch.drain(..length);
    }

    /// Does all that must wait until every log has been read.
    fn settle(&mut self) {
        if std::mem::replace(&mut self.is_settled, true) {
            return;
        }
        self.collect_batch(self.batch.len());
        self.batch = Vec::new();
        self.host_lines.sort_by_key(|(line, _)| line.time);
        for format in 0..self.formats.len() {
            self.collect_host_lines(format);
            let merged = self.name_files(&self.collectors[format].merged_files);
            self.notes[format].extend(merged.map(|files| {
                let text = format!(
                    "Several servers' lines are mixed in {files}, with nothing to say whose each \
                     is. A line that does not name its server was given to that of a line nearby, \
                     so a suspect may be wrong. Give a file for each server, or keep the host \
                     before each line."
                );
                warning("merged-log", text)
            }));
            // A run has measured its hosts' clocks.
            if !self.is_run {
                let collector = &mut self.collectors[format];
                collector.name_nameless_logs();
                let findings = collector.correct_clocks();
                collector.drop_misheard_leaders();
                let name = |node: NodeId| collector.roster.describe(node).name;
                self.notes[format].extend(findings.iter().map(|finding| clock_note(finding, name)));
            }
        }
    }

    fn collect_host_lines(&mut self, format: usize) {
        let collector = &self.collectors[format];
        let Some(first_time) = collector.first_time() else { return };
        let with_node =
            self.sources.iter().filter_map(|source| Some((source, source.nodes[format]?)));
        let servers = Servers {
            format: self.formats[format],
            roster: &collector.roster,
            all: with_node.collect(),
        };
        let place_of = |line: &MatchedLine| {
            let source = &self.sources[line.source];
            (folder(&source.family), &source.origin.host)
        };
        let places: BTreeSet<_> = self.host_lines.iter().map(|(line, _)| place_of(line)).collect();
        let mut placed = Vec::new();
        let mut unplaced_files = BTreeSet::new();
        for (line, stamp) in &self.host_lines {
            let is_about_a_server = match &line.reading.program {
                Some(program) => servers.run_as(program),
                None => self.sources[line.source].nodes[format].is_some(),
            };
            if !is_about_a_server {
                continue;
            }
            let own_folder = place_of(line).0;
            let is_only_host = places.iter().filter(|place| place.0 == own_folder).count() == 1;
            let Some(node) = servers.on_host_of(&self.sources[line.source], is_only_host) else {
                unplaced_files.insert(line.file);
                continue;
            };
            let time = match self.files[usize::from(line.file)].collectors_error {
                Some(error) if !stamp.has_zone() => line.time + error,
                _ if stamp.has_year() => line.time,
                _ => in_year_nearest(line.time, first_time).unwrap_or(line.time),
            };
            // A host's coarse times must not make the servers' own seem coarse.
            placed.push(MatchedLine {
                time,
                author: Some(node),
                has_whole_seconds: false,
                ..line.clone()
            });
        }
        if let Some(files) = self.name_files(&unplaced_files) {
            let text = format!(
                "The kernel or a supervisor tells of a server in {files}, on a host whose server's \
                 log was not found. Name the file after the node, or put it in a folder with that \
                 log."
            );
            self.notes[format].push(warning("unread-log", text));
        }
        placed.iter().for_each(|line| self.collectors[format].add(line));
    }

    fn name_files(&self, indexes: &BTreeSet<u16>) -> Option<String> {
        let path = |&index: &u16| self.files[usize::from(index)].path.as_str();
        let paths: Vec<&str> = indexes.iter().take(MOST_FILES_NAMED).map(path).collect();
        (!paths.is_empty()).then(|| listed(&paths))
    }

    pub fn first_time(&mut self) -> Option<Nanos> {
        self.settle();
        self.collectors.iter().filter_map(Collector::first_time).min()
    }

    pub fn finish(mut self, origin: Nanos) -> Vec<SystemEvidence> {
        self.settle();
        let files: Vec<String> = self.files.into_iter().map(|file| file.path).collect();
        let has_roles = self.collectors.iter().any(Collector::has_seen_a_role);
        let mut systems = Vec::new();
        for (format, (collector, notes)) in self.collectors.into_iter().zip(self.notes).enumerate()
        {
            // One system's signal, such as a full disk, may be in the log of another.
            let is_observed = match has_roles {
                true => collector.has_seen_a_role(),
                false => collector.first_time().is_some(),
            };
            if !self.is_run && !is_observed {
                continue;
            }
            let known_signals = self.formats[format].signal_names();
            let known_signals =
                known_signals.filter(|name| collector.signal_filter.has_kept_all(name)).collect();
            systems.push(SystemEvidence {
                format,
                notes,
                known_issues: self.formats[format].advice.for_version(collector.version.as_ref()),
                evidence: Evidence {
                    files: files.clone(),
                    known_signals,
                    version: collector.version,
                    ..collector.finish(origin)
                },
            });
        }
        systems
    }
}

fn warning(kind: &'static str, text: String) -> Note {
    Note { verdict: Verdict::Pass, kind, time: None, text }
}

fn clock_note(finding: &ClockFinding, name: impl Fn(NodeId) -> String) -> Note {
    match finding {
        ClockFinding::Shifted { node, other, shift, bounds } => {
            let direction = if *shift > 0 { "behind" } else { "ahead of" };
            let amount = match bounds {
                None => format!("about {}", format_duration(shift.abs())),
                Some(bounds) => {
                    let nearest = bounds.start().abs().min(bounds.end().abs());
                    let furthest = bounds.start().abs().max(bounds.end().abs());
                    format!("from {} to {}", format_duration(nearest), format_duration(furthest))
                }
            };
            let text = format!(
                "The clock of {} was {amount} {direction} that of {}, by the order of the \
                 elections. Its times here are moved by {}, but not those in quoted lines.",
                name(*node),
                name(*other),
                format_duration(shift.abs())
            );
            warning("clock-skew", text)
        }
        ClockFinding::Contradiction { nodes } => {
            let mut names = nodes.map(name).to_vec();
            names.dedup();
            let text = format!(
                "The times in the lines of {} contradict the order of the terms, so losses may \
                 have been missed. A clock was off or was set meanwhile, or these are the logs of \
                 two clusters.",
                listed(&names)
            );
            Note { verdict: Verdict::Unknown, ..warning("clock-skew", text) }
        }
    }
}
