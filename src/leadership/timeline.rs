//! One cluster's leadership, judged.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::cluster_setup::ClusterSetup;
use super::diagnosis::{Diagnosis, Flap};
use super::explanation::{Confidence, Explanation, cause_sentences};
use super::note::{Note, REPEATED_LOSSES};
use super::observation::Evidence;
use super::recovery::{Outlook, Recovery};
use super::tenure::{Loss, Tenure};
use crate::checker::Verdict;
use crate::time::Nanos;
use crate::words::counted;

/// How many flaps, and how many losses of each kind, get a chain of evidence.
pub(super) const MAX_DIAGNOSES: usize = 500;

pub(crate) struct Timeline {
    pub system: String,
    pub origin: Timestamp,
    pub evidence: Evidence,
    /// The times that the evidence covers.
    pub span: Range<Nanos>,
    pub tenures: Vec<Tenure>,
    pub flaps: Vec<Flap>,
    /// Why the lead was lost, likeliest first.
    pub causes: Vec<Explanation>,
    /// The same for only those losses that the faults of a run forced.
    pub forced_causes: Vec<Explanation>,
    pub setup: ClusterSetup,
    /// The first needless losses and then the first forced ones, each with its tenure's index.
    pub diagnoses: Vec<(usize, Diagnosis)>,
    pub recoveries: Vec<Recovery>,
    /// Whether the cluster recovered from the last fault. None for logs that come with no run.
    pub outlook: Option<Outlook>,
    pub has_leader: bool,
    /// The logs would have shown every election. Without that, a pass does not mean "stable".
    pub saw_every_election: bool,
    pub verdict: Verdict,
    pub reasons: Vec<Note>,
    pub warnings: Vec<Note>,
}

impl Timeline {
    /// Adds a warning, or a reason why the verdict is no pass.
    pub fn add_note(&mut self, note: Note) {
        if note.verdict == Verdict::Pass {
            self.warnings.push(note);
            return;
        }
        self.reasons.push(note);
        self.reasons.sort_by_key(|reason| reason.verdict != Verdict::Fail);
        self.verdict = self.reasons[0].verdict;
    }

    /// Whether the leader did not flap, and a flap could not have gone unseen.
    pub fn was_seen_to_be_stable(&self) -> bool {
        let has_repeated_losses = self.warnings.iter().any(|note| note.kind == REPEATED_LOSSES);
        self.has_leader && self.saw_every_election && self.flaps.is_empty() && !has_repeated_losses
    }

    /// The likeliest cause, if a line states it and some loss was needless. A headline has no room
    /// for the doubts of a cause that is only likely.
    pub fn main_cause(&self) -> Option<&Explanation> {
        let first = self.causes.first().filter(|_| self.needless_losses() > 0)?;
        (first.confidence == Confidence::Shown).then_some(first)
    }

    /// How many losses the faults of a run forced, and what the logs give as their cause. None if
    /// they give none.
    pub fn forced_losses_summary(&self) -> Option<String> {
        let why = cause_sentences(&self.forced_causes)?;
        let forced = self.tenures.iter().filter(|tenure| tenure.loss == Some(Loss::Forced));
        Some(format!("Faults forced {}. {why}", counted(forced.count(), "loss", "losses")))
    }

    /// Elections won, the first included.
    pub fn elections(&self) -> usize {
        self.tenures.iter().filter(|tenure| tenure.start.is_some()).count()
    }

    pub fn losses(&self) -> usize {
        self.tenures.iter().filter(|tenure| tenure.loss.is_some()).count()
    }

    pub fn needless_losses(&self) -> usize {
        self.tenures.iter().filter(|tenure| tenure.is_needless()).count()
    }

    /// The diagnoses of the needless losses that belong to no flap.
    pub fn lone_losses(&self) -> impl Iterator<Item = &Diagnosis> {
        let is_alone =
            |diagnosis: &&Diagnosis| !self.flaps.iter().any(|flap| flap.covers(diagnosis.time));
        let needless =
            self.diagnoses.iter().filter(|(index, _)| self.tenures[*index].is_needless());
        needless.map(|(_, diagnosis)| diagnosis).filter(is_alone)
    }

    /// The wall-clock time of a moment.
    pub fn moment(&self, time: Nanos) -> Timestamp {
        self.origin.checked_add(SignedDuration::from_nanos(time)).unwrap_or(self.origin)
    }
}
