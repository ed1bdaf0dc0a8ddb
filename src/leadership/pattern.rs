//! The seam for patterns: what each file in `patterns/` implements.
//!
//! A pattern says how a lead was lost, where a cause says why.

use super::chain::{self, EvidenceStep};
use super::known_issues::{BugStatus, KnownBug};
use super::loss_context::LossContext;
use crate::ids::NodeId;

/// One way in which leaders are lost.
pub(super) trait Pattern: Sync {
    /// What JSON and the remedies in systems' files call it.
    fn name(&self) -> &'static str;

    /// Whether the signals around one loss show this pattern.
    fn examine(&self, loss: &LossContext) -> Option<PatternMatch>;

    /// The pattern in a sentence or two.
    fn summary(&self, suspect: &str, scope: Scope) -> String;

    /// What to try, whatever the system. A system's file may add remedies of its own.
    fn remedy(&self, suspect: &str) -> String;

    /// Whether that remedy says more than the remedies of any cause would.
    fn has_own_cure(&self) -> bool {
        false
    }

    /// Whether a flap as a whole shows this pattern. If no pattern says so, the flap gets the
    /// commonest pattern of its losses.
    fn explains_flap(&self, _flap: &FlapContext) -> bool {
        false
    }

    /// Whether a loss of this pattern takes on the pattern of its flap, which says more.
    fn yields_to_flap(&self) -> bool {
        false
    }

    /// The lines that led up to a loss.
    fn evidence(&self, loss: &LossContext, suspect: Option<NodeId>) -> Vec<EvidenceStep> {
        chain::lead_up(loss, suspect)
    }

    /// What to say of a bug that a system's file lists as bringing this pattern about. It is asked
    /// of every diagnosis, whichever pattern that found.
    fn remark_on(&self, bug: &KnownBug, conclusion: &Conclusion) -> Option<BugRemark> {
        if conclusion.pattern != Some(self.name()) {
            return None;
        }
        match &bug.status {
            BugStatus::Present { build } => {
                Some(BugRemark::blaming(format!("{build} has {}, which causes this.", bug.name)))
            }
            BugStatus::VersionUnknown => Some(BugRemark::for_unknown_version(bug)),
            BugStatus::Absent { .. } => None,
        }
    }
}

/// A pattern's claim to a loss.
#[derive(Clone, Copy)]
pub(super) struct PatternMatch {
    pub fit: Fit,
    /// The node at which the trouble lies.
    pub suspect: NodeId,
}

/// The surer fit sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// A line states it.
    Stated,
    Inferred,
}

/// What a diagnosis is of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scope {
    Loss,
    Flap,
}

/// A flap, as patterns examine it.
pub(super) struct FlapContext<'a> {
    pub losses: usize,
    /// Counts the losses that were laid to the flap's main suspect and that pass a test. The test
    /// gets each loss with the name of its pattern. A flap may have a million losses, so they are
    /// walked and not held.
    pub count_suspects_losses: &'a dyn Fn(LossTest) -> usize,
}

pub(super) type LossTest = fn(&LossContext, Option<&str>) -> bool;

impl FlapContext<'_> {
    /// Whether half of the losses or more, and at least two, are the main suspect's and pass `test`.
    pub fn mostly(&self, test: LossTest) -> bool {
        let count = (self.count_suspects_losses)(test);
        count >= 2 && 2 * count >= self.losses
    }
}

/// What a diagnosis found, for comparing it with known bugs.
pub(super) struct Conclusion {
    pub pattern: Option<&'static str>,
    pub scope: Scope,
    /// The suspect deposed a leader while it was not a voter.
    pub deposed_by_nonvoter: bool,
    /// A fault of the run carried the suspect's traffic one way only.
    pub has_one_way_fault: bool,
}

pub(super) struct BugRemark {
    pub text: String,
    /// The bug may be to blame, so its remedy is worth trying.
    pub is_blamed: bool,
}

impl BugRemark {
    pub fn blaming(text: String) -> BugRemark {
        BugRemark { text, is_blamed: true }
    }

    pub fn for_unknown_version(bug: &KnownBug) -> BugRemark {
        BugRemark::blaming(format!(
            "This fits {}, which is in {}. The logs do not show the version.",
            bug.name, bug.affected
        ))
    }
}
