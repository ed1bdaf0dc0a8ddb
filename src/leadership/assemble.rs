//! The steps from evidence to a judged timeline, in order.

use super::cluster_setup::ClusterSetup;
use super::diagnose::Diagnoser;
use super::diagnosis::{Diagnosis, Flap};
use super::explanation::Explanation;
use super::input::TimelineInput;
use super::observation::Evidence;
use super::tenure::{self, Loss, Tenure};
use super::timeline::{MAX_DIAGNOSES, Timeline};
use super::weigh::CauseFinder;
use super::{flap, loss, probed_tenures, recovery, verdict};
use crate::checker::Verdict;
use crate::time::Nanos;

impl Timeline {
    pub fn new(mut input: TimelineInput) -> Timeline {
        input.evidence.sort();
        let run = input.run.as_ref();
        let mut tenures = all_tenures(&input.evidence);
        let forced_losses = loss::classify(&input.evidence, &mut tenures, &input.limits, run);
        let Findings { flaps, diagnoses, causes, forced_causes, setup } =
            diagnose(&input, &tenures);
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
            causes,
            forced_causes,
            setup,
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

/// The fields of a [`Timeline`] that say why leads were lost.
struct Findings {
    flaps: Vec<Flap>,
    diagnoses: Vec<(usize, Diagnosis)>,
    causes: Vec<Explanation>,
    forced_causes: Vec<Explanation>,
    setup: ClusterSetup,
}

fn diagnose(input: &TimelineInput, tenures: &[Tenure]) -> Findings {
    let in_order_of_loss = |is_wanted: &dyn Fn(&Tenure) -> bool| {
        let mut indexes: Vec<usize> =
            (0..tenures.len()).filter(|&index| is_wanted(&tenures[index])).collect();
        indexes.sort_unstable_by_key(|&index| (tenures[index].end, index));
        indexes
    };
    let is_forced = |tenure: &Tenure| tenure.loss == Some(Loss::Forced);
    let finder = CauseFinder::new(input, tenures);
    let causes =
        finder.explain(&in_order_of_loss(&|tenure| tenure.is_needless() || is_forced(tenure)));

    let needless = in_order_of_loss(&Tenure::is_needless);
    let loss_times: Vec<Nanos> = needless.iter().filter_map(|&index| tenures[index].end).collect();
    let diagnoser = Diagnoser { input, tenures, finder: &finder };
    let flaps: Vec<Flap> = flap::find(&loss_times, tenure::last_win(tenures), &input.limits)
        .into_iter()
        .enumerate()
        .map(|(nth, losses)| diagnoser.flap(&needless[losses], nth < MAX_DIAGNOSES))
        .collect();

    let forced = in_order_of_loss(&is_forced);
    let forced_causes = if input.run.is_some() { finder.explain(&forced) } else { Vec::new() };
    let first_losses = needless.iter().take(MAX_DIAGNOSES).chain(forced.iter().take(MAX_DIAGNOSES));
    let diagnoses = first_losses.map(|&index| (index, diagnoser.loss(index, &flaps))).collect();
    Findings { flaps, diagnoses, causes, forced_causes, setup: finder.setup().clone() }
}
