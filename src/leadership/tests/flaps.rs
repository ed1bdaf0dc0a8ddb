//! Which needless losses make a flap, and what verdict a flap gives.

use super::*;

#[test]
fn three_close_needless_losses_are_a_flap_and_fewer_are_warnings() {
    let judged = |times: &[i64]| ClusterBuilder::new().deposals(times, Outranked).run();
    let flapping = judged(&[5000, 30_000, 55_000]);
    assert_eq!((flapping.verdict, flapping.flaps[0].losses), (Verdict::Fail, 3));
    for times in [&[5000, 6500][..], &[5000, 30_000, 61_000]] {
        let timeline = judged(times);
        assert_eq!(
            (timeline.verdict, timeline.flaps.len(), timeline.warnings.len()),
            (Verdict::Pass, 0, times.len())
        );
    }
}

#[test]
fn a_scenario_can_make_flaps_a_warning() {
    let mut cluster = ClusterBuilder::new().deposals(&[5000, 15_000, 25_000], Outranked);
    cluster.settings.flaps = Some(limits::Severity::Warn);
    let timeline = cluster.run();
    assert_eq!((timeline.verdict, timeline.warnings.len()), (Verdict::Pass, 1));
}

#[test]
fn stalls_make_a_flap_unknown_only_if_they_explain_it() {
    let verdict = |stall: Range<Nanos>| {
        let mut cluster =
            ClusterBuilder::new().deposals(&[5000, 15_000, 25_000, 35_000], Outranked);
        cluster.stalls.push(stall.start * SECOND..stall.end * SECOND);
        cluster.run().verdict
    };
    assert_eq!(verdict(4..14), Verdict::Unknown);
    assert_eq!(verdict(4..5), Verdict::Fail);
}

#[test]
fn one_burst_of_losses_is_a_flap_only_if_the_scenario_counts_losses() {
    let burst = || ClusterBuilder::new().deposals(&[5000, 6002, 7004], OutrankedByNonvoter);
    assert_eq!(burst().run().verdict, Verdict::Pass);
    assert_eq!(burst().counting_losses().run().verdict, Verdict::Fail);
}
