//! Reading a log by the patterns of a system's file.

use std::io::Read;
use std::num::NonZeroU32;

use regex::Regex;
use serde::Deserialize;

use super::Timed;
use crate::leadership::{Evidence, Fact, NodeId, Observation};

/// The text of more lines than this is not kept for quoting.
const MOST_QUOTES: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Meaning {
    Won,
    Lost,
    Campaigned,
    Started,
    Stopping,
}

pub(crate) struct Pattern {
    /// Its group `term`, if it has one, is the term.
    pub regex: Regex,
    pub means: Meaning,
    /// Its file and line.
    pub place: String,
}

/// Adds what the log of `node` says to `evidence`, whose last file it is.
pub(crate) fn evidence(
    patterns: &[Pattern],
    clock: &Timed,
    node: NodeId,
    log: impl Read,
    evidence: &mut Evidence,
) -> std::io::Result<()> {
    let file = evidence.files.len().saturating_sub(1) as u16;
    clock.each_line(log, |number, text, time, _| {
        let found = patterns
            .iter()
            .find_map(|pattern| Some((pattern.means, pattern.regex.captures(text)?)));
        let (Some((means, groups)), Some(time), Some(line)) =
            (found, time, NonZeroU32::new(number))
        else {
            return;
        };
        let fact = match means {
            Meaning::Won => Fact::Won,
            Meaning::Lost => Fact::Followed,
            Meaning::Campaigned => Fact::Campaigned,
            Meaning::Started => Fact::Started,
            Meaning::Stopping => Fact::Stopping,
        };
        evidence.has_whole_seconds |= super::timed::has_whole_seconds(text);
        let term = groups.name("term").and_then(|term| term.as_str().parse().ok());
        evidence.observations.push(Observation {
            term,
            file,
            line: Some(line),
            ..Observation::new(time, node, fact)
        });
        if evidence.lines.len() < MOST_QUOTES {
            evidence.lines.insert((file, line), text.chars().take(600).collect());
        }
    })
}
