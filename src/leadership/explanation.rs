//! A cause as it is reported, for one loss or for many.

use serde::Serialize;

use super::chain::EvidenceStep;
use super::known_issues::Remedy;
use super::reproduction::Reproduction;
use crate::ids::NodeId;
use crate::time::Nanos;
use crate::words::listed;

#[derive(Clone, Debug)]
pub(crate) struct Explanation {
    /// The cause's name, such as `slow-disk`.
    pub name: &'static str,
    pub confidence: Confidence,
    /// The nodes at which the trouble lay, the most often struck first.
    pub nodes: Vec<NodeId>,
    /// The node at which it lay in more than half of the losses.
    pub main_node: Option<NodeId>,
    /// The trouble mostly lay at whichever node led, and not at a follower.
    pub struck_leader: bool,
    /// How long the trouble lasted each time: the median.
    pub size: Option<Nanos>,
    /// How often it struck. Losses that follow each other within an election count once.
    pub episodes: usize,
    /// The median time from one episode to the next.
    pub interval: Option<Nanos>,
    /// It was the likeliest cause of some loss, and not only another reading of the same lines.
    pub(super) was_ever_first: bool,
    /// The name of a likelier cause that fits the same losses.
    pub(super) rival: Option<&'static str>,
    /// What happened and before how many losses, with no full stop.
    pub clause: String,
    pub(super) how_to_confirm: &'static str,
    pub evidence: Vec<EvidenceStep>,
    pub remedies: Vec<Remedy>,
    pub reproduction: Reproduction,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Confidence {
    /// A line states it.
    Shown,
    Likely,
}

/// The likeliest cause in a sentence, and any other that the same lines fit. None without causes.
pub(crate) fn cause_sentences(causes: &[Explanation]) -> Option<String> {
    let (first, others) = causes.split_first()?;
    let opening = match first.confidence {
        Confidence::Shown => "The cause is",
        Confidence::Likely => "The likely cause is",
    };
    let mut text = format!("{opening} {}: {}.", first.name, first.clause);
    let names = |is_rival: bool| {
        let fitting = others.iter().filter(|other| other.rival.is_some() == is_rival);
        fitting.map(|other| other.name).collect::<Vec<_>>()
    };
    if !names(true).is_empty() {
        text += &format!(" The logs also fit {}.", listed(&names(true)));
    }
    if !names(false).is_empty() {
        text += &format!(" Other losses are laid to {}.", listed(&names(false)));
    }
    Some(text)
}
