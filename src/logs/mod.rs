//! Reading servers' logs into observations, as a stream, whoever collected them and however.

mod collect;
mod dialects;
mod format;
mod lines;
mod patterns;
mod record;
mod roster;
mod rule;
mod stamp;
mod timed;

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::leadership::{Evidence, KnownIssues, NodeId};
use crate::time::Nanos;
use crate::version::Version;
use collect::{Collector, Line};
use dialects::{consul, etcd, nomad, vault};
use lines::Raw;
use record::Record;

pub(crate) use format::LogFormat;
pub(crate) use patterns::{Meaning, Pattern, evidence};
pub(crate) use rule::{Alias, Dialect, Message, Reading, Rule, Rules, Weight, word_after};
pub(crate) use stamp::Assume;
pub(crate) use timed::Timed;

/// Of dialects that share rules, the first gets the lines that bear no mark.
static DIALECTS: [&Dialect; 4] =
    [&etcd::DIALECT, &consul::DIALECT, &nomad::DIALECT, &vault::DIALECT];

/// Every dialect's phrases in one automaton, and the rule and rule table behind each.
struct Phrases {
    automaton: AhoCorasick,
    rules: Vec<(&'static Rule, &'static Rules)>,
}

static PHRASES: LazyLock<Phrases> = LazyLock::new(|| {
    let mut tables: Vec<&Rules> = DIALECTS.iter().map(|dialect| dialect.rules).collect();
    tables.dedup();
    let rules: Vec<_> = tables
        .into_iter()
        .flat_map(|table| table.table.iter().map(move |rule| (rule, table)))
        .collect();
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(rules.iter().map(|(rule, _)| rule.0))
        .expect("a few dozen short phrases fit any automaton");
    Phrases { automaton, rules }
});

/// Quicker than [`PHRASES`], and blind to how JSON splits a message from its logger's name.
static CANDIDATES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let phrases = PHRASES.rules.iter().map(|(rule, _)| {
        rule.0.rsplit_once(": ").filter(|(_, end)| end.len() > 8).map_or(rule.0, |(_, end)| end)
    });
    let mut builder = AhoCorasick::builder();
    builder
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(phrases)
        .expect("as above")
});

pub(crate) struct Reader {
    pub assume: Assume,
    collectors: Vec<Collector>,
    files: Vec<String>,
    /// By whose lines they are, and then by collector.
    writers: HashMap<(String, usize), usize>,
    /// The collector that each source's latest line went to.
    latest: HashMap<String, usize>,
    /// Whether any time had no zone.
    pub assumed_zone: bool,
    /// For the logs of a run: its nodes, in order.
    cluster: Vec<NodeId>,
    /// How far a fault has moved the clock of the log that is being read.
    shift: Nanos,
}

/// One log.
pub(crate) struct Log<'a> {
    /// As evidence will cite it.
    pub file: &'a str,
    pub writer: Writer<'a>,
}

pub(crate) enum Writer<'a> {
    /// Logs with one `family` are rotations of each other. `label` names a node that nothing else does.
    Unknown { family: &'a str, label: &'a str },
    /// The node at this place in a run's cluster, whose clock is `offset` ahead.
    Node { place: usize, offset: Nanos },
}

/// What one log held.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contents {
    /// How many lines told of a node's doings.
    pub known_lines: usize,
    pub is_empty: bool,
    /// Whether it is text with times in it, as any log is.
    pub looks_like_a_log: bool,
}

/// What the logs held of one system.
pub(crate) struct Findings {
    pub system: &'static str,
    pub evidence: Evidence,
    pub known_issues: KnownIssues,
}

impl Reader {
    pub fn new(assume: Assume) -> Reader {
        let (writers, latest) = (HashMap::new(), HashMap::new());
        Reader {
            assume,
            collectors: Vec::new(),
            files: Vec::new(),
            writers,
            latest,
            assumed_zone: false,
            cluster: Vec::new(),
            shift: 0,
        }
    }

    /// For one system's logs from a run. `nodes` gives names and Raft addresses.
    pub fn for_cluster(
        dialect: &'static Dialect,
        version: Option<Version>,
        nodes: &[(&str, String)],
        assume: Assume,
    ) -> Reader {
        let mut collector = Collector::new(dialect);
        collector.version = version;
        let alias = |(name, address): &(&str, String)| {
            collector.roster.resolve(&Alias { name: Some(name), address: Some(address), id: None })
        };
        let cluster = nodes.iter().filter_map(alias).collect();
        Reader { collectors: vec![collector], cluster, ..Reader::new(assume) }
    }

    /// What came before an error is kept.
    pub fn read(&mut self, log: &Log, input: impl Read) -> (Contents, std::io::Result<()>) {
        let mut contents = Contents { is_empty: true, ..Contents::default() };
        let Ok(file) = u16::try_from(self.files.len()) else {
            let error =
                std::io::Error::other("there are more than 65,535 logs; join some with cat");
            return (contents, Err(error));
        };
        self.files.push(log.file.to_owned());
        self.shift = 0;
        let outcome = lines::each_record(input, |raw| {
            contents.known_lines += usize::from(self.mend(raw, log, file));
            contents.is_empty &= raw.bytes.trim_ascii().is_empty();
            contents.looks_like_a_log = contents.looks_like_a_log || raw.is_timed_text();
        });
        (contents, outcome)
    }

    fn mend(&mut self, raw: &Raw, log: &Log, file: u16) -> bool {
        if matches!(log.writer, Writer::Node { .. }) {
            self.shift = timed::shift(&raw.bytes).unwrap_or(self.shift);
        }
        let text = |bytes: &[u8]| CANDIDATES.is_match(bytes).then(|| plain_text(bytes));
        let best = if raw.breaks.is_empty() {
            text(&raw.bytes)
        } else {
            let detail = |text: &String| {
                interpret(&Record::parse(text).message).map(|(reading, ..)| reading.detail())
            };
            // Of equals, the last wins.
            let joins = [raw.with_spaces(true), raw.bytes.clone(), raw.with_spaces(false)];
            joins.iter().filter_map(|bytes| text(bytes)).max_by_key(detail)
        };
        best.is_some_and(|text| self.take(&text, raw.number, log, file))
    }

    fn take(&mut self, text: &str, number: u32, log: &Log, file: u16) -> bool {
        let record = Record::parse(text);
        let Some((reading, table, head)) = interpret(&record.message) else { return false };
        let mut time = record.stamp.and_then(|stamp| stamp.resolve(record.outer, &self.assume));
        let timed_fact = time.is_some() && reading.fact.is_some();
        self.assumed_zone |= timed_fact
            && !record.stamp.into_iter().chain(record.outer).any(|stamp| stamp.has_zone());
        let found = match log.writer {
            Writer::Node { place, offset } => {
                time = time.map(|time| time - offset - self.shift);
                let node =
                    self.cluster.get(place).filter(|_| self.collectors[0].dialect.rules == table);
                node.map(|&node| {
                    (
                        0,
                        *self
                            .writers
                            .entry((String::new(), place))
                            .or_insert_with(|| self.collectors[0].add_writer(node, true)),
                    )
                })
            }
            Writer::Unknown { family, label } => {
                self.attribute(&record, table, head, timed_fact, family, label)
            }
        };
        let Some((collector, writer)) = found else { return false };
        let whole_seconds = record.stamp.is_some_and(|stamp| stamp.whole_seconds);
        self.collectors[collector].take(
            writer,
            &reading,
            &Line { time, whole_seconds, file, number, text },
        );
        timed_fact
    }

    /// The system and the server that wrote a record.
    fn attribute(
        &mut self,
        record: &Record,
        table: &Rules,
        head: &str,
        is_fact: bool,
        family: &str,
        label: &str,
    ) -> Option<(usize, usize)> {
        let source = format!(
            "{}\n{}",
            if record.host.is_empty() { family } else { &record.host },
            record.unit
        );
        let mut fitting = DIALECTS.into_iter().filter(|dialect| dialect.rules == table);
        let previous = self.latest.get(&source).map(|&at| self.collectors[at].dialect);
        let dialect = (fitting.clone())
            .find(|dialect| {
                dialect.marks.is_empty() || dialect.marks.iter().any(|mark| head.contains(mark))
            })
            .or_else(|| fitting.clone().find(|dialect| record.unit.contains(dialect.system)))
            .or(previous.filter(|dialect| dialect.rules == table))
            // Only Raft's own lines can start a system: any program may say that it is shutting down.
            .or_else(|| fitting.next().filter(|_| is_fact && head.contains("raft: ")))?;
        let at = self
            .collectors
            .iter()
            .position(|collector| collector.dialect.system == dialect.system)
            .unwrap_or_else(|| {
                self.collectors.push(Collector::new(dialect));
                self.collectors.len() - 1
            });
        if previous.is_none_or(|previous| previous.system != dialect.system) {
            self.latest.insert(source.clone(), at);
        }
        let writer = match self.writers.entry((source, at)) {
            std::collections::hash_map::Entry::Occupied(known) => *known.get(),
            std::collections::hash_map::Entry::Vacant(new) => {
                let node = self.collectors[at].roster.add(Some(if record.host.is_empty() {
                    label
                } else {
                    &record.host
                }))?;
                *new.insert(self.collectors[at].add_writer(node, false))
            }
        };
        Some((at, writer))
    }

    /// The time of the earliest observation, in nanoseconds since 1970.
    pub fn first_time(&self) -> Option<Nanos> {
        self.collectors.iter().filter_map(Collector::first_time).min()
    }

    /// Each system's evidence, with times counted from `origin`.
    pub fn finish(self, origin: Nanos) -> Vec<Findings> {
        let fixed = Some(self.cluster.len()).filter(|&nodes| nodes > 0);
        let findings = |collector: Collector| Findings {
            system: collector.dialect.system,
            known_issues: (collector.dialect.known_issues)(collector.version),
            evidence: collector.finish(origin, &self.files, fixed),
        };
        self.collectors
            .into_iter()
            .filter(|collector| fixed.is_some() || collector.first_time().is_some())
            .map(findings)
            .collect()
    }
}

/// Whether the logs of a system of this name can be read.
pub(crate) fn is_system(name: &str) -> bool {
    DIALECTS.iter().any(|dialect| dialect.system == name)
}

fn plain_text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if bytes.contains(&0x1b) {
        console::strip_ansi_codes(&text).into_owned()
    } else {
        text.into_owned()
    }
}

/// What a message means, by which table of rules, and the message up to the end of the phrase.
fn interpret(message: &str) -> Option<(Reading<'_>, &'static Rules, &str)> {
    PHRASES.automaton.find_iter(message).find_map(|found| {
        let (rule, table) = PHRASES.rules[found.pattern().as_usize()];
        let reading =
            rule.1(Message { before: &message[..found.start()], after: &message[found.end()..] })?;
        Some((reading, table, &message[..found.end()]))
    })
}

#[cfg(test)]
mod tests;
