//! The schedule that a run saves, and what another run makes of it.

use super::fake::{FakeRun, node};
use crate::nemesis::fixtures::schedule;
use crate::nemesis::schedule::Schedule;

/// Runs a schedule on five nodes whose leader stays `n{leader}`.
async fn run_on_five(schedule: &Schedule, seed: u64, leader: usize) -> FakeRun {
    let run = FakeRun::new(5);
    run.state().leader = Some(node(leader));
    run.run_schedule(schedule, seed).await.unwrap();
    run
}

fn descriptions(run: &FakeRun) -> Vec<String> {
    run.faults().into_iter().map(|fault| fault.description).collect()
}

fn values_of(key: &str, schedule: &Schedule) -> Vec<String> {
    let values = schedule.steps.iter().filter_map(|step| step.get(key)?.as_str());
    values.map(String::from).collect()
}

#[tokio::test(start_paused = true)]
async fn a_saved_mix_repeats_its_faults_under_any_seed() {
    let mix = schedule(&["fault = 'mix', duration = '60s'"]);
    for seed in 0..5 {
        let first = run_on_five(&mix, seed, 1).await;
        let saved = first.saved_schedule();
        assert!(first.faults().len() >= 8);
        assert!(!values_of("fault", &saved).contains(&"mix".to_owned()));
        assert!(!values_of("target", &saved).contains(&"random".to_owned()));
        assert!(saved.has_mix(), "its flaps only warn, as those of the mix did");

        let second = run_on_five(&saved, seed + 100, 1).await;
        assert_eq!(second.timeline(), first.timeline());
        assert_eq!(second.saved_schedule().steps, saved.steps);
    }
}

#[tokio::test(start_paused = true)]
async fn a_random_target_is_saved_as_its_role() {
    let kills = schedule(&["fault = 'kill', target = 'random'"; 20]);
    let first = run_on_five(&kills, 1, 1).await;
    let second = run_on_five(&first.saved_schedule(), 1, 4).await;
    let fell_on = |run: &FakeRun, leader: &str| -> Vec<bool> {
        run.faults().iter().map(|fault| fault.nodes == [leader]).collect()
    };
    assert!(fell_on(&first, "n1").contains(&true) && fell_on(&first, "n1").contains(&false));
    assert_eq!(fell_on(&second, "n4"), fell_on(&first, "n1"));
}

#[tokio::test(start_paused = true)]
async fn deleting_a_saved_step_leaves_the_choices_of_the_others() {
    let written = schedule(&[
        "fault = 'kill', target = 'follower'",
        "fault = 'partition', target = 'random', shape = 'ring', duration = '1s'",
        "fault = 'pause', target = 'minority', duration = '1s'",
        "fault = 'partition', target = 'leader', shape = 'halves', duration = '1s'",
        "fault = 'restart', target = 'random'",
        "fault = 'kill', target = 'majority'",
    ]);
    let first = run_on_five(&written, 7, 1).await;
    let choices_without = async |schedule: &Schedule, deleted: usize| {
        let mut shorter = schedule.clone();
        shorter.steps.remove(deleted);
        descriptions(&run_on_five(&shorter, 7, 1).await)
    };
    for deleted in 0..written.steps.len() {
        let mut expected = descriptions(&first);
        expected.remove(deleted);
        assert_eq!(choices_without(&first.saved_schedule(), deleted).await, expected);
    }
    // Steps without seeds of their own do choose differently, so the above is no accident.
    assert_ne!(choices_without(&written, 0).await, descriptions(&first)[1..]);
}

#[tokio::test(start_paused = true)]
async fn every_pass_is_saved_with_names_of_its_own() {
    let mut written = schedule(&[
        "name = 'down', fault = 'kill', target = 'follower', duration = '2s'",
        "name = 'down-2', fault = 'partition', target = 'down', duration = '2s', overlap = '1s'",
        "until = 'healthy', within = '5s'",
        "check = 'true'",
        "fault = 'restart', target = 'each'",
    ]);
    written.repeat = 2.try_into().ok();
    let first = run_on_five(&written, 3, 1).await;
    let saved = first.saved_schedule();
    assert_eq!(saved.steps.len(), 10);
    assert_eq!(values_of("name", &saved), ["down", "down-2", "down-3", "down-2-2"]);
    assert_eq!(run_on_five(&saved, 4, 1).await.timeline(), first.timeline());
}

#[tokio::test(start_paused = true)]
async fn a_skipped_step_is_not_saved_nor_an_overlap_with_it() {
    let run = FakeRun::new(5);
    run.state().leader = None;
    run.run(&[
        "fault = 'kill', target = 'leader', duration = '2s'",
        "fault = 'kill', target = 'random', overlap = '1s'",
    ])
    .await
    .unwrap();
    let saved = run.saved_schedule();
    assert_eq!(values_of("target", &saved), ["random"], "with no leader there is no role");
    assert_eq!(descriptions(&run_on_five(&saved, 9, 1).await), descriptions(&run));
}

#[tokio::test(start_paused = true)]
async fn lists_and_a_step_named_all_are_saved_with_their_meaning() {
    let mut written = schedule(&[
        "fault = 'kill', target = 'all'",
        "name = 'all', fault = 'kill', target = ['random', 'n2', 'random', 'follower']",
        "fault = 'restart', target = ['all', 'leader']",
    ]);
    written.repeat = 3.try_into().ok();
    for seed in 0..5 {
        let first = run_on_five(&written, seed, 1).await;
        assert!(!first.state().saved_schedule.contains("random"));
        assert_eq!(run_on_five(&first.saved_schedule(), 9, 1).await.timeline(), first.timeline());
    }
}
