//! What was found of a loss or a flap: its causes, its pattern, its suspect, the evidence, and what to try.

use super::chain::EvidenceStep;
use super::explanation::Explanation;
use super::known_issues::Remedy;
use super::named_pattern::NamedPattern;
use super::observation::Evidence;
use super::pattern::Scope;
use crate::ids::NodeId;
use crate::time::Nanos;

#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    pub time: Nanos,
    /// The name of the pattern, or `none`.
    pub pattern: &'static str,
    pub suspect: Option<NodeId>,
    /// What happened.
    pub event: String,
    /// Why it happened, and then how.
    pub summary: String,
    /// Likeliest first.
    pub causes: Vec<Explanation>,
    /// How that relates to known bugs.
    pub note: Option<String>,
    pub steps: Vec<EvidenceStep>,
    pub remedies: Vec<Remedy>,
}

impl Diagnosis {
    pub fn text(&self) -> String {
        let mut sentences = vec![self.event.as_str(), &self.summary];
        sentences.extend(self.note.as_deref());
        sentences.join(" ")
    }
}

pub(crate) struct Flap {
    /// The time of the first loss.
    pub start: Nanos,
    /// The time of the last loss.
    pub end: Nanos,
    pub losses: usize,
    pub(super) pattern: NamedPattern,
    pub suspect: Option<NodeId>,
    /// Only the first flaps have one.
    pub diagnosis: Option<Box<Diagnosis>>,
}

impl Flap {
    pub fn covers(&self, time: Nanos) -> bool {
        (self.start..=self.end).contains(&time)
    }

    /// Why and how the leads were lost. A flap with no diagnosis says only how.
    pub(super) fn summary(&self, evidence: &Evidence) -> String {
        if let Some(diagnosis) = &self.diagnosis {
            return diagnosis.summary.clone();
        }
        self.pattern.summary(self.suspect.map(|node| evidence.name(node)), Scope::Flap)
    }
}
