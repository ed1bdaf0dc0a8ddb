//! Observations to tenures, losses, flaps, their diagnosis, and the stability verdict. Pure.

mod diagnosis;
mod json;
mod lanes;
mod limits;
mod loss;
mod observation;
mod recovery;
mod tenure;
mod verdict;

use std::ops::Range;

use jiff::Timestamp;

use crate::checker::Verdict;
use crate::history::event::Nanos;
use crate::history::fault::Fault;

pub(crate) use diagnosis::{Basis, Diagnosis, Lore, Pattern, RejoinBug, Remedy};
pub(crate) use limits::{Limits, Settings, Severity};
pub(crate) use loss::Standing;
pub(crate) use observation::{Evidence, Fact, Node, NodeId, Observation, Term};
pub(crate) use recovery::{Outlook, Recovery};
pub(crate) use tenure::{Loss, Tenure};
pub(crate) use verdict::Note;

/// How many flaps, and how many needless losses, get a chain of evidence.
pub(crate) const MAX_DIAGNOSES: usize = 500;

/// What the controller knew. Logs alone come without it.
pub(crate) struct Run {
    pub faults: Vec<Fault>,
    /// The system, and the one that it runs on, if any.
    pub systems: Vec<String>,
    /// Without one, there is only recovery to judge: every node answering.
    pub has_leader: bool,
    /// The system's log is known to show its elections.
    pub logs_elections: bool,
    /// Only cuts of this port take a leader's majority.
    pub raft_port: u16,
    /// From the first operation to tear-down.
    pub watched: Range<Nanos>,
    /// When a host or the controller did not run.
    pub stalls: Vec<Range<Nanos>>,
}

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
    pub lore: Lore,
    pub run: Option<Run>,
}

impl Timeline {
    pub fn new(mut case: Case) -> Timeline {
        case.evidence.sort();
        let (evidence, run) = (&case.evidence, case.run.as_ref());
        let mut tenures = tenure::tenures(evidence);
        loss::classify(evidence, &mut tenures, &case.limits, run);

        let mut needless: Vec<usize> =
            (0..tenures.len()).filter(|&at| tenures[at].is_needless()).collect();
        needless.sort_unstable_by_key(|&at| (tenures[at].end, at));
        let doctor = diagnosis::Doctor { case: &case, tenures: &tenures };
        let runs = loss::flaps(needless.iter().filter_map(|&at| tenures[at].end), &case.limits);
        let flaps: Vec<Flap> = runs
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
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            warnings: Vec::new(),
        };
        verdict::judge(&mut timeline, &case.limits, case.run.as_ref());
        timeline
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

impl Flap {
    pub fn covers(&self, time: Nanos) -> bool {
        (self.start..=self.end).contains(&time)
    }
}

#[cfg(test)]
mod tests;
