//! Observations to tenures, losses, flaps, their diagnosis, and the stability verdict. Pure.

mod diagnosis;
mod flap;
mod json;
mod lanes;
mod limits;
mod loss;
mod observation;
mod probed_tenures;
mod recovery;
mod run;
mod tenure;
mod verdict;

use std::ops::Range;

use jiff::Timestamp;

use crate::checker::Verdict;
use crate::time::Nanos;

pub(crate) use diagnosis::{Basis, Diagnosis, KnownIssues, Pattern, RejoinBug, Remedy};
pub(crate) use limits::{Limits, Settings, Severity};
pub(crate) use loss::Standing;
pub(crate) use observation::{Evidence, Fact, Node, NodeId, Observation, Term};
pub(crate) use recovery::{Outlook, Recovery};
pub(crate) use run::{LogCoverage, Run};
pub(crate) use tenure::{Loss, Tenure};
pub(crate) use verdict::Note;

/// How many flaps, and how many needless losses, get a chain of evidence.
pub(crate) const MAX_DIAGNOSES: usize = 500;

/// One cluster's leadership, judged.
pub(crate) struct Timeline {
    pub system: String,
    pub origin: Timestamp,
    pub evidence: Evidence,
    /// The times that the evidence covers.
    pub span: Range<Nanos>,
    pub tenures: Vec<Tenure>,
    pub flaps: Vec<Flap>,
    /// The first needless losses, each with its tenure's place in `tenures`.
    pub diagnoses: Vec<(usize, Diagnosis)>,
    pub recoveries: Vec<Recovery>,
    /// Known only of a run.
    pub outlook: Option<Outlook>,
    pub has_leader: bool,
    /// The logs would have shown every election. Without that, a pass does not mean "stable".
    pub saw_every_election: bool,
    pub verdict: Verdict,
    pub reasons: Vec<Note>,
    pub warnings: Vec<Note>,
}

pub(crate) struct Flap {
    /// The first loss.
    pub start: Nanos,
    /// The last.
    pub end: Nanos,
    pub losses: usize,
    pub pattern: Pattern,
    pub suspect: Option<NodeId>,
    pub diagnosis: Option<Box<Diagnosis>>,
}

/// Everything that a timeline is made from.
pub(crate) struct Case {
    pub system: String,
    pub origin: Timestamp,
    pub evidence: Evidence,
    pub limits: Limits,
    pub known_issues: KnownIssues,
    pub run: Option<Run>,
}

impl Timeline {
    pub fn new(mut case: Case) -> Timeline {
        case.evidence.sort();
        let (evidence, run) = (&case.evidence, case.run.as_ref());
        let mut tenures = tenures(evidence);
        let forced_losses = loss::classify(evidence, &mut tenures, &case.limits, run);

        let mut needless: Vec<usize> =
            (0..tenures.len()).filter(|&at| tenures[at].is_needless()).collect();
        needless.sort_unstable_by_key(|&at| (tenures[at].end, at));
        let doctor = diagnosis::Doctor { case: &case, tenures: &tenures };
        let loss_times: Vec<Nanos> = needless.iter().filter_map(|&at| tenures[at].end).collect();
        let flaps: Vec<Flap> = flap::find(&loss_times, last_win(&tenures), &case.limits)
            .into_iter()
            .enumerate()
            .map(|(nth, run)| doctor.flap(&needless[run], nth < MAX_DIAGNOSES))
            .collect();
        let diagnoses =
            needless.iter().take(MAX_DIAGNOSES).map(|&at| (at, doctor.loss(at, &flaps))).collect();
        let (recoveries, outlook) =
            run.map(|run| recovery::assess(evidence, &tenures, &case.limits, run)).unzip();

        let last =
            run.map(|run| run.watched.end).or(evidence.observations.last().map(|seen| seen.time));
        let mut timeline = Timeline {
            system: case.system,
            origin: case.origin,
            span: 0..last.unwrap_or_default().max(0),
            evidence: case.evidence,
            tenures,
            flaps,
            diagnoses,
            recoveries: recoveries.unwrap_or_default(),
            outlook,
            has_leader: case.run.as_ref().is_none_or(|run| run.has_leader),
            saw_every_election: case.run.as_ref().is_none_or(|run| run.logs.is_whole()),
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            warnings: Vec::new(),
        };
        verdict::judge(&mut timeline, &case.limits, case.run.as_ref(), &forced_losses);
        timeline
    }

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
        let has_repeated_losses =
            self.warnings.iter().any(|note| note.kind == verdict::REPEATED_LOSSES);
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
        let alone =
            |diagnosis: &&Diagnosis| !self.flaps.iter().any(|flap| flap.covers(diagnosis.time));
        self.diagnoses.iter().map(|(_, diagnosis)| diagnosis).filter(alone)
    }

    /// The wall-clock time of a moment.
    pub fn moment(&self, time: Nanos) -> Timestamp {
        self.origin.checked_add(jiff::SignedDuration::from_nanos(time)).unwrap_or(self.origin)
    }
}

/// All tenures, in the order in which they were first seen.
fn tenures(evidence: &Evidence) -> Vec<Tenure> {
    let mut tenures = tenure::from_logs(evidence);
    probed_tenures::add(evidence, &mut tenures);
    probed_tenures::drop_false_claims(evidence, &mut tenures);
    tenure::add_from_hearsay(evidence, &mut tenures);
    tenures.sort_unstable_by_key(|tenure| tenure.opened_by);
    tenure::end_at_later_wins(&mut tenures);
    tenures
}

fn last_win(tenures: &[Tenure]) -> Option<Nanos> {
    // A tenure that ended at the instant of its win is a loss, not the end of a flap.
    let lasted = |tenure: &&Tenure| !tenure.is_needless() || tenure.end > tenure.start;
    tenures.iter().filter(lasted).filter_map(|tenure| tenure.start).max()
}

impl Flap {
    pub fn covers(&self, time: Nanos) -> bool {
        (self.start..=self.end).contains(&time)
    }
}

#[cfg(test)]
mod tests;
