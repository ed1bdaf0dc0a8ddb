//! What collectors, `grep` and people put before a server's line: times, names and noise.

use std::net::Ipv4Addr;

use super::fields::{Fields, parse_pairs};
use super::origin::Origin;
use super::stamp::Stamp;

const LEVELS: [&str; 17] = [
    "trace", "debug", "dbg", "info", "inf", "note", "notice", "log", "warn", "warning", "wrn",
    "err", "error", "crit", "fatal", "ftl", "panic",
];
/// Words of a prefix that name no host, beside levels and numbers.
const NOISE: [&str; 14] = [
    "stdout", "stderr", "utc", "gmt", "am", "pm", "mon", "tue", "wed", "thu", "fri", "sat", "sun",
    "data",
];
/// Text with more names than this is a message, and no prefix.
const MOST_NAMES: usize = 5;

/// How a line marks its level, just after its time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LevelMark {
    /// `[INFO]`, `INFO:` or `I |`, which only servers write.
    Punctuated,
    /// `info`, which collectors write too.
    Bare,
}

pub(super) fn level_mark(after_time: &str) -> Option<LevelMark> {
    let text = after_time.trim_start();
    if let [b'A'..=b'Z', b' ', b'|', ..] = text.as_bytes() {
        return Some(LevelMark::Punctuated);
    }
    let inside = text.strip_prefix('[').unwrap_or(text);
    let (word, rest) = inside.split_at(inside.bytes().take_while(u8::is_ascii_alphabetic).count());
    match rest.bytes().next().filter(|_| is_level(word))? {
        b']' | b':' => Some(LevelMark::Punctuated),
        b' ' | b'\t' => Some(LevelMark::Bare),
        _ => None,
    }
}

fn is_level(word: &str) -> bool {
    LEVELS.iter().any(|level| level.eq_ignore_ascii_case(word))
}

#[derive(Default)]
pub(super) struct Prefix {
    /// The outermost collector's time.
    pub stamp: Option<Stamp>,
    pub origin: Origin,
    /// It has too many words to be a prefix.
    pub is_prose: bool,
}

impl Prefix {
    pub fn parse(text: &str) -> Prefix {
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let mut stamp = Stamp::from_number(first_word);
        let mut words = Vec::new();
        let mut rest = text;
        while let Some(found) = Stamp::find(rest) {
            words.extend(names_in(&rest[..found.start]));
            stamp = stamp.or(Some(found.stamp));
            rest = &rest[found.end..];
        }
        words.extend(names_in(rest));
        let is_prose = words.len() > MOST_NAMES;
        let mut origin = if is_prose { Origin::default() } else { origin_of(&words, text) };
        if text.contains('=') {
            origin = Fields::new(&parse_pairs(text)).origin().or(origin);
        }
        Prefix { stamp, origin, is_prose }
    }
}

/// The words that may name a host, a file or a program.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([' ', '\t', ',', ';', '|']).filter(|word| !word.contains('='));
    words.flat_map(|word| word.split(':')).filter_map(|word| {
        let word = word.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '/');
        // A process id changes with every start.
        let word = word.split('[').next()?.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_noise = is_level(word) || NOISE.iter().any(|noise| noise.eq_ignore_ascii_case(word));
        // A lone capital is a flag, such as the role in `41:M` or the `F` of Kubernetes.
        let is_flag = matches!(word.as_bytes(), [b'A'..=b'Z']);
        let has_letters = !is_flag && word.contains(char::is_alphabetic);
        // Syslog names its facility and level as in `daemon.info`.
        let is_priority = word.split_once('.').is_some_and(|(facility, level)| {
            ["daemon", "user", "kern"].contains(&facility) && is_level(level)
        });
        let is_name =
            (has_letters && !is_noise && !is_priority) || word.parse::<Ipv4Addr>().is_ok();
        is_name.then_some(word)
    })
}

fn origin_of(words: &[&str], text: &str) -> Origin {
    // kubectl writes [pod/NAME/CONTAINER].
    if let Some(path) = words.iter().find_map(|word| word.strip_prefix("pod/")) {
        let (pod, container) = path.split_once('/').unwrap_or((path, ""));
        return Origin::new(pod, container);
    }
    let end = text.trim_end();
    let ends_with_tag = |program: &str| {
        end.ends_with("]:") || end.strip_suffix(':').is_some_and(|end| end.ends_with(program))
    };
    // dqlite begins its own lines with `LIBDQLITE[945]`.
    let has_process_id = |program: &str| {
        let rest = text.trim_start().strip_prefix(program).and_then(|rest| rest.strip_prefix('['));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    match *words {
        [] => Origin::default(),
        [program] if end.ends_with("]:") || has_process_id(program) => Origin::new("", program),
        [.., host, program] if ends_with_tag(program) => Origin::new(host, program),
        _ => {
            // Of a namespace, a pod and a container, the pod is the one with a number.
            let has_digit = |word: &&str| word.contains(|c: char| c.is_ascii_digit());
            let host = words.iter().position(has_digit).unwrap_or(0);
            let others = [&words[..host], &words[host + 1..]].concat();
            Origin::new(words[host], &others.join(" "))
        }
    }
}

/// The length of what a collector writes between its time and a line that has no time of its own.
/// `before` is the text before that time.
pub(super) fn tag_length(before: &str, stamp: Stamp, after: &str) -> usize {
    let text = after.trim_start();
    let rest = if before.trim_end().ends_with(">1") {
        after_rfc_5424_header(text)
    } else if text.starts_with("stdout ") || text.starts_with("stderr ") {
        // Kubernetes names the stream, and says whether the line is whole.
        text.splitn(3, ' ').nth(2)
    } else if text.starts_with('{') && text.contains("=\"") {
        text.split_once("} ").map(|(_labels, rest)| rest)
    } else {
        after_syslog_tag(text, stamp)
    };
    rest.map_or(0, |rest| after.len() - rest.len())
}

/// The header is `HOST PROGRAM PID MESSAGE-ID DATA`, where the data is `-` or in brackets.
fn after_rfc_5424_header(text: &str) -> Option<&str> {
    let data = text.splitn(5, ' ').nth(4)?;
    data.strip_prefix('-').or_else(|| Some(data.split_once("] ")?.1))
}

/// The tag is `HOST PROGRAM[PID]: `. A zone may come before it, and the host or the id be missing.
fn after_syslog_tag(text: &str, stamp: Stamp) -> Option<&str> {
    let (tag, rest) = text.split_once(": ")?;
    let word_count = tag.split(' ').count();
    let is_name = |c: char| c.is_alphanumeric() || " -_.@/[]".contains(c);
    // Without an id, a tag could be the start of a message, unless the time is syslog's.
    let is_certain = tag.ends_with(']') || tag.ends_with(" kernel");
    let is_tag = tag.starts_with(char::is_alphanumeric)
        && tag.chars().all(is_name)
        && ((is_certain && word_count <= 3) || (!stamp.has_year() && word_count == 2));
    is_tag.then_some(rest)
}

/// Where a line of a start-up banner begins: at an arrow, or at an indented `Key: value`.
pub(super) fn banner_start(text: &str) -> Option<usize> {
    const REACH: usize = 200;
    const LONGEST_KEY: usize = 24;
    let head = &text[..text.floor_char_boundary(REACH)];
    let is_key = |start: &usize| {
        let key = head[*start..].trim_start().split_once(": ").map_or("", |(key, _)| key);
        key.len() <= LONGEST_KEY
            && key.starts_with(char::is_uppercase)
            && key.chars().all(|c| c.is_alphabetic() || c == ' ')
    };
    head.find("==> ").or_else(|| head.match_indices("   ").map(|(start, _)| start).find(is_key))
}
