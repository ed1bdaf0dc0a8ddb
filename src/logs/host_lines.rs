//! Giving the lines of a kernel or of systemd to the server that they are about.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::file_name::folder;
use super::format::LogFormat;
use super::roster::Roster;
use super::sources::Source;
use crate::ids::NodeId;
use crate::time::{Nanos, SECOND};

/// The servers of one system, each with the source of its lines.
pub(super) struct Servers<'a> {
    pub format: &'a LogFormat,
    pub roster: &'a Roster,
    pub all: Vec<(&'a Source, NodeId)>,
}

impl Servers<'_> {
    /// Whether `program`, a process or a unit, is this system's server.
    pub fn run_as(&self, program: &str) -> bool {
        let program = bare_name(program);
        let units = self.all.iter().map(|(source, _)| &source.origin.unit);
        let mut names = self.format.programs.iter().chain(units);
        !program.is_empty() && names.any(|name| bare_name(name) == program)
    }

    /// The server on the host of a line from `source`. `is_only_host` says that the host lines of
    /// its folder all come from one host.
    pub fn on_host_of(&self, source: &Source, is_only_host: bool) -> Option<NodeId> {
        let only = |fits: &dyn Fn(&Source, NodeId) -> bool| {
            let fitting = self.all.iter().filter(|(server, node)| fits(server, *node));
            let mut nodes = fitting.map(|(_, node)| self.roster.root(*node));
            let first = nodes.next()?;
            nodes.all(|other| other == first).then_some(first)
        };
        let has_name = |server: &Source, node: NodeId, fits: &dyn Fn(&str) -> bool| {
            fits(&server.label) || fits(&self.roster.describe(node).name)
        };
        let host = &source.origin.host;
        let is_host = |name: &str| !host.is_empty() && is_same_host(name, host);
        // A file such as n1-dmesg.txt has its host's name as a word.
        let file = source.family.rsplit('/').next().unwrap_or_default();
        let is_in_file_name = |name: &str| has_word(file, name);
        let is_beside = |server: &Source| {
            (host.is_empty() || server.origin.host.is_empty())
                && folder(&server.family) == folder(&source.family)
        };
        only(&|server, _| std::ptr::eq(server, source))
            .or_else(|| only(&|server, node| has_name(server, node, &is_host)))
            .or_else(|| only(&|server, node| has_name(server, node, &is_in_file_name)))
            .or_else(|| only(&|server, _| is_only_host && is_beside(server)))
    }
}

/// `consul` from `consul.service`, `consul@dc1.service` or `consul-server`.
fn bare_name(program: &str) -> &str {
    let name = program.split('@').next().unwrap_or(program).trim_end_matches(".service");
    name.trim_end_matches("-server").trim_end_matches("-member")
}

/// One of the two names may lack the domain.
fn is_same_host(a: &str, b: &str) -> bool {
    let is_short_for = |short: &str, long: &str| {
        long.split_once('.').is_some_and(|(host, _)| host.eq_ignore_ascii_case(short))
    };
    a.eq_ignore_ascii_case(b) || is_short_for(a, b) || is_short_for(b, a)
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// Moves a time whose line gave no year into the year that brings it closest to `other`.
pub(super) fn in_year_nearest(time: Nanos, other: Nanos) -> Option<Nanos> {
    const YEAR: f64 = 365.25 * 86_400.0 * SECOND as f64;
    let years = ((other - time) as f64 / YEAR).round() as i16;
    let clock = TimeZone::UTC.to_datetime(Timestamp::from_nanosecond(time.into()).ok()?);
    let moved = clock.with().year(clock.year() + years).build().ok()?;
    TimeZone::UTC.to_timestamp(moved).ok()?.as_nanosecond().try_into().ok()
}
