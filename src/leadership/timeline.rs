//! One cluster's leadership, judged.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::diagnosis::{Diagnosis, Flap};
use super::note::{Note, REPEATED_LOSSES};
use super::observation::Evidence;
use super::recovery::{Outlook, Recovery};
use super::tenure::Tenure;
use crate::checker::Verdict;
use crate::time::Nanos;

/// How many flaps, and how many needless losses, get a chain of evidence.
pub(super) const MAX_DIAGNOSES: usize = 500;

pub(crate) struct Timeline {
    pub system: String,
    pub origin: Timestamp,
    pub evidence: Evidence,
    /// The times that the evidence covers.
    pub span: Range<Nanos>,
    pub tenures: Vec<Tenure>,
    pub flaps: Vec<Flap>,
    /// The first needless losses, each with its tenure's index in `tenures`.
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
        self.diagnoses.iter().map(|(_, diagnosis)| diagnosis).filter(is_alone)
    }

    /// The wall-clock time of a moment.
    pub fn moment(&self, time: Nanos) -> Timestamp {
        self.origin.checked_add(SignedDuration::from_nanos(time)).unwrap_or(self.origin)
    }
}
