//! Tenures from logs and from probes, and two leaders in one term.

use super::*;

#[test]
fn a_quiet_run_passes_with_one_election() {
    let timeline = ClusterBuilder::new().run();
    assert_eq!((timeline.verdict, timeline.elections(), timeline.losses()), (Verdict::Pass, 1, 0));
    assert!(timeline.warnings.is_empty());
}

#[test]
fn a_later_win_ends_a_tenure_that_its_holder_has_not_given_up() {
    let timeline =
        ClusterBuilder::new().win(5000, 'b', 3).step_down(7000, 'a', LostQuorum, None).logs();
    assert_eq!(timeline.tenures[0].end, Some(5 * SECOND));
    assert_eq!(pattern(&timeline), ("no-quorum", Some(id('a'))));
}

#[test]
fn a_late_reply_to_an_earlier_tenure_ends_nothing() {
    assert_eq!(ClusterBuilder::new().observe(5000, 'a', Outranked, Some('c'), 0).run().losses(), 0);
}

#[test]
fn two_leaders_in_one_term_fail_only_when_logs_prove_it() {
    let proven = ClusterBuilder::new().win(300, 'b', 2).logs();
    assert_eq!(proven.verdict, Verdict::Fail);
    assert!(
        proven.reasons[0].text.starts_with("Two leaders in one term: a (log:1) and b (log:5)"),
        "{:?}",
        proven.reasons
    );
    assert_eq!(
        ClusterBuilder::new().observe(9000, 'b', ProbedLeader, None, 2).logs().verdict,
        Verdict::Pass
    );
    assert_eq!(ClusterBuilder::new().win(86_400_000, 'b', 2).logs().verdict, Verdict::Pass);
}

#[test]
fn probes_add_the_tenures_that_logs_lack_and_no_others() {
    assert_eq!(
        ClusterBuilder::new()
            .deposals(&[5000], Outranked)
            .agree(5050, 'a')
            .agree(6100, 'a')
            .run()
            .elections(),
        2
    );
    let unlogged = ClusterBuilder::new().agree(20_000, 'b').run();
    assert!(
        unlogged.verdict == Verdict::Unknown
            && unlogged.reasons[0].text.starts_with("b led, but its log does not show")
    );
    assert_eq!(
        unlogged.tenures.iter().map(|tenure| (tenure.node, tenure.end)).collect::<Vec<_>>(),
        [(id('a'), Some(20 * SECOND)), (id('b'), None)]
    );
}

#[test]
fn a_leader_that_probes_see_long_before_its_log_line_has_one_tenure() {
    let takeover = || {
        let stopped =
            ClusterBuilder::new().stop('a', 5000, 30_000).observe(5000, 'a', Exited, None, 0);
        stopped.observe(7000, 'b', ProbedLeader, None, 0)
    };
    let late_line = takeover().win(14_000, 'b', 3).agree(31_000, 'b').run();
    assert_eq!((late_line.verdict, late_line.elections()), (Verdict::Pass, 2));
    assert_eq!(late_line.tenures[1].start, Some(7 * SECOND));
    let won_again = takeover()
        .observe(9000, 'b', ProbedCandidate, None, 0)
        .win(14_000, 'b', 3)
        .agree(31_000, 'b')
        .run();
    assert_eq!(won_again.elections(), 3);
}

#[test]
fn a_restarting_nodes_brief_claim_costs_the_leader_nothing() {
    let claim = |term| {
        let claimed = ClusterBuilder::new().stop('c', 5000, 6000).observe(
            6100,
            'c',
            ProbedLeader,
            None,
            term,
        );
        claimed.observe(6330, 'c', ProbedFollower, Some('a'), 0)
    };
    let unfounded = claim(0).run();
    assert_eq!(
        (unfounded.verdict, unfounded.losses(), unfounded.time_without_leader()),
        (Verdict::Pass, 0, 0)
    );
    assert_eq!(claim(3).run().losses(), 2);
    assert_eq!(claim(0).observe(5500, 'a', ProbedSilent, None, 0).run().losses(), 2);
}

#[test]
fn an_observation_stays_small() {
    assert_eq!(size_of::<Observation>(), 24);
}
