//! The pattern, the suspect and the known bug that a diagnosis names.

use super::*;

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
fn causes_have_distinct_names() {
    let mut names: Vec<&str> = cause_names().chain(["none"]).collect();
    let count = names.len();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names.len(), count);
}
