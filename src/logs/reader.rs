//! The one reader of logs: it unwraps each record, matches it, times it and attributes it.

use std::io::{self, Read};

use rustc_hash::FxHashMap;

use super::clock::{clock_shift, time_of};
use super::collector::{Collector, ObservedLine, ServerLogId};
use super::format::LogFormat;
use super::lines::{self, RawRecord, plain_text};
use super::matcher::{Matcher, RuleMatch, RuleOrigin};
use super::reading::NodeNames;
use super::record::Record;
use super::stamp::{Stamp, TimeDefaults};
use crate::ids::{NodeId, PerNode};
use crate::leadership::{Evidence, Fact, KnownIssues};
use crate::time::Nanos;
use crate::version::Version;

pub(crate) struct LogReader<'f> {
    formats: &'f [&'f LogFormat],
    matcher: Matcher<'f>,
    /// One for each format.
    collectors: Vec<Collector>,
    files: Vec<String>,
    /// By host or family of files, and unit.
    sources: FxHashMap<String, LogSource>,
    /// Spares an allocation for each look-up in `sources`.
    source_key: String,
    /// The nodes of a run. Empty for logs that come with no run.
    cluster: PerNode<ServerLogId>,
    /// Whether the time of any observation named no zone.
    pub assumed_zone: bool,
}

/// What is known of who wrote a log.
#[derive(Clone, Copy)]
pub(crate) enum LogOwner<'a> {
    /// Logs of one `family` are rotations of each other. `label` names a node that no line names.
    Unknown { family: &'a str, label: &'a str },
    /// A node of a run, whose clock is `offset` ahead of the controller's.
    Node { node: NodeId, offset: Nanos },
}

/// What one log held.
#[derive(Clone, Copy, Default)]
pub(crate) struct LogContents {
    /// How many times a rule read a fact from a line that has a time.
    pub known_lines: usize,
    pub win_line: WinLine,
    pub is_empty: bool,
    /// Whether the time of any line could be read, whatever the line says.
    pub has_timed_line: bool,
    /// Whether it is text with times in it, as any log is.
    pub looks_like_a_log: bool,
}

/// Whether a log has a line that means `won`. The better case sorts last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WinLine {
    #[default]
    Missing,
    Untimed,
    Timed,
}

/// What the logs held of one system.
pub(crate) struct SystemEvidence {
    /// The index of its format, among those that the reader was given.
    pub format: usize,
    pub evidence: Evidence,
    pub known_issues: KnownIssues,
}

/// The lines of one unit on one host, or of one family of files.
struct LogSource {
    /// The index of the format that its latest line had.
    latest_format: usize,
    /// For each format, where its lines of that format go.
    server_logs: Vec<Option<ServerLogId>>,
}

/// The log that is being read.
struct OpenLog<'a> {
    file: u16,
    owner: LogOwner<'a>,
    defaults: &'a TimeDefaults,
    /// How far a fault has moved its host's clock.
    clock_shift: Nanos,
    contents: LogContents,
}

/// A line that fits a rule.
struct MatchedLine<'a> {
    number: u32,
    text: &'a str,
    record: &'a Record<'a>,
    /// Its time, in one of the usual forms.
    stamp: Option<Stamp>,
}

impl<'f> LogReader<'f> {
    /// For logs of any of these systems. A line that could be of several goes to the first.
    pub fn new(formats: &'f [&'f LogFormat]) -> LogReader<'f> {
        LogReader {
            formats,
            matcher: Matcher::new(formats),
            collectors: formats.iter().map(|_| Collector::default()).collect(),
            files: Vec::new(),
            sources: FxHashMap::default(),
            source_key: String::new(),
            cluster: PerNode::new(),
            assumed_zone: false,
        }
    }

    /// For one system's logs from a run. `nodes` gives each node's name and Raft address.
    pub fn for_cluster(
        format: &'f &'f LogFormat,
        version: Option<Version>,
        nodes: impl IntoIterator<Item = (String, String)>,
    ) -> LogReader<'f> {
        let mut reader = LogReader::new(std::slice::from_ref(format));
        let collector = &mut reader.collectors[0];
        collector.version = version;
        for (name, address) in nodes {
            let names = NodeNames { name: Some(name), address: Some(address), id: None };
            reader.cluster.extend(collector.add_node_of_run(&names));
        }
        reader
    }

    /// Whether a log of a run has a line with which its node won, and whether that line has a time.
    pub fn find_win(format: &LogFormat, log: impl Read) -> io::Result<WinLine> {
        let formats = [format];
        let owner = LogOwner::Unknown { family: "", label: "" };
        let defaults = TimeDefaults::utc(jiff::Timestamp::now());
        let (contents, outcome) = LogReader::new(&formats).read("", owner, &defaults, log);
        outcome.map(|()| contents.win_line)
    }

    /// Reads a log, which evidence will cite as `file`. What came before an error is kept.
    pub fn read(
        &mut self,
        file: &str,
        owner: LogOwner,
        defaults: &TimeDefaults,
        input: impl Read,
    ) -> (LogContents, io::Result<()>) {
        let contents = LogContents { is_empty: true, ..LogContents::default() };
        let Ok(index) = u16::try_from(self.files.len()) else {
            let error = io::Error::other("there are more than 65,535 logs; join some with cat");
            return (contents, Err(error));
        };
        self.files.push(file.to_owned());
        let mut log = OpenLog { file: index, owner, defaults, clock_shift: 0, contents };
        let time_formats: Vec<_> =
            self.formats.iter().filter_map(|format| format.time_format.as_ref()).collect();
        let outcome = lines::each_record(input, &time_formats, |raw| {
            if matches!(owner, LogOwner::Node { .. }) {
                log.clock_shift = clock_shift(&raw.bytes).unwrap_or(log.clock_shift);
            }
            if !self.read_by_phrases(raw, &mut log) && self.matcher.has_patterns() {
                self.read_by_patterns(raw, &mut log);
            }
            log.contents.has_timed_line = log.contents.has_timed_line || {
                let text = plain_text(&raw.bytes);
                time_of(&Record::parse(&text), &text, &time_formats, defaults).is_some()
            };
            log.contents.is_empty &= raw.bytes.trim_ascii().is_empty();
            log.contents.looks_like_a_log = log.contents.looks_like_a_log || raw.is_timed_text();
        });
        (log.contents, outcome)
    }

    /// Returns whether the record has been read, so that no pattern need be tried on it.
    fn read_by_phrases(&mut self, raw: &RawRecord, log: &mut OpenLog) -> bool {
        let joined;
        let bytes = if raw.is_one_line() {
            &raw.bytes
        } else {
            joined = self.best_join(raw);
            &joined
        };
        if !self.matcher.may_hold_phrase(bytes) {
            return false;
        }
        let text = plain_text(bytes);
        let record = Record::parse(&text);
        let line =
            MatchedLine { number: raw.number, text: &text, record: &record, stamp: record.stamp };
        let matches = self.matcher.match_message(&record.message);
        for found in matches.iter() {
            self.observe(found, &line, log);
        }
        matches.iter().any(|found| found.is_own_rule)
    }

    /// A wrapped line may or may not have lost a space at each break. This joins it in the way that
    /// lets the rules read the most, and of equal ways takes the last.
    fn best_join(&mut self, raw: &RawRecord) -> Vec<u8> {
        let completeness = |join: &Vec<u8>| {
            if !self.matcher.may_hold_phrase(join) {
                return None;
            }
            let matches = self.matcher.match_message(&Record::parse(&plain_text(join)).message);
            matches.iter().map(|found| found.reading.completeness()).max()
        };
        raw.joins().into_iter().max_by_key(completeness).unwrap_or_default()
    }

    /// Patterns are for lines as they are written, so a record's lines are not joined.
    fn read_by_patterns(&mut self, raw: &RawRecord, log: &mut OpenLog) {
        for bytes in raw.lines() {
            let text = plain_text(bytes);
            let text = text.trim();
            let Some(found) = self.matcher.match_line(text) else { continue };
            let record = Record::parse(text);
            let stamp = record.stamp.or_else(|| Stamp::find_in_head(text));
            let line = MatchedLine { number: raw.number, text, record: &record, stamp };
            self.observe(&found, &line, log);
        }
    }

    fn observe(&mut self, found: &RuleMatch, line: &MatchedLine, log: &mut OpenLog) {
        let reading = &found.reading;
        let Some(format) = self.format_of(found, line, log.owner) else { return };
        let own_format = self.formats[format].time_format.as_ref();
        let (stamp, collected) = match own_format.and_then(|own| own.find(line.text.as_bytes())) {
            Some(stamp) => (Some(stamp), None),
            None => (line.stamp, line.record.collected),
        };
        let mut time = stamp.and_then(|stamp| stamp.resolve(collected, log.defaults));

        let server_log = match log.owner {
            LogOwner::Node { node, offset } => {
                time = time.map(|time| time - offset - log.clock_shift);
                self.cluster.get(node).copied()
            }
            LogOwner::Unknown { label, .. } => self.server_log_of(format, line.record, label),
        };
        let Some(server_log) = server_log else { return };
        if reading.fact == Some(Fact::Won) {
            let win_line = if time.is_some() { WinLine::Timed } else { WinLine::Untimed };
            log.contents.win_line = log.contents.win_line.max(win_line);
        }
        if time.is_some() && reading.fact.is_some() {
            log.contents.known_lines += 1;
            self.assumed_zone |= !stamp.iter().chain(&collected).any(Stamp::has_zone);
        }
        let observed = ObservedLine {
            time,
            has_whole_seconds: stamp.is_some_and(|stamp| stamp.has_whole_seconds),
            file: log.file,
            number: line.number,
            text: line.text,
        };
        self.collectors[format].add(server_log, reading, &observed);
    }

    /// The index of the format of the system that wrote a line. It also sets `source_key`.
    fn format_of(
        &mut self,
        found: &RuleMatch,
        line: &MatchedLine,
        owner: LogOwner,
    ) -> Option<usize> {
        let LogOwner::Unknown { family, .. } = owner else { return Some(0) };
        let Record { host, unit, .. } = line.record;
        self.source_key.clear();
        self.source_key.extend([if host.is_empty() { family } else { host }, "\n", unit]);

        let (table, is_marked) = match found.origin {
            RuleOrigin::System(format) => return Some(format),
            RuleOrigin::Table { table, is_marked } => (table, is_marked),
        };
        let uses_table = |format: &usize| self.formats[*format].uses(table);
        let mut candidates = (0..self.formats.len()).filter(uses_table);
        let named_by_unit =
            candidates.clone().find(|&format| unit.contains(&self.formats[format].system));
        let latest = self.sources.get(&self.source_key).map(|source| source.latest_format);
        // Only the library's own lines can start a system: any program may say that it shuts down.
        let starts_system = is_marked && found.reading.fact.is_some() && line.stamp.is_some();
        let first = candidates.next().filter(|_| starts_system);
        named_by_unit.or(latest.filter(uses_table)).or(first)
    }

    /// Where the lines of the source in `source_key` go. None if there are too many nodes.
    fn server_log_of(
        &mut self,
        format: usize,
        record: &Record,
        label: &str,
    ) -> Option<ServerLogId> {
        let source = match self.sources.get_mut(&self.source_key) {
            Some(source) => source,
            None => self.sources.entry(self.source_key.clone()).or_insert(LogSource {
                latest_format: format,
                server_logs: vec![None; self.formats.len()],
            }),
        };
        source.latest_format = format;
        if source.server_logs[format].is_none() {
            let label = if record.host.is_empty() { label } else { &record.host };
            source.server_logs[format] = self.collectors[format].add_unknown_node(label);
        }
        source.server_logs[format]
    }

    /// The time of the earliest observation, in nanoseconds since 1970.
    pub fn first_time(&self) -> Option<Nanos> {
        self.collectors.iter().filter_map(Collector::first_time).min()
    }

    /// The evidence of each system that was observed, or of a run's one system in any case. Its
    /// times are counted from `origin`.
    pub fn finish(self, origin: Nanos) -> Vec<SystemEvidence> {
        let mut systems = Vec::new();
        for (format, collector) in self.collectors.into_iter().enumerate() {
            if self.cluster.is_empty() && collector.first_time().is_none() {
                continue;
            }
            let known_signals = self.formats[format].signal_names();
            let known_signals =
                known_signals.filter(|name| collector.signal_filter.has_kept_all(name)).collect();
            systems.push(SystemEvidence {
                format,
                known_issues: self.formats[format].advice.for_version(collector.version.as_ref()),
                evidence: Evidence {
                    files: self.files.clone(),
                    known_signals,
                    version: collector.version,
                    ..collector.finish(origin)
                },
            });
        }
        systems
    }
}
