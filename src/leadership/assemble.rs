//! The steps from evidence to a judged timeline, in order.

use super::diagnose::Diagnoser;
use super::diagnosis::{Diagnosis, Flap};
use super::input::TimelineInput;
use super::observation::Evidence;
use super::tenure::{self, Tenure};
use super::timeline::{MAX_DIAGNOSES, Timeline};
use super::{flap, loss, probed_tenures, recovery, verdict};
use crate::checker::Verdict;
use crate::time::Nanos;

impl Timeline {
    pub fn new(mut input: TimelineInput) -> Timeline {
        input.evidence.sort();
        let run = input.run.as_ref();
        let mut tenures = all_tenures(&input.evidence);
        let forced_losses = loss::classify(&input.evidence, &mut tenures, &input.limits, run);
        let (flaps, diagnoses) = diagnose_needless_losses(&input, &tenures);
        let (recoveries, outlook) =
            run.map(|run| recovery::assess(&input.evidence, &tenures, &input.limits, run)).unzip();

        let last_observed = input.evidence.observations.last().map(|seen| seen.time);
        let end = run.map(|run| run.watched.end).or(last_observed).unwrap_or_default();
        let mut timeline = Timeline {
            system: input.system,
            origin: input.origin,
            span: 0..end.max(0),
            evidence: input.evidence,
            tenures,
            flaps,
            diagnoses,
            recoveries: recoveries.unwrap_or_default(),
            outlook,
            has_leader: run.is_none_or(|run| run.has_leader),
            saw_every_election: run.is_none_or(|run| run.logs.is_whole()),
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            warnings: Vec::new(),
        };
        verdict::judge(&mut timeline, &input.limits, run, &forced_losses);
        timeline
    }
}

/// All tenures, in the order in which they were first seen.
fn all_tenures(evidence: &Evidence) -> Vec<Tenure> {
    let mut tenures = tenure::from_logs(evidence);
    probed_tenures::add(evidence, &mut tenures);
    probed_tenures::drop_false_claims(evidence, &mut tenures);
    tenure::add_from_other_logs(evidence, &mut tenures);
    tenures.sort_unstable_by_key(|tenure| tenure.opened_by);
    tenure::end_at_later_wins(&mut tenures);
    tenures
}

/// The flaps, and the diagnoses of the first needless losses with their tenures' indexes.
fn diagnose_needless_losses(
    input: &TimelineInput,
    tenures: &[Tenure],
) -> (Vec<Flap>, Vec<(usize, Diagnosis)>) {
    let mut needless: Vec<usize> =
        (0..tenures.len()).filter(|&index| tenures[index].is_needless()).collect();
    needless.sort_unstable_by_key(|&index| (tenures[index].end, index));
    let loss_times: Vec<Nanos> = needless.iter().filter_map(|&index| tenures[index].end).collect();

    let diagnoser = Diagnoser { input, tenures };
    let flaps: Vec<Flap> = flap::find(&loss_times, tenure::last_win(tenures), &input.limits)
        .into_iter()
        .enumerate()
        .map(|(nth, losses)| diagnoser.flap(&needless[losses], nth < MAX_DIAGNOSES))
        .collect();
    let first_losses = needless.iter().take(MAX_DIAGNOSES);
    let diagnoses = first_losses.map(|&index| (index, diagnoser.loss(index, &flaps))).collect();
    (flaps, diagnoses)
}
