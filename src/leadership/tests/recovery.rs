//! Whether the cluster recovered from the last fault.

use super::*;

#[test]
fn recovery_must_begin_in_time_and_last() {
    let outage = || {
        ClusterBuilder::new().cut('c', 2000, 10_000, &[]).observe(
            3000,
            'c',
            ProbedCandidate,
            None,
            0,
        )
    };
    let back = outage().agree(14_000, 'a').run();
    assert_eq!((back.verdict, back.recoveries[0].took), (Verdict::Pass, Some(4 * SECOND)));
    assert_eq!(outage().agree(71_000, 'a').run().verdict, Verdict::Fail);
    assert_eq!(outage().run().verdict, Verdict::Fail);
    let lose_a_probe = |cluster: ClusterBuilder, time| {
        cluster.observe(time, 'c', ProbedSilent, None, 0).agree(time + 200, 'a')
    };
    assert_eq!(
        (12_000..300_000).step_by(8000).fold(outage(), lose_a_probe).run().verdict,
        Verdict::Unknown
    );
    assert_eq!(outage().judge(Some(60_000)).outlook, Some(Outlook::Pending));
    assert_eq!(outage().agree(69_000, 'a').judge(Some(75_000)).outlook, Some(Outlook::Pending));
    assert_eq!(outage().observe(4000, 'c', ProbedSilent, None, 0).run().verdict, Verdict::Unknown);
}

#[test]
fn a_loss_that_probes_missed_still_breaks_the_calm() {
    let cluster = ClusterBuilder::new().cut('c', 2000, 10_000, &[]).deposals(&[15_000], Outranked);
    assert_eq!(cluster.run().recoveries[0].took, Some(6 * SECOND));
}

#[test]
fn a_stalled_controller_puts_recovery_off_and_is_no_evidence_of_it() {
    let stalled = |stall: Range<i64>| {
        let mut cluster = ClusterBuilder::new().cut('c', 2000, 10_000, &[]).observe(
            3000,
            'c',
            ProbedCandidate,
            None,
            0,
        );
        cluster.stalls.push(stall.start * SECOND..stall.end * SECOND);
        cluster
    };
    let seen_late = stalled(10..75).agree(75_100, 'a').run();
    assert_eq!((seen_late.verdict, seen_late.recoveries[0].took), (Verdict::Pass, None));
    assert_eq!(stalled(10..75).judge(Some(76_000)).outlook, Some(Outlook::Pending));
    assert_eq!(stalled(10..75).run().verdict, Verdict::Fail);
    let unwatched = stalled(12..75).agree(11_000, 'a').judge(Some(76_000));
    assert_eq!(unwatched.outlook, Some(Outlook::Pending));
}

#[test]
fn a_node_that_never_comes_back_from_a_fault_is_a_failure_to_recover() {
    for has_leader in [true, false] {
        let answer = if has_leader { ProbedLeader } else { ProbedFollower };
        let ready = || {
            ClusterBuilder { has_leader, ..ClusterBuilder::new() }
                .observe(300, 'a', answer, None, 0)
        };
        let restarted = || {
            let stopped = ready().stop('c', 2000, 4000).observe(2100, 'c', Exited, None, 0);
            stopped.observe(4100, 'c', ProbedSilent, None, 0)
        };
        assert_eq!(restarted().run().outlook, Some(Outlook::NeverReady(vec![id('c')])));
        assert_eq!(restarted().run().verdict, Verdict::Fail);
        assert_eq!(
            restarted().observe(9000, 'c', ProbedFollower, Some('a'), 0).run().verdict,
            Verdict::Pass
        );
        let untargeted = ready().stop('b', 2000, 4000).observe(3000, 'c', ProbedSilent, None, 0);
        assert_eq!(untargeted.run().verdict, Verdict::Unknown);
    }
}
