//! The one reader of logs: it unwraps each record, matches it against the rules, and times it.

use std::io::{self, Read};
use std::rc::Rc;

use super::clock::{clock_shift, time_of};
use super::contents::{LogContents, WinLine};
use super::format::LogFormat;
use super::lines::{RawRecord, plain_text};
use super::matched_line::MatchedLine;
use super::matcher::{Matcher, RuleMatch, RuleOrigin};
use super::reading::NodeNames;
use super::record::Record;
use super::sorter::{Sorter, SystemEvidence};
use super::sources::SourceId;
use super::stamp::{Stamp, TimeDefaults};
use super::{file_name, forms};
use crate::ids::{NodeId, PerNode};
use crate::leadership::Fact;
use crate::time::Nanos;
use crate::version::Version;

/// A record that is longer than this may be several whose line breaks were lost.
const USUAL_RECORD_BYTES: usize = 500;

pub(crate) struct LogReader<'f> {
    formats: &'f [&'f LogFormat],
    matcher: Matcher<'f>,
    sorter: Sorter<'f>,
    /// The sources of the nodes of a run. Empty for logs that come with no run.
    cluster: PerNode<SourceId>,
    /// Whether the time of any observation named no zone.
    pub assumed_zone: bool,
}

/// What is known of who wrote a log.
#[derive(Clone, Copy)]
pub(crate) enum LogOwner {
    /// Its lines and its path must tell.
    Unknown,
    /// A node of a run, whose clock is `offset` ahead of the controller's.
    Node { node: NodeId, offset: Nanos },
}

/// The log that is being read.
struct OpenLog<'a> {
    file: u16,
    family: &'a str,
    /// The source of its lines that have no prefix.
    source: SourceId,
    /// How far its host's clock is ahead, apart from `clock_shift`.
    offset: Nanos,
    /// How far a fault has moved its host's clock.
    clock_shift: Nanos,
    defaults: &'a TimeDefaults,
    contents: LogContents,
}

/// A line that fits a rule.
struct FoundLine<'a> {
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
            sorter: Sorter::new(formats),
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
        reader.sorter.set_version_of_run(version);
        for (name, address) in nodes {
            let names = NodeNames { name: Some(name), address: Some(address), id: None };
            reader.cluster.push(reader.sorter.add_node_of_run(&names));
        }
        reader
    }

    /// Whether a log of a run has a line with which its node won, and whether that line has a time.
    pub fn find_win(format: &LogFormat, log: impl Read) -> io::Result<WinLine> {
        let formats = [format];
        let defaults = TimeDefaults::utc(jiff::Timestamp::now());
        let mut reader = LogReader::new(&formats);
        let (contents, outcome) = reader.read("", LogOwner::Unknown, &defaults, log);
        outcome.map(|()| contents.win_line)
    }

    /// Reads a log, which evidence will cite as `path`. What came before an error is kept.
    pub fn read(
        &mut self,
        path: &str,
        owner: LogOwner,
        defaults: &TimeDefaults,
        input: impl Read,
    ) -> (LogContents, io::Result<()>) {
        let contents = LogContents { is_empty: true, ..LogContents::default() };
        let family = file_name::family(path);
        let (source, offset) = match owner {
            LogOwner::Unknown => (self.sorter.sources.of_family(family), 0),
            LogOwner::Node { node, offset } => (self.cluster[node], offset),
        };
        let Some(file) = self.sorter.add_file(path, source) else {
            let error = io::Error::other("there are more than 65,535 logs; join some with cat");
            return (contents, Err(error));
        };
        let mut log = OpenLog { file, family, source, offset, clock_shift: 0, defaults, contents };
        let time_formats: Vec<_> =
            self.formats.iter().filter_map(|format| format.time_format.as_ref()).collect();
        let outcome = forms::each_record(input, &time_formats, |raw| {
            if matches!(owner, LogOwner::Node { .. }) {
                log.clock_shift = clock_shift(&raw.bytes).unwrap_or(log.clock_shift);
            }
            if !self.read_by_phrases(raw, &mut log) && self.matcher.has_patterns() {
                self.read_by_patterns(raw, &mut log);
            }
            let contents = &mut log.contents;
            contents.is_empty &= raw.bytes.trim_ascii().is_empty();
            if !contents.has_timed_line && !raw.bytes.is_empty() {
                let text = plain_text(&raw.bytes);
                let time = time_of(&Record::parse(&text), &text, &time_formats, defaults);
                contents.has_timed_line = time.is_some();
            }
            if !contents.looks_like_a_log {
                contents.looks_like_a_log = raw.is_timed_text();
                contents.is_binary |= raw.bytes.contains(&0);
            }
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
            FoundLine { number: raw.number, text: &text, record: &record, stamp: record.stamp };
        let matches = self.matcher.match_message(&record.message);
        for found in matches.iter() {
            self.observe(found, &line, log);
        }
        let is_lost = record.is_broken && matches.is_empty();
        if (is_lost || bytes.len() > USUAL_RECORD_BYTES)
            && self.matcher.holds_role_phrase(bytes)
            && (is_lost || record.holds_another_line())
        {
            log.contents.uncounted.add(raw.number);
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

    /// Patterns are for lines as they are written, so a record's lines are not joined. A line that
    /// a collector has put into JSON is also tried as it was before.
    fn read_by_patterns(&mut self, raw: &RawRecord, log: &mut OpenLog) {
        for bytes in raw.lines() {
            let text = plain_text(bytes);
            let text = text.trim();
            let exported = text.starts_with('{').then(|| Record::parse(text));
            let inner_line = exported.as_ref().and_then(|record| record.inner_line.as_deref());
            let found = inner_line.and_then(|line| self.matcher.match_line(line.trim()));
            let Some(found) = found.or_else(|| self.matcher.match_line(text)) else { continue };
            let record = exported.unwrap_or_else(|| Record::parse(text));
            let stamp = record.stamp.or_else(|| Some(Stamp::find(text)?.stamp));
            let line = FoundLine { number: raw.number, text, record: &record, stamp };
            self.observe(&found, &line, log);
        }
    }

    fn observe(&mut self, found: &RuleMatch, line: &FoundLine, log: &mut OpenLog) {
        let record = line.record;
        let source = self.sorter.sources.of_origin(log.source, log.family, &record.origin);
        let is_hosts = matches!(found.origin, RuleOrigin::Host);
        let Some((format, is_format_guessed)) = self.format_of(found, line, source) else {
            // With a time, it would have been the first line of a system.
            if line.stamp.is_none() && found.reading.fact.is_some() {
                log.contents.untimed.add(line.number);
            }
            return;
        };
        let own_format = self.formats[format].time_format.as_ref().filter(|_| !is_hosts);
        let text = record.inner_line.as_deref().unwrap_or(line.text);
        let (stamp, collected) = match own_format.and_then(|own| own.find(text.as_bytes())) {
            Some(stamp) => (Some(stamp), None),
            None => (line.stamp, record.collected),
        };
        let time = stamp.and_then(|stamp| stamp.resolve(collected, log.defaults));
        let is_event = time.is_some() && found.reading.fact.is_some();
        tally(found, is_event, line.number, &mut log.contents);
        if let Some((time, collected)) = time.zip(collected) {
            self.sorter.learn_collectors_clock(log.file, time, collected, log.defaults);
        }
        if is_event && !is_hosts {
            self.assumed_zone |= !stamp.iter().chain(&collected).any(Stamp::has_zone);
        }
        let matched = MatchedLine {
            reading: Rc::clone(&found.reading),
            format,
            is_format_guessed,
            source,
            file: log.file,
            number: line.number,
            text: self.sorter.may_quote(format, &found.reading).then(|| quotation(text)),
            is_event,
            time: time.map_or(0, |time| time - log.offset - log.clock_shift),
            has_whole_seconds: stamp.is_some_and(|stamp| stamp.has_whole_seconds),
            stretch: 0,
            author: None,
            peer: None,
        };
        if !is_hosts {
            self.sorter.sources[source].latest_format = Some((format, is_format_guessed));
            self.sorter.add_line(matched);
        } else if let Some(stamp) = stamp.filter(|_| is_event) {
            self.sorter.add_host_line(matched, stamp);
        }
    }

    /// The index of the format of the system that wrote a line, and whether that is only a guess.
    fn format_of(
        &self,
        found: &RuleMatch,
        line: &FoundLine,
        source: SourceId,
    ) -> Option<(usize, bool)> {
        let (table, is_marked) = match found.origin {
            RuleOrigin::System(format) => return Some((format, false)),
            RuleOrigin::Table { table, is_marked } if self.cluster.is_empty() => (table, is_marked),
            // A run has one system, and a host's line is offered to all.
            RuleOrigin::Table { .. } | RuleOrigin::Host => return Some((0, false)),
        };
        let source = &self.sorter.sources[source];
        let uses_table = |format: &usize| self.formats[*format].uses(table);
        let mut candidates = (0..self.formats.len()).filter(uses_table);
        let is_named = |format: &usize| source.origin.unit.contains(&self.formats[*format].system);
        let named_by_unit = candidates.clone().find(is_named).map(|format| (format, false));
        let latest = source.latest_format.filter(|(format, _)| uses_table(format));
        // Only the library's own lines can start a system: any program may say that it shuts down.
        let starts_system = is_marked && found.reading.fact.is_some() && line.stamp.is_some();
        let first = candidates.next().filter(|_| starts_system).map(|format| (format, true));
        named_by_unit.or(latest).or(first)
    }

    /// The time of the earliest observation, in nanoseconds since 1970. No log may be read after.
    pub fn first_time(&mut self) -> Option<Nanos> {
        self.sorter.first_time()
    }

    /// The evidence of each system that was observed, or of a run's one system in any case. Its
    /// times are counted from `origin`.
    pub fn finish(self, origin: Nanos) -> Vec<SystemEvidence> {
        self.sorter.finish(origin)
    }
}

fn tally(found: &RuleMatch, is_event: bool, number: u32, contents: &mut LogContents) {
    let Some(fact) = found.reading.fact else { return };
    if fact == Fact::Won {
        let win_line = if is_event { WinLine::Timed } else { WinLine::Untimed };
        contents.win_line = contents.win_line.max(win_line);
    }
    if !is_event {
        contents.untimed.add(number);
        if matches!(fact, Fact::Won | Fact::Followed) {
            contents.uncounted.add(number);
        }
    } else if matches!(found.origin, RuleOrigin::Host) {
        contents.host_lines += 1;
    } else {
        contents.known_lines += 1;
    }
}

fn quotation(line: &str) -> Box<str> {
    const QUOTE_BYTES: usize = 600;
    let line = line.trim();
    line[..line.floor_char_boundary(QUOTE_BYTES)].into()
}
