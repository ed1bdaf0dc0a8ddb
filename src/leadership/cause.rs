//! The seam for causes: what each file in `causes/` implements.
//!
//! A cause says why a lead was lost, where a pattern says how.

use super::chain::EvidenceStep;
use super::circumstances::Circumstances;
use super::cluster_setup::ClusterSetup;
use super::known_issues::Remedy;
use super::reproduction::{RemedyTest, Reproduction};
use crate::ids::NodeId;
use crate::time::Nanos;
use crate::words::format_duration;

pub(super) trait Cause: Sync {
    /// What JSON and the remedies in systems' files call it.
    fn name(&self) -> &'static str;

    /// What the signals around one loss show of this cause.
    fn examine(&self, loss: &Circumstances) -> Option<Suspicion>;

    /// What happened, as a clause such as "the disk of n2 took 3.5 s to sync".
    fn clause(&self, extent: &Extent) -> String;

    /// The metric or the command that would show this cause, and so tells it from another.
    fn how_to_confirm(&self) -> &'static str;

    /// What to try, whatever the system. A system's file may add remedies of its own.
    fn remedies(&self, extent: &Extent) -> Vec<Remedy>;

    /// How a run recreates this cause.
    fn reproduction(&self) -> Reproduction;
}

/// A cause's claim to one loss.
pub(super) struct Suspicion {
    pub support: Support,
    /// The nodes at which the trouble lies.
    pub nodes: Vec<NodeId>,
    /// How long the trouble lasted.
    pub size: Option<Nanos>,
    /// The name of the signal that settles which form of the cause this is, if it has several.
    pub form: Option<&'static str>,
    pub steps: Vec<EvidenceStep>,
}

impl Suspicion {
    pub fn new(support: Support, node: NodeId, steps: Vec<EvidenceStep>) -> Suspicion {
        Suspicion { support, nodes: vec![node], size: None, form: None, steps }
    }

    pub fn lasting(self, size: Option<Nanos>) -> Suspicion {
        Suspicion { size: size.filter(|&size| size > 0), ..self }
    }
}

/// How well the logs support a suspicion. The best sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    /// A line states the cause.
    Stated,
    /// The lines are peculiar to this cause, and account for the vaguer signs around them.
    Specific,
    /// The lines fit this cause, and might fit another.
    Circumstantial,
    /// The logs cannot rule the cause out. It is named only beside a circumstantial one.
    Possible,
}

/// A cause's suspicions over all the losses that it fits, for putting it into words.
pub(super) struct Extent<'a> {
    /// The names of the nodes, as a list in words.
    pub nodes: String,
    /// The median of the sizes.
    pub size: Option<Nanos>,
    pub largest_size: Option<Nanos>,
    pub form: Option<&'static str>,
    pub setup: &'a ClusterSetup,
}

impl Extent<'_> {
    /// ` for about 3 s`, or nothing.
    pub fn for_how_long(&self) -> String {
        self.size.map(|size| format!(" for about {}", format_duration(size))).unwrap_or_default()
    }

    /// The remedy of waiting the trouble out, unless no sensible timeout would be long enough.
    pub fn longer_timeout(&self) -> Option<Remedy> {
        const LONGEST_SENSIBLE_TIMEOUT: Nanos = 10 * crate::time::SECOND;
        let helpful = self.setup.election_timeout / 2..LONGEST_SENSIBLE_TIMEOUT;
        let largest = self.largest_size.filter(|size| helpful.contains(size))?;
        let text = format!(
            "Until then, raise {} on every server, to well above the longest delay, which was {}. \
             A leader that really fails is then replaced that much later.",
            self.setup.timeout_phrase(),
            format_duration(largest)
        );
        Some(Remedy::inferred(text).tested_by(RemedyTest::LongerTimeout))
    }
}
