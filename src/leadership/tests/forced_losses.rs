//! Which losses a fault, a shutdown or a transfer excuses.

use super::*;

#[test]
fn a_loss_is_forced_only_by_a_recent_fault_that_took_the_leaders_majority() {
    let loss = |cluster: ClusterBuilder, time| {
        losses(&cluster.step_down(time, 'a', LostQuorum, None).run())[0]
    };
    assert_eq!(loss(ClusterBuilder::new().cut('a', 5000, 9000, &[]), 6000), Loss::Forced);
    assert_eq!(loss(ClusterBuilder::new().cut('a', 5000, 9000, &[]), 23_000), Loss::Forced);
    assert_eq!(loss(ClusterBuilder::new().cut('a', 5000, 9000, &[]), 25_000), Loss::Needless);
    assert_eq!(loss(ClusterBuilder::new().cut('c', 5000, 9000, &[]), 6000), Loss::Needless);
    assert_eq!(loss(ClusterBuilder::new().cut('a', 5000, 9000, &[1]), 6000), Loss::Forced);
    assert_eq!(loss(ClusterBuilder::new().cut('a', 5000, 9000, &[2]), 6000), Loss::Needless);
    assert_eq!(
        loss(ClusterBuilder::new().cut('b', 4000, 9000, &[]).cut('c', 5000, 9000, &[]), 6000),
        Loss::Forced
    );
    assert_eq!(loss(ClusterBuilder::new(), 500), Loss::Startup);
}

#[test]
fn a_scenario_can_count_forced_losses_as_needless() {
    let mut cluster = ClusterBuilder::new().cut('a', 5000, 9000, &[]);
    cluster.settings.count_forced = Some(true);
    assert_eq!(losses(&cluster.step_down(6000, 'a', LostQuorum, None).run()), [Loss::Needless]);
}

#[test]
fn the_majority_is_of_the_current_voters() {
    let cluster =
        ClusterBuilder::new().observe(2000, 'a', Removed, Some('b'), 0).cut('c', 5000, 9000, &[]);
    assert_eq!(losses(&cluster.step_down(6000, 'a', LostQuorum, None).run()), [Loss::Forced]);
}

#[test]
fn a_fault_before_the_tenure_forces_nothing() {
    let cluster = ClusterBuilder::new()
        .cut('a', 2000, 4000, &[])
        .step_down(3000, 'a', LostQuorum, None)
        .win(5000, 'a', 3);
    assert_eq!(
        losses(&cluster.step_down(6000, 'a', LostQuorum, None).run()),
        [Loss::Forced, Loss::Needless]
    );
}

#[test]
fn in_logs_alone_a_shutdown_or_transfer_excuses_a_loss() {
    assert_eq!(
        losses(&ClusterBuilder::new().observe(5000, 'a', Stopping, None, 0).logs()),
        [Loss::Forced]
    );
    assert_eq!(
        losses(
            &ClusterBuilder::new()
                .observe(5000, 'a', Transferring, None, 0)
                .win(5010, 'b', 3)
                .logs()
        ),
        [Loss::Forced]
    );
    assert_eq!(
        losses(
            &ClusterBuilder::new().observe(5000, 'c', Stopping, None, 0).win(5010, 'b', 3).logs()
        ),
        [Loss::Unexplained]
    );
}

#[test]
fn a_partial_fault_excuses_a_loss_only_if_it_is_large_enough() {
    let loss = |loss_percent: Option<u8>, delay: Option<i64>| {
        let cluster = ClusterBuilder::new().cut('a', 5000, 9000, &[]).effect(|effect| {
            effect.partial = true;
            effect.loss_percent = loss_percent;
            effect.longest_delay = delay.map(|delay| delay * MILLISECOND);
        });
        losses(&cluster.step_down(6000, 'a', LostQuorum, None).run())[0]
    };
    assert_eq!([loss(Some(1), None), loss(None, Some(1))], [Loss::Needless; 2]);
    assert_eq!([loss(Some(25), None), loss(None, Some(400))], [Loss::Forced; 2]);
}

#[test]
fn many_losses_under_one_fault_are_a_finding() {
    let judged = |loss_percent: Option<u8>, times: &[i64]| {
        let cluster = ClusterBuilder::new().cut('a', 5000, 15_000, &[]).effect(|effect| {
            effect.partial = true;
            effect.loss_percent = loss_percent;
        });
        cluster.deposals(times, LostQuorum).run()
    };
    let many = judged(Some(50), &[6000, 8000, 10_000]);
    assert_eq!((many.verdict, many.warnings[0].kind), (Verdict::Pass, "repeated-losses"));
    assert!(!many.was_seen_to_be_stable());
    assert_eq!(judged(None, &[6000, 8000, 10_000]).verdict, Verdict::Unknown);
    assert!(judged(None, &[6000, 8000]).was_seen_to_be_stable());
}

#[test]
fn a_log_may_date_a_forced_loss_early_by_its_resolution_or_its_clocks_drift() {
    let logged_early = |by: i64| {
        ClusterBuilder::new().stop('a', 200_000, 201_000).observe(
            200_000 - by,
            'a',
            Stopping,
            None,
            0,
        )
    };
    assert_eq!(losses(&logged_early(90).run()), [Loss::Needless]);
    let drifting = |by| ClusterBuilder { clock_offset_error: Some(0), ..logged_early(by) };
    assert_eq!(losses(&drifting(90).run()), [Loss::Forced]);
    assert_eq!(losses(&drifting(900).run()), [Loss::Needless]);
    for (by, expected) in [(900, Loss::Forced), (1100, Loss::Needless)] {
        let mut cluster = logged_early(by);
        cluster.evidence.has_whole_seconds = true;
        assert_eq!(losses(&cluster.run()), [expected]);
    }
}

#[test]
fn a_run_sums_up_the_cause_of_its_forced_losses_unless_the_fault_was_an_orderly_one() {
    let summary = |fault: &str| {
        let stopped = ClusterBuilder::new().stop('a', 5000, 9000);
        let mut cluster = stopped.observe(5000, 'a', Exited, None, 0).win(7000, 'b', 3);
        cluster.faults[0].kind = fault.to_owned();
        cluster.run().forced_losses_summary()
    };
    let killed = summary("kill").unwrap();
    assert!(killed.starts_with("Faults forced 1 loss. The likely cause is restarts"), "{killed}");
    assert_eq!(summary("restart"), None);
}
