//! Timelines of small made-up clusters.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use super::tenure::Loss;
use super::*;
use crate::checker::Verdict;
use crate::history::fault::{Effect, Fault};
use crate::time::{MILLISECOND, Nanos, SECOND};
use Fact::*;

/// Three nodes, a, b and c, and what they logged. Times are in milliseconds.
struct ClusterBuilder {
    evidence: Evidence,
    faults: Vec<Fault>,
    stalls: Vec<Range<Nanos>>,
    settings: Settings,
    known_issues: KnownIssues,
    has_leader: bool,
    clock_offset_error: Option<Nanos>,
}

fn id(name: char) -> NodeId {
    NodeId::new(name as usize - 'a' as usize).unwrap()
}

impl ClusterBuilder {
    /// a wins term 2 at the start, and all name it.
    fn new() -> ClusterBuilder {
        let nodes = ["a", "b", "c"].map(|name| ObservedNode { name: name.into(), address: None });
        let nodes = nodes.into_iter().collect();
        let evidence = Evidence { nodes, files: vec!["log".into()], ..Evidence::default() };
        let cluster = ClusterBuilder {
            evidence,
            faults: vec![],
            stalls: vec![],
            settings: Settings::default(),
            known_issues: KnownIssues::default(),
            has_leader: true,
            clock_offset_error: None,
        };
        cluster.win(100, 'a', 2).agree(200, 'a')
    }

    fn observe(
        mut self,
        time: i64,
        node: char,
        fact: Fact,
        peer: Option<char>,
        term: u32,
    ) -> ClusterBuilder {
        let number = self.evidence.observations.len() as u32 + 1;
        let line = number.try_into().ok().filter(|_| !fact.is_probe());
        let seen = Observation::new(time * MILLISECOND, id(node), fact);
        self.evidence.observations.push(Observation {
            peer: peer.map(id),
            term: Term::new(term),
            line,
            ..seen
        });
        self
    }

    fn win(self, time: i64, node: char, term: u32) -> ClusterBuilder {
        self.observe(time, node, Won, None, term)
    }

    fn step_down(self, time: i64, node: char, trigger: Fact, peer: Option<char>) -> ClusterBuilder {
        let mut cluster = self.observe(time, node, trigger, peer, 0);
        cluster.evidence.observations.last_mut().unwrap().stepped_down = true;
        cluster
    }

    fn agree(self, time: i64, leader: char) -> ClusterBuilder {
        let probe = |cluster: ClusterBuilder, node| {
            let fact = if node == leader { ProbedLeader } else { ProbedFollower };
            cluster.observe(time, node, fact, Some(leader), 0)
        };
        "abc".chars().fold(self, probe)
    }

    /// c deposes a at each time, and a wins again a second later.
    fn deposals(self, times: &[i64], trigger: Fact) -> ClusterBuilder {
        let depose = |cluster: ClusterBuilder, (nth, &time): (usize, &i64)| {
            cluster.step_down(time, 'a', trigger, Some('c')).win(
                time + 1000,
                'a',
                10 * (nth as u32 + 1),
            )
        };
        times.iter().enumerate().fold(self, depose)
    }

    fn cut(mut self, node: char, from: i64, to: i64, ports: &[u16]) -> ClusterBuilder {
        let others = "abc".chars().filter(|&other| other != node);
        let mut cuts: Vec<_> = others.map(|other| (node.to_string(), other.to_string())).collect();
        if ports.is_empty() {
            cuts.extend(cuts.clone().into_iter().map(|(a, b)| (b, a)));
        }
        let start = from * MILLISECOND;
        let restored = Some(to * MILLISECOND);
        let effect = Effect { cuts, ports: ports.into(), ..Effect::default() };
        self.faults.push(Fault {
            nodes: vec![node.into()],
            start,
            end: restored,
            restored,
            effect,
            ..Fault::default()
        });
        self
    }

    /// Changes what the latest fault did.
    fn effect(mut self, change: impl FnOnce(&mut Effect)) -> ClusterBuilder {
        change(&mut self.faults.last_mut().unwrap().effect);
        self
    }

    fn stop(self, node: char, from: i64, to: i64) -> ClusterBuilder {
        let stops = Effect { stops: vec![node.into()], ..Effect::default() };
        self.cut(node, from, to, &[]).effect(|effect| *effect = stops)
    }

    /// Has every needless loss count towards a flap, as a scenario's `flap_losses = 3` does.
    fn counting_losses(mut self) -> ClusterBuilder {
        self.settings.flap_losses = 3.try_into().ok();
        self
    }

    fn judge(self, run_end: Option<i64>) -> Timeline {
        let ClusterBuilder {
            evidence,
            faults,
            stalls,
            settings,
            known_issues,
            has_leader,
            clock_offset_error,
        } = self;
        let run = run_end.map(|end| RunContext {
            faults,
            systems: vec!["s".into()],
            has_leader,
            logs: LogCoverage { knows_wins: true, silent_nodes: Vec::new() },
            raft_port: 1,
            watched: SECOND..end * MILLISECOND,
            stalls: stalls.iter().cloned().collect(),
            controller_stalls: stalls.into_iter().collect(),
            probes_after_heals: false,
            clock_offset_error,
        });
        let limits = settings.limits(Duration::from_secs(1));
        Timeline::new(TimelineInput {
            system: "s".into(),
            origin: Timestamp::UNIX_EPOCH,
            evidence,
            limits,
            known_issues,
            run,
        })
    }

    fn run(self) -> Timeline {
        self.judge(Some(300_000))
    }

    fn logs(self) -> Timeline {
        self.judge(None)
    }
}

fn losses(timeline: &Timeline) -> Vec<Loss> {
    timeline.tenures.iter().filter_map(|tenure| tenure.loss).collect()
}

fn pattern(timeline: &Timeline) -> (&'static str, Option<NodeId>) {
    let diagnosis = timeline
        .flaps
        .first()
        .and_then(|flap| flap.diagnosis.as_deref())
        .unwrap_or(&timeline.diagnoses[0].1);
    (diagnosis.pattern, diagnosis.suspect)
}

#[test]
fn a_quiet_run_passes_with_one_election() {
    let timeline = ClusterBuilder::new().run();
    assert_eq!((timeline.verdict, timeline.elections(), timeline.losses()), (Verdict::Pass, 1, 0));
    assert!(timeline.warnings.is_empty());
}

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
fn each_pattern_is_told_from_the_others() {
    let c = Some(id('c'));
    let away = || ClusterBuilder::new().counting_losses().cut('c', 2000, 4900, &[]);
    assert_eq!(pattern(&away().deposals(&[5000], Outranked).run()), ("inflated-term", c));
    assert_eq!(pattern(&away().deposals(&[5000], OutrankedByNonvoter).run()), ("inflated-term", c));
    assert_eq!(
        pattern(&away().deposals(&[5000, 6002, 7004], OutrankedByNonvoter).run()),
        ("non-voter-loop", c)
    );
    assert_eq!(
        pattern(&away().deposals(&[5000, 6002, 7004], Outranked).run()),
        ("inflated-term", c)
    );

    let blinks = away().cut('c', 9000, 12_900, &[]).cut('c', 17_000, 20_900, &[]);
    assert_eq!(
        pattern(&blinks.deposals(&[5000, 13_000, 21_000], Outranked).run()),
        ("blinking-link", c)
    );
    let logged_blinks =
        [3000, 10_000, 18_000].into_iter().fold(ClusterBuilder::new(), |cluster, time| {
            cluster.observe(time, 'a', LostContact, Some('c'), 0)
        });
    assert_eq!(
        pattern(&logged_blinks.deposals(&[5000, 13_000, 21_000], Outranked).logs()),
        ("blinking-link", c)
    );

    let restart = ClusterBuilder::new()
        .observe(4000, 'c', Started, None, 0)
        .observe(4990, 'c', Campaigned, None, 3);
    assert_eq!(
        pattern(&restart.step_down(5000, 'a', SawNewerTerm, Some('c')).logs()),
        ("early-campaign", c)
    );
    assert_eq!(
        pattern(&ClusterBuilder::new().step_down(5000, 'a', LostQuorum, None).logs()),
        ("no-quorum", Some(id('a')))
    );
}

#[test]
fn a_loss_that_fits_no_pattern_is_said_to() {
    let timeline =
        ClusterBuilder::new().observe(5000, 'a', Followed, None, 0).win(5005, 'b', 3).logs();
    assert_eq!(pattern(&timeline), ("none", None));
    assert!(timeline.warnings[0].text.ends_with("No known cause or pattern fits the evidence."));
}

#[test]
fn a_bug_is_named_only_when_the_version_or_the_evidence_fits() {
    let bug_note = |has_bug: Option<bool>, cluster: ClusterBuilder| {
        let build = "S 1.0".to_owned();
        let status = match has_bug {
            Some(true) => BugStatus::Present { build },
            Some(false) => BugStatus::Absent { build },
            None => BugStatus::VersionUnknown,
        };
        let bug = KnownBug {
            name: "BUG".into(),
            cause: "non-voter-loop".into(),
            status,
            affected: "some".into(),
            remedy: "Upgrade.".into(),
        };
        let known_issues = KnownIssues { remedies: vec![], bugs: vec![bug] };
        let timeline = ClusterBuilder { known_issues, ..cluster }.run();
        timeline.diagnoses[0].1.note.clone().unwrap_or_default()
    };
    let looping = || {
        ClusterBuilder::new().counting_losses().deposals(&[5000, 6002, 7004], OutrankedByNonvoter)
    };
    assert!(bug_note(Some(true), looping()).starts_with("S 1.0 has BUG"));
    assert!(bug_note(None, looping()).starts_with("This fits BUG"));
    assert!(!bug_note(Some(false), looping()).contains("BUG"));
    assert!(
        bug_note(Some(false), looping().cut('c', 4000, 9000, &[1])).contains("cannot test the fix")
    );
    assert_eq!(bug_note(None, ClusterBuilder::new().deposals(&[5000], OutrankedByNonvoter)), "");
    assert_eq!(
        bug_note(Some(true), ClusterBuilder::new().step_down(5000, 'a', LostQuorum, None)),
        ""
    );
}

#[test]
fn one_burst_of_losses_is_a_flap_only_if_the_scenario_counts_losses() {
    let burst = || ClusterBuilder::new().deposals(&[5000, 6002, 7004], OutrankedByNonvoter);
    assert_eq!(burst().run().verdict, Verdict::Pass);
    assert_eq!(burst().counting_losses().run().verdict, Verdict::Fail);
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
fn causes_have_distinct_names() {
    let mut names: Vec<&str> = cause_names().chain(["none"]).collect();
    let count = names.len();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names.len(), count);
}

#[test]
fn an_observation_stays_small() {
    assert_eq!(size_of::<Observation>(), 24);
}
