//! One `[[log]]` rule, compiled: whether a line fits it, and what its named groups then give.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;
use regex::{Captures, Regex};
use strum::{EnumString, VariantNames};
use toml::Spanned;

use super::keys::{KeyError, Meaning, RuleKeys, Text, Weight, invalid, unknown};
use super::reading::{NameKind, NodeNames, Reading};
use crate::leadership::{Fact, Magnitude};
use crate::time::Nanos;
use crate::version::Version;

/// The groups that have a meaning in `members`.
const MEMBER_GROUPS: &[&str] = &["name", "address", "id", "nonvoter"];

pub(super) struct Rule {
    pub means: Meaning,
    /// Where its pattern or its first phrase is written.
    pub span: Range<usize>,
    /// Literal texts to find in the unwrapped message. A rule has these or a pattern.
    pub phrases: Vec<String>,
    /// To find in the line as it is written.
    pattern: Option<Extractor>,
    before: Option<Extractor>,
    after: Option<Extractor>,
    /// The phrase counts even after a `=` or a quotation mark.
    quoted: bool,
    details: Vec<Extractor>,
    members: Option<Extractor>,
    pub signal: Option<Arc<str>>,
    weight: Weight,
}

/// A named group that has a meaning.
#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Group {
    Term,
    Name,
    Address,
    Id,
    Advertised,
    Peer,
    PeerAddress,
    PeerId,
    Nonvoter,
    Version,
    Duration,
    Milliseconds,
    Count,
    Program,
}

/// A regular expression, with the meanings of its groups by their numbers.
struct Extractor {
    pattern: String,
    /// The pattern is validated at once, but kept compiled only from its first use. Most rules are
    /// for other systems than a log's, and together they would hold over 10 MB.
    regex: OnceLock<Regex>,
    groups: Vec<(usize, Group)>,
}

/// What groups have given so far. The first value of each kind stays.
#[derive(Default)]
struct Extracted {
    reading: Reading,
    is_nonvoter: bool,
}

impl Rule {
    pub fn compile(written: &Spanned<RuleKeys>) -> Result<Rule, KeyError> {
        let span = validate(written)?;
        let keys = written.get_ref();
        let extractor = |text: &Text| Extractor::compile(text, Group::VARIANTS);
        let members = keys.members.as_ref().map(|text| Extractor::compile(text, MEMBER_GROUPS));
        Ok(Rule {
            means: keys.means,
            span,
            phrases: keys.phrases.iter().map(|phrase| phrase.get_ref().clone()).collect(),
            pattern: keys.pattern.as_ref().map(extractor).transpose()?,
            before: keys.before.as_ref().map(extractor).transpose()?,
            after: keys.after.as_ref().map(extractor).transpose()?,
            quoted: keys.quoted,
            details: keys.details.iter().map(extractor).collect::<Result<_, _>>()?,
            members: members.transpose()?,
            signal: keys.signal.as_ref().map(|name| name.get_ref().as_str().into()),
            weight: keys.weight,
        })
    }

    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Reads a line as it is written, if it fits the rule's pattern.
    pub fn read_line(&self, line: &str) -> Option<Reading> {
        // Nearly every line fails here, and a search without groups allocates nothing.
        let pattern = self.pattern.as_ref().filter(|pattern| pattern.regex().is_match(line))?;
        let mut extracted = Extracted::default();
        let fits = pattern.extract(line, &mut extracted);
        fits.then(|| self.complete(line, extracted))
    }

    /// Reads a message that has one of the rule's phrases at `phrase`, if the rest of it fits.
    pub fn read_message(&self, message: &str, phrase: Range<usize>) -> Option<Reading> {
        let before = &message[..phrase.start];
        let after = &message[phrase.end..];
        // Servers quote one message in the fields of another, as in error="election won".
        if !self.quoted && before.contains(['=', '"']) {
            return None;
        }
        let mut extracted = Extracted::default();
        let fits = self.before.as_ref().is_none_or(|regex| regex.extract(before, &mut extracted))
            && self.after.as_ref().is_none_or(|regex| regex.extract(after, &mut extracted));
        fits.then(|| self.complete(message, extracted))
    }

    /// Adds the parts that a line may lack, and decides its fact.
    fn complete(&self, text: &str, mut extracted: Extracted) -> Reading {
        for detail in &self.details {
            detail.extract(text, &mut extracted);
        }
        let members = self.members.as_ref().map_or(Vec::new(), |regex| regex.extract_each(text));
        let fact = self.fact(&extracted, &members);
        let mut reading = extracted.reading;
        reading.fact = fact;
        reading.weight = self.weight;
        reading.is_timeout = self.means == Meaning::TimedOut;
        reading.detail.signal = self.signal.clone();
        reading.members = members.into_iter().map(|member| member.reading.own).collect();
        reading
    }

    fn fact(&self, line: &Extracted, members: &[Extracted]) -> Option<Fact> {
        Some(match self.means {
            Meaning::Won => Fact::Won,
            Meaning::Lost => Fact::Followed,
            Meaning::Campaigned => Fact::Campaigned,
            Meaning::Canvassed => Fact::Canvassed,
            Meaning::Started => Fact::Started,
            Meaning::Stopping => Fact::Stopping,
            Meaning::Transferring => Fact::Transferring,
            Meaning::LostQuorum => Fact::LostQuorum,
            Meaning::Outranked if line.is_nonvoter => Fact::OutrankedByNonvoter,
            Meaning::Outranked => Fact::Outranked,
            Meaning::SawNewerTerm => Fact::SawNewerTerm,
            Meaning::SawNewerLeader => Fact::SawNewerLeader,
            Meaning::HeardElected => Fact::HeardElected,
            Meaning::RefusedNonvoter => Fact::RefusedNonvoter,
            Meaning::LostContact => Fact::LostContact,
            Meaning::RegainedContact => Fact::RegainedContact,
            Meaning::Removed => Fact::Removed,
            Meaning::AddedNonvoter => Fact::AddedNonvoter,
            Meaning::Promoted => Fact::Promoted,
            Meaning::Reconfigured => membership_change(&line.reading.peer, members),
            Meaning::Signal => Fact::Signal,
            Meaning::TimedOut | Meaning::Nothing => return None,
        })
    }
}

/// Checks that a rule's keys go together, and returns the place to cite for it.
fn validate(written: &Spanned<RuleKeys>) -> Result<Range<usize>, KeyError> {
    let keys = written.get_ref();
    let anchor = match (&keys.pattern, keys.phrases.first()) {
        (Some(anchor), None) | (None, Some(anchor)) => anchor,
        (Some(pattern), Some(_)) => {
            return Err(invalid(pattern, "give either `pattern` or `phrases`, and not both"));
        }
        (None, None) => return Err(invalid(written, "give this rule a `pattern`, or `phrases`")),
    };
    if let Some(blank) = keys.phrases.iter().find(|phrase| phrase.get_ref().trim().is_empty()) {
        return Err(invalid(blank, "an empty phrase fits every line; give one"));
    }
    if keys.pattern.is_some() && (keys.before.is_some() || keys.after.is_some() || keys.quoted) {
        return Err(invalid(anchor, "`before`, `after` and `quoted` go only with `phrases`"));
    }
    let may_have_signal = matches!(keys.means, Meaning::Signal | Meaning::LostContact);
    let is_wrong = match keys.signal {
        Some(_) => !may_have_signal,
        None => keys.means == Meaning::Signal,
    };
    if is_wrong {
        let why = "give means = \"signal\" and the signal's name together, as in \
                   signal = \"slow-sync\"";
        return Err(invalid(keys.signal.as_ref().unwrap_or(anchor), why));
    }
    if keys.means == Meaning::Reconfigured && keys.members.is_none() {
        return Err(invalid(
            anchor,
            "means = \"reconfigured\" needs `members`, to find the peer in",
        ));
    }
    Ok(anchor.span())
}

/// What became of `peer`, by the new list of members.
fn membership_change(peer: &NodeNames, members: &[Extracted]) -> Fact {
    let is_peer = |member: &&Extracted| {
        let names = &member.reading.own;
        // An id outlives an address, so it decides where both have one.
        let compare = |kind| Some(names.get(kind)? == peer.get(kind)?);
        [NameKind::Id, NameKind::Name, NameKind::Address].into_iter().find_map(compare)
            == Some(true)
    };
    match members.iter().find(is_peer) {
        None => Fact::Removed,
        Some(member) if member.is_nonvoter => Fact::AddedNonvoter,
        Some(_) => Fact::Promoted,
    }
}

impl Extractor {
    /// `allowed` has the names of the groups that may be used.
    fn compile(text: &Text, allowed: &[&str]) -> Result<Extractor, KeyError> {
        if text.get_ref().is_empty() {
            return Err(invalid(text, "an empty pattern fits every line; give one"));
        }
        let regex = Regex::new(text.get_ref()).map_err(|error| {
            // The last line of the error has the reason. Those before it repeat the pattern.
            let error = error.to_string();
            let why = error.rsplit("error: ").next().unwrap_or_default();
            invalid(text, &format!("this is not a regular expression: {why}"))
        })?;
        let mut groups = Vec::new();
        for (number, name) in regex.capture_names().enumerate() {
            let Some(name) = name else { continue };
            let Some(group) = name.parse().ok().filter(|_| allowed.contains(&name)) else {
                return Err(unknown(text.span(), "group", name, allowed.iter().copied()));
            };
            groups.push((number, group));
        }
        Ok(Extractor { pattern: text.get_ref().clone(), regex: OnceLock::new(), groups })
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(&self.pattern).expect("it was compiled once before"))
    }

    /// Whether `text` fits. If it does, the groups are added to `extracted`.
    fn extract(&self, text: &str, extracted: &mut Extracted) -> bool {
        if self.groups.is_empty() {
            return self.regex().is_match(text);
        }
        let Some(captures) = self.regex().captures(text) else { return false };
        self.add_groups(&captures, extracted);
        true
    }

    fn extract_each(&self, text: &str) -> Vec<Extracted> {
        let of_match = |captures: Captures| {
            let mut extracted = Extracted::default();
            self.add_groups(&captures, &mut extracted);
            extracted
        };
        self.regex().captures_iter(text).map(of_match).collect()
    }

    fn add_groups(&self, captures: &Captures, extracted: &mut Extracted) {
        for &(number, group) in &self.groups {
            if let Some(value) = captures.get(number).filter(|value| !value.is_empty()) {
                extracted.add(group, value.as_str());
            }
        }
    }
}

impl Extracted {
    fn add(&mut self, group: Group, value: &str) {
        let reading = &mut self.reading;
        let magnitude = &mut reading.detail.magnitude;
        match group {
            // Term 0, which a server logs at its very first start, is no term and does not parse.
            Group::Term => reading.term = reading.term.or(value.parse().ok()),
            Group::Name => reading.own.fill(NameKind::Name, value),
            Group::Address => reading.own.fill(NameKind::Address, value),
            Group::Id => reading.own.fill(NameKind::Id, value),
            Group::Advertised => reading.advertised = reading.advertised.or(value.parse().ok()),
            Group::Peer => reading.peer.fill(NameKind::Name, value),
            Group::PeerAddress => reading.peer.fill(NameKind::Address, value),
            Group::PeerId => reading.peer.fill(NameKind::Id, value),
            Group::Program => reading.program = Some(value.to_owned()),
            Group::Nonvoter => self.is_nonvoter = true,
            Group::Version => reading.version = reading.version.take().or(Version::find(value)),
            Group::Duration => *magnitude = magnitude.or(duration(value).map(Magnitude::Duration)),
            Group::Milliseconds => self.add(Group::Duration, &format!("{value}ms")),
            Group::Count => *magnitude = magnitude.or(value.parse().ok().map(Magnitude::Count)),
        }
    }
}

/// Reads a length of time with its units, such as `500.1ms` or `1m2.5s`.
fn duration(text: &str) -> Option<Nanos> {
    let length: SignedDuration = text.parse().ok()?;
    Nanos::try_from(length.as_nanos()).ok().filter(|&length| length >= 0)
}
