//! Finding the rules that a line fits, among those of several systems.
//!
//! Three things keep this quick. One pass for literal phrases rejects most lines before they are
//! unwrapped. Regular expressions run only on messages that hold their rule's phrase. And a message
//! that was seen before, as most in a storm were, is not matched again.

use std::ops::Range;
use std::rc::Rc;

use aho_corasick::{AhoCorasick, MatchKind};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::format::LogFormat;
use super::keys::Meaning;
use super::reading::Reading;
use super::rule::Rule;
use super::shared_table::{HOST_TABLE, SHARED_TABLES, SharedTable};

/// How much text of recent messages is remembered with their matches.
const CACHE_BYTES: usize = 64 << 10;

pub(super) struct Matcher<'f> {
    formats: &'f [&'f LogFormat],
    prefilter: AhoCorasick,
    /// The phrases of the rules about wins and step-downs.
    role_phrases: AhoCorasick,
    host_rules: PhraseIndex<'f, ()>,
    shared_rules: PhraseIndex<'f, &'static SharedTable>,
    /// The files' own rules, each with its format's index.
    own_rules: PhraseIndex<'f, usize>,
    pattern_rules: Vec<(&'f Rule, usize)>,
    cache: FxHashMap<Box<str>, Rc<[RuleMatch]>>,
    cached_bytes: usize,
}

pub(super) struct RuleMatch {
    pub reading: Rc<Reading>,
    pub origin: RuleOrigin,
    /// The rule is from a system's file, and not from a shared table.
    pub is_own_rule: bool,
}

impl RuleMatch {
    fn own(reading: Reading, format: usize) -> RuleMatch {
        RuleMatch { reading: reading.into(), origin: RuleOrigin::System(format), is_own_rule: true }
    }
}

/// What a match shows of the system that wrote the line.
#[derive(Clone, Copy)]
pub(super) enum RuleOrigin {
    /// The format at this index owns the rule, or has its mark on the line.
    System(usize),
    /// A host's kernel or systemd wrote it.
    Host,
    /// Any system that uses the table may have written it.
    Table {
        table: &'static SharedTable,
        /// The line bears the mark of the table's library.
        is_marked: bool,
    },
}

/// Rules by their phrases. Each rule has its `Owner` beside it.
struct PhraseIndex<'f, Owner> {
    automaton: AhoCorasick,
    /// For each phrase of the automaton, its rules in the order in which they are written.
    rules: Vec<Vec<(&'f Rule, Owner)>>,
}

impl<'f> Matcher<'f> {
    pub fn new(formats: &'f [&'f LogFormat]) -> Matcher<'f> {
        let mut shared = Vec::new();
        for table in &SHARED_TABLES {
            if formats.iter().any(|format| format.uses(table)) {
                shared.extend(table.contents().rules.iter().map(|rule| (rule, table)));
            }
        }
        let mut own = Vec::new();
        for (index, format) in formats.iter().enumerate() {
            own.extend(format.own_rules.iter().map(|rule| (rule, index)));
        }
        let host: Vec<_> = HOST_TABLE.contents().rules.iter().map(|rule| (rule, ())).collect();
        let rules = (shared.iter().map(|(rule, _)| *rule))
            .chain(own.iter().map(|(rule, _)| *rule))
            .chain(host.iter().map(|(rule, _)| *rule));
        let phrases_of = |rule: &'f Rule| rule.phrases.iter().map(|phrase| without_logger(phrase));
        let is_about_role = |rule: &&Rule| matches!(rule.means, Meaning::Won | Meaning::Lost);
        let role_phrases = rules.clone().filter(is_about_role).flat_map(phrases_of);
        Matcher {
            formats,
            role_phrases: automaton(role_phrases, MatchKind::Standard),
            prefilter: automaton(rules.flat_map(phrases_of), MatchKind::Standard),
            host_rules: PhraseIndex::new(&host),
            shared_rules: PhraseIndex::new(&shared),
            own_rules: PhraseIndex::new(&own),
            pattern_rules: own.into_iter().filter(|(rule, _)| rule.has_pattern()).collect(),
            cache: FxHashMap::default(),
            cached_bytes: 0,
        }
    }

    /// Whether a record, still in its wrappings, may hold a phrase.
    pub fn may_hold_phrase(&self, record: &[u8]) -> bool {
        self.prefilter.is_match(record)
    }

    pub fn holds_role_phrase(&self, record: &[u8]) -> bool {
        self.role_phrases.is_match(record)
    }

    /// The first rule of a shared table that a message fits, and the first of a file's own. Only a
    /// message that fits neither can be a host's.
    pub fn match_message(&mut self, message: &str) -> Rc<[RuleMatch]> {
        if let Some(known) = self.cache.get(message) {
            return Rc::clone(known);
        }
        let shared = self.shared_rules.find(message).map(|(reading, table, phrase)| {
            let origin = self.origin(table, &message[..phrase.end]);
            RuleMatch { reading: reading.into(), origin, is_own_rule: false }
        });
        let own = self
            .own_rules
            .find(message)
            .map(|(reading, format, _)| RuleMatch::own(reading, format));
        let is_servers = shared.is_some() || own.is_some();
        let host = if is_servers { None } else { self.host_rules.find(message) };
        let host = host.map(|(reading, ..)| RuleMatch {
            reading: reading.into(),
            origin: RuleOrigin::Host,
            is_own_rule: false,
        });
        let matches: Rc<[RuleMatch]> = shared.into_iter().chain(own).chain(host).collect();
        if self.cached_bytes > CACHE_BYTES {
            self.cache.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += message.len();
        self.cache.insert(message.into(), Rc::clone(&matches));
        matches
    }

    pub fn has_patterns(&self) -> bool {
        !self.pattern_rules.is_empty()
    }

    /// The first rule whose pattern fits a line as it is written. The regex crate searches for the
    /// literal text of a pattern before it runs the pattern.
    pub fn match_line(&self, line: &str) -> Option<RuleMatch> {
        self.pattern_rules
            .iter()
            .find_map(|&(rule, format)| Some(RuleMatch::own(rule.read_line(line)?, format)))
    }

    /// `head` is the message up to the end of the phrase. Marks after that could be quotations.
    fn origin(&self, table: &'static SharedTable, head: &str) -> RuleOrigin {
        let has_any = |marks: &[String]| marks.iter().any(|mark| head.contains(mark));
        let claims_line = |format: &&LogFormat| {
            format.uses(table) && (format.marks.is_empty() || has_any(&format.marks))
        };
        match self.formats.iter().position(claims_line) {
            Some(format) => RuleOrigin::System(format),
            None => RuleOrigin::Table { table, is_marked: has_any(&table.contents().marks) },
        }
    }
}

impl<'f, Owner: Copy> PhraseIndex<'f, Owner> {
    fn new(rules: &[(&'f Rule, Owner)]) -> PhraseIndex<'f, Owner> {
        let mut by_phrase = IndexMap::<String, Vec<_>>::new();
        for &(rule, owner) in rules {
            for phrase in &rule.phrases {
                by_phrase.entry(phrase.to_ascii_lowercase()).or_default().push((rule, owner));
            }
        }
        PhraseIndex {
            automaton: automaton(by_phrase.keys().map(String::as_str), MatchKind::LeftmostLongest),
            rules: by_phrase.into_values().collect(),
        }
    }

    /// What the first fitting rule reads from a message, the rule's owner, and where its phrase is.
    fn find(&self, message: &str) -> Option<(Reading, Owner, Range<usize>)> {
        self.automaton.find_iter(message).find_map(|found| {
            self.rules[found.pattern().as_usize()].iter().find_map(|&(rule, owner)| {
                Some((rule.read_message(message, found.range())?, owner, found.range()))
            })
        })
    }
}

/// `adding server` from `nomad: adding server`. JSON logs keep a logger's name apart from its
/// message, so the whole phrase appears only once the record is unwrapped.
fn without_logger(phrase: &str) -> &str {
    match phrase.split_once(": ") {
        Some((logger, message)) if !logger.contains(' ') && message.len() > 2 => message,
        Some(_) | None => phrase,
    }
}

fn automaton<'a>(phrases: impl Iterator<Item = &'a str>, kind: MatchKind) -> AhoCorasick {
    // A DFA is the quickest kind, but takes a few hundred bytes for each byte of a phrase.
    const MOST_BYTES_FOR_A_DFA: usize = 20_000;
    let phrases: Vec<&str> = phrases.collect();
    let is_small = phrases.iter().map(|phrase| phrase.len()).sum::<usize>() <= MOST_BYTES_FOR_A_DFA;
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(kind)
        .kind(is_small.then_some(aho_corasick::AhoCorasickKind::DFA))
        .build(phrases)
        .expect("an automaton holds two billion states, which no file's phrases reach")
}
